"""`assess`: score a crop map, parcels, a farmland mask or canopy heights against the truth."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np

from uavcrop.accuracy.crop_maps import score_crop_map
from uavcrop.accuracy.map_claims import CropMap
from uavcrop.accuracy.objects import ParcelScores, score_parcels
from uavcrop.accuracy.options import AssessOptions, ResultKind
from uavcrop.accuracy.rasters import score_heights, score_mask
from uavcrop.accuracy.surveyed import score_by_survey
from uavcrop.geo.grid import require_one_site
from uavcrop.io.dates import parse_date
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.provenance import plain
from uavcrop.io.rasters.geotiff import MASK_NODATA, RASTER_SUFFIXES
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import check_limit
from uavcrop.samples.drawn import read_drawn_survey
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.read import read_samples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assessment:
    """The scores of one result."""

    path: Path
    kind: ResultKind
    scores: dict[str, Any]
    """By name. Which there are depends on the kind."""


def assess(
    result: PathLike,
    truth: PathLike,
    *,
    kind: ResultKind | None = AssessOptions.kind,
    options: SampleOptions = SampleOptions(),
    date: str | None = AssessOptions.date,
) -> Assessment:
    """Score a result against independent truth. Nothing is written.

    Args:
        result: A crop map, parcels, a farmland mask or canopy heights.
        truth: Samples, polygons, a mask or plant heights. The points that `survey` drew from a
            map also give adjusted areas.
        kind: What `result` is. With None, polygons with a `crop` are a crop map, and a raster of
            0 and 1 is a mask.
        options: How to read `truth`.
        date: Score a crop map on the samples that are valid on this date. With None, the dates
            that the map records decide.
    """
    settings = AssessOptions(kind, date)
    path = as_path(result)
    truth = as_path(truth)
    if path.suffix.lower() in RASTER_SUFFIXES:
        kind = settings.kind or _raster_kind(path)
        require(kind in ("mask", "chm"), f"{path} is a raster, so --kind is mask or chm.")
        score_raster = score_mask if kind == "mask" else score_heights
        return Assessment(path, kind, plain(score_raster(path, truth, options)))

    parcels = read_parcels(path)
    has_crops = "crop" in parcels
    kind = settings.kind or ("crops" if has_crops else "parcels")
    if kind == "parcels":
        return Assessment(path, kind, plain(_score_outlines(parcels, path, truth, options)))
    require(kind == "crops" and has_crops, f"{path} cannot be scored as {kind}.")
    return Assessment(path, kind, plain(_score_crops(parcels, path, truth, options, settings.date)))


def _score_crops(
    parcels: gpd.GeoDataFrame, path: Path, truth: Path, options: SampleOptions, date: str | None
) -> dict[str, Any]:
    day = parse_date(date, "--date") if date else None
    crop_map = CropMap.read(parcels, path, options.no_crop)
    check_limit("classes", len(set(crop_map.crops)), str(path), "Check its `crop` column.")
    options = replace(options, no_crop=crop_map.no_crop)
    survey = read_drawn_survey(truth, parcels.geometry, options)
    if survey:
        scores = score_by_survey(crop_map, survey, day)
    else:
        samples = read_samples(truth, parcels.geometry, options)
        scores = score_crop_map(crop_map, samples, truth, day)
    for note in scores["notes"]:
        log.warning(note)
    return scores


def _raster_kind(path: Path) -> ResultKind:
    is_mask = np.isin(Raster.open(path).sample(), (0, 1, MASK_NODATA)).all()
    return "mask" if is_mask else "chm"


def _score_outlines(
    parcels: gpd.GeoDataFrame, path: Path, truth: Path, options: SampleOptions
) -> ParcelScores:
    reference = read_parcels(truth, options.encoding, options.layer)
    scores = score_parcels(parcels.geometry, reference.geometry)
    require_one_site(scores.coverage, truth, path)
    return scores
