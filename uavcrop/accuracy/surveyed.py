"""Score a crop map, and adjust its areas, by the random sample that `survey --map` drew."""

import datetime
from dataclasses import fields
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.special import bdtrc

from uavcrop.accuracy.areas import area_table
from uavcrop.accuracy.confusion import Accuracy
from uavcrop.accuracy.map_claims import CropMap, valid_samples
from uavcrop.accuracy.overlay import NO_PARCEL, OUTSIDE, mapped_at
from uavcrop.accuracy.stratified import StratifiedSample, area_matrix, weighted_accuracy
from uavcrop.geo.polygons import M2_PER_HECTARE
from uavcrop.io.tables.layers import listed
from uavcrop.runtime.errors import require
from uavcrop.samples.drawn import AREA_TOLERANCE, DrawnSurvey
from uavcrop.samples.join import SNAP_M
from uavcrop.samples.waypoints import STRATUM, STRATUM_AREA
from uavcrop.vocabulary.classes import UNKNOWN
from uavcrop.vocabulary.text import as_text

BY_CHANCE = 1e-4
"""Points lie on observed parcels because the map learnt from them, if chance is rarer than this."""
COUNTS = ("samples", "labels", "matrix")


def score_by_survey(
    crop_map: CropMap, survey: DrawnSurvey, date: datetime.date | None
) -> dict[str, Any]:
    """Accuracies as shares of the land, and each class's area with its errors taken out.

    Args:
        crop_map: The map that the survey was drawn from, or another of the same land.
        survey: The points, filled in.
        date: Use the crops that are valid then. With None, the map's own dates decide.
    """
    points = _one_crop_each(survey, [date] if date else crop_map.dates)
    points["crop"] = crop_map.spelling_of(points["crop"])
    points["row"] = _parcel_rows(points, crop_map)
    require((points["row"] != OUTSIDE).any(), f"No point of {survey.path} is on {crop_map.path}.")
    pieces = pd.DataFrame({"sample": points.index, "row": points["row"], "share": 1.0})
    at_points = mapped_at(pieces, _as_drawn(crop_map, points), points).to_numpy(object)
    mapped = crop_map.answers(points, at_points)
    truth = points["crop"].to_numpy(object)

    strata, _ = pd.factorize(points[STRATUM], sort=True)
    strata_ha = points.groupby(STRATUM)[STRATUM_AREA].max().to_numpy() / M2_PER_HECTARE
    sample = StratifiedSample(strata, strata_ha)
    unvisited_ha = _unvisited(crop_map, points, survey)
    weighted = weighted_accuracy(sample, truth, mapped)
    scores = vars(weighted) | {
        "area_matrix_ha": area_matrix(sample, truth, mapped, weighted.labels)
    }

    blank = max(survey.drawn_points - len(points), 0)
    notes = [
        *survey.notes,
        *_notes_on_gaps(survey, blank, unvisited_ha),
        *_notes_on_land(crop_map, survey),
        *crop_map.notes_on_earlier_crops(points, mapped),
    ]
    if _was_trained_on(crop_map, points):
        withheld = [field.name for field in fields(Accuracy) if field.name not in COUNTS]
        scores |= dict.fromkeys(withheld) | {"classes": {}, "area_matrix_ha": None}
        notes.append(
            "This map was trained on the survey's own points and shows what was seen at them, so "
            "they cannot tell its accuracy. The adjusted areas still hold. For an accuracy, "
            "assess the map that the survey was drawn from, or draw a new survey."
        )
    return scores | {
        "points_left_blank": blank,
        "samples_in_no_parcel": int((mapped == NO_PARCEL).sum()),
        "surveyed_ha": survey.area_m2 / M2_PER_HECTARE,
        "unvisited_ha": float(unvisited_ha.sum()),
        "areas": _adjusted_areas(crop_map, sample, truth, unvisited_ha).to_dict("records"),
        "notes": notes,
    }


def _one_crop_each(survey: DrawnSurvey, dates: list[datetime.date]) -> gpd.GeoDataFrame:
    """A point's row may have been copied, to give a second crop or by mistake. It counts once."""
    points = survey.points[survey.points["crop"].notna()]
    points = points.assign(place=points.geometry.to_wkb())
    points = points[valid_samples(points, dates, points["place"].to_numpy())]
    require(
        len(points),
        f"No point of {survey.path} has a crop for the time of this map. "
        "Fill in the `crop` that grows at each.",
    )
    points = points.drop_duplicates(["place", "crop"])
    disputed = points.index[points.duplicated("place", keep=False)]
    require(
        disputed.empty,
        f"{survey.path} gives one point two crops (row {listed(disputed)}). "
        "Keep one, or part them with `from` and `to` dates.",
    )
    return points.reset_index(drop=True)


def _parcel_rows(points: gpd.GeoDataFrame, crop_map: CropMap) -> np.ndarray:
    """The parcel that each point lies in, or the one that it names if that is a step away.

    A point may lie a few centimetres from an edge, and a spreadsheet may have rounded it across.
    """
    tree = shapely.STRtree(crop_map.land.to_numpy())
    positions = points.geometry.to_crs(crop_map.land.crs).to_numpy()
    rows = np.full(len(points), OUTSIDE)
    inside, holding = tree.query(positions, predicate="intersects")
    rows[inside] = holding
    near, nearby = tree.query(positions, predicate="dwithin", distance=SNAP_M)
    named_ids = np.array(as_text(points["parcel_id"].iloc[near]), object)
    is_named = named_ids == np.array(as_text(crop_map.table["parcel_id"].iloc[nearby]), object)
    rows[near[is_named]] = nearby[is_named]
    return rows


