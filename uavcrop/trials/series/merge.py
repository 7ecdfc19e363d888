"""Line the flights up by parcel and date. What a flight missed is a gap."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
import pandas as pd

from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.sheets import find_column
from uavcrop.runtime.errors import InputError, require
from uavcrop.trials.series.attributes import attributes_of, varies
from uavcrop.trials.series.flights import DATE, ID, SEEN, Flight, could_be_measured
from uavcrop.trials.series.matching import compare_settings, require_same_parcels
from uavcrop.trials.series.options import SeriesOptions

REPEAT_SHARE = 0.5  # of the parcels: two halves of one flight share only a strip between them
LEAST_WEIGHT = 1e-4  # the last decimal of `seen_share`; a height may be known where none was seen


@dataclass(frozen=True)
class Series:
    """The same parcels on every date."""

    parcels: pd.DataFrame
    """A row for each, with its `parcel_id` and attributes, indexed by that id as text."""
    dates: list[datetime.date]
    """In order."""
    features: dict[str, np.ndarray]
    """Each one's values as (parcels, dates), with NaN in gaps."""
    by_date: dict[str, np.ndarray]
    """In the same shape: `seen_share`, and attributes that differ between the dates."""
    notes: list[str]
    """What the user should know of the merging."""
    asked_for: tuple[str, ...] = ()
    """The features that `--index` added."""

    @property
    def gaps(self) -> int:
        """How many parcels and dates have no feature at all."""
        return int(np.all([np.isnan(values) for values in self.features.values()], axis=0).sum())

    def long_table(self) -> pd.DataFrame:
        """A row for each parcel and date."""
        rows = np.repeat(np.arange(len(self.parcels)), len(self.dates))
        table = self.parcels.iloc[rows].reset_index(drop=True)
        days = [date.isoformat() for date in self.dates]
        table.insert(1, DATE, days * len(self.parcels))
        varying = {name: values.ravel() for name, values in (self.by_date | self.features).items()}
        steady = table.drop(columns=list(varying), errors="ignore")
        return pd.concat([steady, pd.DataFrame(varying).infer_objects()], axis=1)

    def wide_table(self) -> pd.DataFrame:
        """A row for each parcel, with columns such as `ndvi@2022-07-20`."""
        varying = {}
        for name, values in (self.by_date | self.features).items():
            for date, column in zip(self.dates, values.T, strict=True):
                varying[f"{name}@{date}"] = column
        steady = self.parcels.reset_index(drop=True)
        return pd.concat([steady, pd.DataFrame(varying).infer_objects()], axis=1)


def merge(flights: list[Flight], options: SeriesOptions) -> Series:
    """One series from the flights, which are checked to be of the same parcels.

    Args:
        flights: In order of date.
        options: Which features to keep, and what to do about flights that disagree.
    """
    require_same_parcels(flights, trust_ids=options.allow_mismatch)
    notes = compare_settings(flights, allow_mismatch=options.allow_mismatch)
    fullest_first = sorted(flights, key=lambda flight: -len(flight.rows))
    ids = pd.Index(np.concatenate([flight.rows.index for flight in fullest_first])).unique()

    all_names = _feature_names(flights, ids)
    names = chosen(options.only, all_names, "--only") or all_names
    days = {date: list(same_day) for date, same_day in groupby(flights, lambda one: one.date)}
    values = []
    seen_shares = []
    for date, same_day in days.items():
        day_values, day_shares = _one_day(same_day, ids, names, options)
        values.append(day_values)
        seen_shares.append(day_shares)
        if len(same_day) > 1:
            notes.append(f"{len(same_day)} tables are of {date}, and were combined into one date.")

    stacked = np.stack(values, axis=-1)
    features = {name: _as_stored(stacked[:, n], name, flights) for n, name in enumerate(names)}
    parcels, by_date = attributes_of(days, ids, without=[*all_names, SEEN])
    if by_date:
        notes.append(
            f"These attributes differ between the dates: {listed(list(by_date))}. Each date keeps "
            "its own, and where one value is needed for a parcel, it is the latest."
        )
    if any(SEEN in flight.rows for flight in flights):
        by_date[SEEN] = np.stack(seen_shares, axis=-1)
    asked_for = {name for one in flights if one.settings for name in one.settings.indices}
    indices = tuple(name for name in names if name in asked_for)
    return Series(parcels, list(days), features, by_date, notes, indices)


