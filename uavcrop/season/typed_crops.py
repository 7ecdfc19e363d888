"""Gather the crops that were typed into a run's maps, before those maps are made again."""

import datetime
import logging
from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.edited_map import EditedMap
from uavcrop.accuracy.land import own_land
from uavcrop.crops.structure.corrections import (
    CORRECTIONS_FORMAT,
    DATE_MAP,
    SEASON_MAP,
    on_parcels,
    read_corrections,
)
from uavcrop.io.dates import date_in_name
from uavcrop.io.provenance import record
from uavcrop.io.staging import staged
from uavcrop.io.tables.files import write_table
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.products.season_maps import CROP_MAP
from uavcrop.vocabulary.classes import name_key
from uavcrop.vocabulary.text import as_text

log = logging.getLogger(__name__)

CORRECTIONS = "corrections.gpkg"


def gather_corrections(folder: Path, results: Mapping[Path, bool]) -> Path | None:
    """Add what was typed to the folder's corrections. Their file is returned, if there is one.

    Args:
        folder: The output folder of a run.
        results: The files that the last run wrote there, and whether each was saved again.
    """
    path = folder / CORRECTIONS
    maps = [file for file in results if file.name in (CROP_MAP, "crops.shp")]
    # Not every program keeps a file's record when it saves, so the folders give the dates.
    dates = {file: date_in_name(file.parent.name) for file in maps if file.parent != folder}
    last = max(filter(None, dates.values()), default=datetime.date.max)
    for file in sorted(filter(results.get, maps), key=lambda file: file.stat().st_mtime_ns):
        parcels = read_parcels(file)
        if "crop" in parcels and (edited := EditedMap.of(parcels)).is_typed.any():
            log.info("%d crops that were typed into %s are kept.", edited.is_typed.sum(), file)
            _add(edited, DATE_MAP if file in dates else SEASON_MAP, dates.get(file) or last, path)
    return path if path.exists() else None


def _add(edited: EditedMap, kind: str, date: datetime.date, path: Path) -> None:
    """A crop that is typed over an earlier correction replaces it, and a blank takes it back."""
    parcels = edited.table
    is_blank = np.array(as_text(parcels["crop"])) == ""
    columns = {"parcel_id": as_text(parcels["parcel_id"]), "crop": edited.crops}
    typed = gpd.GeoDataFrame(columns | {"date": date, "map": kind}, geometry=own_land(parcels))
    tables = [typed[edited.is_typed & ~is_blank]]
    if path.exists():
        earlier = read_corrections(path)
        there = on_parcels(earlier, parcels)
        rows = there["row"].to_numpy()
        was_shown = there["crop"].map(name_key) == list(map(name_key, edited.as_written[rows]))
        is_replaced = was_shown & (is_blank[rows] | (there["date"] <= date))
        is_replaced |= (there["date"] == date) & (there["map"] == kind)
        replaced = there.index[is_replaced & edited.is_typed[rows]]
        tables.insert(0, earlier.drop(replaced).to_crs(typed.crs))
    corrections = pd.concat(tables).astype({"date": str})
    with staged([path], overwrite=True) as staging:
        write_table(corrections, staging[path], record("run", [], format=CORRECTIONS_FORMAT))