def _as_drawn(crop_map: CropMap, points: pd.DataFrame) -> np.ndarray:
    """The map's classes without the corrections that were made after the survey was drawn.

    Those may come from its points, and would flatter. A stratum is one class of the map as it was.
    """
    inside = points[points["row"] != OUTSIDE]
    rows = inside["row"].to_numpy()
    untouched = pd.Series(crop_map.crops[rows], inside.index).mask(crop_map.is_corrected[rows])
    drawn = inside[STRATUM].map(untouched.groupby(inside[STRATUM]).first())
    undone = rows[crop_map.is_corrected[rows] & (drawn != crop_map.crops[rows])]
    classes = crop_map.crops.copy()
    classes[undone] = crop_map.uncorrected[undone]
    return classes


def _unvisited(crop_map: CropMap, points: pd.DataFrame, survey: DrawnSurvey) -> pd.Series:
    """The hectares of the strata in which no point was filled in, by what the map shows there."""
    strata_m2 = points.groupby(STRATUM)[STRATUM_AREA].max()
    missing_m2 = survey.area_m2 - strata_m2.sum()
    has_blank_stratum = survey.points[STRATUM].nunique() > len(strata_m2)
    rounding_m2 = len(strata_m2) + AREA_TOLERANCE * survey.area_m2
    if missing_m2 <= (0 if has_blank_stratum else rounding_m2):
        return pd.Series(dtype=float)
    visited = set(crop_map.crops[points["row"][points["row"] != OUTSIDE]])
    mapped_ha = crop_map.last_areas().set_index("crop")["area_ha"].drop(list(visited))
    mapped_ha = mapped_ha[mapped_ha > 0]
    shares = mapped_ha / mapped_ha.sum() if len(mapped_ha) else pd.Series({UNKNOWN: 1.0})
    return shares * missing_m2 / M2_PER_HECTARE


def _adjusted_areas(
    crop_map: CropMap, sample: StratifiedSample, truth: np.ndarray, unvisited_ha: pd.Series
) -> pd.DataFrame:
    """Land that nobody visited keeps the map's class, and may be any class within the limits."""
    areas = crop_map.last_areas()
    lacking = sorted({*truth, *unvisited_ha.index} - set(areas["crop"]))
    if lacking:
        absent = area_table(np.array(lacking, object), np.zeros(len(lacking)), crop_map.no_crop)
        areas = pd.concat([areas, absent.assign(parcels=0)])
        areas = areas.sort_values("is_crop", ascending=False, kind="stable")
    estimates = pd.DataFrame([sample.area(truth == crop) for crop in areas["crop"]])
    taken_on_trust = unvisited_ha.reindex(areas["crop"], fill_value=0).to_numpy()
    return areas.reset_index(drop=True).assign(
        adjusted_ha=estimates["value"] + taken_on_trust,
        adjusted_low_ha=estimates["low"],
        adjusted_high_ha=estimates["high"] + unvisited_ha.sum(),
    )


def _was_trained_on(crop_map: CropMap, points: pd.DataFrame) -> bool:
    """Whether far more points lie on observed parcels than those parcels' share of the land."""
    rows = points["row"][points["row"] != OUTSIDE]
    observed_m2 = pd.Series(crop_map.counted_m2 * crop_map.is_observed).groupby(crop_map.crops)
    class_m2 = pd.Series(crop_map.counted_m2).groupby(crop_map.crops)
    chances = (observed_m2.transform("sum") / class_m2.transform("sum")).fillna(1)
    count = crop_map.is_observed[rows].sum()
    return bool(bdtrc(count - 1, len(rows), chances[rows].mean()) < BY_CHANCE)  # a binomial tail


def _notes_on_gaps(survey: DrawnSurvey, blank: int, unvisited_ha: pd.Series) -> list[str]:
    notes = []
    if blank:
        blank_rows = survey.points.index[survey.points["crop"].isna()]
        rows = f" (blank in row {listed(blank_rows)})" if len(blank_rows) else ""
        notes.append(
            f"{blank} of the survey's {survey.drawn_points} points have no crop{rows}. They were "
            "left out, which is fair only if they are like the other points of their class."
        )
    if len(unvisited_ha):
        notes.append(
            f"No point was filled in on the {unvisited_ha.sum():.3g} ha that are mapped as "
            f"{listed(unvisited_ha.index)}. The accuracies leave that land out. The adjusted areas "
            "take the map's word for it, and their intervals allow it to be any crop."
        )
    return notes


def _notes_on_land(crop_map: CropMap, survey: DrawnSurvey) -> list[str]:
    notes = []
    mapped_m2 = crop_map.counted_m2.sum()
    if not np.isclose(mapped_m2, survey.area_m2, rtol=AREA_TOLERANCE, atol=1):
        notes.append(
            f"The survey was drawn from a map of {survey.area_m2 / M2_PER_HECTARE:.4g} ha, and "
            f"this one has {mapped_m2 / M2_PER_HECTARE:.4g} ha. The accuracies and the adjusted "
            "areas are those of the survey's land."
        )
    if any(crop_map.earlier or []):
        notes.append(
            "A point has one crop, so these areas count each parcel once, for its last crop. "
            "To check an earlier crop, survey the map of a date on which it stood."
        )
    return notes
