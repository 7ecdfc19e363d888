"""A field book that lists the plots, with their positions or in the order of a walk."""

import logging
import re

import numpy as np
import pandas as pd

from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.sheets import column_key, find_column, require_column
from uavcrop.runtime.errors import InputError, require
from uavcrop.trials.plots.book_maps import NAME, named
from uavcrop.trials.plots.lattice import walking_order
from uavcrop.trials.plots.options import GridOptions

log = logging.getLogger(__name__)

ROW = ("row", "row_no", "row_number", "field_row", "行", "行号")
COLUMN = (
    "column",
    "col",
    "column_no",
    "col_no",
    "column_number",
    "pass",
    "列",
    "列号",
)
RANGE = ("range", "range_no", "range_number", "field_range")
"""Breeders' word for a line of plots between two alleys. Their rows then run across the ranges."""
PLOT = ("plot", "plot_no", "plot_number", "plot_id", "小区", "小区号")
OTHER_HEADINGS = (
    *("parcel_id", "id", "name", "names", "plot_name", "label", "entry", "variety", "cultivar"),
    *("genotype", "line", "hybrid", "accession", "treatment", "trt", "crop", "block", "rep"),
    *("品种", "处理", "名称", "编号"),
)
HEADINGS = {column_key(name) for name in (*ROW, *COLUMN, *RANGE, *PLOT, *OTHER_HEADINGS)}
POSITION = re.compile(r"\D*?(-?\d+)(?:\.0+)?\D*|([A-Za-z])")
"""Such as `3`, `R3` or `C`."""


def is_heading(cell: str) -> bool:
    """Whether a `cell` holds one of the usual headings of a field book."""
    return column_key(cell) in HEADINGS


def from_names(lines: list[str], options: GridOptions, subject: str) -> pd.DataFrame:
    """A name for each plot, row by row, from a single column with or without a heading.

    Args:
        lines: The column's filled cells.
        options: The trial's rows and columns, and the order of the list.
        subject: The file, for messages.
    """
    rows, columns = options.shape
    surplus = max(len(lines) - rows * columns, 1)
    headings = [number for number, line in enumerate(lines[:surplus]) if is_heading(line)]
    if headings:
        table = named(lines[headings[-1] + 1 :], lines[headings[-1]])
    else:
        require(
            len(lines) != rows * columns + 1,
            f"{subject} has {len(lines)} lines for {rows * columns} plots. If its first line, "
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

    rows, columns = options.shape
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
        "Border plots that the book leaves out must lie outside the corners."
    )


def _position_columns(
    table: pd.DataFrame, options: GridOptions, subject: str
) -> list[tuple[str, str]]:
    """The pairs of columns that may give the row and the column, the likeliest first."""
    if options.position:
        names = [require_column(table, name, subject, "--position") for name in options.position]
        return [(names[0], names[1])]
    row = find_column(table, *ROW)
    column = find_column(table, *COLUMN)
    if row and column:
        return [(row, column)]
    ranges = find_column(table, *RANGE)
    other = row or column
    if ranges and other:
        return [(ranges, other), (other, ranges)]
    return []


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
    rows, columns = options.shape
    require(
        len(table) == rows * columns,
        f"{subject} lists {len(table)} plots, which does not fit {rows} rows of {columns}: those "
        f"are {rows * columns}. List border and empty plots too, with - for a name, or add the "
        "columns row and column.",
    )
    plot = find_column(table, *PLOT)
    if plot and pd.api.types.is_numeric_dtype(table[plot]):
        numbers = table[plot].dropna()
        if not (numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing):
            log.warning(
                "%s is not sorted by %s. Its lines are laid out in the order in which they stand, "
                "so check the preview.",
                subject,
                plot,
            )
    return table.iloc[walking_order(options)].reset_index(drop=True)
