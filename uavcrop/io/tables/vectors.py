"""Vector files, read and written through GDAL."""

import json
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from uavcrop.geo.crs import WGS84
from uavcrop.io.geopackage import layer_name
from uavcrop.io.plain_names import plain_for_writing
from uavcrop.io.tables.layers import RECORD_KEY, Layer, numbered
from uavcrop.io.tables.shapefile import declares_encoding
from uavcrop.io.tables.shapes import WKT_DECIMALS, is_on_earth
from uavcrop.io.tables.sizes import check_rows
from uavcrop.runtime.errors import InputError, require

DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".geojson": "GeoJSON"}
"""The formats that are written."""
AUXILIARY_LAYERS = ("layer_styles", "qgis_projects", "track_points", "route_points")
"""QGIS's own tables in a GeoPackage, and the vertices of a GPX file's lines."""
FEATURES_TO_TELL_KIND = 200
GEOPACKAGE_VERSION = "1.3"
"""GDAL before 3.7, and so an older QGIS, warns when it opens version 1.4."""


def vector_layers(path: Path, encoding: str | None, subject: str) -> list[Layer]:
    """The layers of any file that GDAL reads.

    Args:
        path: The file, or the folder of a File Geodatabase.
        encoding: That of a shapefile which declares none. Without one, it is UTF-8.
        subject: The file, for messages.
    """
    try:
        names = [name for name, _ in pyogrio.list_layers(path)]
    except DataSourceError as error:
        raise InputError(
            f"{subject} cannot be opened as a table. If it was cut short, copy it again, a "
            "shapefile with its .shx, .dbf and .prj files. Or save it as .gpkg, .csv or .xlsx."
        ) from error

    layers = []
    for name in names:
        read = partial(_read, path, name, encoding, subject)
        read_start = partial(read, FEATURES_TO_TELL_KIND)
        is_auxiliary = name in AUXILIARY_LAYERS
        layers.append(Layer(name, "layer", read, read_start, is_auxiliary, name == path.stem))
    return layers


def write_vector(table: pd.DataFrame, path: Path, record: Mapping[str, Any]) -> None:
    """Write one layer, and raise OSError unless all of it reached the disk.

    Args:
        table: The table. Only a GeoPackage takes one without geometry.
        path: The file to write, whose suffix is in DRIVERS.
        record: How the table was made. Only a GeoPackage has room for it.
    """
    suffix = path.suffix.lower()
    options: dict[str, Any]
    if suffix == ".gpkg":
        table = _with_distinct_names(table)
        options = _geopackage_options(table, record)
    elif suffix == ".geojson":
        require(
            is_on_earth(table),
            f"{path.name} cannot be written: GeoJSON holds only longitude and latitude, and these "
            "shapes are on a local grid with no place on Earth. Write a .gpkg or a .shp.",
        )
        table = table.to_crs(WGS84)
        options = {"RFC7946": "YES", "COORDINATE_PRECISION": WKT_DECIMALS}
    else:
        path = path.with_suffix(suffix)  # GDAL writes a shapefile's suffixes in lower case
        options = {"encoding": "UTF-8"}

    try:
        with plain_for_writing(path) as plain, warnings.catch_warnings():
            # GDAL says this of a number that has more decimals than a shapefile keeps.
            warnings.filterwarnings("ignore", "Value .* not successfully written")
            layer = {".shp": None, ".gpkg": layer_name(path)}.get(suffix, path.stem)
            pyogrio.write_dataframe(table, plain, layer, driver=DRIVERS[suffix], **options)
            is_whole = _was_written_whole(plain, table)
    except (DataSourceError, DataLayerError) as error:
        raise OSError(str(error)) from error
    if not is_whole:
        raise OSError(f"{path.name} was not written to its end")


