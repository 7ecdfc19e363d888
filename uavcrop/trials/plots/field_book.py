"""A field book: what was sown in each plot, as a list or as a map of names."""

import logging
from pathlib import Path

import pandas as pd

from uavcrop.io.options import TableOptions
from uavcrop.io.paths import is_remote
from uavcrop.io.tables.cells import Cells
from uavcrop.io.tables.files import read_table
from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.sheets import (
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    read_text_cells,
    read_workbook_cells,
)
from uavcrop.runtime.errors import InputError, require
from uavcrop.trials.plots.book_lists import from_list, from_names
from uavcrop.trials.plots.book_maps import filled_block, from_map
from uavcrop.trials.plots.headings import is_heading
from uavcrop.trials.plots.options import GridOptions

log = logging.getLogger(__name__)

TITLE_LINES = 10  # how far down a list's headings are looked for


def read_field_book(path: Path, options: GridOptions, reading: TableOptions) -> pd.DataFrame:
    """The book's columns for each plot, row by row from corner 1. They are empty where it has none.

    Args:
        path: A CSV file, a workbook, or any other table.
        options: The trial's rows and columns, and the order of a list.
        reading: The file's encoding, and the sheet to read.
    """
    subject = str(path)
    suffix = path.suffix.lower()
    if suffix not in (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES) or is_remote(path):
        table = pd.DataFrame(read_table(path, reading.encoding, reading.layer))
        return from_list(table.drop(columns="geometry", errors="ignore"), options, subject)

    require(path.is_file(), f"{path} does not exist or is not a file. Check the path.")
    if suffix in TEXT_SUFFIXES:
        return _from_cells(read_text_cells(path, reading.encoding, subject), options)

    sheets, hidden = read_workbook_cells(path, subject)
    if reading.layer:
        wanted = reading.layer.strip().casefold()
        names = [name for name in sheets if name.strip().casefold() == wanted]
        require(
            names,
            f"{path} has no {reading.layer!r} for --layer. It has {listed(list(sheets))}.",
        )
    else:
        names = [name for name in sheets if name not in hidden and sheets[name].rows]
        require(names, f"{path} holds no rows of data.")
    return _from_fitting_sheet({name: sheets[name] for name in names}, options, subject)


def _from_fitting_sheet(
    sheets: dict[str, Cells], options: GridOptions, subject: str
) -> pd.DataFrame:
    books = {}
    problems = []
    for name, cells in sheets.items():
        try:
            books[name] = _from_cells(cells, options)
        except InputError as error:
            problems.append(str(error))
    require(books, " ".join(problems))
    require(
        len(books) == 1,
        f"{subject} has {len(books)} sheets that fit the grid: {listed(list(books))}. "
        "Name one with --layer.",
    )
    [(name, book)] = books.items()
    if len(sheets) > 1:
        log.info("%s: reading %r.", subject, name)
    return book


def _from_cells(cells: Cells, options: GridOptions) -> pd.DataFrame:
    block = filled_block(cells.rows)
    require(block.size, f"{cells.subject} holds no rows of data.")
    rows, columns = options.book_shape
    if block.shape[1] == 1:
        return from_names(list(block[:, 0]), options, cells.subject)

    has_headings = any(sum(map(is_heading, line)) > 1 for line in block[:TITLE_LINES])
    has_headings |= is_heading(block[0, 0]) and len(block) > rows + 1
    if not (has_headings or options.position):
        book = from_map(block, options.book_shape)
        if book is not None:
            return book
        require(
            len(cells.text) == options.plots,
            f"{cells.subject} does not fit {rows} rows of {columns} plots: it has {len(block)} "
            f"lines of {block.shape[1]} cells. A map needs a cell for each plot, with - in an "
            f"empty one, and a list needs headings and {options.plots} lines. Check --rows and "
            "--columns, and that row 1 lies along the side from corner 1 to corner 2.",
        )
    return from_list(cells.table(), options, cells.subject)
