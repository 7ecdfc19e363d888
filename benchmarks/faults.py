"""One synthetic season mapped twice: as good flights give it, and with every fault of real ones."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rasterio.mask
import shapely

from benchmarks.measure import row
from uavcrop import api
from uavcrop.simulate.phenology import DATES
from uavcrop.simulate.truth import height_column

HECTARES = 4
PIXEL_M = 0.15
POINTS_PER_M2 = 40
SEASONS = {"No faults": (), "Every fault": ("all",)}

CANOPY_PERCENTILE = 90
"""A plot's canopy top, as the crop-mapping paper takes it."""
MARGIN_M = 1.0
LARGE_ERROR_M = 0.25


def run(folder: Path) -> None:
    """Print a row of scores for each season, then its height errors by date.

    Args:
        folder: An empty folder to work in.
    """
    row("Season", "Crop accuracy", "Parcel F1", "Height RMSE", f"Off by over {LARGE_ERROR_M} m")
    errors_by_season = {}
    for name, faults in SEASONS.items():
        options = api.SampleSeason(HECTARES, PIXEL_M, POINTS_PER_M2, faults=faults)
        season = api.sample(folder / name / "season", options)
        maps = folder / name / "maps"
        try:
            api.run(season.season, maps)
        except api.UavcropError as error:
            row(name, f"refused: {error}")
            continue

        # Every parcel is scored, the sampled ones too, so this is not a validation.
        crops = api.assess(maps / "crops.gpkg", season.truth)
        parcels = api.assess(maps / "crops.gpkg", season.truth, kind="parcels")
        errors = height_errors(maps, season.truth)
        errors_by_season[name] = errors
        row(
            name,
            f"{crops.scores['overall_accuracy']:.3f}",
            f"{parcels.scores['f1']:.3f}",
            _rmse(errors.to_numpy()),
            f"{(errors.abs() > LARGE_ERROR_M).sum().sum()} of {errors.size} plots and dates",
        )

    print()
    row("Height RMSE", *DATES)
    for name, errors in errors_by_season.items():
        row(name, *(_rmse(errors[date].to_numpy()) for date in DATES))


def height_errors(maps: Path, truth: Path) -> pd.DataFrame:
    """Mapped less true canopy height in metres, with a row per farmed plot and a column per date.

    Args:
        maps: The folder that `run` wrote.
        truth: The season's true parcels.
    """
    plots = gpd.read_file(truth).dropna(subset=height_column(DATES[0]))
    interiors = plots.buffer(-MARGIN_M)
    errors = {}
    for date in DATES:
        with rasterio.open(maps / str(date) / "chm.tif") as chm:
            tops = [_canopy_top(chm, shape) for shape in interiors.to_crs(chm.crs)]
        errors[date] = np.array(tops) - plots[height_column(date)]
    return pd.DataFrame(errors)


def _canopy_top(chm: rasterio.DatasetReader, shape: shapely.Geometry) -> float:
    """NaN where most of the plot has no height."""
    pixels, _ = rasterio.mask.mask(chm, [shape], crop=True, filled=False)
    heights = np.ma.masked_invalid(pixels).compressed()
    if heights.size <= shape.area / np.prod(chm.res) / 2:
        return np.nan
    return float(np.percentile(heights, CANOPY_PERCENTILE))


def _rmse(errors: np.ndarray) -> str:
    text = f"{np.sqrt(np.nanmean(errors**2)):.3f} m"
    missing = np.isnan(errors).sum()
    return f"{text} ({missing} with no height)" if missing else text
