"""UGFF-VLM taught by the rule mask of half a synthetic site, and scored on the other half."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import geometry_mask
from rasterio.windows import Window

from benchmarks.measure import row
from uavcrop import api
from uavcrop.accuracy.masks import MaskScores, count_pixels

SEASON = api.SampleSeason(hectares=4, res_m=0.25, density=15, months=(6, 7), seed=3)
# Far shorter than the default, so that it takes minutes on a processor.
RECIPE = api.Recipe(steps=30, warmup_steps=5, cached_views=12)
WORKING_PIXEL_M = 0.35  # the shipped model's, so that before and after see the same pixels


def run(folder: Path) -> None:
    """Print the scores of the rule, and of the network before and after, against the true parcels.

    Args:
        folder: An empty folder for the outputs.
    """
    season = api.sample(folder / "season", SEASON)
    june, july = sorted(season.path.glob("*/bands.tif"))
    heights = api.chm(june.with_name("cloud.laz"), folder / "chm.tif").path
    rule = api.farmland(
        june,
        folder / "rule.tif",
        api.FarmlandOptions(preset="june"),
        thermal=june.with_name("thermal.tif"),
        chm=heights,
    ).path
    taught = api.vlm_train(
        _half(june, folder / "west.tif", east=False),
        folder / "model",
        mask=rule,
        resolution_m=WORKING_PIXEL_M,
        recipe=RECIPE,
    )

    row("Mask of the eastern half", "mIoU", "Accuracy", "Recall")
    _print_scores("The rule, June", _half(rule, folder / "rule-east.tif", east=True), season.truth)
    for month, flight in {"June": june, "July": july}.items():
        east = _half(flight, folder / f"{month}.tif", east=True)
        for name, checkpoint in {"Shipped": None, "Taught": taught.path}.items():
            mask = api.vlm_segment(east, folder / f"{name}-{month}.tif", checkpoint=checkpoint)
            _print_scores(f"{name}, {month}", mask.path, season.truth)


def _half(path: Path, output: Path, *, east: bool) -> Path:
    with rasterio.open(path) as whole:
        width = whole.width // 2
        window = Window(width if east else 0, 0, width, whole.height)
        profile = {**whole.profile, "width": width, "transform": whole.window_transform(window)}
        with rasterio.open(output, "w", **profile) as half:
            half.write(whole.read(window=window))
            half.descriptions = whole.descriptions
            half.scales = whole.scales
    return output


def _print_scores(name: str, mask_path: Path, truth_path: Path) -> None:
    with rasterio.open(mask_path) as file:
        mask = file.read(1, masked=True)
        plots = gpd.read_file(truth_path).to_crs(file.crs)
        fields = plots.geometry[plots["crop"] != "other"]  # woods and yards are plots too
        truth = geometry_mask(fields, file.shape, file.transform, invert=True)
    has_data = ~np.ma.getmaskarray(mask)
    scores = MaskScores.of(count_pixels(truth[has_data], mask.data[has_data] == 1))
    row(name, f"{scores.miou:.3f}", f"{scores.accuracy:.3f}", f"{scores.recall:.3f}")
