"""Canopy heights from real surface models with no terrain, against a ruler and on bare alleys."""

import datetime
import re
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.features import geometry_mask

from benchmarks.measure import public_data, row
from uavcrop import api

INCH_M = 0.0254
ALLEY_HALF_WIDTH_M = 0.3
"""The outlines of two ranges of plots meet in the middle of an alley that is about 1.4 m wide."""


@dataclass(frozen=True)
class Scores:
    """One flight's heights, in metres."""

    plot_tops: np.ndarray
    """The 90th percentile of each plot."""
    alleys: np.ndarray
    """Every cell along the middle of the alleys."""


def run(folder: Path) -> None:
    """Print each flight's heights, and how the last follows the ruler. Files go in `folder`."""
    trial = public_data("wheat-trial")
    if not trial:
        return
    plots = gpd.read_file(trial / "plots.shp")
    dates = write_season(trial.resolve(), plots, folder / "season.toml")
    api.run(folder / "season.toml", folder / "out")
    flights = {date: score(folder / "out" / str(date) / "chm.tif", plots) for date in dates}
    ruler_m = plots["HT"].to_numpy(float) * INCH_M
    row("Flight", "Plot top, median", "Alleys, median", "Alleys, 95th percentile")
    for date, scores in flights.items():
        figures = [np.median(scores.plot_tops), *np.percentile(scores.alleys, [50, 95])]
        row(date, *(f"{figure:.3f} m" for figure in figures))
    tops = flights[max(flights)].plot_tops
    correlation = np.corrcoef(tops, ruler_m)[0, 1]
    print(f"\nLast flight against the ruler, over {len(tops)} plots: r {correlation:.3f}")
    print(f"Mean difference from the ruler: {np.mean(tops - ruler_m):+.3f} m")


def write_season(trial: Path, plots: gpd.GeoDataFrame, path: Path) -> list[datetime.date]:
    """Write the season file `path` for the `trial` and its `plots`, and return its dates."""
    # A season needs samples of two crops. The trial is all wheat, so two plots stand in for them.
    samples = plots.iloc[:2][["geometry"]].assign(crop=["first", "second"])
    samples.to_file(path.with_name("samples.gpkg"))
    lines = [
        "samples = 'samples.gpkg'",
        f"parcels = '{trial / 'plots.shp'}'",
        "bands = 'red, green, blue, rededge, nir'",
    ]
    dates = []
    for dsm in trial.glob("DSM/*.tif"):
        year, day = re.findall(r"(\d{4})_.*_(\d\d-\d\d)_", dsm.name)[0]
        dates.append(datetime.date.fromisoformat(f"{year}-{day}"))
        image = trial / "5band" / dsm.name.replace("_dem", "_5band")
        lines += ["[[flight]]", f"date = {dates[-1]}", f"image = '{image}'", f"dsm = '{dsm}'"]
    path.write_text("\n".join(lines) + "\n")
    return sorted(dates)


def score(chm: Path, plots: gpd.GeoDataFrame) -> Scores:
    """What the heights in `chm` are in the `plots`, and between them."""
    with rasterio.open(chm) as file:
        heights = file.read(1)
        transform = file.transform

    def cells_in(shapes: list[shapely.Geometry]) -> np.ndarray:
        values = heights[geometry_mask(shapes, heights.shape, transform, invert=True)]
        return np.asarray(values[np.isfinite(values)])

    west, _, east, _ = plots.total_bounds
    middles = np.unique(plots.bounds["miny"].round(2))[1:]
    alleys = shapely.box(west, middles - ALLEY_HALF_WIDTH_M, east, middles + ALLEY_HALF_WIDTH_M)
    tops = [np.percentile(cells_in([outline]), 90) for outline in plots.geometry]
    return Scores(np.array(tops), cells_in(list(alleys)))
