"""A field book that lists the plots, with their positions or in the order of a walk."""

import logging
import re
from itertools import permutations

import numpy as np
import pandas as pd

from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.sheets import find_column, require_column
from uavcrop.runtime.errors import InputError, require
from uavcrop.trials.plots.book_maps import NAME, named
from uavcrop.trials.plots.headings import (
    COLUMN,
    COORDINATE,
    PLACE,
    PLOT,
    RANGE,
    ROW,
    headed,
    is_heading,
)
from uavcrop.trials.plots.lattice import walking_order
from uavcrop.trials.plots.options import GridOptions

log = logging.getLogger(__name__)

POSITION = re.compile(r"\D*?(-?\d+)(?:\.0+)?\D*|([A-Za-z])")
"""Such as `3`, `R3` or `C`."""


def from_names(lines: list[str], options: GridOptions, subject: str) -> pd.DataFrame:
    """A name for each plot, row by row, from a single column with or without a heading.

    Args:
        lines: The column's filled cells.
        options: The trial's rows and columns, and the order of the list.
        subject: The file, for messages.
    """
    surplus = max(len(lines) - options.plots, 1)
    headings = [number for number, line in enumerate(lines[:surplus]) if is_heading(line)]
    if headings:
        table = named(lines[headings[-1] + 1 :], lines[headings[-1]])
    else:
        require(
            len(lines) != options.plots + 1,
            f"{subject} has {len(lines)} lines for {options.plots} plots. If its first line, "
            f"{lines[0]!r}, is a heading, change that to {NAME}.",
        )
        table = named(lines, NAME)
    return _in_walking_order(table, options, subject)


def from_list(table: pd.DataFrame, options: GridOptions, subject: str) -> pd.DataFrame:
    """The lines of a list for each plot, row by row.

    Args:
        table: The list, indexed by line number.
        options: The trial's rows and columns, and the order of a list without positions.
        subject: The file, for messages.
    """
    pairs = _position_columns(table, options, subject)
    if not pairs:
        return _in_walking_order(table, options, subject)

    rows, columns = options.book_shape
    for row_name, column_name in pairs:
        row = _counted_from_zero(table[row_name], subject)
        column = _counted_from_zero(table[column_name], subject)
        if (row.max() + 1, column.max() + 1) == (rows, columns):
            log.info("%s: %s gives the row, and %s the column.", subject, row_name, column_name)
            return _at_places(table, row * columns + column, rows * columns, subject)

    spans = [f"{name} takes {_span(table[name], subject)} values" for name in pairs[0]]
    raise InputError(
        f"{subject} does not fit {rows} rows of {columns} plots: its {' and its '.join(spans)}. "
        "Check --rows and --columns, and that row 1 lies along the side from corner 1 to corner 2. "
        "Count border plots that the book leaves out with --border."
    )


def _position_columns(
    table: pd.DataFrame, options: GridOptions, subject: str
) -> list[tuple[str, str]]:
    """The pairs of columns that may give the row and the column, the likeliest first."""
    if options.position:
        names = [require_column(table, name, subject, "--position") for name in options.position]
        return [(names[0], names[1])]
    if options.line_order:
        return []
    rows, columns, ranges = (headed(table, heading) for heading in (ROW, COLUMN, RANGE))
    if rows and columns:
        return [(rows[0], columns[0])]
    if ranges and (rows or columns):
        other = (rows or columns)[0]
        return [(ranges[0], other), (other, ranges[0])]
    coordinates = sorted(headed(table, COORDINATE), key=str.casefold)
    if len(coordinates) == 2:
        x, y = coordinates
        kind = find_column(table, f"{x}Type")
        is_x_row = kind and table[kind].astype(str).str.upper().str.endswith("ROW").all()
        return [(x, y) if is_x_row else (y, x)]
    # Field Book's samples count the plots of each row from 1.
    pairs = [(row, plot) for row in rows or ranges for plot in headed(table, PLOT)]
    return [pair for pair in pairs if _fills_grid(table, pair, options)]


