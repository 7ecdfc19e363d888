"""The legend of a printed map: each class's colour, name and hectares, in columns."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from uavcrop.drawing.lettering import Lettering
from uavcrop.drawing.options import AreaUnit
from uavcrop.drawing.page import FAINT_INK, Box, Page, line_height

SIZE_PT = 9.5
HEADING_PT = 8

# In inches, chosen by eye.
SWATCH_WIDTH = 0.24
SWATCH_HEIGHT = 0.15
NAME_INDENT = 0.32
WIDEST_NAME = 2.1
NUMBER_GAP = 0.16
COLUMN_GAP = 0.35
ROW_GAP = 0.06

SHORT_COLUMN = 4  # so few entries read better down than across
FEWEST_DECIMALS = 2
MOST_DECIMALS = 4  # a square metre


class Entry(NamedTuple):
    """One class."""

    colour: str
    lines: list[str]
    hectares: list[str]

    @property
    def height(self) -> float:
        """In inches, with the gap below it."""
        return len(self.lines) * line_height(SIZE_PT) + ROW_GAP


class Legend:
    """It is measured first, so that the page can be made to fit it."""

    def __init__(
        self, areas: pd.DataFrame, colours: Mapping[str, str], unit: AreaUnit, lettering: Lettering
    ):
        """A row for each row of `areas`, in its colour among `colours`, wrapped by `lettering`.

        The areas are shown in the `unit`.
        """
        headings = {"area_ha": [unit.symbol]}
        if "sown_ha" in areas:
            headings = {"area_ha": ["Last crop", unit.symbol], "sown_ha": ["Sown", unit.symbol]}
        areas = areas.assign(**{column: areas[column] * unit.per_hectare for column in headings})
        self._headings = list(headings.values())
        self._heading_height = len(self._headings[0]) * line_height(HEADING_PT) + ROW_GAP

        decimals = _decimals(areas["area_ha"])
        self._entries = []
        for row in areas.to_dict("records"):
            name = row["crop"] if row["is_crop"] else f"{row['crop']} (no crop)"
            lines = lettering.lines(name, SIZE_PT, WIDEST_NAME)
            hectares = [f"{row[column]:,.{decimals}f}" for column in headings]
            self._entries.append(Entry(colours[row["crop"]], lines, hectares))

        names = [line for entry in self._entries for line in entry.lines]
        self._name_width = max(lettering.width(line, SIZE_PT) for line in names)
        longest = max((number for entry in self._entries for number in entry.hectares), key=len)
        heading_width = lettering.width(self._headings[0][0], HEADING_PT)
        self._number_width = NUMBER_GAP + max(lettering.width(longest, SIZE_PT), heading_width)

    def width(self, columns: int) -> float:
        """The inches across that so many `columns` take."""
        one = NAME_INDENT + self._name_width + len(self._headings) * self._number_width
        return columns * one + (columns - 1) * COLUMN_GAP

    def height(self, columns: int) -> float:
        """The inches down that it takes in so many `columns`."""
        heights = [sum(entry.height for entry in column) for column in self._split(columns)]
        return self._heading_height + max(heights)

    def columns_within(self, width_in: float) -> int:
        """How many columns fit side by side in `width_in` inches."""
        fitting = int((width_in + COLUMN_GAP) / (self.width(1) + COLUMN_GAP))
        return max(1, min(fitting, math.ceil(len(self._entries) / SHORT_COLUMN)))

    def draw(self, page: Page, left: float, top: float, columns: int) -> None:
        """Draw it on the `page` in so many `columns`, from `left` and `top` in inches."""
        for number, entries in enumerate(self._split(columns)):
            self._draw_column(page, left + number * (self.width(1) + COLUMN_GAP), top, entries)

    def _draw_column(self, page: Page, left: float, top: float, entries: list[Entry]) -> None:
        names_end = left + NAME_INDENT + self._name_width
        ends = [names_end + self._number_width * (1 + n) for n in range(len(self._headings))]
        for end, heading in zip(ends, self._headings, strict=True):
            page.text(end, top, heading, HEADING_PT, "right", FAINT_INK)

        top += self._heading_height
        swatch_drop = (line_height(SIZE_PT) - SWATCH_HEIGHT) / 2
        for entry in entries:
            page.rectangle(Box(left, top + swatch_drop, SWATCH_WIDTH, SWATCH_HEIGHT), entry.colour)
            page.text(left + NAME_INDENT, top, entry.lines, SIZE_PT)
            for end, hectares in zip(ends, entry.hectares, strict=True):
                page.text(end, top, [hectares], SIZE_PT, "right")
            top += entry.height

    def _split(self, count: int) -> list[list[Entry]]:
        """The entries in at most `count` columns of about the same height."""
        share = sum(entry.height for entry in self._entries) / count
        columns: list[list[Entry]] = [[] for _ in range(count)]
        above = 0.0
        for entry in self._entries:
            columns[int((above + entry.height / 2) / share)].append(entry)
            above += entry.height
        return [column for column in columns if column]


def _decimals(hectares: pd.Series) -> int:
    """Enough for two figures of a middling class, so that a trial's plots do not read 0.00."""
    present = hectares[hectares > 0]
    if present.empty:
        return FEWEST_DECIMALS
    for_middling = 1 - math.floor(math.log10(present.median()))
    for_smallest = -math.floor(math.log10(present.min()))
    return min(max(for_middling, for_smallest, FEWEST_DECIMALS), MOST_DECIMALS)
