"""What the samples say of when each crop stands, and of how it then looks."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from uavcrop.accuracy.overlay import OUTSIDE
from uavcrop.crops.growth import BROWN_DAYS, SAME_WEEK_DAYS, Growth
from uavcrop.runtime.errors import require

THIN_SLACK = 1 / 6  # of `Growth.greenness`, which is 0.05 of NDVI
LONGEST_SEASON_DAYS = 335  # a month short of a year, the next year's crops are up
LONGEST_UNDATED_DAYS = 300  # from an autumn's sowing to its harvest


@dataclass(frozen=True)
class CropDates:
    """The crops of which most samples say something for one date. Undated samples say nothing."""

    sown: list[str] = field(default_factory=list)
    """Their `from` has passed, or they were seen then."""
    not_yet_cut: list[str] = field(default_factory=list)
    """Their `to` has not, or they were seen then."""
    cut: list[str] = field(default_factory=list)
    """Their time has ended."""
    ended: list[str] = field(default_factory=list)
    """That of at least one sample has ended since the flight before."""


@dataclass(frozen=True)
class Calendar:
    """A saved model keeps it, to map another year."""

    dates: list[CropDates]
    """One for each flight."""
    thin_crops: dict[str, float] = field(default_factory=dict)
    """Those whose samples never turn green, with the greenness below which they are bare."""

    @classmethod
    def of(cls, samples: pd.DataFrame, dates: Sequence[datetime.date], growth: Growth) -> Calendar:
        """From the `samples` of a `GroundTruth`, and the parcels' `growth` on the `dates`."""
        pairs = zip([dates[0], *dates], dates, strict=False)
        by_date = [_crop_dates(samples, previous, date) for previous, date in pairs]
        return cls(by_date, _thin_crops(samples[samples["row"] != OUTSIDE], dates, growth))

    @classmethod
    def from_record(cls, record: dict[str, Any], flights: int) -> Calendar:
        """That of a saved model's `record`, for so many `flights`. It is empty if it has none."""
        dates = [CropDates(**day) for day in record.get("calendar", [{}] * flights)]
        return cls(dates, record.get("thin_crops", {}))

    def to_record(self) -> dict[str, Any]:
        """What `from_record` reads."""
        return {"calendar": list(map(asdict, self.dates)), "thin_crops": self.thin_crops}


def require_one_year(dates: Sequence[datetime.date], samples: pd.DataFrame | None) -> None:
    """Refuse to map flights on these `dates` as one season, from these `samples` or a model."""
    is_dated = samples is None or samples["seen"].notna().any()
    if samples is not None:
        is_dated |= (samples["from"] > datetime.date.min).any()
        is_dated |= (samples["to"] < datetime.date.max).any()
    require(
        (max(dates) - min(dates)).days
        <= (LONGEST_SEASON_DAYS if is_dated else LONGEST_UNDATED_DAYS),
        f"The flights of {min(dates)} and {max(dates)} belong to different years' crops. Map each "
        "year on its own, and compare the maps with `uavcrop change`.",
    )


def _crop_dates(samples: pd.DataFrame, previous: datetime.date, date: datetime.date) -> CropDates:
    start = samples["from"]
    end = samples["to"]
    has_begun = start <= date
    # The period of a visit is only inferred, so it does not overrule a field's looks.
    is_stated = samples["seen"].isna()
    is_seen = _days_from_visits(samples, date) <= SAME_WEEK_DAYS

    def mostly(holds: pd.Series) -> list[str]:
        shares = holds[has_begun].groupby(samples["crop"][has_begun]).mean()
        return list(shares.index[shares > 0.5])

    return CropDates(
        sown=mostly(is_seen | (is_stated & (start > datetime.date.min) & (date <= end))),
        not_yet_cut=mostly(is_seen | (is_stated & (date <= end) & (end < datetime.date.max))),
        cut=mostly(end < date),
        ended=sorted(set(samples["crop"][(previous <= end) & (end < date)])),
    )


def _thin_crops(
    samples: pd.DataFrame, dates: Sequence[datetime.date], growth: Growth
) -> dict[str, float]:
    """Vines on dry soil, say, are mostly soil on the very flights that their samples speak of."""
    rows = samples["row"].to_numpy(int)
    speaks = np.array(
        [
            (samples["from"] <= date)
            & (date <= samples["to"])
            & ~(_days_from_visits(samples, date) > BROWN_DAYS)
            for date in dates
        ]
    )
    looks = pd.DataFrame(
        {
            "crop": samples["crop"].to_numpy(),
            "peak": np.fmax.reduce(np.where(speaks, growth.greenness[:, rows], np.nan)),
            "was_green": (speaks & growth.is_green[:, rows]).any(axis=0),
        }
    )
    by_crop = looks.dropna().groupby("crop")
    palest = by_crop["peak"].min()[by_crop["was_green"].mean() < 0.5]
    return dict((palest - THIN_SLACK).round(3).to_dict())


def _days_from_visits(samples: pd.DataFrame, date: datetime.date) -> np.ndarray:
    """NaN for a sample that has no day of its visit."""
    return np.array([np.nan if pd.isna(day) else abs((day - date).days) for day in samples["seen"]])
