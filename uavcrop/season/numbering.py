"""Parcels that are outlined afresh keep the ids that the user has come to know."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.geo.polygons import metric_crs_of, only_polygons
from uavcrop.io.provenance import record
from uavcrop.io.staging import staged
from uavcrop.io.tables.files import read_table, write_table
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.io.tables.schema import check_format
from uavcrop.parcels.segment import SegmentResult, segment
from uavcrop.products.season_maps import CROP_MAP, KIND_MAP
from uavcrop.runtime.runner import Runner

REGISTER = ".uavcrop-ids.parquet"
"""The last outline of every id, so that a field which one run lacks gets its id back."""
REGISTER_FORMAT = 1


def outline(output: Path, runner: Runner, **arguments: Any) -> SegmentResult:
    """Like `segment`, into the folder of a date within a run's."""
    folder = output.parent.parent
    register = folder / REGISTER
    with staged([output, register], overwrite=True) as staging:
        drawn = staging.scratch / output.name
        result = segment(output=drawn, runner=runner, **arguments)
        parcels = read_table(drawn)
        known = _known(folder, parcels)
        parcels["parcel_id"] = kept_ids(parcels, known)
        write_table(parcels, staging[output], parcels.attrs[RECORD_KEY])
        made = record("run", [], format=REGISTER_FORMAT)
        write_table(_latest(parcels, known), staging[register], made)
    return result


def kept_ids(parcels: gpd.GeoDataFrame, known: gpd.GeoDataFrame) -> np.ndarray:
    """The id of each of the `parcels`: that of the `known` outline which it is most like.

    Of a field that was split, the larger part keeps the id. Others get ids that none has had.
    """
    if known.empty:
        return np.asarray(parcels["parcel_id"])
    crs = metric_crs_of(parcels.geometry)
    new, old = (only_polygons(table.to_crs(crs).geometry.to_numpy()) for table in (parcels, known))
    rows, earlier = shapely.STRtree(old).query(new, "intersects")
    shared = shapely.area(shapely.intersection(new[rows], old[earlier]))
    areas = shapely.area([new[rows], old[earlier]])
    # Of two outlines that fit about as well, the later one stands first in `known`, and wins.
    likeness = (shared / (areas.sum(axis=0) - shared)).round(1)
    order = np.lexsort((-shared, earlier, -likeness))
    ids = np.zeros(len(parcels), np.int64)
    is_free = np.ones(len(known), bool)
    for pair in order[2 * shared[order] > areas.min(axis=0)[order]]:
        if not ids[rows[pair]] and is_free[earlier[pair]]:
            ids[rows[pair]] = known["parcel_id"].iloc[earlier[pair]]
            is_free[earlier[pair]] = False
    ids[ids == 0] = known["parcel_id"].max() + 1 + np.arange((ids == 0).sum())
    return ids


def _known(folder: Path, parcels: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The last map's outlines, which may be edited ones, and then the register's."""
    tables = [parcels[:0]]
    for path in filter(Path.exists, (folder / name for name in (CROP_MAP, KIND_MAP, REGISTER))):
        table = read_table(path)
        if path.name == REGISTER:
            check_format(table.attrs[RECORD_KEY]["format"], REGISTER_FORMAT, path)
        if "parcel_id" in table and pd.api.types.is_numeric_dtype(table["parcel_id"]):
            tables.append(table[table["parcel_id"] > 0].to_crs(parcels.crs))
    return _latest(*tables)


def _latest(*tables: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    outlines = pd.concat([table[["parcel_id", "geometry"]] for table in tables], ignore_index=True)
    return outlines.astype({"parcel_id": int}).drop_duplicates("parcel_id")
