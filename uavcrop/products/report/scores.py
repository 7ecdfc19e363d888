"""Validation's figures: which features matter, and which crops each date's map is unsure of."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavcrop.crops.comparison.dates import DateComparison
from uavcrop.crops.comparison.periods import ALL_CROPS
from uavcrop.crops.dataset import split_name
from uavcrop.crops.options import PAPER_TOP
from uavcrop.io.dates import date_in_name
from uavcrop.vocabulary.features import meaning

TOP_BY_CROP = 3
LEAST_IMPORTANCE = 0.0005  # less would be printed as 0.0 points


@dataclass(frozen=True)
class RankedFeature:
    """One bar of a chart of importance."""

    name: str
    """As in the feature tables."""
    meaning: str
    """In words."""
    date: datetime.date | None
    """Of the flight that it was measured on, if there are several."""
    importance: float
    """The share of accuracy that is lost without it."""
    length: float
    """Of its bar, as a share of the longest."""


@dataclass(frozen=True)
class Scores:
    """What the templates cannot read straight from the comparison."""

    overall: list[RankedFeature]
    """The features that tell all crops apart best."""
    by_crop: dict[str, list[RankedFeature]]
    """Those that tell each crop from the rest. One sampled parcel is too few to rank them."""
    unsure: dict[datetime.date, list[str]]
    """For each date, the crops on its map that validation did not tell apart by then."""


def scores(comparison: DateComparison, crops: Mapping[datetime.date, np.ndarray]) -> Scores:
    """From a `comparison`, and the parcels' `crops` on each date."""
    importance = comparison.importance
    by_crop = {
        crop: _ranked(ranked.head(TOP_BY_CROP))
        for crop, ranked in importance.items()
        if crop != ALL_CROPS and crop not in comparison.validation.not_validated
    }
    return Scores(
        overall=_ranked(importance[ALL_CROPS].head(PAPER_TOP)),
        by_crop={crop: ranked for crop, ranked in by_crop.items() if ranked},
        unsure={date: _unsure(comparison, date, set(names)) for date, names in crops.items()},
    )


def _unsure(comparison: DateComparison, date: datetime.date, mapped: set[str]) -> list[str]:
    return [
        crop
        for crop, timeline in comparison.timelines.items()
        if crop in mapped and timeline.so_far.get(date, 0) < comparison.target
    ]


def _ranked(importance: pd.Series) -> list[RankedFeature]:
    ranked = []
    for column, value in importance[importance >= LEAST_IMPORTANCE].items():
        name, ending = split_name(column)
        date = date_in_name(ending)
        ranked.append(RankedFeature(name, meaning(name), date, value, value / importance.max()))
    return ranked
