"""Write an Excel workbook in which text stays text.

Libraries handle one cell at a time, and a season has millions. So openpyxl writes the workbook
with only the headings, and the rows are put into its sheets as XML, a column at a time.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter
from rich.cells import cell_len

from uavcrop.runtime.errors import LimitError, require
from uavcrop.runtime.runner import LOCAL

# Excel's own limits. One row holds the headings.
MOST_ROWS = 1_048_575
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767
LARGEST_WHOLE_NUMBER = 10**15 - 1
FIRST_YEAR = 1900

# Column widths, in digits.
NARROWEST = 11
WIDEST = 50
PADDING = 4  # also makes room for the filter's button
ROWS_MEASURED = 200
NUMBER_FORMATS = {
    "area_m2": "0.0",
    "area_ha": "0.0000",
    "sown_ha": "0.0000",
    "area_mu": "0.000",
    "sown_mu": "0.000",
}

FIRST_ROW = 2
DAY_ZERO = pd.Timestamp("1899-12-30")
CELLS_AT_ONCE = 500_000  # about 10 MB of text
ZIP_EFFORT = 1  # of 9: even so, compressing takes most of the time
MOST_CELLS_IN_PLAIN_ZIP = 20_000_000  # a file in one ends at 2 GB, and a cell takes 20 to 100 bytes
END_OF_ROWS = b"</sheetData>"
EMPTY_CELL = "<c/>"
NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
"""What the format writes as `_xHHHH_`: control characters, and text that looks like that form."""


class Column(NamedTuple):
    """A column as a workbook stores it."""

    values: pd.Series
    """Numbers, or the XML of whole cells."""
    opening: str | None
    """The tag that opens each number's cell."""


def write_sheets(
    sheets: Mapping[str, pd.DataFrame],
    path: Path,
    record: Mapping[str, Any],
    colours: Mapping[str, str] | None = None,
) -> None:
    """Write a workbook. A table too long for one sheet goes on in another.

    Args:
        sheets: The tables, by their sheets' names.
        path: The file to write.
        record: How it was made. It becomes the workbook's description.
        colours: Such as `#e69f00`, by crop. They mark the cells of a column `crop`.
    """
    workbook = Workbook(write_only=True)
    workbook.properties.creator = "uavcrop"
    workbook.properties.description = json.dumps(record)
    parts = []
    for name, table in sheets.items():
        if table.shape[1] > MOST_COLUMNS:
            raise LimitError(
                f"{path.name} would have {table.shape[1]:,} columns; Excel's limit is "
                f"{MOST_COLUMNS:,}. Keep fewer features with --only, or write a .csv."
            )
        for number, start in enumerate(range(0, max(len(table), 1), MOST_ROWS), 1):
            sheet = workbook.create_sheet(name if number == 1 else f"{name} {number}")
            rows = table.iloc[start : start + MOST_ROWS]
            columns = [_stored(column, sheet, colours or {}, path) for _, column in rows.items()]
            parts.append((sheet, rows, columns))
    for sheet, rows, _ in parts:  # only now, since a sheet that was begun must be ended
        _write_headings(sheet, rows)
    headings_only = io.BytesIO()
    workbook.save(headings_only)

    bodies = {sheet.path.lstrip("/"): _rows(columns) for sheet, _, columns in parts}
    is_huge = max(rows.size for _, rows, _ in parts) > MOST_CELLS_IN_PLAIN_ZIP
    with (
        ZipFile(headings_only) as source,
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=ZIP_EFFORT) as target,
    ):
        for name in source.namelist():
            start_of_file, end_of_rows, rest = source.read(name).partition(END_OF_ROWS)
            with target.open(name, "w", force_zip64=is_huge) as member:
                member.write(start_of_file)
                member.writelines(bodies.get(name, ()))
                member.write(end_of_rows + rest)


def _write_headings(sheet: Any, table: pd.DataFrame) -> None:
    """They stay in view, and have filters."""
    headings = []
    for number, (name, column) in enumerate(table.items(), 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(_width(column), WIDEST)
        heading = WriteOnlyCell(sheet, _escaped(str(name)))
        heading.data_type = "s"  # openpyxl takes `=1+1` for a formula, and `#N/A` for an error
        heading.quotePrefix = True
        heading.font = Font(bold=True)
        headings.append(heading)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(headings))}{len(table) + 1}"
    sheet.append(headings)


