"""What `segment --also` and `segment-train` gain. Both use `--method fast`."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from benchmarks.measure import public_data, row
from uavcrop import api
from uavcrop.accuracy.objects import ParcelScores, score_parcels

FAST = api.SegmentOptions(method="fast")
# Closed canopies lean over the grass between two plots, so neighbours of one colour look like one.
SEASON = api.SampleSeason(hectares=6, res_m=0.2, density=1, seed=7, faults=("closed-canopy",))


def run(folder: Path) -> None:
    """Print each date's F1 alone and with the others, and scores before and after teaching.

    Args:
        folder: An empty folder for the outputs.
    """
    season = api.sample(folder / "season", SEASON)
    images = sorted(season.season.parent.glob("*/bands.tif"))
    truth = gpd.read_file(season.truth).geometry
    row("Synthetic flight", "F1 alone", "With the other five")
    for image in images:
        others = [other for other in images if other != image]
        alone = _outlined(image, folder, FAST)
        together = _outlined(image, folder, FAST, also=others)
        scores = [score_parcels(parcels, truth).f1 for parcels in (alone, together)]
        row(image.parent.name, *(f"{f1:.3f}" for f1 in scores))

    print()
    row("Taught on the west, scored on the east", "F1 before", "After")
    _teach(images[3], truth, folder, "Synthetic, July alone")
    trial = public_data("uav-crops")
    if trial:
        plots = gpd.read_file(trial / "plots.geojson").geometry
        _teach(trial / "ortho.tif", plots, folder, "The drone trial")


def _outlined(
    image: Path, folder: Path, options: api.SegmentOptions, also: list[Path] | None = None
) -> gpd.GeoSeries:
    output = folder / "parcels.gpkg"
    api.segment(image, output, options, also=also or [], overwrite=True)
    return gpd.read_file(output).geometry


def _teach(image: Path, truth: gpd.GeoSeries, folder: Path, name: str) -> None:
    eastings = shapely.get_x(shapely.centroid(truth.to_numpy()))
    is_west = eastings < np.median(eastings)
    corrected = folder / f"{name}.gpkg"
    truth[is_west].to_file(corrected)
    network = api.segment_train(image, corrected, folder / name).path

    scores: list[ParcelScores] = []
    for options in (FAST, api.SegmentOptions(method="fast", network=network)):
        scores.append(score_parcels(_outlined(image, folder, options), truth[~is_west]))
    row(name, *(f"{score.f1:.3f} ({score.matched} of {score.references})" for score in scores))
