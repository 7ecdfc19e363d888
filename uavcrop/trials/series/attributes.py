"""The parcels' attributes, which every date's table repeats, and not always alike."""

import datetime
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from uavcrop.trials.series.flights import ID, Flight
from uavcrop.vocabulary.text import as_text

ROUNDING = 1e-6  # a number that has been through a CSV file or a float32 differs by less
GEOMETRIC = ("area_m2", "nudge_m")
"""These follow the outlines, which may have been fitted to each flight."""


def attributes_of(
    days: Mapping[datetime.date, list[Flight]], ids: pd.Index, without: Collection[str]
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Each parcel's latest attributes, and as (parcels, dates) those that differ between dates.

    Args:
        days: The flights of each date, in order.
        ids: Every parcel's id as text.
        without: The columns that are no attributes.
    """
    flights = [flight for same_day in days.values() for flight in same_day]
    names = dict.fromkeys([ID, *(name for flight in flights for name in flight.rows)])
    latest = {}
    by_date = {}
    for name in names:
        if name in without:
            continue
        latest[name] = _latest(flights, name, ids)
        columns = [flight.rows[name].reindex(ids) for flight in flights if name in flight.rows]
        if name not in (ID, *GEOMETRIC) and varies(columns):
            dated = [_latest(same_day, name, ids).astype(object) for same_day in days.values()]
            by_date[name] = _of_one_type(pd.concat(dated)).to_numpy().reshape(len(days), -1).T
    return pd.DataFrame(latest), by_date


def varies(columns: list[pd.Series]) -> bool:
    """Whether any two of some `columns` with one index differ, in a row that both have filled."""
    known = columns[0]
    for column in columns[1:]:
        if column.equals(known):
            continue
        in_both = column.notna() & known.notna()
        if not _are_alike(column[in_both], known[in_both]):
            return True
        known = known.astype(object).where(known.notna(), column).infer_objects()
    return False


def _latest(flights: list[Flight], name: str, ids: pd.Index) -> pd.Series:
    columns = [flight.rows[name] for flight in flights if name in flight.rows]
    if not columns:
        return pd.Series(None, ids, dtype=object)
    last = columns[-1]
    if len(last) == len(ids) and last.notna().all():
        return _of_one_type(last.reindex(ids))
    filled = pd.concat([column.dropna().astype(object) for column in columns])
    return _of_one_type(filled[~filled.index.duplicated(keep="last")].reindex(ids))


def _of_one_type(values: pd.Series) -> pd.Series:
    """Whole numbers stay whole beside a gap, and numbers beside text become text."""
    if values.dtype != object:
        return values
    typed = values.convert_dtypes()
    if typed.dtype != object:
        return typed
    return pd.Series(as_text(values), values.index, dtype="str").where(values.notna())


def _are_alike(first: pd.Series, second: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(first) and pd.api.types.is_numeric_dtype(second):
        return np.allclose(first.to_numpy(float), second.to_numpy(float), rtol=ROUNDING)
    return as_text(first) == as_text(second)
