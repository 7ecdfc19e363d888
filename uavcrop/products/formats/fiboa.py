"""GeoParquet that follows fiboa 0.3.0, the standard for field boundaries."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from uavcrop.geo.polygons import metric_crs_of, only_polygons
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.io.tables.parcels import set_aside
from uavcrop.products.coloured_map import is_blank

SCHEMAS = [
    "https://vecorel.org/specification/v0.1.0/schema.yaml",
    "https://fiboa.org/specification/v0.3.0/schema.yaml",
    "https://vecorel.org/geometry-metrics-extension/v0.1.0/schema.yaml",
]
GEOPARQUET_VERSION = "1.1.0"

# The standard's own limits.
LARGEST_AREA_M2 = 1_000_000_000
LONGEST_PERIMETER_M = 125_000

FIELDS = {
    field.name: field
    for field in [
        pa.field("id", pa.string(), nullable=False),
        pa.field("collection", pa.string(), nullable=False),
        pa.field("metrics:area", pa.float32()),
        pa.field("metrics:perimeter", pa.float32()),
        pa.field("determination:datetime", pa.timestamp("ms", "UTC")),
    ]
}
"""The type that the standard gives to each column that is written here."""
RESERVED = [*FIELDS, "schemas", "bbox", "category", "determination:method", "determination:details"]
"""A user's column of such a name would break the standard's rules for it."""


def write_fiboa(parcels: gpd.GeoDataFrame, path: Path, record: Mapping[str, Any]) -> None:
    """Write the parcels with the standard's columns and metadata, and all their own columns.

    Args:
        parcels: The parcels, in the CRS to write in.
        path: The file to write. Its name, without the ending, identifies the collection.
        record: How it was made. Its `date`, if it has one, is when the fields were seen.
    """
    collection = path.stem
    table = _with_core_columns(parcels, collection, record.get("date"))
    table.attrs = {}
    table.to_parquet(path, index=False, schema_version=GEOPARQUET_VERSION, write_covering_bbox=True)

    # geopandas takes neither metadata nor a schema, so its file is read back and written again.
    stored = pq.read_table(path)
    stored = stored.set_column(stored.schema.get_field_index("bbox"), "bbox", _boxes(table))
    fields = FIELDS | {"geometry": stored.schema.field("geometry").with_nullable(False)}
    metadata = {
        **stored.schema.metadata,
        "collection": json.dumps({"schemas": {collection: SCHEMAS}, "collection": collection}),
        RECORD_KEY: json.dumps(record),
    }
    schema = pa.schema([fields.get(field.name, field) for field in stored.schema], metadata)
    pq.write_table(stored.cast(schema), path)


def _boxes(table: gpd.GeoDataFrame) -> pa.StructArray:
    """As 32-bit numbers, each a step further out, so that rounding cuts no field off."""
    outwards = np.array([-np.inf, -np.inf, np.inf, np.inf], np.float32)
    bounds = np.nextafter(table.bounds.to_numpy(np.float32), outwards)
    return pa.StructArray.from_arrays(list(bounds.T), ["xmin", "ymin", "xmax", "ymax"])


def _with_core_columns(
    parcels: gpd.GeoDataFrame, collection: str, date: str | None
) -> gpd.GeoDataFrame:
    areas_m2 = parcels["area_m2"]
    perimeters_m = parcels.to_crs(metric_crs_of(parcels.geometry)).length
    core = {
        "id": _ids(parcels),
        "collection": collection,
        "metrics:area": _within(areas_m2, LARGEST_AREA_M2),
        "metrics:perimeter": _within(perimeters_m, LONGEST_PERIMETER_M),
    }
    if date:
        core["determination:datetime"] = pd.Timestamp(date, tz="UTC")

    # An earlier export's measures are stale, and its `id` tells nothing that the new one does not.
    stale = ["metrics:area", "metrics:perimeter"]
    if "id" in parcels and parcels["id"].astype(str).equals(core["id"]):
        stale.append("id")
    own = set_aside(parcels.drop(columns=stale, errors="ignore"), RESERVED)
    # A change of CRS can make a polygon touch itself, which the standard's validator refuses.
    shapes = gpd.GeoSeries(only_polygons(parcels.geometry.to_numpy()), parcels.index, parcels.crs)
    table = own.set_geometry(shapes).assign(**core)
    return table[[*core, *own.columns]]


def _ids(parcels: gpd.GeoDataFrame) -> pd.Series:
    """The parcels' own ids as text, unless one is blank."""
    ids = parcels["parcel_id"]
    if is_blank(ids).any():
        ids = pd.Series(range(1, len(ids) + 1), ids.index)
    return ids.astype(str)


def _within(values: pd.Series, largest: float) -> pd.Series:
    """The standard lets a measure be missing, but not out of its range."""
    return values.where((values > 0) & (values <= largest)).astype("float32")
