"""Where the title, the map and the legend go, for a site of any shape."""

from typing import NamedTuple

from uavcrop.drawing.frame import FOOTER_HEIGHT
from uavcrop.drawing.legend import Legend
from uavcrop.drawing.page import Box

# In inches. A usual map and its legend fill most of an A4 page.
MARGIN = 0.35
GAP = 0.3
MAP_SIDE = 6.4
WIDE_MAP = 10.0
NARROWEST_PAGE = 5.5  # room for a title above a tall, thin site

WIDE_RATIO = 1.7  # of width to height: from here the legend has more room below than beside
MOST_COLUMNS_BESIDE = 2


class Layout(NamedTuple):
    """Places in inches, measured from under the title."""

    map: Box
    legend: Box
    legend_columns: int

    @property
    def width(self) -> float:
        """That of the whole page."""
        return max(self.map.right, self.legend.right, NARROWEST_PAGE) + MARGIN

    @property
    def height(self) -> float:
        """That of the page below the title."""
        return max(self.map.bottom + FOOTER_HEIGHT, self.legend.bottom) + MARGIN


def lay_out(ratio: float, legend: Legend | None) -> Layout:
    """Put the legend beside the map if both fit, and otherwise below it.

    Args:
        ratio: The site's width over its height.
        legend: The legend, if the map has classes.
    """
    is_wide = ratio >= WIDE_RATIO
    width = min(WIDE_MAP if is_wide else MAP_SIDE, MAP_SIDE * ratio)
    frame = Box(MARGIN, 0, width, width / ratio)
    if legend is None:
        return Layout(frame, frame, 0)

    if not is_wide:
        for columns in range(1, MOST_COLUMNS_BESIDE + 1):
            if legend.height(columns) <= MAP_SIDE + FOOTER_HEIGHT:
                beside = Box(frame.right + GAP, 0, legend.width(columns), legend.height(columns))
                return Layout(frame, beside, columns)

    columns = legend.columns_within(WIDE_MAP + GAP)
    top = frame.bottom + FOOTER_HEIGHT + GAP / 2
    return Layout(frame, Box(MARGIN, top, legend.width(columns), legend.height(columns)), columns)