def _width(column: pd.Series) -> int:
    """In digits, of which a Chinese character takes two."""
    common = column.head(ROWS_MEASURED).tolist()
    texts = [str(value) for value in [column.name, *common] if not isinstance(value, float)]
    return max(NARROWEST, max(map(cell_len, texts), default=0) + PADDING)


def _stored(column: pd.Series, sheet: Any, colours: Mapping[str, str], path: Path) -> Column:
    """As numbers if Excel holds all its values exactly, and otherwise as text."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "boolean":
        return Column(column.astype("Int8"), '<c t="b">')
    if kind in ("floating", "mixed-integer-float"):
        numbers = pd.to_numeric(column)
        style = _style(sheet, number_format=NUMBER_FORMATS.get(str(column.name), "General"))
        return Column(numbers.where(np.isfinite(numbers)), f'<c s="{style}">' if style else "<c>")
    if kind == "integer" and (column.dropna().abs() <= LARGEST_WHOLE_NUMBER).all():
        return Column(column.astype("Int64"), "<c>")
    if kind in ("date", "datetime64"):
        times = pd.to_datetime(column)
        if times.dt.tz is None and not (times.dt.year <= FIRST_YEAR).any():
            days = (times - DAY_ZERO) / pd.Timedelta(days=1)
            shown = "yyyy-mm-dd h:mm:ss" if (days % 1).any() else "yyyy-mm-dd"
            return Column(days, f'<c s="{_style(sheet, number_format=shown)}">')
    return Column(_text_cells(column, sheet, colours if column.name == "crop" else {}, path), None)


def _text_cells(column: pd.Series, sheet: Any, colours: Mapping[str, str], path: Path) -> pd.Series:
    places, values = pd.factorize(column)
    texts = [_escaped(str(value)) for value in values]
    require(
        all(len(text) <= LONGEST_TEXT for text in texts),
        f"{path.name} cannot hold the column {column.name!r}: a cell of Excel takes at most "
        f"{LONGEST_TEXT:,} characters. Shorten or remove that column, or write a .gpkg.",
    )
    # Without the prefix, Excel would take `=1+1` for a formula once the cell was edited.
    look: dict[str, Any] = {"quotePrefix": True}
    if _width(column) > WIDEST:
        look["alignment"] = Alignment(wrap_text=True, vertical="top")
    plain = _style(sheet, **look)
    marked = {
        crop: _style(sheet, **look, border=Border(left=Side("thick", colour.removeprefix("#"))))
        for crop, colour in colours.items()
    }
    cells = [
        f'<c s="{marked.get(value, plain)}" t="inlineStr">'
        f'<is><t xml:space="preserve">{escape(text)}</t></is></c>'
        for value, text in zip(values, texts, strict=True)
    ]
    return pd.Series(np.array([*cells, EMPTY_CELL], object)[places], dtype=object)


def _style(sheet: Any, **look: Any) -> int:
    """The number by which a workbook's cells name a format."""
    cell = WriteOnlyCell(sheet)
    for name, value in look.items():
        setattr(cell, name, value)
    return int(cell.style_id)


def _escaped(text: str) -> str:
    return NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match.group()):04X}_", text)


def _rows(columns: list[Column]) -> Iterator[bytes]:
    """The XML of the rows under the headings. Threads write it while the caller compresses it."""
    step = max(CELLS_AT_ONCE // len(columns), 1)
    rows = range(len(columns[0].values))
    parts = [rows[start : start + step] for start in rows[::step]]
    yield from LOCAL.map(partial(_xml, columns), parts, "Workbook")


def _xml(columns: list[Column], rows: range) -> bytes:
    """A cell that names no place follows the last."""
    numbers = pa.array(np.add(rows, FIRST_ROW)).cast(pa.string())
    cells = []
    for values, opening in columns:
        texts = pa.array(values.iloc[rows.start : rows.stop], from_pandas=True).cast(pa.string())
        if opening:
            texts = pc.binary_join_element_wise(f"{opening}<v>", texts, "</v></c>", "")
        cells.append(texts.fill_null(EMPTY_CELL))
    lines = pc.binary_join_element_wise('<row r="', numbers, '">', *cells, "</row>", "")
    return b"".join(lines.cast(pa.binary()).to_pylist())
