"""An Excel workbook of parcels and areas, in which text stays text."""

import datetime
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from uavcrop.geo.crs import WGS84
from uavcrop.io.tables.parcels import set_aside
from uavcrop.products.coloured_map import ColouredMap
from uavcrop.products.formats.text import attributes_of
from uavcrop.runtime.errors import require

# Excel's own limits.
LONGEST_TEXT = 32_767
LARGEST_WHOLE_NUMBER = 10**15 - 1
FIRST_YEAR = 1900

NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
"""What the format writes as `_xHHHH_`: control characters, and text that looks like that form."""

# Column widths, in digits.
NARROWEST = 11
WIDEST = 50
PADDING = 4  # also makes room for the filter's button
ROWS_MEASURED = 200
DEGREE_DECIMALS = 7  # about a centimetre
NUMBER_FORMATS = {
    "area_m2": "0.0",
    "area_ha": "0.0000",
    "sown_ha": "0.0000",
    "area_mu": "0.000",
    "sown_mu": "0.000",
}

MEANINGS = {
    "parcels": "How many parcels have this class in the column `crop`.",
    "area_ha": "Their hectares. Land counts once, and only where the imagery covered it.",
    "area_mu": "The same in mu, of which 15 make a hectare.",
    "is_crop": "FALSE for other, unknown, bare and harvested.",
    "sown_parcels": "How many parcels bore it at any time, by the column `sequence`.",
    "sown_ha": "The sown area. A parcel counts once for each crop that it bore in the season.",
    "sown_mu": "The same in mu.",
}


def write_workbook(coloured: ColouredMap, path: Path, record: Mapping[str, Any]) -> None:
    """Write the sheets `Parcels` and, for a map with crops, `Areas` and `Notes`.

    Args:
        coloured: The map.
        path: The file to write.
        record: How it was made. It becomes the workbook's description.
    """
    from openpyxl import Workbook  # slow to import, and `run` has no use for it

    sheets = {"Parcels": attributes_of(_with_positions(coloured.parcels))}
    if coloured.areas is not None:
        meanings = [(name, text) for name, text in MEANINGS.items() if name in coloured.areas]
        sheets["Areas"] = coloured.areas
        sheets["Notes"] = pd.DataFrame(meanings, columns=["column of Areas", "meaning"])
    for table in sheets.values():
        check_lengths(table, path)

    workbook = Workbook(write_only=True)
    workbook.properties.creator = "uavcrop"
    workbook.properties.description = json.dumps(record)
    for name, table in sheets.items():
        _fill_sheet(workbook.create_sheet(name), table, coloured.colours if name == "Areas" else {})
    workbook.save(path)


def _with_positions(parcels: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A sheet has no outlines, so each row gets a point inside its parcel."""
    points = parcels.representative_point()
    names = ["x", "y"]
    if not parcels.crs.is_engineering:
        points = points.to_crs(WGS84)
        names = ["longitude", "latitude"]
    positions = [points.x.round(DEGREE_DECIMALS), points.y.round(DEGREE_DECIMALS)]
    return set_aside(parcels, names).assign(**dict(zip(names, positions, strict=True)))


def check_lengths(table: pd.DataFrame, path: Path) -> None:
    """Refuse a `table` for the file at `path` if openpyxl would silently cut its text short."""
    for name, column in table.items():
        texts = [value for value in column if not isinstance(value, int | float | None)]
        require(
            all(len(escaped(str(text))) <= LONGEST_TEXT for text in texts),
            f"{path.name} cannot hold the column {name!r}: a cell of Excel takes at most "
            f"{LONGEST_TEXT:,} characters. Shorten or remove that column, or write a .gpkg.",
        )


def start_sheet(sheet: Any, table: pd.DataFrame) -> list[int]:
    """Give a `sheet` the frozen headings and filters of a `table`, and return its text's widths."""
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    widths = [_width(str(name), column) for name, column in table.items()]
    for number, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(width, WIDEST)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(widths))}{len(table) + 1}"

    headings = [_cell(sheet, str(name)) for name in table.columns]
    for heading in headings:
        heading.font = Font(bold=True)
    sheet.append(headings)
    return widths


def _fill_sheet(sheet: Any, table: pd.DataFrame, colours: Mapping[str, str]) -> None:
    """The headings, then the rows. Each `crop` in `colours` is marked with it."""
    from openpyxl.styles import Alignment, Border, Side

    widths = start_sheet(sheet, table)
    wrapped = Alignment(wrap_text=True, vertical="top")
    for values in table.itertuples(index=False, name=None):
        cells = [_cell(sheet, value) for value in values]
        for name, width, value, cell in zip(table.columns, widths, values, cells, strict=True):
            if width > WIDEST:
                cell.alignment = wrapped
            if name in NUMBER_FORMATS and isinstance(value, float):
                cell.number_format = NUMBER_FORMATS[name]
            if name == "crop" and colours:
                cell.border = Border(left=Side("thick", colours[value].removeprefix("#")))
        sheet.append(cells)


def _width(name: str, column: pd.Series) -> int:
    """In digits, of which a Chinese character takes two."""
    from rich.cells import cell_len

    common = column.head(ROWS_MEASURED).tolist()
    texts = [str(value) for value in common if not isinstance(value, float)]
    return max(NARROWEST, max(map(cell_len, [name, *texts])) + PADDING)


def _cell(sheet: Any, value: object) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if _excel_has_type_for(value):
        return WriteOnlyCell(sheet, value)
    cell = WriteOnlyCell(sheet, escaped(str(value)))
    cell.data_type = "s"  # openpyxl takes `=1+1` for a formula, and `#N/A` for an error
    cell.quotePrefix = True  # and so would Excel, as soon as the cell was edited
    return cell


def _excel_has_type_for(value: object) -> bool:
    """Whether Excel holds the value exactly as something other than text."""
    if isinstance(value, int):
        return abs(value) <= LARGEST_WHOLE_NUMBER
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, datetime.date):
        return value.year >= FIRST_YEAR and getattr(value, "tzinfo", None) is None
    return value is None


def escaped(text: str) -> str:
    """The `text` as a workbook stores it."""
    return NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match.group()):04X}_", text)
