"""The classes of a map: what each is, and their names as people type them."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from uavcrop.runtime.limits import check_limit
from uavcrop.vocabulary.text import MISSING, as_text

OTHER = "other"
"""The label of land that is no crop."""
UNKNOWN = "unknown"
"""The label of a parcel unlike anything sampled."""
BARE = "bare"
"""On one date's map: a field on which nothing has come up yet."""
HARVESTED = "harvested"
"""On one date's map: a field whose crop is gone."""
NOT_CROPS = (OTHER, UNKNOWN, BARE, HARVESTED)
OTHER_SPELLINGS = (OTHER, "others", "autre", "autres", "其他", "其它")

FOLLOWED_BY = " > "
"""Between a parcel's crops, in the column `sequence` of a season's map."""


def tidy_labels(values: pd.Series, subject: object) -> pd.Series:
    """One spelling per crop, the commonest. Blank and `unknown` become None: they teach nothing.

    Args:
        values: Crop names or codes.
        subject: The file, for messages.
    """
    texts = as_text(values)
    counts = Counter(texts)

    def preference(text: str) -> tuple[int, bool, str]:
        """The commonest comes first. In a tie, capitals come last."""
        return -counts[text], text.isupper(), text

    spellings: dict[str, str | None] = dict.fromkeys((*MISSING, UNKNOWN))
    spellings |= dict.fromkeys(OTHER_SPELLINGS, OTHER)
    for text in sorted(counts, key=preference):
        spellings.setdefault(_key(text), text)

    tidied = [spellings[_key(text)] for text in texts]
    labels = pd.Series(tidied, index=values.index, dtype=object)
    remedy = "Check that --label names the crop column."
    check_limit("classes", labels.nunique(), str(subject), remedy)
    return labels


def group_keys(values: pd.Series) -> list[str | None]:
    """A key for each row that is the same within a group, and None for a row in none.

    Args:
        values: The column that `--group` names.
    """
    keys = [_key(text) for text in as_text(values)]
    return [None if key in MISSING else key for key in keys]


def _key(text: str) -> str:
    """Case, full-width letters and a trailing stop do not make another crop."""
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


def class_names(crops: pd.Series, subject: object) -> np.ndarray:
    """A map's `crops` with one spelling each, and blanks as `unknown`. `subject` is its file."""
    return np.asarray(tidy_labels(crops, subject).fillna(UNKNOWN), object)


def spelt_like(names: np.ndarray, model: np.ndarray, subject: object) -> np.ndarray:
    """The names, with those that differ from the model's only in case or spacing spelt its way.

    Args:
        names: Crops, each in one spelling. None stays None.
        model: The crops whose spelling is kept.
        subject: The file of the names, for messages.
    """
    kept = sorted(set(model))
    own = sorted(set(names[pd.notna(names)]))
    keys = class_names(pd.Series([*kept, *own], dtype=object), subject)
    by_key = dict(zip(keys[: len(kept)], kept, strict=True))
    spellings = {
        name: by_key.get(key, name) for name, key in zip(own, keys[len(kept) :], strict=True)
    }
    return np.array([spellings.get(name) for name in names], object)
