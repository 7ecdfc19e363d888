"""Read feature tables as flights: the rows of one date, by parcel."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.io.dates import date_in_name, parse_dates
from uavcrop.io.options import TableOptions
from uavcrop.io.tables.files import read_table
from uavcrop.io.tables.layers import RECORD_KEY, listed
from uavcrop.io.tables.numbers import IDENTIFIER_NAME, NAMING
from uavcrop.io.tables.schema import TABLE_FORMAT, FeatureSettings, check_format
from uavcrop.io.tables.sheets import column_list, find_column, require_column
from uavcrop.runtime.errors import InputError, require
from uavcrop.trials.series.options import SeriesOptions
from uavcrop.vocabulary.features import features_in, is_feature
from uavcrop.vocabulary.text import as_text

ID = "parcel_id"
DATE = "flight_date"
SEEN = "seen_share"
ID_COLUMNS = (ID, "plot_id", "plot", "id")


@dataclass(frozen=True)
class Flight:
    """What one table says of one date."""

    path: Path
    """The table's file."""
    date: datetime.date
    """The day of the flight."""
    rows: pd.DataFrame
    """Its columns but for the date and the outlines, indexed by each parcel's id as text."""
    outlines: gpd.GeoSeries | None
    """With the same index, if the table has any."""
    features: list[str]
    """The columns that bear the name of one of our features."""
    is_ours: bool
    """Whether uavcrop wrote it, so that all its other columns are the parcels' attributes."""
    settings: FeatureSettings | None
    """How the features were measured, if the table records that."""


def read_flights(
    paths: Sequence[Path], options: SeriesOptions, reading: TableOptions
) -> list[Flight]:
    """The flights in order of date. A table of several dates gives one for each.

    Args:
        paths: The tables, in any order and format.
        options: Their dates and their column of ids, where the user names those.
        reading: Their encoding and layer.
    """
    require(paths, "No feature table was given.")
    require(
        len(options.dates) in (0, len(paths)),
        f"--dates names {len(options.dates)} dates for {len(paths)} tables. Give one for each.",
    )
    tables = [read_table(path, reading.encoding, reading.layer) for path in paths]
    _spell_alike(tables)
    given = parse_dates(options.dates, "--dates")
    calendar = {} if given else _stated_dates(tables, paths)

    flights = []
    for number, (path, table) in enumerate(zip(paths, tables, strict=True)):
        require(len(table), f"{path} holds no rows.")
        check_format(table.attrs[RECORD_KEY].get("format", TABLE_FORMAT), TABLE_FORMAT, path)
        dates = [given[number]] * len(table) if given else _dates_of(table, path, calendar)
        for date, rows in table.groupby(np.array(dates)).indices.items():
            flights.append(_flight(path, date, table.iloc[rows], options.id_column))
    return sorted(flights, key=lambda flight: (flight.date, str(flight.path)))


def by_id(table: pd.DataFrame, id_column: str | None, subject: object) -> pd.DataFrame:
    """The table with a `parcel_id` column, and indexed by that as text.

    Args:
        table: Rows of different parcels.
        id_column: The column that the user named, if any.
        subject: The file, for messages.
    """
    if id_column:
        column = require_column(table, id_column, subject, "--id")
    else:
        column = find_column(table, *ID_COLUMNS) or ""
        require(
            column,
            f"{subject} has no column {ID}. Name the one that tells its parcels apart with --id. "
            f"It has {column_list(table)}.",
        )
    is_whole = table[column].dtype == np.int64  # most are, and need no tidying
    ids = pd.Index(table[column].astype("str").array if is_whole else as_text(table[column]))
    blank = table.index[ids == ""]
    require(blank.empty, f"{subject} has no {column} in row {listed(blank)}. Fill it in.")
    repeated = ids[ids.duplicated()].unique()
    require(
        repeated.empty,
        f"{subject} has several rows whose {column} is {listed(repeated)}. Keep one for each "
        "parcel and date, or name another column with --id.",
    )
    return table.assign(**{ID: table[column]}).set_axis(ids)


def could_be_measured(column: pd.Series) -> bool:
    """Whether a `column` of another program's table holds numbers that are no ids or codes."""
    name = str(column.name)
    is_code = IDENTIFIER_NAME.fullmatch(name) or NAMING.fullmatch(name)
    is_numbers = pd.api.types.is_any_real_numeric_dtype(column)
    return is_numbers and not is_code and name not in ("area_m2", SEEN)


def _spell_alike(tables: list[pd.DataFrame]) -> None:
    """Give a column one name in all tables, though someone retyped it as `NDVI` or `Parcel Id`."""
    spellings = {name: name for name in (ID, DATE, SEEN, "area_m2")}
    for table in tables:
        names = list(map(str, table.columns))
        for number, name in enumerate(names):
            key = re.sub(r"\s+", "_", name.lower())
            spelling = spellings.setdefault(key, key if is_feature(key) else name)
            if spelling not in names:
                names[number] = spelling
        table.columns = pd.Index(names)


def _is_ours(table: pd.DataFrame) -> bool:
    return bool(features_in(table)) and {ID, "area_m2"} <= set(table)


def _date_column(table: pd.DataFrame) -> str | None:
    """In our own tables a `date` is one of the parcels' attributes, such as that of sowing."""
    return find_column(table, DATE) if _is_ours(table) else find_column(table, DATE, "date", "日期")


def _stated_dates(tables: list[pd.DataFrame], paths: Sequence[Path]) -> dict[str, datetime.date]:
    """All are read together, so that one settles the order of day and month for the rest."""
    sources: dict[str, Path] = {}
    for table, path in zip(tables, paths, strict=True):
        column = _date_column(table)
        if column:
            sources |= dict.fromkeys(map(str, table[column].dropna().unique()), path)
    subject = listed(list(dict.fromkeys(map(str, sources.values()))), most=3)
    return dict(zip(sources, parse_dates(list(sources), subject), strict=True))


def _dates_of(
    table: pd.DataFrame, path: Path, calendar: dict[str, datetime.date]
) -> list[datetime.date]:
    column = _date_column(table)
    stated = table[column].dropna() if column else pd.Series()
    dates = {value: calendar[str(value)] for value in stated.unique()}
    if len(set(dates.values())) > 1:
        blank = table.index.difference(stated.index)
        require(blank.empty, f"{path} has no {column} in row {listed(blank)}. Fill it in.")
        return [dates[value] for value in stated]

    date = next(iter(dates.values()), None)
    date = date or date_in_name(path.name) or date_in_name(path.absolute().parent.name)
    if date is None:
        raise InputError(
            f"{path} does not say when it was flown. Give the tables' dates with --dates, or put "
            "the date in its name, as in 2022-06-14.parquet."
        )
    return [date] * len(table)


def _flight(path: Path, date: datetime.date, table: pd.DataFrame, id_column: str | None) -> Flight:
    settings = FeatureSettings.from_record(table.attrs[RECORD_KEY])
    table.attrs = {}  # pandas would copy them with every column
    table = by_id(table, id_column, path)
    left_out = [_date_column(table)]
    outlines = None
    if isinstance(table, gpd.GeoDataFrame):
        outlines = table.geometry if table.crs else None
        left_out.append(table.geometry.name)
    rows = pd.DataFrame(table.drop(columns=list(filter(None, left_out))))
    return Flight(path, date, rows, outlines, features_in(rows), _is_ours(rows), settings)
