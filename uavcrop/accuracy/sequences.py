"""Each parcel's crops in order, and the sown areas that follow. Every output counts them here."""

from collections.abc import Collection, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import area_table
from uavcrop.vocabulary.uses import is_crop

SOWN_COLUMNS = {"parcels": "sown_parcels", "area_ha": "sown_ha", "area_mu": "sown_mu"}


def sequences_of(classes: Sequence[Sequence[str]], no_crop: Collection[str]) -> list[list[str]]:
    """Each parcel's crops without repeats. One that bore none keeps its last class.

    Args:
        classes: For each parcel, its classes in order of time.
        no_crop: The user's own classes that are not sown.
    """
    names = list({name for own in classes for name in own})
    crops = {name for name, is_sown in zip(names, is_crop(names, no_crop), strict=True) if is_sown}
    sown = ([name for name in own if name in crops] or own[-1:] for own in classes)
    return [[name for name, _ in groupby(own)] for own in sown]


def sown_areas(
    sequences: list[list[str]], counted_m2: np.ndarray, no_crop: Collection[str]
) -> pd.DataFrame:
    """An `area_table` in which a parcel counts once for each crop that it bore.

    Args:
        sequences: Each parcel's crops in order.
        counted_m2: The square metres that each parcel adds to its crop.
        no_crop: The user's own classes that are not sown.
    """
    crops = np.array([crop for sequence in sequences for crop in sequence], object)
    return area_table(crops, np.repeat(counted_m2, list(map(len, sequences))), no_crop)


def with_sown_areas(areas: pd.DataFrame, sown: pd.DataFrame) -> pd.DataFrame:
    """The `areas` on a map, with the `sown` ones in further columns and rows."""
    table = areas.merge(sown.rename(columns=SOWN_COLUMNS), on=["crop", "is_crop"], how="outer")
    table = table.fillna(0).astype({"parcels": int, "sown_parcels": int})
    return table.sort_values(["is_crop", "sown_ha", "area_ha"], ascending=False, ignore_index=True)
