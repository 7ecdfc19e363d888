"""Crops that a user typed into a season's maps. They change the record, and teach no model."""

import datetime
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.accuracy.land import own_land
from uavcrop.geo.polygons import only_polygons
from uavcrop.io.dates import parse_dates
from uavcrop.io.tables.files import read_table
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.io.tables.schema import check_format
from uavcrop.runtime.errors import require
from uavcrop.vocabulary.classes import BARE, CORRECTED, HARVESTED, UNKNOWN, class_names
from uavcrop.vocabulary.text import as_text

CORRECTIONS_FORMAT = 1
COLUMNS = ["parcel_id", "crop", "date", "map", "geometry"]
SEASON_MAP = "season"
DATE_MAP = "date"
"""These two say which map was corrected. The season's has the `date` of its last flight."""


def read_corrections(path: Path) -> gpd.GeoDataFrame:
    """The `COLUMNS` of the file at a `path`, in the order in which the corrections were made."""
    table = read_table(path)
    check_format(table.attrs[RECORD_KEY].get("format", 1), CORRECTIONS_FORMAT, path)
    require(
        set(COLUMNS) <= set(table),
        f"{path} is not the file of corrections that `run` keeps. Move it out of that folder.",
    )
    dates = parse_dates(table["date"].tolist(), str(path))
    return table[COLUMNS].assign(crop=class_names(table["crop"]), date=dates)


def on_parcels(corrections: gpd.GeoDataFrame, parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    """Each of the `corrections`, under its own index, with the `row` of each parcel that it names.

    The `parcels` may have been split, joined or outlined again. A correction holds for one that it
    mostly covers, or that has its id and most of its land.
    """
    land = own_land(parcels)
    fields = land.to_numpy()
    shapes = only_polygons(corrections.geometry.to_crs(land.crs).to_numpy())
    numbers, rows = shapely.STRtree(fields).query(shapes, "intersects")
    shared_m2 = shapely.area(shapely.intersection(shapes[numbers], fields[rows]))
    ids = np.array(as_text(corrections["parcel_id"]), object)[numbers]
    is_same = ids == np.array(as_text(parcels["parcel_id"]), object)[rows]
    holds = 2 * shared_m2 > shapely.area(fields[rows])
    holds |= is_same & (2 * shared_m2 > shapely.area(shapes[numbers]))
    named = pd.DataFrame(corrections.drop(columns="geometry")).iloc[numbers[holds]]
    return named.assign(row=rows[holds]).sort_index(kind="stable")


def correct(
    layers: dict[str, np.ndarray], corrections: pd.DataFrame, dates: Sequence[datetime.date]
) -> None:
    """Put each correction in place of the crop that it was typed over, on all that crop's dates.

    Args:
        layers: The record's columns as (flights, parcels), which are changed in place.
        corrections: What `on_parcels` gave.
        dates: Those of the flights.
    """
    grown, standing, corrected = (layers[name] for name in ("grown", "crop", CORRECTED))
    turns = np.cumsum(grown != np.roll(grown, 1, axis=0), axis=0)
    flights = np.arange(len(dates))
    settled: dict[int, int] = {}  # by row, the last flight that an earlier correction was made on
    for correction in corrections.sort_values("date", kind="stable").itertuples():
        row, crop = correction.row, correction.crop
        flight = max(bisect_right(dates, correction.date) - 1, 0)
        is_of_date = correction.map == DATE_MAP and correction.date in dates
        changed = turns[:, row] == turns[flight, row]
        changed &= flights >= min(settled.get(row, -1) + 1, flight)
        is_empty = ~layers["is_standing"][:, row]
        if correction.map == DATE_MAP and crop in (BARE, HARVESTED):
            changed &= is_of_date & (flights == flight)
        else:
            was_cut = is_empty[flight] and standing[flight, row] in (HARVESTED, UNKNOWN)
            if is_of_date and was_cut and crop != grown[flight, row]:  # a second crop follows
                changed &= flights >= flight
            grown[changed, row] = corrected[changed, row] = crop
            settled[row] = flight
        shown = changed & (~is_empty | (is_of_date & (flights == flight)))
        standing[shown, row] = corrected[shown, row] = crop
        layers["is_standing"][shown, row] = True
