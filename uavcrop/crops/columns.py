"""Which columns of a table are features."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from uavcrop.io.tables.headers import AXES, DATE_COLUMNS, LABEL_COLUMNS
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.io.tables.numbers import IDENTIFIER_NAME
from uavcrop.io.tables.schema import FeatureSettings
from uavcrop.io.tables.sheets import find_column, require_column
from uavcrop.runtime.errors import InputError
from uavcrop.samples.options import SampleOptions
from uavcrop.vocabulary.features import COVER, features_in
from uavcrop.vocabulary.text import MISSING

ATTRIBUTES = ("area_m2", "seen_share", "confidence", "flight_date")
"""Numbers that uavcrop itself writes about a parcel, and that say nothing of its crop."""
CODES_PER_CROP = 3  # a register may code varieties, or winter and spring sowings, apart
MIN_AGREEMENT = 0.95  # a register and a survey disagree on a few parcels


def is_ours(table: pd.DataFrame) -> bool:
    """Whether `features` made the table, so that its features are known by name."""
    looks_so = {"parcel_id", "area_m2"} <= set(table) and bool(features_in(table))
    return looks_so or bool(table.attrs[RECORD_KEY])


def feature_columns(
    table: pd.DataFrame,
    path: Path,
    options: SampleOptions,
    ignore: Collection[str] = (),
    needed: Collection[str] = (),
) -> tuple[pd.DataFrame, list[str]]:
    """The table's features as float32, and the names of numbers left out as identifiers.

    Args:
        table: One date's table.
        path: Its file, for messages.
        options: Names the columns that hold the crop and the group.
        ignore: Columns that the user wants left out.
        needed: Columns that a saved model reads, whatever they look like.
    """
    spared = {require_column(table, name, path, "--ignore") for name in ignore}
    spared |= _describing_samples(table, options)
    if is_ours(table):
        names = [name for name in features_in(table) if name not in spared]
        if COVER not in needed and _cover_adds_nothing(table, names):
            names.remove(COVER)
        return _as_numbers(table[names], path), []

    spared |= set(ATTRIBUTES) - set(needed)
    candidates = table[[name for name in table if name not in spared]]
    left_out = _named_as_identifiers(candidates) - set(needed)
    names = [name for name in candidates if name not in left_out and _is_numbers(table[name])]
    numbers = _as_numbers(table[names], path)
    left_out |= {name for name in names if name not in needed and _is_serial(table[name])}
    reported = [name for name in table.select_dtypes("number") if name in left_out]
    return numbers.drop(columns=list(left_out), errors="ignore"), reported


def copies_of_the_label(features: pd.DataFrame, crops: np.ndarray) -> list[str]:
    """Columns that only give the crop again as a code, judged on the sampled rows."""
    most_codes = min(CODES_PER_CROP * len(set(crops)), len(crops) // 2)
    copies = []
    for name, values in features.items():
        codes = values.dropna()
        if (codes % 1 == 0).all() and 1 < codes.nunique() <= most_codes:
            counts = pd.crosstab(codes.to_numpy(), crops[values.notna()])
            right = counts.max(axis=1).sum()
            # Naming the commonest crop every time must not pass for a copy.
            by_chance = counts.sum().max()
            if right - by_chance >= MIN_AGREEMENT * (len(codes) - by_chance) > 0:
                copies.append(str(name))
    return copies


def _cover_adds_nothing(table: pd.DataFrame, names: list[str]) -> bool:
    """Whether the other features show how much soil there is. Cover is then only more noise.

    With it, the accuracy on uav-crops fell from 0.78 to 0.77, over twenty seeds.
    """
    settings = FeatureSettings.from_record(table.attrs[RECORD_KEY])
    if COVER not in names or (settings and settings.plants_only):
        return False
    return any(name != COVER and not name.startswith("extra_") for name in names)


def _describing_samples(table: pd.DataFrame, options: SampleOptions) -> set[str]:
    """The columns of the crop, the group and the period. Any usual name may hold the answer."""
    names = [options.group, options.label, *LABEL_COLUMNS]
    names += [name for spellings in DATE_COLUMNS.values() for name in spellings]
    found = (find_column(table, name) for name in names if name)
    return set(filter(None, found))


def _named_as_identifiers(table: pd.DataFrame) -> set[str]:
    """A position identifies a parcel as well as its number does."""
    names = {name for name in table if IDENTIFIER_NAME.fullmatch(str(name).strip())}
    for east_names, north_names, *_ in AXES:
        east = find_column(table, *east_names)
        north = find_column(table, *north_names)
        if east and north:
            names |= {east, north}
    return names


def _is_serial(column: pd.Series) -> bool:
    """Whole numbers, all different, that mostly go up by one fixed step once they are sorted."""
    if not pd.api.types.is_numeric_dtype(column) or not column.is_unique or len(column) < 8:
        return False
    values = np.sort(column.to_numpy(float))
    steps = np.diff(values)
    return bool((values % 1 == 0).all() and (steps == steps.min()).mean() > 0.5)


def _is_numbers(column: pd.Series) -> bool:
    """Most cells decide, so that a few mistyped ones cannot make a feature vanish."""
    if not (pd.api.types.is_string_dtype(column) or column.dtype == object):
        return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)
    numbers = _parsed(column)
    return bool(len(numbers) and numbers.notna().mean() >= 0.5)


def _parsed(column: pd.Series) -> pd.Series:
    """The filled cells of a column of text, as numbers; NaN for those that are none."""
    cells = column.dropna().astype(str).str.strip()
    cells = cells[~cells.str.lower().isin(MISSING)]
    return pd.to_numeric(cells.str.replace(",", "."), errors="coerce")


def _as_numbers(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    converted = {}
    for name in table.select_dtypes(include=["object", "string"]):
        converted[name] = _parsed(table[name])
        odd_rows = converted[name].index[converted[name].isna()]
        if len(odd_rows):
            raise InputError(
                f"{path}, row {odd_rows[0]}: {table[name][odd_rows[0]]!r} in {name} is not a "
                f"number. Correct it, or use --ignore {name}."
            )
    with np.errstate(over="ignore"):
        values = table.assign(**converted).to_numpy(np.float32, na_value=np.nan)
    return pd.DataFrame(np.where(np.isfinite(values), values, np.nan), columns=table.columns)