def _fills_grid(table: pd.DataFrame, pair: tuple[str, str], options: GridOptions) -> bool:
    """Whether two columns take as many values as there are rows and columns, and no pair twice."""
    cells = table[list(pair)]
    return tuple(cells.nunique()) == options.book_shape and not cells.duplicated().any()


def _counted_from_zero(labels: pd.Series, subject: str) -> np.ndarray:
    """A trial is often part of a larger field, whose rows may be 22 to 32, or 1, 3, 5."""
    numbers = []
    for line, label in labels.items():
        match = POSITION.fullmatch(str(label).strip())
        if not match:
            shown = "nothing" if pd.isna(label) else repr(label)
            raise InputError(
                f"{subject}, line {line}: {labels.name} holds {shown}, which is no position. "
                "Give it a number, or remove the line."
            )
        digits, letter = match.groups()
        numbers.append(int(digits) if digits else ord(letter.upper()))
    offsets = np.array(numbers) - min(numbers)
    return np.asarray(offsets // max(np.gcd.reduce(offsets), 1))


def _span(labels: pd.Series, subject: str) -> int:
    return int(_counted_from_zero(labels, subject).max()) + 1


def _at_places(table: pd.DataFrame, places: np.ndarray, count: int, subject: str) -> pd.DataFrame:
    is_repeat = pd.Index(places).duplicated()
    if is_repeat.any():
        lines = table.index[places == places[is_repeat][0]]
        raise InputError(
            f"{subject}: lines {listed(lines)} give the same row and column. Correct them, or if "
            "each block counts its own rows, lay out one block at a time."
        )
    whole_numbers = dict.fromkeys(table.select_dtypes("integer"), "Int64")  # these allow a gap
    return table.astype(whole_numbers).set_axis(places).reindex(range(count))


def _in_walking_order(table: pd.DataFrame, options: GridOptions, subject: str) -> pd.DataFrame:
    rows, columns = options.book_shape
    require(
        len(table) == options.plots,
        f"{subject} lists {len(table)} plots, which does not fit {rows} rows of {columns}: those "
        f"are {options.plots}. List empty plots too, with - for a name, leave them out with "
        "--border and --filler, or add the columns row and column.",
    )
    cells = np.argsort(walking_order(options))[-options.plots :]
    unread = [] if options.line_order else _unread_positions(table, cells, options)
    require(
        not unread,
        f"{subject} seems to place its plots by {listed(unread)}, and not line by line. Name the "
        "columns of the row and the column with --position, or else give --line-order.",
    )
    for plot in headed(table, PLOT)[:1]:
        numbers = table[plot].astype("str").str.extract(r"(\d+)\D*$")[0].dropna().astype(float)
        numbers = table[plot].dropna() if pd.api.types.is_numeric_dtype(table[plot]) else numbers
        if not (numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing):
            log.warning(
                "%s is not sorted by %s. Its lines are laid out in the order in which they stand, "
                "so check the preview.",
                subject,
                plot,
            )
    return _at_places(table, cells, rows * columns, subject)


def _unread_positions(table: pd.DataFrame, cells: np.ndarray, options: GridOptions) -> list[str]:
    """Columns that look like positions, by heading or by content, and deny the lines' `cells`."""
    headings = (ROW, COLUMN, RANGE, COORDINATE, PLACE)
    suspects = [name for heading in headings for name in headed(table, heading)]
    # Blocks and entries fill a grid too, but their headings are known.
    counts = [str(name) for name in table.select_dtypes("number") if not is_heading(str(name))]
    counts = [name for name in counts if table[name].nunique() in options.book_shape]
    for pair in permutations(counts, 2):
        suspects += pair if _fills_grid(table, pair, options) else ()
    row, column = np.divmod(cells, options.book_shape[1])

    def agrees(labels: pd.Series) -> bool:
        ranks = pd.factorize(labels, sort=True)[0]
        return bool(labels.nunique() == 1 or (ranks == row).all() or (ranks == column).all())

    return [name for name in dict.fromkeys(suspects) if not agrees(table[name])]
