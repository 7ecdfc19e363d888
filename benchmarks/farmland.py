"""The shipped UGFF-VLM on real aerial scenes, drone frames and drone trials."""

import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import geometry_mask

from benchmarks.measure import public_data, row
from uavcrop import api
from uavcrop.accuracy.masks import MaskScores, count_pixels
from uavcrop.geo.polygons import burn
from uavcrop.io.imagery.image import Image
from uavcrop.learning.scene_folders import scenes_in

FIRST_FRAME_OF_SECOND_SITE = 1000
WHEAT_BANDS = "red,green,blue,rededge,nir"


def run(folder: Path) -> None:
    """Print the scores on labelled scenes, and how much of each trial is farmland.

    Args:
        folder: An empty folder for the outputs.
    """
    row("Scenes", "mIoU", "Accuracy", "Recall", "mIoU of `segment --method fast`")
    for name in ("world-fields", "naip-fields"):
        dataset = public_data(name)
        if dataset:
            scores = api.vlm_eval(dataset / "val")
            _print_scores(f"{name}/val", scores, _miou_of_parcels(dataset / "val", folder))
            for kind, of_kind in scores.kinds.items():
                figures = (of_kind.iou, of_kind.precision, of_kind.recall)
                row(f"{kind}: IoU, precision, recall", *(f"{each or 0:.3f}" for each in figures))
    frames = public_data("drone-fields")
    if frames:
        sites = _by_site(frames, folder / "frames")
        scores = api.vlm_eval(sites)
        _print_scores("drone-fields", scores, _miou_of_parcels(sites, folder))
        for site, of_site in scores.regions.items():
            _print_scores(f"drone-fields, {site} site", of_site, None)

    print()
    row("Trial", "Farmland, of the image", "Of the plots' area", "Plots that are mostly farmland")
    crops = public_data("uav-crops")
    if crops:
        image = api.open_image(crops / "ortho.tif")
        _print_trial("uav-crops", image, crops / "plots.geojson", folder)
    wheat = public_data("wheat-trial")
    if wheat:
        for flight in sorted(wheat.glob("5band/*.tif"), key=_flight_day):
            image = api.open_image(flight, bands=WHEAT_BANDS)
            _print_trial(f"wheat-trial, {_flight_day(flight)}", image, wheat / "plots.shp", folder)


def _print_scores(name: str, scores: MaskScores, of_parcels: float | None) -> None:
    figures = (scores.miou, scores.accuracy, scores.recall, of_parcels)
    row(name, *("" if figure is None else f"{figure:.3f}" for figure in figures))


def _miou_of_parcels(dataset: Path, folder: Path) -> float:
    """That of the land which the boundary network takes for fields."""
    counts = np.zeros((2, 2), np.int64)
    for scene in scenes_in(dataset, ["val"]):
        options = api.SegmentOptions(method="fast")
        found = api.segment(scene.picture.image, folder / "parcels.gpkg", options, overwrite=True)
        is_parcel = burn(gpd.read_file(found.path).geometry.to_numpy(), scene.grid) > 0
        is_labelled = scene.has_labels(scene.grid)
        counts += count_pixels(scene.farmland(scene.grid)[is_labelled], is_parcel[is_labelled])
    return MaskScores.of(counts).miou


def _by_site(frames: Path, dataset: Path) -> Path:
    """A copy with a region folder for each site, so that one pass scores both."""
    for path in [*frames.glob("img/*"), *frames.glob("lbl/*")]:
        number = int(path.name.removeprefix("frame").partition(".")[0])
        site = "first" if number < FIRST_FRAME_OF_SECOND_SITE else "second"
        place = dataset / site / path.parent.name
        place.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, place / path.name)
    return dataset


def _flight_day(flight: Path) -> str:
    """Its month and day, from a name that ends like `_06-17_5band.tif`."""
    return flight.stem.split("_")[-2]


def _print_trial(name: str, image: Image, plots: Path, folder: Path) -> None:
    result = api.vlm_segment(image, folder / f"{name}.tif")
    with rasterio.open(result.path) as mask:
        is_farmland = mask.read(1) == 1
        outlines = gpd.read_file(plots).geometry.to_crs(mask.crs)
        of_plots = [
            is_farmland[geometry_mask([outline], mask.shape, mask.transform, invert=True)]
            for outline in outlines
        ]
    found = sum(pixels.mean() > 0.5 for pixels in of_plots)
    of_area = np.concatenate(of_plots).mean()
    row(name, f"{result.farmland_share:.0%}", f"{of_area:.0%}", f"{found} of {len(of_plots)}")
