"""UGFF-VLM taught a user's crops on the western half of a site, and asked for them in the east."""

from pathlib import Path

import geopandas as gpd

from benchmarks.measure import public_data, row
from uavcrop import api

SEASON = api.SampleSeason(hectares=8, res_m=0.2, density=2, months=(7, 8), seed=3)
RECIPE = api.Recipe(cached_views=120)  # a fifth of the default, as the sites are small


def run(folder: Path) -> None:
    """Print the scores on a real trial and on a synthetic site.

    Args:
        folder: An empty folder for the outputs.
    """
    row("Site", "Crops asked for", "Their mean IoU", "Farmland's mIoU", "Each crop")
    synthetic(folder / "synthetic")
    real(folder / "real")


def synthetic(folder: Path) -> None:
    """July teaches, and August is another flight."""
    season = api.sample(folder / "season", SEASON)
    july, august = sorted(season.path.glob("*/bands.tif"))
    flights = {"Synthetic, July": july, "Synthetic, August": august}
    _teach_and_score(flights, gpd.read_file(season.truth), "crop", folder)


def real(folder: Path) -> None:
    """Each of its 22 crops has three plots, so few have more than one in each half."""
    trial = public_data("uav-crops")
    if trial:
        folder.mkdir()
        plots = gpd.read_file(trial / "plots.geojson")
        _teach_and_score({"The real drone trial": trial / "ortho.tif"}, plots, "name", folder)


def _teach_and_score(
    flights: dict[str, Path], fields: gpd.GeoDataFrame, label: str, folder: Path
) -> None:
    east_m = fields.centroid.x
    is_west = east_m < east_m.median()
    for name, is_shown in {"west": is_west, "east": ~is_west}.items():
        # The other half's fields are land of unknown use, and not other land.
        half = fields.assign(**{label: fields[label].where(is_shown, "unsure")})
        half.to_file(folder / f"{name}.gpkg")

    first = next(iter(flights.values()))
    taught = api.vlm_train(
        first, folder / "model", polygons=folder / "west.gpkg", label=label, recipe=RECIPE
    )
    for name, flight in flights.items():
        scores = api.vlm_eval(
            flight, checkpoint=taught.path, polygons=folder / "east.gpkg", label=label
        )
        each = ", ".join(f"{crop} {of_crop.iou or 0:.2f}" for crop, of_crop in scores.kinds.items())
        row(name, len(scores.kinds), f"{scores.kinds_iou:.3f}", f"{scores.miou:.3f}", each)
