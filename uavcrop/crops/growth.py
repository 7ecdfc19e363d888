"""How green each parcel was on each flight, and the spells of growth between bare soil."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavcrop.crops.dataset import FlightTable
from uavcrop.vocabulary.features import COVER

HEIGHT = "extra_height_mean"


class GreennessLimits(NamedTuple):
    bare: float
    """Below this, a parcel's mean is that of soil."""
    closed: float
    """Above this, it is that of a green canopy."""


GREENNESS = {
    "ndvi": GreennessLimits(0.2, 0.5),  # the usual limits of soil and of full cover
    "exg": GreennessLimits(0.05, 0.2),  # for colour images: grey and brown soil give about 0
}
COVER_LIMITS = GreennessLimits(0.02, 0.5)  # a judgement: a few weeds, and more plants than soil
STANDING_M = 0.2  # higher than stubble: a ripe crop has lost its green, but not its height
FLAT_M = 0.03  # within the noise of a height model: such land is bare, whatever its soil's colour
SAME_WEEK_DAYS = 7  # a crop that was seen stood on a flight this near, whatever it looked like
BROWN_DAYS = 30  # about as long as a sown field looks bare, or a ripe crop stands


@dataclass(frozen=True)
class Growth:
    """Each array is (flights, parcels). A parcel that a flight missed is neither bare nor green."""

    greenness: np.ndarray
    """0 at the limit of bare soil, and 1 at that of a closed canopy."""
    is_bare: np.ndarray

    @classmethod
    def of(cls, flights: Sequence[FlightTable]) -> Growth:
        """From the `flights`' greenness, and their heights where they have any."""
        greenness = np.array([_greenness(flight) for flight in flights])
        heights = np.array([_feature(flight, HEIGHT) for flight in flights])
        is_brown = (greenness < 0) & ~(heights > STANDING_M)
        is_flat = (heights < FLAT_M) & (greenness < 1)
        return cls(greenness, is_brown | is_flat)

    @property
    def is_green(self) -> np.ndarray:
        """Well above the limit of soil, so that a field which hovers about it is not harvested."""
        return np.asarray((self.greenness > 0.5) & ~self.is_bare)

    def spell_around(
        self, row: int, seen: datetime.date, dates: Sequence[datetime.date]
    ) -> tuple[datetime.date, datetime.date]:
        """The first and last day of the crop that was `seen` in a `row`, by the flights' `dates`.

        It is open at either end, unless something else grew there beyond a time of bare soil.
        """
        days = np.array([(date - seen).days for date in dates])
        is_bare = self.is_bare[:, row] & (np.abs(days) > SAME_WEEK_DAYS)
        grew = np.isfinite(self.greenness[:, row]) & ~is_bare
        since = days[is_bare & (days <= -BROWN_DAYS)].max(initial=days[0] - 1)
        until = days[is_bare & (days >= BROWN_DAYS)].min(initial=days[-1] + 1)
        stood = min(days[grew & (since < days) & (days < until)], key=abs, default=0)

        start, end = datetime.date.min, datetime.date.max
        bare_before = days[is_bare & (days < stood)]
        earlier = days[grew & (days < bare_before.max(initial=days[0]))]
        if len(earlier):
            start = seen + datetime.timedelta(int(bare_before[bare_before > earlier[-1]][0]))
        bare_after = days[is_bare & (days > stood)]
        if (grew & (days > bare_after.min(initial=days[-1]))).any():
            end = seen + datetime.timedelta(int(bare_after[0]) - 1)
        return start, end


def _greenness(flight: FlightTable) -> np.ndarray:
    choices = GREENNESS
    if flight.settings and flight.settings.plants_only:  # its indices say nothing of the soil
        choices = {COVER: COVER_LIMITS}
    name = next((name for name in choices if name in flight.features), next(iter(choices)))
    limits = choices[name]
    return np.asarray((_feature(flight, name) - limits.bare) / (limits.closed - limits.bare))


def _feature(flight: FlightTable, name: str) -> np.ndarray:
    features = flight.features
    return np.asarray(features.get(name, pd.Series(np.nan, features.index)), float)
