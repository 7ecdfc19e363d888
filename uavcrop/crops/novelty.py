"""Parcels unlike anything sampled, such as a wood when only fields were.

Parcels are compared by the course of each feature over the season: its lowest, middle and highest
value. A yard is strange on every date, while a field under a cloud's shadow is strange on one.

The constants were chosen by trial on the data of benchmarks/no_crop.py, which measures both kinds
of error, and on maipo.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from uavcrop.crops.dataset import split_name
from uavcrop.crops.examples import Examples
from uavcrop.crops.growth import HEIGHT
from uavcrop.vocabulary.features import is_colour_feature
from uavcrop.vocabulary.uses import is_other_land

MIN_UNITS = 8  # fewer samples do not show how much fields differ
TOUCHING_WORTH = 0.2  # of a sample that touches another of its crop, towards that. A judgement
MAX_REFERENCES = 1500  # bounds the time for each parcel
ROWS_AT_ONCE = 2048  # bounds the memory

MAX_DEVIATIONS = 10  # so that one feature, such as a glint's, cannot decide alone
MIN_TOLERANCE = 1.6  # times the usual distance from a sample to the next
TOLERANCE_DEVIATIONS = 1.25  # or this many deviations of those distances' logarithms, if more
LOG_DISTANCE_NOISE = 0.5  # of one sample: a few may seem to vary more than others by chance
MANY_UNITS = 250  # so many samples show how far ordinary fields can differ,
ODD_SHARE = 0.015  # once this share is put down to oddities, such as flooded or mislabelled ones
SAME_COLOUR = 0.6  # of the usual distance in colour from a sample to another crop's
SAME_COLOUR_TOLERANCE = 2.0  # a parcel with a crop's colour may be this much further off
TALLER_FACTOR = 1.5  # a parcel is no crop when it is this many times as tall as the tallest,
TALLER_M = 1.0  # and this much more

DECILES_IN_DEVIATIONS = 2.56  # of a normal distribution, from the first to the last


@dataclass(frozen=True)
class Novelty:
    """What familiar land looks like. Every field is an array, so that a model file can hold it."""

    columns: np.ndarray
    """(features, dates): where each feature is in a row of the table; -1 if a date lacks it."""
    centre: np.ndarray
    """This and the next two have an entry for each value of a course."""
    spread: np.ndarray
    is_colour: np.ndarray
    references: np.ndarray
    """The samples' courses, standardised."""
    limits: np.ndarray
    """How far a parcel may lie from each of them."""
    colour_limit: np.ndarray
    height_columns: np.ndarray
    max_height_m: np.ndarray

    @classmethod
    def fit(cls, examples: Examples, names: Sequence[str]) -> Novelty | None:
        """None if the samples are too few. `names` are those of the examples' columns."""
        places = examples.units.max() + 1
        examples = examples.as_stated().spread_over_crops(MAX_REFERENCES)
        units = examples.units
        if places + TOUCHING_WORTH * (units.max() + 1 - places) < MIN_UNITS:
            return None
        by_feature = _columns_by_feature(names)
        columns = _padded(list(by_feature.values()))
        courses = _courses(examples.values, columns)
        is_colour = np.array([is_colour_feature(feature) for feature in by_feature])
        is_colour = np.tile(is_colour, courses.shape[1] // len(is_colour))

        centre, spread = _centre_and_spread(courses)
        references = _standardised(courses, centre, spread)
        to_next = _nearest(references, may_match=units[:, None] != units)
        codes = examples.codes
        to_other_crop = _nearest(references[:, is_colour], may_match=codes[:, None] != codes)

        height_columns = np.array(by_feature.get(HEIGHT, []), int)
        heights = _tallest(examples.values[~is_other_land(examples.crops)], height_columns)
        tallest = np.quantile(heights, 0.95, method="higher") if heights.any() else np.inf
        return cls(
            columns=columns,
            centre=centre,
            spread=spread,
            is_colour=is_colour,
            references=references,
            limits=_limits(to_next, examples),
            colour_limit=np.array([SAME_COLOUR * np.median(to_other_crop)]),
            height_columns=height_columns,
            max_height_m=np.array([TALLER_FACTOR * tallest + TALLER_M]),
        )

    def is_novel(self, values: np.ndarray) -> np.ndarray:
        """For each row of features as they were measured, whether it is like no sample."""
        batches = np.array_split(values, len(values) // ROWS_AT_ONCE + 1)
        is_far = np.concatenate([self._is_far(batch) for batch in batches])
        return np.asarray(is_far | (_tallest(values, self.height_columns) > self.max_height_m))

    def _is_far(self, values: np.ndarray) -> np.ndarray:
        courses = _standardised(_courses(values, self.columns), self.centre, self.spread)
        distances = cdist(courses, self.references, "cityblock")
        limits = self.limits[distances.argmin(axis=1)]
        colours = cdist(courses[:, self.is_colour], self.references[:, self.is_colour], "cityblock")
        has_crop_colour = colours.min(axis=1) < self.colour_limit
        limits = np.where(has_crop_colour, SAME_COLOUR_TOLERANCE * limits, limits)
        return np.asarray(distances.min(axis=1) > limits)


def _columns_by_feature(names: Sequence[str]) -> dict[str, list[int]]:
    columns = defaultdict(list)
    for column, name in enumerate(names):
        columns[split_name(name)[0]].append(column)
    return columns


def _padded(rows: list[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([row + [-1] * (width - len(row)) for row in rows])


def _courses(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each feature's lowest, middle and highest value over the dates that have one."""
    by_date = np.where(columns >= 0, values[:, columns], np.nan)
    if columns.shape[1] == 1:
        return np.asarray(by_date[..., 0])
    ordered = np.sort(by_date, axis=2)  # gaps go last
    last = np.maximum(np.isfinite(ordered).sum(axis=2, keepdims=True) - 1, 0)

    def at(places: np.ndarray) -> np.ndarray:
        return np.take_along_axis(ordered, places, axis=2)[..., 0]

    middle = (at(last // 2) + at((last + 1) // 2)) / 2
    return np.hstack([ordered[..., 0], middle, at(last)])


def _centre_and_spread(courses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the deciles, so that a few flooded or bare samples do not widen what is familiar."""
    is_known = np.isfinite(courses)
    means = np.nansum(courses, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    low, centre, high = np.quantile(np.where(is_known, courses, means), [0.1, 0.5, 0.9], axis=0)
    return centre, np.where(high > low, (high - low) / DECILES_IN_DEVIATIONS, np.inf)


def _standardised(courses: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    deviations = np.nan_to_num((courses - centre) / spread)
    return np.asarray(deviations.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS), np.float32)


def _nearest(references: np.ndarray, may_match: np.ndarray) -> np.ndarray:
    distances = cdist(references, references, "cityblock")
    return np.asarray(np.where(may_match, distances, np.inf).min(axis=1))


def _limits(to_next: np.ndarray, examples: Examples) -> np.ndarray:
    """For each sample. A crop that varies more than the others gets more room."""
    logs = np.log(np.maximum(to_next, 1e-6))
    usual = np.full(len(logs), np.median(logs))
    for code in np.flatnonzero(np.bincount(examples.codes) > 2):
        own = examples.codes == code
        excess = np.median(logs[own]) - np.median(logs)
        by_chance = LOG_DISTANCE_NOISE / np.sqrt(own.sum())
        if excess > by_chance:  # shrunk as by James and Stein, which keeps a clear excess whole
            usual[own] += excess * (1 - (by_chance / excess) ** 2)
    deviation = np.median(np.abs(logs - np.median(logs))) / ndtri(0.75)  # as of a normal one
    tolerance = max(np.log(MIN_TOLERANCE), TOLERANCE_DEVIATIONS * deviation)
    unit_count = examples.units.max() + 1
    doubt = 1 + 2 / np.sqrt(unit_count)  # few samples show too little of a crop
    room = tolerance * doubt
    if unit_count >= MANY_UNITS:
        room = max(room, np.quantile(logs - usual, 1 - ODD_SHARE))
    return np.asarray(np.exp(usual + room))


def _tallest(values: np.ndarray, height_columns: np.ndarray) -> np.ndarray:
    return np.asarray(np.nan_to_num(values[:, height_columns]).max(axis=1, initial=0))
