"""The text of a cell, without what differs between two people who type the same thing."""

from __future__ import annotations

import unicodedata

import pandas as pd

INVISIBLE = str.maketrans("", "", "\0\u200b\ufeff")

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "-", "--", "–", "—", "#div/0!", "#value!")
"""What people and spreadsheets put in a cell that has no value, in lower case."""


def as_text(values: pd.Series) -> list[str]:
    """Each value without stray spaces, in one Unicode form, and with the code 1110.0 as `1110`.

    Args:
        values: Text or numbers. A missing one becomes empty text.
    """
    return [_text(value) for value in values]


def _text(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    visible = unicodedata.normalize("NFC", str(value)).translate(INVISIBLE)
    return " ".join(visible.split())
