"""The classes of a map, and their names as people type them."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from uavcrop.vocabulary.text import MISSING, as_text

OTHER = "other"
"""The label of land that is no crop."""
UNKNOWN = "unknown"
"""The label of a parcel unlike anything sampled."""
BARE = "bare"
"""On one date's map: a field on which nothing has come up yet."""
HARVESTED = "harvested"
"""On one date's map: a field whose crop is gone."""
OTHER_SPELLINGS = (OTHER, "others", "autre", "autres", "其他", "其它")

OBSERVED = "observed"
CORRECTED = "corrected"
PREDICTED = "predicted"
"""These three say where a parcel's class comes from, and each names the column that holds it."""

FOLLOWED_BY = " > "
"""Between a parcel's crops, in the column `sequence` of a season's map."""


def tidy_labels(values: pd.Series) -> pd.Series:
    """One spelling for each crop in `values`, the commonest. Blank and `unknown` become None."""
    texts = as_text(values)
    counts = Counter(texts)

    def preference(text: str) -> tuple[int, bool, str]:
        """The commonest comes first. In a tie, capitals come last."""
        return -counts[text], text.isupper(), text

    spellings: dict[str, str | None] = dict.fromkeys((*MISSING, UNKNOWN))
    spellings |= dict.fromkeys(OTHER_SPELLINGS, OTHER) | {BARE: BARE, HARVESTED: HARVESTED}
    for text in sorted(counts, key=preference):
        spellings.setdefault(name_key(text), text)

    tidied = [spellings[name_key(text)] for text in texts]
    return pd.Series(tidied, index=values.index, dtype=object)


def group_keys(values: pd.Series) -> list[str | None]:
    """A key for each row that is the same within a group, and None for a row in none.

    Args:
        values: The column that `--group` names.
    """
    keys = [name_key(text) for text in as_text(values)]
    return [None if key in MISSING else key for key in keys]


def name_key(text: str) -> str:
    """Case, full-width letters and a trailing stop in the `text` do not make another crop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".,;。")


def split_sequence(text: str, known: Collection[str]) -> list[str]:
    """The crops of one sequence.

    Args:
        text: Such as `wheat > buckwheat`.
        known: The names of the season's classes, which may themselves hold the sign between two.
    """
    pieces = text.split(FOLLOWED_BY) if text.strip() else []
    crops = []
    while pieces:
        runs = range(len(pieces), 0, -1)
        length = next((run for run in runs if FOLLOWED_BY.join(pieces[:run]) in known), 1)
        crops.append(FOLLOWED_BY.join(pieces[:length]))
        pieces = pieces[length:]
    return crops


def class_names(crops: pd.Series) -> np.ndarray:
    """A map's `crops` with one spelling each, and blanks as `unknown`."""
    return np.asarray(tidy_labels(crops).fillna(UNKNOWN), object)


def spelt_like(names: np.ndarray, model: np.ndarray) -> np.ndarray:
    """The names, with those that differ from the model's only in case or spacing spelt its way.

    Args:
        names: Crops, each in one spelling. None stays None.
        model: The crops whose spelling is kept.
    """
    by_key = {name_key(name): name for name in sorted(set(model))}
    spellings = {name: by_key.get(name_key(name), name) for name in set(names[pd.notna(names)])}
    return np.array([spellings.get(name) for name in names], object)
