"""A map for Google Earth: a coloured placemark for each parcel, with its attributes."""

import html
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pandas as pd

from uavcrop.drawing.colours import channels
from uavcrop.drawing.options import AreaUnit
from uavcrop.geo.crs import WGS84
from uavcrop.io.tables import kml_writing as kml
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.products.coloured_map import ColouredMap

PLAIN_STYLE = "parcel"
FILL_OPACITY = 204  # of 255: enough for the colour to tell, while the ground shows through
OUTLINE = "ff323232"
WHITE = "ffffffff"  # shows on imagery
BALLOON = "$[description]"


def write_kmz(coloured: ColouredMap, path: Path, record: Mapping[str, Any], title: str) -> None:
    """Write a zip that holds one KML document.

    Args:
        coloured: The map.
        path: The file to write.
        record: How it was made.
        title: The document's name.
    """
    member = ZipInfo("doc.kml")  # undated, so that the same map gives the same file
    member.compress_type = ZIP_DEFLATED
    legend = (
        "" if coloured.areas is None else _legend(coloured.areas, coloured.colours, coloured.unit)
    )
    with (
        ZipFile(path, "w") as archive,
        io.TextIOWrapper(archive.open(member, "w"), "utf-8") as file,
    ):
        file.writelines(kml.document(title, legend, _contents(coloured, record)))


def _contents(coloured: ColouredMap, record: Mapping[str, Any]) -> Iterator[Element]:
    styles = {crop: f"class-{number}" for number, crop in enumerate(coloured.shown, 1)}
    for crop, name in styles.items():
        fill = bytes([FILL_OPACITY, *reversed(channels(coloured.colours[crop]))]).hex()
        yield kml.style(name, BALLOON, LineStyle={"color": OUTLINE}, PolyStyle={"color": fill})
    if not styles:
        yield kml.style(PLAIN_STYLE, BALLOON, LineStyle={"color": WHITE}, PolyStyle={"fill": "0"})
    yield kml.plain_data({RECORD_KEY: json.dumps(record).replace("<", "\\u003c")})
    yield kml.schema(coloured.parcels.drop(columns="geometry"))

    shapes = coloured.parcels.to_crs(WGS84).geometry.to_numpy()
    for row, cells in enumerate(_attributes_of(coloured.parcels).to_dict("records")):
        name = str(cells["parcel_id"])
        style = PLAIN_STYLE
        if coloured.classes is not None:
            name += f": {coloured.classes[row]}"
            style = styles[coloured.classes[row]]
        texts = {str(column): str(value) for column, value in cells.items() if value is not None}
        rows = "".join(_html_row(map(html.escape, pair)) for pair in texts.items())
        yield kml.placemark(
            name, f"<table>{rows}</table>", style, kml.typed_data(texts), shapes[row]
        )


def _legend(areas: pd.DataFrame, colours: Mapping[str, str], unit: AreaUnit) -> str:
    """A table in HTML of each class's colour and area."""
    columns = {"area_ha": unit.symbol}
    if "sown_ha" in areas:
        columns = {"area_ha": f"Last crop, {unit.symbol}", "sown_ha": f"Sown, {unit.symbol}"}
    rows = [_html_row(["", "", *columns.values()], "th")]
    for row in areas.to_dict("records"):
        swatch = f'<span style="color:{colours[row["crop"]]}">&#9632;</span>'
        amounts = [f"{row[column] * unit.per_hectare:.4f}" for column in columns]
        rows.append(_html_row([swatch, html.escape(row["crop"]), *amounts]))
    return f"<table>{''.join(rows)}</table>"


def _html_row(cells: Iterable[str], tag: str = "td") -> str:
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"


def _attributes_of(parcels: pd.DataFrame) -> pd.DataFrame:
    """The columns of some `parcels` but for the geometry, as plain objects with None for a gap."""
    table = pd.DataFrame(parcels.drop(columns="geometry"))
    for name in table.select_dtypes("float32"):
        # By way of text, so that 0.1 does not become 0.10000000149.
        table[name] = table[name].astype(str).astype(float)
    return table.astype(object).where(table.notna(), None)
