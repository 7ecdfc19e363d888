"""`assess`: score a crop map, parcels, a farmland mask or a CHM against independent truth."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.accuracy.areas import area_table
from uavcrop.accuracy.confusion import accuracy, kappa
from uavcrop.accuracy.masks import MaskScores, count_pixels
from uavcrop.accuracy.objects import score_parcels
from uavcrop.errors import require
from uavcrop.geo.dates import parse_date
from uavcrop.geo.geotiff import RASTER_SUFFIXES
from uavcrop.geo.grid import Grid
from uavcrop.geo.image import PathLike
from uavcrop.geo.measures import open_heights, open_mask
from uavcrop.geo.polygons import burn, metric_crs_of
from uavcrop.geo.provenance import plain
from uavcrop.geo.raster import Raster
from uavcrop.geo.sheets import find_column, require_column
from uavcrop.geo.tables import read_parcels
from uavcrop.samples.labels import tidy_labels
from uavcrop.samples.pixels import values_at
from uavcrop.samples.read import LABEL_COLUMNS, SampleOptions, read_located, read_samples
from uavcrop.schema import OTHER, UNKNOWN

KINDS = ("crops", "parcels", "mask", "chm")
CANOPY_PERCENTILE = 90
TALLEST_PLANT_M = 15

Reader = Callable[[Grid], np.ndarray]


@dataclass(frozen=True)
class Assessment:
    path: Path
    kind: str
    scores: dict[str, Any]


def assess(
    result: PathLike,
    truth: PathLike,
    *,
    kind: str | None = None,
    options: SampleOptions = SampleOptions(),
    date: str | None = None,
) -> Assessment:
    """Without `kind`, polygons with a `crop` are a crop map, and a raster of 0 and 1 is a mask."""
    path, truth = Path(result), Path(truth)
    require(kind in (None, *KINDS), f"--kind is one of {', '.join(KINDS)}.")
    if path.suffix.lower() in RASTER_SUFFIXES:
        require(kind in (None, "mask", "chm"), f"{path} is a raster, so --kind is mask or chm.")
        kind = kind or ("mask" if np.isin(Raster.open(path).sample(), (0, 1, 255)).all() else "chm")
        return Assessment(
            path, kind, plain((_mask if kind == "mask" else _heights)(path, truth, options))
        )
    parcels = read_parcels(path)
    require(
        kind in (None, "parcels") or (kind == "crops" and "crop" in parcels),
        f"{path} cannot be scored as {kind}.",
    )
    if kind == "parcels" or "crop" not in parcels:
        reference = read_parcels(truth, options.encoding).geometry
        scores = score_parcels(parcels.geometry, reference)
        require(
            scores.coverage,
            f"{truth} does not overlap {path}. Check that they show one site, and their CRSs.",
        )
        return Assessment(path, "parcels", plain(scores))
    return Assessment(path, "crops", plain(_crops(parcels, truth, options, date)))


def _crops(
    parcels: gpd.GeoDataFrame, path: Path, options: SampleOptions, date: str | None
) -> dict[str, Any]:
    """Each sample against the class mapped over most of it. Land in no parcel counts as `other`."""
    samples = read_samples(path, parcels.geometry, options)
    if date:
        day = parse_date(date, "--date")
        samples = samples[(samples["from"] <= day) & (day <= samples["to"])]
    else:  # of one place's successive crops, the last
        samples = samples[
            samples["to"] == samples.groupby(samples.geometry.to_wkb())["to"].transform("max")
        ]
    crs = metric_crs_of(parcels.geometry)
    fields, shapes = (
        parcels.to_crs(crs).geometry.to_numpy(),
        samples.to_crs(crs).geometry.to_numpy(),
    )
    on_map = shapely.intersects(shapes, shapely.box(*shapely.total_bounds(fields)))
    require(on_map.any(), f"No sample of {path} that is valid then lies on the map.")
    samples, shapes = samples[on_map], shapes[on_map]
    shapes = np.where(shapely.area(shapes) > 0, shapes, shapely.buffer(shapes, 0.01))
    names = (
        tidy_labels(pd.concat([parcels["crop"], samples["crop"]]), path)
        .fillna(UNKNOWN)
        .to_numpy(object)
    )
    mapped_as, truth = names[: len(parcels)], names[len(parcels) :]
    sample, parcel = shapely.STRtree(fields).query(shapes, predicate="intersects")
    shared = shapely.area(shapely.intersection(shapes[sample], fields[parcel]))
    gaps = shapely.area(shapes) - np.bincount(sample, shared, len(shapes))
    pieces = pd.Series(
        np.r_[shared, gaps],
        [np.r_[sample, range(len(shapes))], np.r_[mapped_as[parcel], [OTHER] * len(shapes)]],
    )
    mapped = np.array(
        [crop for _, crop in pieces.groupby(level=[0, 1]).sum().groupby(level=0).idxmax()], object
    )
    scores = accuracy(truth, np.where((mapped == UNKNOWN) & (truth == OTHER), OTHER, mapped))
    trained_on = (
        parcels["observed"].notna().to_numpy()[parcel]
        if "observed" in parcels
        else np.zeros(len(parcel), bool)
    )
    seen = np.bincount(sample, shared * trained_on, len(shapes)) > shapely.area(shapes) / 2
    right = (mapped == truth) | ((mapped == UNKNOWN) & (truth == OTHER))
    return {
        **vars(scores),
        "samples_on_training_parcels": int(seen.sum()),
        "accuracy_off_training_parcels": right[~seen].mean() if not seen.all() else None,
        "areas": area_table(pd.Series(mapped_as), parcels["area_m2"], scores).to_dict("records"),
    }


def _mask(path: Path, truth: Path, options: SampleOptions) -> dict[str, Any]:
    """Against another mask, farmland polygons (all else is not farmland), or labelled points."""
    mask = open_mask(path)
    if truth.suffix.lower() in (*RASTER_SUFFIXES, ".png"):
        reference = Raster.open(truth, georeferenced=False)
        if reference.grid.crs is None:
            require(
                reference.grid.shape == mask.grid.shape,
                f"{truth} has no georeference and is not the size of {path}.",
            )
            reference = Raster(truth, mask.grid, reference.indexes)
        counts = _count(mask, lambda grid: reference.read(grid, nearest=True)[0])
    else:
        rows = read_located(truth, _footprint(mask.grid), options)
        label = options.label or find_column(rows, *LABEL_COLUMNS)
        has_area = rows.geom_type.str.contains("Polygon").all()
        require(
            label or has_area,
            f"{truth} needs a crop column, with `{OTHER}` for land that is not farmland. "
            "Name it with --label.",
        )
        is_farmland = (
            (
                tidy_labels(rows[require_column(rows, label, truth, "--label")], truth) != OTHER
            ).to_numpy()
            if label
            else np.ones(len(rows), bool)
        )
        if has_area:
            counts = _count(mask, lambda grid: burn(rows.geometry[is_farmland].to_numpy(), grid))
        else:
            shares = _per_sample(
                rows.geometry, mask.grid, lambda grid: np.sign(mask.read(grid)[0]), np.nanmean
            )
            counts = count_pixels(
                is_farmland[np.isfinite(shares)], shares[np.isfinite(shares)] > 0.5
            )
    require(counts.sum(), f"{truth} and {path} have no ground in common.")
    scores = MaskScores.of(counts)
    return {
        "overall_accuracy": scores.accuracy,
        "kappa": kappa(counts),
        **vars(scores),
        "matrix": counts,
    }


def _heights(path: Path, truth: Path, options: SampleOptions) -> dict[str, Any]:
    chm = open_heights(path)
    rows = read_located(truth, _footprint(chm.raster.grid), options)
    column = require_column(
        rows,
        options.label
        or find_column(rows, "height", "height_m", "plant_height", "height_cm", "株高")
        or "height",
        truth,
        "--label",
    )
    measured = pd.to_numeric(rows[column], errors="coerce").to_numpy(float) / (
        100 if "cm" in column.lower() else 1
    )
    tops = _per_sample(
        rows.geometry,
        chm.raster.grid,
        chm.read,
        lambda values: np.nanpercentile(values, CANOPY_PERCENTILE),
    )
    both = np.isfinite(tops + measured)
    require(both.any(), f"No height of {truth} lies on {path}.")
    tops, measured = tops[both], measured[both]
    require(
        np.median(measured) < max(TALLEST_PLANT_M, 10 * np.median(tops)),
        f"{truth}: {column} does not look like metres. If it is in centimetres, call it height_cm.",
    )
    errors = tops - measured
    r2 = 1 - (errors**2).mean() / measured.var() if measured.var() else None
    return {
        "rmse_m": np.sqrt((errors**2).mean()),
        "bias_m": errors.mean(),
        "mae_m": np.abs(errors).mean(),
        "r2": r2,
        "samples": len(errors),
    }


def _footprint(grid: Grid) -> gpd.GeoSeries:
    return gpd.GeoSeries([shapely.box(*grid.bounds)], crs=grid.crs)


def _per_sample(
    shapes: gpd.GeoSeries, grid: Grid, read: Reader, summarise: Callable[[np.ndarray], Any]
) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a sample over a gap
        return np.array([summarise(values) for values in values_at(shapes, grid, read)])


def _count(mask: Raster, read_truth: Reader) -> np.ndarray:
    counts = np.zeros((2, 2), np.int64)
    for window in mask.grid.window.tiles(2048):
        mapped, truth = mask.read_window(window)[0], read_truth(mask.grid.part(window))
        known = np.isfinite(mapped + truth)
        counts += count_pixels(truth[known] > 0, mapped[known] > 0)
    return counts
