"""A crop map as a user may have edited it. Every command that takes a map reads it here."""

from __future__ import annotations

import datetime
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import area_table, counted_areas
from uavcrop.accuracy.sequences import sequences_of, sown_areas
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.vocabulary.classes import (
    BARE,
    CORRECTED,
    FOLLOWED_BY,
    HARVESTED,
    OBSERVED,
    PREDICTED,
    UNKNOWN,
    class_names,
    spelt_like,
    split_sequence,
)
from uavcrop.vocabulary.uses import is_crop


@dataclass(frozen=True)
class EditedMap:
    """People correct `crop` and leave the other columns, so `crop` rules."""

    table: pd.DataFrame
    """As it was read."""
    crops: np.ndarray
    """Each parcel's class, in the season's spelling."""
    legend: list[str]
    """The classes of the season, if the file lists them."""
    no_crop: tuple[str, ...]
    """The user's own classes that are not sown."""
    dates: list[datetime.date]
    """Those that the map speaks of, if its file says."""

    @classmethod
    def of(cls, table: pd.DataFrame, no_crop: Collection[str] = ()) -> EditedMap:
        """The map in a `table` with a `crop`. `no_crop` adds to the classes that it records."""
        record = table.attrs.get(RECORD_KEY, {})
        legend = list(record.get("legend") or [])
        dates = [record["date"]] if record.get("date") else record.get("dates", [])
        written = [*legend, *_column(table, PREDICTED).dropna(), *_column(table, OBSERVED).dropna()]
        return cls(
            table=table,
            crops=spelt_like(class_names(table["crop"]), np.array(written, object)),
            legend=legend,
            no_crop=(*record.get("no_crop", ()), *no_crop),
            dates=sorted(datetime.date.fromisoformat(date) for date in dates if date),
        )

    @cached_property
    def uncorrected(self) -> np.ndarray:
        """Each parcel's class by its samples or the classifier. On others' maps, its `crop`."""
        known = _column(self.table, OBSERVED).fillna(_column(self.table, PREDICTED))
        return np.where(known.notna(), known, self.crops)

    @cached_property
    def as_written(self) -> np.ndarray:
        """Each parcel's `crop` before anyone typed over it."""
        written = np.where(self._was_corrected, _column(self.table, CORRECTED), self.uncorrected)
        if "confidence" not in self.table or "crop_source" not in self.table:
            return written
        # On a date's map, a field with no crop standing has no confidence.
        was_empty = self.table["confidence"].isna() & self.table["crop_source"].notna()
        is_empty = np.isin(self.crops, (BARE, HARVESTED, UNKNOWN))
        return np.where(was_empty, np.where(is_empty, self.crops, BARE), written)

    @property
    def is_typed(self) -> np.ndarray:
        """Whether each `crop` was changed since the map was written."""
        return np.asarray(self.crops != self.as_written)

    @property
    def is_observed(self) -> np.ndarray:
        """Whether each parcel had a ground sample, which the model learnt from."""
        return np.asarray(_column(self.table, OBSERVED).notna())

    @property
    def is_corrected(self) -> np.ndarray:
        """Whether each `crop` is a user's correction, of now or of an earlier run."""
        return np.asarray(self.is_typed | self._was_corrected)

    @cached_property
    def sequences(self) -> list[list[str]] | None:
        """Each parcel's crops in order, or None if the map is not a season's."""
        texts = _column(self.table, "sequence").fillna("")
        known = {*self.legend, *self.crops, *self.as_written}
        stated = {text: split_sequence(text, known) for text in set(texts)}
        # A file of the user's own may have a `sequence` too, such as the order of its plots.
        if not any(name in known for names in stated.values() for name in names):
            return None
        # A parcel that ends the season with no crop has only its earlier crops in its sequence.
        ends_with_it = is_crop(self.as_written, self.no_crop)
        classes = []
        for text, crop, is_last in zip(texts, self.crops, ends_with_it, strict=True):
            names = stated[text]
            is_replaced = is_last and names[-1:] != [crop]
            classes.append([*(names[:-1] if is_replaced else names), crop])
        return sequences_of(classes, self.no_crop)

    @cached_property
    def counted_m2(self) -> np.ndarray:
        """The square metres that each parcel adds to its class."""
        return counted_areas(self.table.assign(crop=self.crops))

    @property
    def _was_corrected(self) -> pd.Series:
        has_crop = _column(self.table, CORRECTED).notna()
        return has_crop & (_column(self.table, "crop_source") == CORRECTED)

    def last_areas(self) -> pd.DataFrame:
        """The area of each `crop`, in which each piece of land counts once."""
        return area_table(self.crops, self.counted_m2, self.no_crop)

    def sown_areas(self) -> pd.DataFrame:
        """The same, but on a season's map a parcel counts for each crop that it bore."""
        if self.sequences is None:
            return self.last_areas()
        return sown_areas(self.sequences, self.counted_m2, self.no_crop)

    def tidied(self) -> pd.DataFrame:
        """The table with one spelling of each crop, and its other columns following the edits."""
        table = self.table.copy()
        if pd.api.types.infer_dtype(table["crop"]) == "string":
            is_mixed = table["crop"].groupby(self.crops).transform("nunique") > 1
            is_respelt = (is_mixed | self.is_typed) & (self.crops != UNKNOWN)
            table["crop"] = table["crop"].mask(is_respelt, self.crops)
        if "crop_source" in table and self.is_typed.any():
            table["crop_source"] = table["crop_source"].mask(self.is_typed, CORRECTED)
            table[CORRECTED] = _column(table, CORRECTED).mask(self.is_typed, self.crops)
            if "confidence" in table:
                table["confidence"] = table["confidence"].mask(self.is_typed, 1.0)
            if self.sequences:
                table["sequence"] = list(map(FOLLOWED_BY.join, self.sequences))
        return table


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    """Its text, with gaps for all else. A user's own column of that name may hold numbers."""
    values = table[name] if name in table else [None] * len(table)
    texts = [value if isinstance(value, str) and value else None for value in values]
    return pd.Series(texts, table.index, dtype=object)
