"""The measured values that the map can be coloured by, such as NDVI, cover and height."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uavcrop.crops.dataset import Dataset
from uavcrop.crops.growth import HEIGHT
from uavcrop.drawing.scale import Scale
from uavcrop.products.report.curves import INDEX_NAMES, by_date
from uavcrop.products.report.site import Site
from uavcrop.trials.series.followed import Followed
from uavcrop.vocabulary.features import short_name, unit_of

DIGITS = 3  # of a value's range


@dataclass(frozen=True, eq=False)
class Value:
    """One feature of every parcel on every date."""

    feature: str
    """Its name in the tables."""
    table: np.ndarray
    """(parcels, dates), rounded as it is shown, with NaN in gaps."""
    decimals: int

    @classmethod
    def of(cls, feature: str, table: np.ndarray) -> Value:
        """A `feature` whose `table` has some value."""
        span = float(np.nanmax(table) - np.nanmin(table)) or 1
        decimals = max(DIGITS - math.ceil(math.log10(span)), 0)
        return cls(feature, table.astype(float).round(decimals), decimals)

    @property
    def name(self) -> str:
        """As a reader would say it."""
        return INDEX_NAMES.get(self.feature) or short_name(self.feature)

    @property
    def unit(self) -> str:
        """Empty if it has none."""
        return unit_of(self.feature)

    @property
    def peak(self) -> int:
        """The number of the flight on which it is highest."""
        return int(pd.DataFrame(self.table).median().idxmax())

    def scale(self, flight: int) -> Scale | None:
        """The colours of one `flight`, which show its differences best. None if it has no value."""
        values = self.table[:, flight]
        return Scale.of(values, self.unit) if np.isfinite(values).any() else None

    def has_gaps(self, flight: int) -> bool:
        """Whether a `flight` missed any parcel."""
        return bool(np.isnan(self.table[:, flight]).any())

    def paints(self, flight: int) -> list[str]:
        """Each parcel's style class on a `flight` that has a scale."""
        scale = self.scale(flight)
        assert scale
        levels = dict(zip(scale.labels, scale.levels, strict=True))
        return [
            f"level-{levels.get(name, 'none')}" for name in scale.classes(self.table[:, flight])
        ]

    def figure(self, value: float) -> str:
        """A `value` with no unit, or nothing for a gap."""
        return f"{value:z.{self.decimals}f}" if math.isfinite(value) else ""

    def to_json(self) -> dict[str, Any]:
        """What the page's script reads."""
        scales = map(self.scale, range(self.table.shape[1]))
        return {
            "name": self.name,
            "unit": self.unit,
            "decimals": self.decimals,
            "peak": self.peak,
            "byFlight": with_nulls(self.table.T),
            "scales": [scale and {**vars(scale), "levels": scale.levels} for scale in scales],
        }


def values_of(site: Site, dataset: Dataset, followed: Followed | None) -> list[Value]:
    """The curves that are `followed` on a `site`, or else its `dataset`'s greenness and height."""
    if followed:
        rows = followed.series.parcels.index.get_indexer(site.ids)
        tables = {name: followed.series.features[name][rows] for name in followed.curves}
    else:
        tables = {name: by_date(dataset, name).to_numpy() for name in (*INDEX_NAMES, HEIGHT)}
    return [Value.of(name, table) for name, table in tables.items() if np.isfinite(table).any()]


def with_nulls(table: np.ndarray) -> list[Any]:
    """A `table` as lists, with None for NaN, which JSON lacks."""
    return list(np.where(np.isfinite(table), table, np.array(None)).tolist())
