"""Load the feature tables of one or more dates, and line them up by parcel."""

from __future__ import annotations

import datetime
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.accuracy.areas import seen_shares
from uavcrop.crops.columns import feature_columns, is_ours
from uavcrop.geo.polygons import true_areas
from uavcrop.io.dates import date_in_name, parse_date
from uavcrop.io.tables.files import read_table
from uavcrop.io.tables.layers import RECORD_KEY, listed
from uavcrop.io.tables.schema import (
    TABLE_FORMAT,
    FeatureSettings,
    check_format,
    require_same_settings,
)
from uavcrop.runtime.errors import require
from uavcrop.samples.options import SampleOptions
from uavcrop.vocabulary.features import features_in, lacks_imagery
from uavcrop.vocabulary.indices import TWINS
from uavcrop.vocabulary.text import as_text

DATE_COLUMN = "flight_date"
SEEN_COLUMN = "seen_share"
ONE_FLIGHT_DAYS = 4  # a judgement: a day or two, and some of rain
WHOLE_SHARE = 0.98
FOOTPRINT_ERROR = 0.02  # a footprint is traced on a coarse preview
NAME_AND_ENDING = re.compile(r"(.*?)(@[\d-]+)?", re.DOTALL)


@dataclass(frozen=True)
class FlightTable:
    """One date's features."""

    path: Path
    date: datetime.date | None
    features: pd.DataFrame
    """float32, a row per parcel. Of two names for one formula, only one is here."""
    twins: dict[str, str]
    """The names that are not, and the one that each stands for."""
    settings: FeatureSettings | None
    """This and the margin are None for another program's table."""
    margin_m: float | None
    seen_share: np.ndarray | float = 1
    """The part of each parcel that the flight saw."""


@dataclass(frozen=True)
class Dataset:
    """The same parcels on one or more dates."""

    parcels: pd.DataFrame
    """Attributes and any geometry, without features."""
    flights: list[FlightTable]
    """In order of date."""
    notes: tuple[str, ...] = ()

    @property
    def paths(self) -> list[Path]:
        return [flight.path for flight in self.flights]

    @property
    def dates(self) -> list[datetime.date]:
        """Those that are known."""
        return [flight.date for flight in self.flights if flight.date]

    @property
    def settings(self) -> FeatureSettings | None:
        """How the tables were measured. One that records its pixel size speaks for all."""
        known = [flight.settings for flight in self.flights if flight.settings]
        return max(known, key=lambda settings: settings.texture_res_m or 0, default=None)

    @property
    def endings(self) -> list[str]:
        """What tells the flights' features apart: `@` and the date, or the table's number."""
        if len(self.flights) == 1:
            return [""]
        if len(set(self.dates)) == len(self.flights):
            return [f"@{date}" for date in self.dates]
        return [f"@{number}" for number in range(1, len(self.flights) + 1)]

    @cached_property
    def features(self) -> pd.DataFrame:
        """All dates side by side, under names such as `ndvi@2022-07-20`."""
        pairs = zip(self.flights, self.endings, strict=True)
        return pd.concat([flight.features.add_suffix(ending) for flight, ending in pairs], axis=1)

    @property
    def seen_so_far(self) -> np.ndarray:
        """(flights, parcels): the most of each parcel that any flight up to each one saw."""
        shares = [np.ones(len(self.parcels)) * flight.seen_share for flight in self.flights]
        return np.fmax.accumulate(shares)

    def seen_together(self, footprints: Iterable[gpd.GeoSeries]) -> Dataset:
        """With each flight's `seen_share` raised by what earlier ones saw of the same parcels.

        Args:
            footprints: The land that each flight saw. They are read only if that matters.
        """
        shares = np.array([np.ones(len(self.parcels)) * each.seen_share for each in self.flights])
        rows = np.flatnonzero(((shares > 0).sum(axis=0) > 1) & (shares.max(axis=0) < WHOLE_SHARE))
        if not len(rows):
            return self
        outlines = self.parcels.geometry.iloc[rows].make_valid().to_numpy()
        seen = shapely.Polygon()
        for flight, footprint in enumerate(footprints):
            seen = seen.union(footprint.to_crs(self.parcels.crs).union_all())
            joint = shapely.area(shapely.intersection(outlines, seen)) / shapely.area(outlines)
            most = shares[: flight + 1, rows].max(axis=0)
            shares[flight, rows] = np.where(joint > most + FOOTPRINT_ERROR, joint.round(4), most)
        pairs = zip(self.flights, shares, strict=True)
        flights = [replace(flight, seen_share=share) for flight, share in pairs]
        parcels = self.parcels.assign(**{SEEN_COLUMN: shares.max(axis=0)})
        return replace(self, parcels=parcels, flights=flights)

    def require_features(self, names: Sequence[str], source: Path) -> None:
        """Refuse a model or a selection, `source`, that names features which the tables lack."""
        missing = [name for name in names if name not in self.features]
        require(
            not missing,
            f"{source} needs features that the table lacks ({listed(missing)}). Use imagery with "
            "the same bands, and the same options of `features`.",
        )

    def of(self, flights: Sequence[FlightTable]) -> Dataset:
        """The same parcels on these flights only."""
        return replace(self, flights=list(flights))


def split_name(name: str) -> tuple[str, str]:
    """`ndvi@2022-07-20` as the feature and its ending."""
    match = NAME_AND_ENDING.fullmatch(name)
    assert match
    return match[1], match[2] or ""


