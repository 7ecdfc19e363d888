"""Write KML for Google Earth. GDAL's writers can neither style a balloon nor keep text as text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import pandas as pd
import shapely

from uavcrop.io.xml_text import XML_DECLARATION, xml_text

NAMESPACE = "http://www.opengis.net/kml/2.2"
SCHEMA_ID = "parcels"
DEGREE_DECIMALS = 8  # about a millimetre
LARGEST_INT = 2**31 - 1  # KML has no longer whole number


def document(title: str, description: str, contents: Iterable[Element]) -> Iterator[str]:
    """A file's text, piece by piece.

    Args:
        title: The document's name.
        description: HTML.
        contents: In the order that KML demands: styles, data, the schema, placemarks.
    """
    yield f'{XML_DECLARATION}<kml xmlns="{NAMESPACE}">\n<Document>\n'
    for tag, text in (("name", title), ("description", description)):
        yield xml_text(_add(Element("Document"), tag, text))
    yield from map(xml_text, contents)
    yield "</Document>\n</kml>\n"


def style(name: str, balloon: str, **parts: Mapping[str, str]) -> Element:
    """A style of this `name`, with `parts` such as `LineStyle={"color": ...}`.

    Each has a `balloon` of its own, since the usual one shows the attributes as HTML.
    """
    element = Element("Style", id=name)
    for tag, settings in {**parts, "BalloonStyle": {"text": balloon}}.items():
        part = SubElement(element, tag)
        for setting, value in settings.items():
            _add(part, setting, value)
    return element


def schema(table: pd.DataFrame) -> Element:
    """The type of each column of a `table`, so that a number stays a number and `12.10` text."""
    element = Element("Schema", name=SCHEMA_ID, id=SCHEMA_ID)
    for name, column in table.items():
        kind = "string"
        if pd.api.types.is_float_dtype(column):
            kind = "double"
        elif pd.api.types.is_integer_dtype(column) and (column.abs() <= LARGEST_INT).all():
            kind = "int"
        SubElement(element, "SimpleField", name=str(name), type=kind)
    return element


def typed_data(texts: Mapping[str, str]) -> Element:
    """Attributes of the types in the `schema`, from their `texts`."""
    extended = Element("ExtendedData")
    data = SubElement(extended, "SchemaData", schemaUrl=f"#{SCHEMA_ID}")
    for column, text in texts.items():
        _add(data, "SimpleData", text, name=column)
    return extended


def plain_data(values: Mapping[str, Any]) -> Element:
    """Attributes of no type, which a person can edit. Missing `values` are left empty."""
    extended = Element("ExtendedData")
    for column, value in values.items():
        _add(SubElement(extended, "Data", name=column), "value", "" if pd.isna(value) else value)
    return extended


def placemark(
    name: str, description: str, style_name: str, data: Element, shape: shapely.Geometry
) -> Element:
    """A pin or a parcel.

    Args:
        name: Its label.
        description: HTML.
        style_name: That of a `style`.
        data: From `typed_data` or `plain_data`.
        shape: A point or polygons, in longitude and latitude.
    """
    element = Element("Placemark")
    _add(element, "name", name)
    if description:
        SubElement(element, "Snippet", maxLines="0")  # keeps it out of the list of places
    _add(element, "description", description)
    _add(element, "styleUrl", f"#{style_name}")
    element.append(data)

    parts = [part for part in shapely.get_parts(shape) if not part.is_empty]
    parent = SubElement(element, "MultiGeometry") if len(parts) > 1 else element
    for part in parts:
        drawn = SubElement(parent, part.geom_type)
        if part.geom_type == "Point":
            _add_coordinates(drawn, part)
            continue
        for number, ring in enumerate(shapely.get_rings(shapely.orient_polygons(part))):
            boundary = SubElement(drawn, "innerBoundaryIs" if number else "outerBoundaryIs")
            _add_coordinates(SubElement(boundary, "LinearRing"), ring)
    return element


def _add_coordinates(parent: Element, shape: shapely.Geometry) -> None:
    vertices = [
        f"{longitude:.{DEGREE_DECIMALS}f},{latitude:.{DEGREE_DECIMALS}f}"
        for longitude, latitude in shapely.get_coordinates(shape).tolist()
    ]
    _add(parent, "coordinates", " ".join(vertices))


def _add(parent: Element, tag: str, value: object, **attributes: str) -> Element:
    child = SubElement(parent, tag, attributes)
    child.text = str(value)
    return child