def _read(
    path: Path, name: str, encoding: str | None, subject: str, most: int | None = None
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix != ".shp" or declares_encoding(path, overruled=bool(encoding)):
        encoding = None  # GDAL converts from the one that the file or its format states
    elif not encoding:
        encoding = "UTF-8"  # GDAL would assume Latin-1, which garbles other scripts silently

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Measured \\(M\\) geometry|Non closed ring")
            info = pyogrio.read_info(path, layer=name, encoding=encoding)
            if most is None:
                check_rows(info["features"], subject)
            table = pyogrio.read_dataframe(
                path, layer=name, encoding=encoding, max_features=most, on_invalid="fix"
            )
    except (UnicodeError, LookupError) as error:
        raise InputError(_encoding_message(path, encoding, subject)) from error

    if suffix == ".shp" and most is None:
        require(
            _is_whole_shapefile(table, info),
            f"{subject} is not whole. Copy it again with its .shx, .dbf and .prj files.",
        )
    if suffix == ".gpx" and len(table):
        table = _with_gpx_fields(table)

    metadata = info["layer_metadata"] or {}
    table.attrs = {RECORD_KEY: json.loads(metadata.get(RECORD_KEY) or "{}")}
    return numbered(table)


def _with_gpx_fields(table: pd.DataFrame) -> pd.DataFrame:
    """GDAL lists every field that GPX allows, and prefixes the others that QGIS wrote."""
    table = table.dropna(axis="columns", how="all")
    plain_names = {name: name.removeprefix("ogr_") for name in table.columns}
    free_names = {old: new for old, new in plain_names.items() if new not in table.columns}
    return table.rename(columns=free_names)


def _encoding_message(path: Path, encoding: str | None, subject: str) -> str:
    if encoding:
        return (
            f"{subject} is not {encoding} text. "
            "Name its encoding with --encoding, such as gbk or cp1252."
        )
    if path.suffix.lower() == ".shp":
        return (
            f"{subject} is not in the encoding that it declares. "
            "Delete its .cpg file, and name the right one with --encoding."
        )
    return (
        f"{subject} is not UTF-8 text, as its format requires, so --encoding cannot help. "
        "Save it again as UTF-8."
    )


def _is_whole_shapefile(table: pd.DataFrame, info: Mapping[str, Any]) -> bool:
    """GDAL reads what it can of one that was cut short, or that has lost its .dbf."""
    has_every_row = len(table) == info["features"]
    has_attributes = len(info["fields"]) > 0
    return has_every_row and has_attributes and not _lacks_last_shape(table)


def _lacks_last_shape(table: pd.DataFrame) -> bool:
    return bool(table.geometry.iloc[-1:].isna().any())


def _with_distinct_names(table: pd.DataFrame) -> pd.DataFrame:
    """SQLite takes names that differ only in their case for one."""
    repeated = table.columns[table.columns.str.lower().duplicated()]
    new_names = {name: f"{name}_{table.columns.get_loc(name)}" for name in repeated}
    return table.rename(columns=new_names)


def _geopackage_options(table: pd.DataFrame, record: Mapping[str, Any]) -> dict[str, Any]:
    used = {name.lower() for name in table}
    return {
        "layer_metadata": {RECORD_KEY: json.dumps(record)},
        "dataset_options": {"VERSION": GEOPACKAGE_VERSION},
        "layer_options": {
            "FID": "fid_" if "fid" in used else "fid",
            "GEOMETRY_NAME": "geom_" if "geom" in used else "geom",
        },
    }


def _was_written_whole(path: Path, table: pd.DataFrame) -> bool:
    """GDAL does not report every write that fails on a full disk, so the file is read back."""
    written = pyogrio.read_dataframe(path)
    if len(written) != len(table) or len(written.columns) < len(table.columns):
        return False
    info = pyogrio.read_info(path)
    if info["driver"] != "GPKG":
        return not _lacks_last_shape(written)
    # The spatial index and the metadata are written last.
    lacks_index = info["geometry_type"] and not info["capabilities"]["fast_spatial_filter"]
    return bool(info["layer_metadata"]) and not lacks_index
