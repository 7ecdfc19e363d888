"""A field book that is drawn as a map, with each plot's name in its place."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from uavcrop.io.tables.cells import BLANKS, COMMENT, FORMULA_START

NAME = "name"
"""The column for the names, where the book gives it no heading."""
LINE_LABEL = re.compile(
    r"(?:(?:row|range|col|column|pass|r|c|第)[\W_]*)?(\d+)[行列]?|([a-z])", re.IGNORECASE
)
"""What stands in a map's margin, such as `3`, `Range 3` or `C`."""


def filled_block(rows: list[list[str]]) -> np.ndarray:
    """The trimmed text of a sheet's `rows`, without empty lines and columns, a title or notes."""
    width = max(map(len, rows), default=0)
    padded = [[*map(_trimmed, row), *[""] * (width - len(row))] for row in rows]
    lines = [line for line in padded if any(line) and not re.match(COMMENT, line[0])]
    if not lines:
        return np.empty((0, 0), object)
    block = np.array(lines, object)

    # A title or a note fills one cell. So does every line of a plain list of names.
    is_wide = (block != "").sum(axis=1) > 1
    if is_wide.any():
        wide_lines = np.flatnonzero(is_wide)
        block = block[wide_lines[0] : wide_lines[-1] + 1]
    return np.asarray(block[:, (block != "").any(axis=0)])


def from_map(block: np.ndarray, shape: tuple[int, int]) -> pd.DataFrame | None:
    """A name for each plot, row by row, or None if the block is no map of this trial.

    The top left cell is that of corner 1, unless numbers in the margins run the other way.

    Args:
        block: The sheet's cells.
        shape: The trial's rows and columns.
    """
    rows, columns = shape
    top = len(block) - rows
    left = block.shape[1] - columns
    if top not in (0, 1) or left not in (0, 1):
        return None
    # In the corner of two margins stands a word or nothing, which no line of names has.
    is_framed = bool(top and left) and not re.search(r"\d", block[0, 0])

    names = block[top:, left:]
    if top:
        step = _margin_step(block[0, left:], names[0], is_framed)
        if not step:
            return None
        names = names[:, ::step]
    if left:
        step = _margin_step(block[top:, 0], block[top:, 1], is_framed)
        if not step:
            return None
        names = names[::step]
    return named(names.ravel(), NAME)


def named(names: Iterable[str], heading: str) -> pd.DataFrame:
    """The `names` as text under a `heading`. A dash is no name."""
    texts = [None if name in BLANKS else name for name in names]
    return pd.DataFrame({heading: texts}, dtype="str")


def _trimmed(cell: str) -> str:
    return re.sub(f"^'(?='*{FORMULA_START})", "", cell.strip())


def _margin_step(margin: np.ndarray, beside: np.ndarray, is_framed: bool) -> int:
    """1 or −1 if the cells of a `margin` count up or down, and 0 if they may be plots' names."""
    # Treatments are lettered and plots are numbered, so one margin alone must be unlike its names.
    are_letters = any(label.isalpha() for label in margin)
    are_all_numbers = all(name.isdigit() for name in [*margin, *beside])
    counts_too = len(beside) > 1 and _counting_step(beside)
    if not is_framed and (are_letters or are_all_numbers or counts_too):
        return 0
    return _counting_step(margin)


def _counting_step(labels: np.ndarray) -> int:
    numbers = []
    for label in labels:
        match = LINE_LABEL.fullmatch(label)
        if not match:
            return 0
        digits, letter = match.groups()
        numbers.append(int(digits) if digits else ord(letter.upper()))
    steps = set(np.diff(numbers).tolist()) or {1}
    return int(steps.pop()) if steps in ({1}, {-1}) else 0
