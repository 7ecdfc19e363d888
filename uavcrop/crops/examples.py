"""Sampled parcels as a classifier learns from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from uavcrop.samples.join import Labels


@dataclass(frozen=True)
class Examples:
    """A row per sampled parcel."""

    values: np.ndarray
    """float32 (parcels, features)."""
    crops: np.ndarray
    groups: np.ndarray
    """Parcels of one group stay on one side of every split."""
    stated_groups: np.ndarray | None = None
    """The same without the ties between touching parcels, if there may be any."""

    @classmethod
    def of(cls, features: pd.DataFrame, labels: Labels) -> Examples:
        """The labelled rows of a table."""
        values = features.iloc[labels.rows].to_numpy(np.float32)
        return cls(values, labels.crops, labels.groups, labels.stated_groups)

    def where(self, kept: np.ndarray | slice) -> Examples:
        stated = None if self.stated_groups is None else self.stated_groups[kept]
        return Examples(self.values[kept], self.crops[kept], self.groups[kept], stated)

    def with_values(self, values: np.ndarray) -> Examples:
        return replace(self, values=values)

    def as_stated(self) -> Examples:
        """With touching parcels counted apart. A strip of many fields is more than one sample."""
        return self if self.stated_groups is None else replace(self, groups=self.stated_groups)

    @cached_property
    def classes(self) -> np.ndarray:
        """The crops, each once, in alphabetical order."""
        return np.array(sorted(set(self.crops)), object)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each parcel's place in `classes`."""
        return np.asarray(pd.factorize(self.crops, sort=True)[0])

    @cached_property
    def units(self) -> np.ndarray:
        """Numbers from 0 for the independent observations: a crop within a group."""
        return np.asarray(pd.factorize(self.groups * len(self.classes) + self.codes)[0])

    def spread_over_crops(self, most: int) -> Examples:
        """At most this many, taken from each crop in turn and from each group in turn."""
        turn_in_unit = pd.Series(self.units).groupby(self.units).cumcount().to_numpy()
        by_unit = np.argsort(turn_in_unit, kind="stable")
        codes = self.codes[by_unit]
        turn_in_crop = pd.Series(codes).groupby(codes).cumcount().to_numpy()
        return self.where(np.sort(by_unit[np.argsort(turn_in_crop, kind="stable")[:most]]))
