"""Greenness through the season. Positions in a chart are in per cent of its width and height."""

from __future__ import annotations

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavcrop.crops.dataset import Dataset
from uavcrop.crops.growth import GREENNESS
from uavcrop.drawing.wording import spaced

INDEX_NAMES = {"ndvi": "NDVI", "exg": "ExG", "ngrdi": "NGRDI"}
"""The indices that can stand for greenness, best first."""
LABEL_GAP = 33  # between dates on an axis, so that they do not touch in the narrowest chart


@dataclass(frozen=True)
class Curve:
    """The greenness of a group of parcels."""

    points: list[tuple[float, float]]
    """Their median on each date that has one."""
    band: list[tuple[float, float]]
    """A polygon around the middle half of them."""


@dataclass(frozen=True)
class Greenness:
    """Every parcel's greenness on every date, and the axes that all its charts share."""

    index: str
    """The feature's name."""
    values: pd.DataFrame
    """A row per parcel and a column per date, with NaN in gaps."""
    low: float
    """The value at the foot of a chart."""
    high: float
    """The value at its top."""

    @classmethod
    def of(cls, dataset: Dataset) -> Greenness | None:
        """By the index that most of the `dataset`'s flights have, or None if they have none."""
        tables = {index: by_date(dataset, index) for index in INDEX_NAMES}
        index = max(tables, key=lambda name: tables[name].notna().any().sum())
        values = tables[index]
        if values.isna().all(axis=None):
            return None
        least, most = np.nanpercentile(values, [0.5, 99.5])  # a stray parcel must not flatten all
        low = min(np.floor(least * 5) / 5, 0)
        high = max(np.ceil(most * 5) / 5, 0.2)
        return cls(index, values, float(low), float(high))

    @property
    def name(self) -> str:
        """The index as it is usually written."""
        return INDEX_NAMES[self.index]

    @property
    def has_limits(self) -> bool:
        """Whether it is known which values mean bare soil, and which a closed canopy."""
        return self.index in GREENNESS

    @property
    def xs(self) -> list[float]:
        """The position of each date."""
        days = np.array([date.toordinal() for date in self.values.columns])
        if len(days) == 1:
            return [50.0]
        return list((100 * (days - days[0]) / np.ptp(days)).round(1).tolist())

    @property
    def ticks(self) -> list[tuple[float, datetime.date]]:
        """The dates that are named on the axis, with their positions."""
        return spaced(self.xs, list(self.values.columns), LABEL_GAP)

    @property
    def levels(self) -> list[tuple[float, float]]:
        """The values that are named on the axis, with their positions."""
        return [(self.y(value), value) for value in (0, self.high / 2, self.high)]

    @property
    def greenest_date(self) -> datetime.date:
        """The flight on which the parcels are greenest, which shows them best."""
        date: datetime.date = self.values.mean().idxmax()
        return date

    def y(self, value: float) -> float:
        """The position of a `value`, from the top."""
        share = (self.high - value) / (self.high - self.low)
        return round(float(np.clip(100 * share, 0, 100)), 1)

    def curve(self, rows: np.ndarray) -> Curve:
        """Of the parcels for which `rows` is true."""
        quartiles = self.values[rows].quantile([0.25, 0.5, 0.75]).set_axis(self.xs, axis=1)
        lines = []
        for _, values in quartiles.dropna(axis=1).iterrows():
            lines.append([(x, self.y(value)) for x, value in values.items()])
        lower, median, upper = lines
        return Curve(median, [*upper, *reversed(lower)])


def by_date(dataset: Dataset, feature: str) -> pd.DataFrame:
    """One `feature` of a `dataset`: a row per parcel and a column per date, NaN where missing."""
    gaps = np.full(len(dataset.parcels), np.nan)
    columns = {
        flight.date: np.asarray(flight.features.get(feature, gaps), float)
        for flight in dataset.flights
    }
    return pd.DataFrame(columns).replace([np.inf, -np.inf], np.nan)
