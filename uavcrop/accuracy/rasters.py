"""Score a farmland mask or canopy heights against independent truth."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.accuracy.confusion import kappa
from uavcrop.accuracy.masks import MaskScores, count_pixels
from uavcrop.geo.grid import Grid
from uavcrop.geo.polygons import burn
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES
from uavcrop.io.rasters.measures import open_heights, open_mask
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.tables.headers import LABEL_COLUMNS
from uavcrop.io.tables.sheets import find_column, require_column
from uavcrop.runtime.errors import require
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.pixels import values_at
from uavcrop.samples.read import read_located
from uavcrop.vocabulary.classes import OTHER, tidy_labels
from uavcrop.vocabulary.uses import is_other_land

CANOPY_PERCENTILE = 90  # a plot's canopy top, as in the paper
TALLEST_PLANT_M = 15  # no crop is taller, so larger numbers are centimetres
HEIGHT_COLUMNS = ("height", "height_m", "plant_height", "height_cm", "株高")
TILE_PX = 2048

Reader = Callable[[Grid], np.ndarray]


def score_mask(path: Path, truth: Path, options: SampleOptions) -> dict[str, Any]:
    """Against another mask, farmland polygons (all else is not farmland), or labelled points."""
    mask = open_mask(path)
    if truth.suffix.lower() in (*RASTER_SUFFIXES, ".png"):
        counts = _against_raster(mask, truth)
    else:
        counts = _against_samples(mask, truth, options)
    require(counts.sum(), f"{truth} and {path} have no ground in common.")
    scores = MaskScores.of(counts)
    overall = {"overall_accuracy": scores.accuracy, "kappa": kappa(counts)}
    return overall | vars(scores) | {"matrix": counts}


def score_heights(path: Path, truth: Path, options: SampleOptions) -> dict[str, Any]:
    """Each sample's canopy top against the height that was measured there, in metres."""
    chm = open_heights(path)
    rows = read_located(truth, _footprint(chm.raster.grid), options)
    wanted = options.label or find_column(rows, *HEIGHT_COLUMNS) or "height"
    column = require_column(rows, wanted, truth, "--label")
    measured = pd.to_numeric(rows[column], errors="coerce").to_numpy(float)
    if "cm" in column.lower():
        measured = measured / 100
    tops = _per_sample(rows.geometry, chm.raster.grid, chm.read, _canopy_top)

    has_both = np.isfinite(tops + measured)
    require(has_both.any(), f"No height of {truth} lies on {path}.")
    tops = tops[has_both]
    measured = measured[has_both]
    require(
        np.median(measured) < max(TALLEST_PLANT_M, 10 * np.median(tops)),
        f"{truth}: {column} does not look like metres. If it is in centimetres, call it height_cm.",
    )
    errors = tops - measured
    mean_square = (errors**2).mean()
    return {
        "rmse_m": np.sqrt(mean_square),
        "bias_m": errors.mean(),
        "mae_m": np.abs(errors).mean(),
        "r2": 1 - mean_square / measured.var() if measured.var() else None,
        "samples": len(errors),
    }


def _against_raster(mask: Raster, truth: Path) -> np.ndarray:
    reference = Raster.open(truth, georeferenced=False)
    if reference.grid.crs is None:
        require(
            reference.grid.shape == mask.grid.shape,
            f"{truth} has no georeference and is not the size of {mask.path}.",
        )
        reference = Raster(truth, mask.grid, reference.indexes)
    return _count(mask, lambda grid: reference.read(grid, nearest=True)[0])


def _against_samples(mask: Raster, truth: Path, options: SampleOptions) -> np.ndarray:
    rows = read_located(truth, _footprint(mask.grid), options)
    label = options.label or find_column(rows, *LABEL_COLUMNS)
    are_polygons = rows.geom_type.str.contains("Polygon").all()
    require(
        label or are_polygons,
        f"{truth} needs a crop column, with `{OTHER}` for land that is not farmland. "
        "Name it with --label.",
    )
    is_farmland = np.ones(len(rows), bool)
    if label:
        crops = tidy_labels(rows[require_column(rows, label, truth, "--label")])
        is_farmland = ~is_other_land(crops, options.no_crop)
    if are_polygons:
        fields = rows.geometry[is_farmland].to_numpy()
        return _count(mask, lambda grid: burn(fields, grid))
    shares = _per_sample(
        rows.geometry, mask.grid, lambda grid: np.sign(mask.read(grid)[0]), np.mean
    )
    is_known = np.isfinite(shares)
    return count_pixels(is_farmland[is_known], shares[is_known] > 0.5)


def _canopy_top(heights: np.ndarray) -> float:
    return float(np.percentile(heights, CANOPY_PERCENTILE))


def _footprint(grid: Grid) -> gpd.GeoSeries:
    return gpd.GeoSeries([shapely.box(*grid.bounds)], crs=grid.crs)


def _per_sample(
    shapes: gpd.GeoSeries, grid: Grid, read: Reader, summarise: Callable[[np.ndarray], Any]
) -> np.ndarray:
    """NaN for a sample over a gap."""
    known = [values[np.isfinite(values)] for values in values_at(shapes, grid, read)]
    return np.array([summarise(values) if len(values) else np.nan for values in known])


def _count(mask: Raster, read_truth: Reader) -> np.ndarray:
    counts = np.zeros((2, 2), np.int64)
    for window in mask.grid.window.tiles(TILE_PX):
        mapped = mask.read_window(window)[0]
        truth = read_truth(mask.grid.part(window))
        is_known = np.isfinite(mapped + truth)
        counts += count_pixels(truth[is_known] > 0, mapped[is_known] > 0)
    return counts
