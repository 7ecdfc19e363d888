"""Add a sheet's columns to a series: yields for each plot, or measurements for each date."""

import datetime
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from uavcrop.io.dates import parse_dates
from uavcrop.io.tables.headers import DATE_COLUMNS
from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.parcels import set_aside
from uavcrop.io.tables.sheets import column_list, find_column
from uavcrop.runtime.errors import require
from uavcrop.trials.plots.headings import COLUMN, DESIGN, PLOT, RANGE, ROW, headed, sown_by
from uavcrop.trials.series.attributes import GEOMETRIC, varies
from uavcrop.trials.series.flights import DATE, ID, ID_COLUMNS, SEEN
from uavcrop.trials.series.merge import Series
from uavcrop.vocabulary.text import MISSING, as_text

log = logging.getLogger(__name__)

MOST_DAYS_APART = 3  # the ground is often measured a day or two from the flight
PLACING = (ROW, COLUMN, RANGE, DESIGN)

Key = dict[str, str]
"""Columns of the sheet, with those of the parcels that must agree with them."""


def join_sheet(series: Series, table: pd.DataFrame, path: Path) -> Series:
    """The `series` with the new columns of a `table`, whose file is at `path`."""
    sheet = pd.DataFrame(table).drop(columns=["geometry", SEEN, *GEOMETRIC], errors="ignore")
    sheet = sheet.astype(dict.fromkeys(sheet.select_dtypes("integer"), "Int64"))  # allows a gap
    key = _shared_key(series.parcels, sheet, path)
    lines, plots = _spelt_alike(sheet, series.parcels, key)
    by = " and ".join(key)
    log.info("%s is matched by its %s.", path, by)
    is_known = lines.isin(plots)
    require(is_known.any(), f"{path} holds none of the parcels of the series. Check its {by}.")
    notes = _left_out(path, sheet.index[~is_known], f"no parcel has that {by}")
    sheet, lines = sheet[is_known].drop(columns=list(key)), lines[is_known]

    date = find_column(sheet, DATE, *DATE_COLUMNS["seen"])
    days = _days_to_flights(sheet[date], series.dates, path) if date else None
    by_date = {}
    # One line a plot, mostly from days without a flight, is a harvest sheet.
    if days is None or (lines.is_unique and np.median(days.min(axis=1)) > MOST_DAYS_APART):
        _require_one_line(lines, f"{path} has several rows with one {by}")
        added = _new_columns(sheet.set_axis(lines).reindex(plots).set_axis(plots.index), series)
    else:
        flights = days.argmin(axis=1)
        visits = pd.DataFrame({"plot": lines, "flight": flights, "days": days.min(axis=1)})
        visits = visits[visits["days"] <= MOST_DAYS_APART].sort_values("days", kind="stable")
        require(len(visits), f"{path} has no {date} within {MOST_DAYS_APART} days of a flight.")
        _require_one_line(visits, f"{path} has several rows with one {by} and {date}")
        found, used = _nearest_values(sheet.loc[visits.index], visits, str(date))
        reason = f"no flight is within {MOST_DAYS_APART} days, or another row is nearer to it"
        notes += _left_out(path, sheet.index.difference(used), reason)
        found = found.reindex(pd.MultiIndex.from_product([plots, range(len(series.dates))]))
        added = _new_columns(found.set_axis(plots.index.repeat(len(series.dates))), series)
        by_date = {str(name): added[name].to_numpy().reshape(len(plots), -1) for name in added}
        added = added.groupby(level=0).last()

    disputed = [name for name in sown_by(series.parcels) if f"{name}_in" in added]
    notes += [f"{path} gives some plots another {name}. Check its {by}." for name in disputed]
    return replace(
        series,
        parcels=series.parcels.join(added),
        by_date=series.by_date | by_date,
        notes=series.notes + notes,
    )


def _nearest_values(
    rows: pd.DataFrame, visits: pd.DataFrame, date: str
) -> tuple[pd.DataFrame, pd.Index]:
    """Each column's first value by plot and flight, and the lines that gave any."""
    keys = [visits["plot"], visits["flight"]]
    is_filled = rows.drop(columns=date).notna()
    gives_value = is_filled & (is_filled.groupby(keys).cumsum() == 1)
    return rows.groupby(keys).first(), rows.index[gives_value.any(axis=1) | ~is_filled.any(axis=1)]


