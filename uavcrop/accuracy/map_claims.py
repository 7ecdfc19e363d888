"""What a crop map claims: of one date or of a season, and with or without a crop standing."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import area_table, counted_areas
from uavcrop.accuracy.land import own_land
from uavcrop.accuracy.overlay import OUTSIDE
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.vocabulary.classes import (
    BARE,
    HARVESTED,
    NOT_CROPS,
    OTHER,
    class_names,
    spelt_like,
    split_sequence,
)

EMPTY_FIELD = (BARE, HARVESTED)


@dataclass(frozen=True)
class CropMap:
    """A map as it is scored. Its arrays have an entry for each parcel."""

    path: Path
    ids: pd.Series
    land: gpd.GeoSeries
    """In metres, and without overlaps."""
    counted_m2: np.ndarray
    crops: np.ndarray
    """On a season's map, each parcel's last crop."""
    earlier: list[list[str]] | None
    """The crops before that one. It is None unless this is a season's map."""
    is_observed: np.ndarray
    """Whether the parcel had a ground sample, which the map shows and the model learnt from."""
    dates: list[datetime.date]
    """Those that the map speaks of, if its file says."""

    @classmethod
    def of(cls, parcels: gpd.GeoDataFrame, path: Path) -> CropMap:
        """The map in `parcels`, which `read_parcels` gave for the file at `path`."""
        record = parcels.attrs.get(RECORD_KEY, {})
        dates = [record["date"]] if record.get("date") else record.get("dates", [])
        crops = class_names(parcels["crop"], path)
        parcels = parcels.assign(crop=crops)
        observed = parcels.get("observed", pd.Series(None, parcels.index))
        earlier = None
        if "sequence" in parcels:
            earlier = _earlier(parcels["sequence"], crops, record.get("legend") or [])
        return cls(
            path=path,
            ids=parcels["parcel_id"],
            land=own_land(parcels),
            counted_m2=counted_areas(parcels),
            crops=crops,
            earlier=earlier,
            is_observed=(observed.notna() & (observed != "")).to_numpy(),
            dates=sorted(datetime.date.fromisoformat(date) for date in dates if date),
        )

    def spelling_of(self, crops: pd.Series, subject: Path) -> np.ndarray:
        """The `crops` of the samples in the file `subject`, as this map spells them."""
        earlier = [crop for crops in self.earlier or [] for crop in crops]
        known = np.array([*self.crops, *earlier, *EMPTY_FIELD], object)
        return spelt_like(crops.to_numpy(object), known, subject)

    def last_areas(self) -> pd.DataFrame:
        """The area of each `crop`, in which each piece of land counts once."""
        return area_table(self.crops, self.counted_m2)

    def sown_areas(self) -> pd.DataFrame:
        """The same, but on a season's map a parcel counts for each crop that it bore."""
        if self.earlier is None:
            return self.last_areas()
        sown = [
            before if before and last in NOT_CROPS else [*before, last]
            for before, last in zip(self.earlier, self.crops, strict=True)
        ]
        crops = np.array([crop for crops in sown for crop in crops], object)
        return area_table(crops, np.repeat(self.counted_m2, list(map(len, sown))))

    def is_earlier_crop(self, samples: pd.DataFrame) -> np.ndarray:
        """Whether each of the `samples` names a `crop` that the parcel in its `row` bore first."""
        if self.earlier is None:
            return np.zeros(len(samples), bool)
        pairs = zip(samples["crop"], samples["row"], strict=True)
        return np.array([row != OUTSIDE and crop in self.earlier[row] for crop, row in pairs])

    def answers(self, samples: pd.DataFrame, mapped: np.ndarray) -> np.ndarray:
        """The class that each sample is compared with.

        Args:
            samples: Their `crop`, their `to` date, and the `row` of their parcel.
            mapped: The map's `crop` at each.
        """
        truth = samples["crop"].to_numpy(object)
        # Only a crop that is said to have ended can be any but the season's last.
        has_ended = (samples["to"] < datetime.date.max).to_numpy()
        was_grown = self.is_earlier_crop(samples) & has_ended
        # On the ground, nobody can tell whether an empty field is yet to be sown.
        is_empty = np.isin(mapped, EMPTY_FIELD) & np.isin(truth, (*EMPTY_FIELD, OTHER))
        return np.where(was_grown | is_empty, truth, mapped)

    def notes_on_earlier_crops(self, samples: pd.DataFrame, answers: np.ndarray) -> list[str]:
        """Explain the errors among `samples` whose `answers` would be right if they had dates."""
        count = (self.is_earlier_crop(samples) & (samples["crop"] != answers)).sum()
        if not count:
            return []
        return [
            f"{count} samples name an earlier crop of their parcel, and count as errors, since a "
            "sample with no `to` date is compared with the season's last crop. Give them one, or "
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


def _earlier(sequences: pd.Series, crops: np.ndarray, legend: list[str]) -> list[list[str]]:
    """`crop` overrules the end of a sequence, since that is the column which people correct."""
    known = {*legend, *crops}
    earlier = []
    for sequence, crop in zip(sequences.fillna("").astype(str), crops, strict=True):
        *before, last = split_sequence(sequence, known) or [""]
        if crop in NOT_CROPS and last not in ("", *NOT_CROPS):
            before.append(last)
        earlier.append(before)
    return earlier