def chosen(typed: Sequence[str], features: Sequence[str], flag: str) -> list[str]:
    """The features that the user named, as the tables spell them.

    Args:
        typed: The names, in any letter case.
        features: Those that there are.
        flag: The option that named them, for the message.
    """
    names = []
    for name in typed:
        found = find_column(pd.DataFrame(columns=features), name)
        if found is None:
            raise InputError(
                f"{flag} names {name!r}, which is no feature of the series. "
                f"It has {listed(list(features), most=30)}."
            )
        names.append(found)
    return list(dict.fromkeys(names))


def _feature_names(flights: list[Flight], ids: pd.Index) -> list[str]:
    """Our own are known by name. In other programs' tables, numbers that change were measured."""
    names = dict.fromkeys(name for flight in flights for name in flight.features)
    foreign = [flight.rows for flight in flights if not flight.is_ours]
    candidates = [name for rows in foreign for name in rows if could_be_measured(rows[name])]
    for name in dict.fromkeys(candidates):
        columns = [rows[name].reindex(ids) for rows in foreign if name in rows]
        if name != ID and (len(flights) == 1 or varies(columns)):
            names[name] = None
    require(names, f"{flights[0].path} holds no features. Make a table with `uavcrop features`.")
    return list(names)


def _one_day(
    flights: list[Flight], ids: pd.Index, names: list[str], options: SeriesOptions
) -> tuple[np.ndarray, np.ndarray]:
    """(parcels, features), and the share of each parcel that was seen.

    Several flights are averaged, each weighted by how much of the parcel it saw.
    """
    values = np.stack([_values(flight, ids, names) for flight in flights])
    shares = np.stack([_seen_shares(flight, ids) for flight in flights])
    values[shares < options.min_seen] = np.nan
    if len(flights) == 1:
        return values[0], shares[0]

    if not options.average:
        _require_no_repeat(flights, values)
    weights = np.maximum(np.nan_to_num(shares, nan=1), LEAST_WEIGHT)
    weights = weights[..., None] * np.isfinite(values)
    with np.errstate(invalid="ignore"):
        weights /= weights.sum(axis=0)
    return (weights * np.nan_to_num(values)).sum(axis=0), np.fmax.reduce(shares)


def _require_no_repeat(flights: list[Flight], values: np.ndarray) -> None:
    """Two whole flights of one date are as likely a slip in a date as a morning and an evening."""
    for first, second in combinations(range(len(flights)), 2):
        in_both = np.isfinite(values[first]) & np.isfinite(values[second])
        differs = in_both & ~np.isclose(values[first], values[second])
        require(
            differs.any(axis=1).mean() <= REPEAT_SHARE,
            f"{flights[first].path} and {flights[second].path} are both of {flights[first].date}, "
            "and give the same parcels different values. Leave one out, correct its date with "
            "--dates, or give --average.",
        )


def _values(flight: Flight, ids: pd.Index, names: list[str]) -> np.ndarray:
    table = flight.rows.reindex(columns=names)
    for name in table.select_dtypes(exclude="number"):
        table[name] = _numbers(table[name], flight.path)
    values = table.reindex(ids).to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _numbers(column: pd.Series, path: Path) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    odd = column[numbers.isna() & column.notna()]
    if len(odd):
        raise InputError(
            f"{path}: {odd.iloc[0]!r}, the {column.name} of parcel {odd.index[0]}, is not a "
            "number. Correct it, or leave the cell empty."
        )
    return numbers


def _seen_shares(flight: Flight, ids: pd.Index) -> np.ndarray:
    return _values(flight, ids, [SEEN])[:, 0]


def _as_stored(values: np.ndarray, name: str, flights: list[Flight]) -> np.ndarray:
    """Our features are float32, and would show false digits in any wider type."""
    is_ours = any(flight.is_ours and name in flight.features for flight in flights)
    return values.astype(np.float32 if is_ours else np.float64)