def _shared_key(parcels: pd.DataFrame, sheet: pd.DataFrame, path: Path) -> Key:
    """The surest way to tell which parcel a line of the sheet is about."""
    own_id = find_column(sheet, ID)
    if own_id:
        return {own_id: ID}
    # `grid` keeps a book's own row numbers as `row_in`, and the sheet will have those.
    namesakes = {str(name): find_column(parcels, f"{name}_in", str(name)) for name in sheet}
    for heading in PLACING:  # `Col` for `column`, or `Block` for `Rep`
        for name, ours in zip(headed(sheet, heading), headed(parcels, heading)[-1:], strict=False):
            namesakes[name] = namesakes[name] or ours
    is_label = {name: _is_label(sheet[name]) for name in namesakes}
    shared = {name: ours for name, ours in namesakes.items() if ours and is_label[name]}
    numbers = headed(sheet, PLOT)
    our_numbers = headed(parcels, PLOT)
    alike = [{name: shared[name]} for name in numbers if name in shared]
    renamed = [{name: ours} for name in numbers for ours in our_numbers]
    renamed.sort(key=lambda key: -_matches(sheet, parcels, key))
    for key in filter(None, [*alike, shared, *renamed]):
        if _spelt_alike(sheet, parcels, key)[1].dropna().is_unique:
            return key

    number = find_column(sheet, *ID_COLUMNS, *numbers)
    if number and not our_numbers:
        return {number: ID}
    placing = [name for heading in (PLOT, *PLACING) for name in headed(sheet, heading)]
    require(
        shared and set(placing) <= set(shared),
        f"{path} shares no columns that name its plots. The parcels have {column_list(parcels)}. "
        "Give them the same headings.",
    )
    return shared  # a line then speaks for several plots, as for those of one variety


def _is_label(column: pd.Series) -> bool:
    """Measurements and dates tell no plot from another."""
    is_measured = pd.api.types.is_float_dtype(column) and (column.dropna() % 1).any()
    is_date = find_column(column.to_frame(), DATE, *DATE_COLUMNS["seen"])
    return bool(column.notna().any() and not is_measured and not is_date)


def _matches(sheet: pd.DataFrame, parcels: pd.DataFrame, key: Key) -> int:
    lines, plots = _spelt_alike(sheet, parcels, key)
    return int(lines.isin(plots).sum())


def _spelt_alike(
    sheet: pd.DataFrame, parcels: pd.DataFrame, key: Key
) -> tuple[pd.Series, pd.Series]:
    """The key of each line and each parcel as text. A parcel's is missing if its cells are empty.

    Letter case and the zeros that a spreadsheet drops count only if they set parcels apart.
    """
    lines, plots = _as_keys(sheet[list(key)]), _as_keys(parcels[list(key.values())])
    if _loosely(plots).nunique() == plots.nunique():
        lines, plots = _loosely(lines), _loosely(plots)
    return lines, plots.where(plots.str.strip() != "")


def _as_keys(columns: pd.DataFrame) -> pd.Series:
    cells = zip(*(as_text(column) for _, column in columns.items()), strict=True)
    return pd.Series(list(map("\t".join, cells)), columns.index, dtype=object)


def _loosely(keys: pd.Series) -> pd.Series:
    return keys.str.casefold().str.replace(r"(^|\t)0+(?=\d)", r"\1", regex=True)


def _days_to_flights(column: pd.Series, flown: list[datetime.date], path: Path) -> np.ndarray:
    """(lines, flights). A line without a date is infinitely far from each."""
    stated = [day for day in column.dropna().unique() if str(day).strip().lower() not in MISSING]
    days = [date.toordinal() for date in parse_dates(stated, str(path))]
    ordinals = column.map(dict(zip(stated, days, strict=True))).to_numpy(float, na_value=np.inf)
    return np.asarray(np.abs(ordinals[:, None] - [date.toordinal() for date in flown]))


def _require_one_line(keys: pd.Series | pd.DataFrame, problem: str) -> None:
    repeated = keys.index[keys.duplicated(keep=False)]
    require(repeated.empty, f"{problem} (row {listed(repeated)}). Keep one, such as their mean.")


def _left_out(path: Path, lines: pd.Index, reason: str) -> list[str]:
    return [f"{path}: row {listed(lines)} was not joined, since {reason}."] * bool(len(lines))


def _new_columns(rows: pd.DataFrame, series: Series) -> pd.DataFrame:
    """Without what the parcels have already, and under names that are free."""
    ours = series.parcels.reindex(rows.index).reset_index(drop=True)
    theirs = rows.reset_index(drop=True)
    shared = rows.columns.intersection(ours.columns)
    repeated = [name for name in shared if not varies([ours[name], theirs[name]])]
    taken = [*map(str, ours), DATE, *series.by_date, *series.features]
    return set_aside(rows.drop(columns=repeated), taken)
