"""What a crop map claims: of one date or of a season, and with or without a crop standing."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.edited_map import EditedMap
from uavcrop.accuracy.land import own_land
from uavcrop.accuracy.overlay import OUTSIDE
from uavcrop.vocabulary.classes import BARE, HARVESTED, spelt_like
from uavcrop.vocabulary.uses import is_crop

EMPTY_FIELD = (BARE, HARVESTED)


@dataclass(frozen=True)
class CropMap(EditedMap):
    """A map as it is scored. Its arrays have an entry for each parcel."""

    path: Path

    @classmethod
    def read(cls, parcels: gpd.GeoDataFrame, path: Path, no_crop: tuple[str, ...] = ()) -> CropMap:
        """The `parcels` that `read_parcels` gave for a `path`, in which `no_crop` is not sown."""
        return cls(**vars(EditedMap.of(parcels, no_crop)), path=path)

    @cached_property
    def land(self) -> gpd.GeoSeries:
        """In metres, and without overlaps."""
        return own_land(self.table.assign(crop=self.crops))

    @cached_property
    def earlier(self) -> list[list[str]] | None:
        """The crops before each parcel's `crop`. It is None unless this is a season's map."""
        if self.sequences is None:
            return None
        pairs = zip(self.sequences, self.crops, strict=True)
        return [crops[:-1] if crops[-1] == last else crops for crops, last in pairs]

    def spelling_of(self, crops: pd.Series) -> np.ndarray:
        """The `crops` of some samples, as this map spells them."""
        earlier = [crop for crops in self.earlier or [] for crop in crops]
        return spelt_like(crops.to_numpy(object), np.array([*self.crops, *earlier], object))

    def is_earlier_crop(self, samples: pd.DataFrame) -> np.ndarray:
        """Whether each of the `samples` names a `crop` that the parcel in its `row` bore first."""
        if self.earlier is None:
            return np.zeros(len(samples), bool)
        pairs = zip(samples["crop"], samples["row"], strict=True)
        return np.array([row != OUTSIDE and crop in self.earlier[row] for crop, row in pairs])

    def answers(self, samples: pd.DataFrame, mapped: np.ndarray) -> np.ndarray:
        """The class that each sample is compared with.

        Args:
            samples: Their `crop`, their `to` and `seen` dates, and the `row` of their parcel.
            mapped: The map's `crop` at each.
        """
        truth = samples["crop"].to_numpy(object)
        # Only a sample with a date can name any crop but the season's last.
        is_dated = (samples["to"] < datetime.date.max) | samples["seen"].notna()
        was_grown = self.is_earlier_crop(samples) & is_dated.to_numpy()
        # On the ground, nobody can tell whether an empty field is yet to be sown.
        is_empty = np.isin(mapped, EMPTY_FIELD) & ~is_crop(truth, self.no_crop)
        return np.where(was_grown | is_empty, truth, mapped)

    def notes_on_earlier_crops(self, samples: pd.DataFrame, answers: np.ndarray) -> list[str]:
        """Explain the errors among `samples` whose `answers` would be right if they had dates."""
        count = (self.is_earlier_crop(samples) & (samples["crop"] != answers)).sum()
        if not count:
            return []
        return [
            f"{count} samples name an earlier crop of their parcel, and count as errors, since a "
            "sample with no `date` or `to` is compared with the season's last crop. Give one, or "
            "assess the map of the date on which they were taken."
        ]


def valid_samples(
    samples: pd.DataFrame, dates: list[datetime.date], places: np.ndarray | None
) -> np.ndarray:
    """Whether each sample speaks of the time that a map does.

    Args:
        samples: Their `from` and `to`.
        dates: The map's, in order. If there are none, it may be of any time.
        places: A number for each sample, to keep only each place's last crop. None keeps all.
    """
    if dates:
        last_valid = np.full(len(samples), -1)
        for number, date in enumerate(dates):
            last_valid[(samples["from"] <= date) & (date <= samples["to"])] = number
    else:
        last_valid = np.array([date.toordinal() for date in samples["to"]])
    is_valid = last_valid >= 0
    if places is not None:
        is_valid &= last_valid == pd.Series(last_valid).groupby(places).transform("max").to_numpy()
    return is_valid
