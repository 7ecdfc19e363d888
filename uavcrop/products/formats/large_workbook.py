"""A workbook of millions of cells.

openpyxl makes an object of every cell, and takes minutes over such a table. So it writes the
workbook with only the headings, and the rows are put into its sheets as text, a column at a time.
"""

import io
import json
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

from uavcrop.products.formats.workbook import (
    FIRST_YEAR,
    LARGEST_WHOLE_NUMBER,
    WIDEST,
    check_lengths,
    escaped,
    start_sheet,
)
from uavcrop.runtime.errors import LimitError
from uavcrop.runtime.runner import LOCAL

# Excel's own limits. One row holds the headings.
MOST_ROWS = 1_048_575
MOST_COLUMNS = 16_384

FIRST_ROW = 2
DAY_ZERO = pd.Timestamp("1899-12-30")
CELLS_AT_ONCE = 500_000  # about 10 MB of text
ZIP_EFFORT = 1  # of 9: even so, compressing takes most of the time
MOST_CELLS_IN_PLAIN_ZIP = 20_000_000  # a file in one ends at 2 GB, and a cell takes 20 to 100 bytes
END_OF_ROWS = b"</sheetData>"
EMPTY_CELL = "<c/>"


class Styles(NamedTuple):
    """The numbers by which a workbook's cells name their formats."""

    text: int
    wrapped_text: int
    date: int


def write_sheets(sheets: Mapping[str, pd.DataFrame], path: Path, record: Mapping[str, Any]) -> None:
    """Write a workbook in which text stays text. A table too long for one sheet goes on in another.

    Args:
        sheets: The tables, by their sheets' names.
        path: The file to write.
        record: How it was made. It becomes the workbook's description.
    """
    from openpyxl import Workbook  # slow to import, and the other formats have no use for it

    workbook = Workbook(write_only=True)
    workbook.properties.creator = "uavcrop"
    workbook.properties.description = json.dumps(record)
    parts = []
    for name, table in sheets.items():
        _check_size(table, path)
        for number, start in enumerate(range(0, len(table), MOST_ROWS), 1):
            rows = table.iloc[start : start + MOST_ROWS]
            sheet = workbook.create_sheet(name if number == 1 else f"{name} {number}")
            parts.append((sheet, rows, start_sheet(sheet, rows)))
    styles = _add_styles(workbook.worksheets[0])
    headings_only = io.BytesIO()
    workbook.save(headings_only)

    bodies = {sheet.path.lstrip("/"): _rows(rows, widths, styles) for sheet, rows, widths in parts}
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


def _check_size(table: pd.DataFrame, path: Path) -> None:
    if table.shape[1] > MOST_COLUMNS:
        raise LimitError(
            f"{path.name} would have {table.shape[1]:,} columns; Excel's limit is "
            f"{MOST_COLUMNS:,}. Keep fewer features with --only, or write a .csv."
        )
    texts = table.select_dtypes(exclude=["number", "datetime"])
    check_lengths(texts.astype(str).drop_duplicates(), path)


def _add_styles(sheet: Any) -> Styles:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment

    text = WriteOnlyCell(sheet)
    text.quotePrefix = True  # or Excel would take `=1+1` for a formula once the cell was edited
    wrapped = WriteOnlyCell(sheet)
    wrapped.quotePrefix = True
    wrapped.alignment = Alignment(wrap_text=True, vertical="top")
    date = WriteOnlyCell(sheet)
    date.number_format = "yyyy-mm-dd"
    return Styles(text.style_id, wrapped.style_id, date.style_id)


def _rows(table: pd.DataFrame, widths: list[int], styles: Styles) -> Iterator[bytes]:
    """The XML of the rows under the headings. Threads write it while the caller compresses it."""
    step = max(CELLS_AT_ONCE // table.shape[1], 1)
    table = table.reset_index(drop=True)
    parts = [table.iloc[start : start + step] for start in range(0, len(table), step)]
    yield from LOCAL.map(partial(_xml, widths, styles), parts, "Workbook")


def _xml(widths: list[int], styles: Styles, rows: pd.DataFrame) -> bytes:
    """A cell that names no place follows the last."""
    numbers = pa.array(rows.index + FIRST_ROW).cast(pa.string())
    cells = [
        _cells(column, styles.wrapped_text if width > WIDEST else styles.text, styles.date)
        for (_, column), width in zip(rows.items(), widths, strict=True)
    ]
    lines = pc.binary_join_element_wise('<row r="', numbers, '">', *cells, "</row>", "")
    return b"".join(lines.cast(pa.binary()).to_pylist())


def _cells(column: pd.Series, text_style: int, date_style: int) -> pa.Array:
    if pd.api.types.is_bool_dtype(column):
        return _values(column.astype("Int8"), '<c t="b">')
    if pd.api.types.is_float_dtype(column):
        return _values(column.where(np.isfinite(column)), "<c>")
    if pd.api.types.is_integer_dtype(column) and (column.abs() <= LARGEST_WHOLE_NUMBER).all():
        return _values(column, "<c>")
    if pd.api.types.is_datetime64_dtype(column) and not (column.dt.year <= FIRST_YEAR).any():
        return _values((column - DAY_ZERO) / pd.Timedelta(days=1), f'<c s="{date_style}">')

    places, values = pd.factorize(column)
    opening = f'<c s="{text_style}" t="inlineStr"><is><t xml:space="preserve">'
    cells = [f"{opening}{escape(escaped(str(value)))}</t></is></c>" for value in values]
    by_row = pa.array(cells, pa.string()).take(pa.array(places, mask=places < 0))
    return by_row.fill_null(EMPTY_CELL)


def _values(numbers: pd.Series, opening: str) -> pa.Array:
    digits = pa.array(numbers, from_pandas=True).cast(pa.string())
    cells = pc.binary_join_element_wise(f"{opening}<v>", digits, "</v></c>", "")
    return cells.fill_null(EMPTY_CELL)