def load_dataset(
    paths: Sequence[Path],
    options: SampleOptions = SampleOptions(),
    ignore: Collection[str] = (),
    needed: Collection[str] = (),
    layer: str | None = None,
) -> Dataset:
    """Read a table per date.

    Args:
        paths: The tables. They must hold the same parcels, in any order.
        options: Their encoding, and the columns that hold the crop and the group.
        ignore: Columns that are not features.
        needed: Columns that a saved model reads, whatever they look like.
        layer: The sheet or layer of each table to read, where its file does not settle that.
    """
    require(paths, "No feature table was given.")
    tables = [read_table(path, options.encoding, layer) for path in paths]
    flights = []
    notes = []
    for number, path in enumerate(paths):
        require(len(tables[number]), f"{path} holds no rows.")
        if number:
            tables[number] = _lined_up(tables[number], tables[0], path, paths[0])
        features, identifiers = feature_columns(tables[number], path, options, ignore, needed)
        require(features.size, f"{path} holds no features. Make a table with `uavcrop features`.")
        flights.append(_flight_table(path, tables[number], features))
        if identifiers:
            notes.append(
                f"In {path.name}, these columns identify a parcel and were not used as features: "
                f"{listed(identifiers)}."
            )
    require_same_settings((flight.path, flight.settings) for flight in flights)
    parcels = _attributes(tables, flights[0])
    if all(flight.date for flight in flights):
        flights.sort(key=lambda flight: str(flight.date))
        flights = [_completed(flight, flights) for flight in flights]
    return Dataset(parcels, flights, tuple(notes))


def _completed(flight: FlightTable, flights: list[FlightTable]) -> FlightTable:
    """A farm that takes several days to fly looks alike on them, so all samples serve each."""

    def days_apart(other: FlightTable) -> int:
        assert flight.date and other.date
        return abs((other.date - flight.date).days)

    features = flight.features
    for other in sorted(flights, key=days_apart):
        is_missed = lacks_imagery(features)
        if other is not flight and days_apart(other) <= ONE_FLIGHT_DAYS and is_missed.any():
            features = features.copy()
            theirs = other.features.reindex(columns=features.columns).to_numpy(np.float32)
            features.iloc[is_missed] = theirs[is_missed]
    return replace(flight, features=features)


def _attributes(tables: list[pd.DataFrame], first_flight: FlightTable) -> pd.DataFrame:
    first = tables[0]
    features = [*first_flight.features, *first_flight.twins]
    if is_ours(first):
        features = features_in(first)
    parcels = first.drop(columns=[*features, DATE_COLUMN], errors="ignore")
    if isinstance(parcels, gpd.GeoDataFrame) and parcels.crs and "area_m2" not in parcels:
        parcels["area_m2"] = true_areas(parcels.geometry)
    shares = [table[SEEN_COLUMN].to_numpy() for table in tables if SEEN_COLUMN in table]
    if shares:
        parcels[SEEN_COLUMN] = np.max(shares, axis=0)
    return parcels


def _lined_up(
    table: pd.DataFrame, first: pd.DataFrame, path: Path, first_path: Path
) -> pd.DataFrame:
    """The table's rows in the order of the first table's."""
    mismatch = (
        f"{path} and {first_path} hold different parcels. Make every table with the same --parcels."
    )
    require(len(table) == len(first), mismatch)
    if "parcel_id" in table and "parcel_id" in first:
        order = pd.Index(as_text(table["parcel_id"])).get_indexer_for(as_text(first["parcel_id"]))
        require(len(order) == len(table) and (order >= 0).all(), mismatch)
        table = table.iloc[order]
    else:  # only the order of the rows ties them, so check what else agrees
        for name in _identifying(table, first):
            require(
                as_text(table[name]) == as_text(first[name]),
                f"{path} and {first_path} differ in {name}, so their rows are not the same "
                "parcels. Sort them alike, or give both a parcel_id column.",
            )
    if "area_m2" in table and "area_m2" in first:
        require(np.allclose(table["area_m2"], first["area_m2"], rtol=0.01), mismatch)
    return table


def _identifying(table: pd.DataFrame, first: pd.DataFrame) -> list[str]:
    """Shared columns that hold the same values, in whatever order: ids, labels and geometry."""
    shared = [name for name in first if name in table]
    return [name for name in shared if sorted(as_text(table[name])) == sorted(as_text(first[name]))]


def _flight_table(path: Path, table: pd.DataFrame, features: pd.DataFrame) -> FlightTable:
    record = table.attrs[RECORD_KEY]
    check_format(record.get("format", TABLE_FORMAT), TABLE_FORMAT, path)
    twins = {name: twin for name, twin in TWINS.items() if name in features and twin in features}
    return FlightTable(
        path=path,
        date=_date_of(path, table),
        features=features.drop(columns=list(twins)),
        twins=twins,
        settings=FeatureSettings.from_record(record),
        margin_m=record.get("margin_m"),
        seen_share=seen_shares(table),
    )


def _date_of(path: Path, table: pd.DataFrame) -> datetime.date | None:
    stated = table[DATE_COLUMN].dropna().unique() if DATE_COLUMN in table else []
    if len(stated):
        return min(parse_date(value, str(path)) for value in stated)
    return date_in_name(path.name) or date_in_name(path.parent.name)
