"""Sown areas, from the `sequence` of crops that a season's map gives for each parcel."""

from collections.abc import Collection
from itertools import groupby

import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import area_table
from uavcrop.vocabulary.classes import NOT_CROPS, split_sequence

SOWN_COLUMNS = {"parcels": "sown_parcels", "area_ha": "sown_ha", "area_mu": "sown_mu"}


def crop_sequences(parcels: pd.DataFrame, legend: Collection[str]) -> list[list[str]] | None:
    """Each parcel's crops in order, or None if the map is not a season's.

    Args:
        parcels: A map whose `crop` is text, with no gaps.
        legend: Every class of the season, if that is known.
    """
    if "sequence" not in parcels:
        return None
    crops = parcels["crop"].tolist()
    texts = [text if isinstance(text, str) else "" for text in parcels["sequence"]]
    known = {*legend, *crops}
    stated = {text: split_sequence(text, known) for text in set(texts)}
    # A file of the user's own may have a `sequence` too, such as the order of its plots.
    if not any(name in known for names in stated.values() for name in names):
        return None

    rows = zip(texts, crops, _as_mapped(parcels), strict=True)
    return [_corrected(stated[text], crop, mapped) for text, crop, mapped in rows]


def with_sown_areas(
    areas: pd.DataFrame, sequences: list[list[str]], counted_m2: np.ndarray
) -> pd.DataFrame:
    """The table with further columns, in which a parcel counts for each crop that it bore.

    Args:
        areas: The areas on the map. It gains a row for each crop that was sown and is gone.
        sequences: Each parcel's crops in order.
        counted_m2: The square metres that each parcel adds to its crop.
    """
    crops = np.array([crop for sequence in sequences for crop in sequence], object)
    lengths = [len(sequence) for sequence in sequences]
    sown = area_table(crops, np.repeat(counted_m2, lengths)).rename(columns=SOWN_COLUMNS)

    table = areas.merge(sown, on=["crop", "is_crop"], how="outer").fillna(0)
    table = table.astype({"parcels": int, "sown_parcels": int})
    return table.sort_values(["is_crop", "sown_ha", "area_ha"], ascending=False, ignore_index=True)


def _as_mapped(parcels: pd.DataFrame) -> list[str | None]:
    """Each parcel's `crop` as `run` wrote it, before any edit. None where that is not known."""
    mapped = pd.Series(None, parcels.index, dtype=object)
    for column in ("predicted", "observed"):
        if column in parcels:
            mapped = mapped.mask(parcels[column].notna(), parcels[column])
    return [crop if isinstance(crop, str) else None for crop in mapped]


def _corrected(stated: list[str], crop: str, mapped: str | None) -> list[str]:
    """A user who corrects a parcel's `crop` seldom edits its `sequence` too, so `crop` rules."""
    if not stated:
        return [crop]
    if stated[-1] == crop:
        return stated
    # A parcel that ends the season with no crop has only its earlier crops in its sequence.
    ended_empty = (mapped or crop) in NOT_CROPS
    before = stated if ended_empty else stated[:-1]
    before = [name for name in before if name not in NOT_CROPS]
    crops = before if before and crop in NOT_CROPS else [*before, crop]
    return [name for name, _ in groupby(crops)]
