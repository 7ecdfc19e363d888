"""The layers of a file, in whichever format its suffix names."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow.parquet as pq
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from uavcrop.io.paths import is_remote
from uavcrop.io.plain_names import plain_for_reading, temporary_folder
from uavcrop.io.sidecars import read_record
from uavcrop.io.tables.archives import ARCHIVE_SUFFIXES, unpack
from uavcrop.io.tables.cells import Cells
from uavcrop.io.tables.download import download
from uavcrop.io.tables.kml import read_folders
from uavcrop.io.tables.layers import RECORD_KEY, Layer, numbered
from uavcrop.io.tables.own_csv import read_own_features
from uavcrop.io.tables.shapefile import restore_fields
from uavcrop.io.tables.shapes import geometry_from_text
from uavcrop.io.tables.sheets import (
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    read_text_cells,
    read_workbook_cells,
)
from uavcrop.io.tables.sizes import check_elements, check_rows
from uavcrop.io.tables.text import read_xml
from uavcrop.io.tables.vectors import vector_layers
from uavcrop.runtime.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".geoparquet")
READ_WITHOUT_GDAL = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, ".kml")
TEXT_COLUMNS_KEY = "text_columns"
"""In the record beside a CSV file, the columns that were text when it was written."""
NOTE_SUFFIXES = (".txt", ".json")
"""Beside other tables in an archive, these are read-me files and metadata."""
READING_ERRORS = (
    OSError,
    ValueError,
    RecursionError,
    DataSourceError,
    DataLayerError,
    shapely.errors.ShapelyError,
)


@contextmanager
def open_layers(path: Path, encoding: str | None) -> Iterator[list[Layer]]:
    """Yield a file's layers. They can be read until the block ends.

    Args:
        path: The file, or the folder of a File Geodatabase.
        encoding: That of its text, if it declares none. Without one, it is UTF-8.
    """
    try:
        with ExitStack() as stack:
            local = download(path, _temporary_folder(stack)) if is_remote(path) else path
            yield _layers(local, encoding, str(path), stack)
    except READING_ERRORS as error:
        raise InputError(
            f"{path} cannot be read as a table: {str(error).rstrip('.')}. "
            "If it was cut short, copy it again."
        ) from error


def _layers(path: Path, encoding: str | None, subject: str, stack: ExitStack) -> list[Layer]:
    suffix = path.suffix.lower()
    if suffix in ARCHIVE_SUFFIXES:
        return _archive_layers(path, encoding, subject, stack)
    if suffix == ".gpx":
        check_elements(path, "wpt", subject)
        copy = _temporary_folder(stack) / "in-utf-8.gpx"
        copy.write_text(read_xml(path, encoding, subject), "utf-8")
        return vector_layers(copy, None, subject)
    if suffix not in READ_WITHOUT_GDAL:
        path = stack.enter_context(plain_for_reading(path))
    record = read_record(path)
    if not record:
        return _plain_layers(path, encoding, subject)

    # We wrote this file, in UTF-8. The user's encoding is meant for the user's own files.
    layers = _plain_layers(path, None, subject, record.pop(TEXT_COLUMNS_KEY, None))
    return [replace(layer, read=partial(_with_record, layer, path, record)) for layer in layers]


def _plain_layers(
    path: Path, encoding: str | None, subject: str, text_columns: list[str] | None = None
) -> list[Layer]:
    suffix = path.suffix.lower()
    if suffix == ".csv" and text_columns is not None:
        own = read_own_features(path, subject, text_columns)
        if own is not None:
            read = cache(partial(geometry_from_text, own))
            return [Layer(path.stem, "sheet", read, read)]
    if suffix in TEXT_SUFFIXES:
        return [_sheet(path.stem, partial(read_text_cells, path, encoding, subject, text_columns))]
    if suffix in WORKBOOK_SUFFIXES:
        sheets, hidden = read_workbook_cells(path, subject)
        return [_sheet(name, partial(sheets.__getitem__, name), name in hidden) for name in sheets]
    if suffix in PARQUET_SUFFIXES:
        read = cache(partial(_read_parquet, path, subject))
        return [Layer(path.stem, "layer", read, read)]
    if suffix == ".kml":
        folders = read_folders(path, encoding, subject)
        return [Layer(name, "folder", table.copy, table.copy) for name, table in folders.items()]
    return vector_layers(path, encoding, subject)


def _archive_layers(
    path: Path, encoding: str | None, subject: str, stack: ExitStack
) -> list[Layer]:
    members = unpack(path, _temporary_folder(stack), subject)
    tables = {name: file for name, file in members.items() if not _is_note(file)}
    members = tables or members

    layers = []
    for name, file in members.items():
        found = _layers(file, encoding, f"{name} in {subject}", stack)
        for layer in found:
            if len(members) == 1:
                full_name = layer.name
            elif len(found) == 1:
                full_name = name
            else:
                full_name = f"{name}/{layer.name}"
            layers.append(replace(layer, name=full_name))
    return layers


def _temporary_folder(stack: ExitStack) -> Path:
    return stack.enter_context(temporary_folder())


def _is_note(file: Path) -> bool:
    return file.suffix.lower() in NOTE_SUFFIXES


def _sheet(name: str, read_cells: Callable[[], Cells], is_hidden: bool = False) -> Layer:
    cells = cache(read_cells)
    return Layer(
        name,
        "sheet",
        read=lambda: geometry_from_text(cells().table()),
        read_start=lambda: geometry_from_text(cells().text),
        is_auxiliary=is_hidden,
    )


def _read_parquet(path: Path, subject: str) -> pd.DataFrame:
    check_rows(pq.read_metadata(path).num_rows, subject)
    metadata = pq.read_schema(path).metadata or {}
    table = gpd.read_parquet(path) if b"geo" in metadata else pd.read_parquet(path)
    table.attrs = {RECORD_KEY: json.loads(metadata.get(RECORD_KEY.encode()) or "{}")}
    return numbered(table)


def _with_record(layer: Layer, path: Path, beside: dict[str, Any]) -> pd.DataFrame:
    table = layer.table
    record = table.attrs.get(RECORD_KEY) or beside
    if path.suffix.lower() == ".shp":
        table = restore_fields(table, record.get("fields", {}))
    table.attrs = {RECORD_KEY: record}
    return table
