"""The placemarks of a KML file, folder by folder.

GDAL is not used here. It would parse the whole file again for each folder, which is slow where
each field has its own, and it takes the outline of a picture overlay for a polygon.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.geo.crs import WGS84
from uavcrop.io.tables.layers import numbered
from uavcrop.io.tables.sizes import check_elements
from uavcrop.io.tables.text import read_xml
from uavcrop.runtime.errors import InputError

CONTAINERS = ("Document", "Folder")
NUMERIC_TYPES = ("int", "uint", "short", "ushort", "float", "double")
TABLE_ROW = re.compile(
    r"<tr[^<>]*>\s*<t[dh][^<>]*>([^<]+)</t[dh]>\s*<td[^<>]*>([^<]*)</td>\s*</tr>", re.IGNORECASE
)
"""ArcGIS writes attributes only as an HTML table of names and values, in the description."""


def read_folders(path: Path, encoding: str | None, subject: str) -> dict[str, gpd.GeoDataFrame]:
    """A table of placemarks for each folder, under a name such as `Farm/North`.

    Args:
        path: A KML file.
        encoding: Its encoding, if it declares none. Without either, it is UTF-8.
        subject: The file, for messages.
    """
    check_elements(path, "Placemark", subject)
    root = _parse(path, encoding, subject)
    numeric = [
        field.get("name")
        for field in root.iterfind(".//{*}SimpleField")
        if field.get("type") in NUMERIC_TYPES
    ]

    rows_by_folder = defaultdict(list)
    for folders, placemark in _placemarks(root):
        row = _attributes(placemark)
        try:
            row["geometry"] = _geometry(placemark)
        except (ValueError, shapely.errors.ShapelyError) as error:
            raise InputError(
                f"{subject}: the coordinates of the placemark {row['Name']!r} cannot be read. "
                "Draw it again, or remove it."
            ) from error
        if row["geometry"] is not None:
            rows_by_folder[folders or (path.stem,)].append(row)

    tables = {}
    for folders, rows in rows_by_folder.items():
        table = gpd.GeoDataFrame(rows, crs=WGS84)
        for column in table.columns.intersection(numeric):
            table[column] = pd.to_numeric(table[column], errors="coerce")
        if len(rows_by_folder) > 1 and "folder" not in table:
            table["folder"] = folders[-1]
        tables["/".join(folders)] = numbered(table)
    return tables


def _parse(path: Path, encoding: str | None, subject: str) -> Element:
    try:
        return ElementTree.fromstring(read_xml(path, encoding, subject))
    except ElementTree.ParseError as error:
        raise InputError(
            f"{subject} cannot be read as KML: {error}. If it was cut short, copy it again."
        ) from error


def _placemarks(
    container: Element, folders: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Element]]:
    """Each placemark, with the names of the folders around it."""
    for child in container:
        if _tag(child) == "Placemark":
            yield folders, child
        elif _tag(child) in CONTAINERS:
            name = _text(child, "name")
            yield from _placemarks(child, (*folders, name) if name else folders)


def _attributes(placemark: Element) -> dict[str, object]:
    description = _text(placemark, "description")
    row: dict[str, object] = {"Name": _text(placemark, "name")}
    if description:
        row["description"] = description
        for name, value in TABLE_ROW.findall(description):
            text = html.unescape(value).strip()
            row[html.unescape(name).strip()] = None if text == "<Null>" else text
    for data in placemark.iterfind(".//{*}Data"):
        row[data.get("name", "data")] = _text(data, "value")
    for data in placemark.iterfind(".//{*}SimpleData"):
        row[data.get("name", "data")] = data.text
    return row


def _geometry(placemark: Element) -> shapely.Geometry | None:
    """One shape, or a collection for a MultiGeometry."""
    parts = list(_shapes(placemark))
    if len(parts) > 1:
        return shapely.GeometryCollection(parts)
    return parts[0] if parts else None


def _shapes(parent: Element) -> Iterator[shapely.Geometry]:
    for element in parent:
        tag = _tag(element)
        if tag == "MultiGeometry":
            yield from _shapes(element)
        elif tag == "Point":
            yield from shapely.points(_vertices(element))
        elif tag in ("LineString", "LinearRing"):
            vertices = _vertices(element)
            if len(vertices) > 1:
                yield shapely.LineString(vertices)
        elif tag == "Polygon":
            outer = _vertices(element)  # the outer boundary comes first
            rings = element.iterfind("{*}innerBoundaryIs/{*}LinearRing")
            if len(outer):
                yield shapely.Polygon(outer, [_vertices(ring) for ring in rings])


def _vertices(element: Element) -> np.ndarray:
    """Rows of longitude and latitude. Commas part a vertex's numbers, and spaces the vertices."""
    text = element.findtext(".//{*}coordinates", "")
    text = ",".join(piece.strip() for piece in text.split(","))
    vertices = []
    for vertex in text.split():
        longitude, latitude, *_ = vertex.split(",")
        vertices.append((float(longitude), float(latitude)))
    return np.array(vertices).reshape(-1, 2)


def _tag(element: Element) -> str:
    """Without its namespace, which differs between versions of KML."""
    return element.tag.rpartition("}")[2]


def _text(parent: Element, tag: str) -> str | None:
    return parent.findtext("{*}" + tag, "").strip() or None
