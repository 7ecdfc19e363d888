"""A picture of a trial's plots on its imagery, with their names and the numbers of the corners."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.patheffects import withStroke

from uavcrop.drawing.backdrop import (
    BAR_SHARE,
    OUTLINE_ON_IMAGERY,
    TITLE_GAP_IN,
    TITLE_PT,
    ground_shown,
    imagery,
    round_length,
)
from uavcrop.drawing.frame import FOOTER_HEIGHT, Frame
from uavcrop.drawing.layout import MARGIN, NARROWEST_PAGE
from uavcrop.drawing.lettering import POINTS_PER_INCH, Lettering
from uavcrop.drawing.page import FAINT_INK, INK, Box, Page, line_height
from uavcrop.io.imagery.image import Image
from uavcrop.trials.plots.corners import Corners
from uavcrop.trials.plots.headings import PLOT, headed, sown_by
from uavcrop.trials.plots.lattice import Lattice
from uavcrop.vocabulary.text import as_text

NOT_FROM_BOOK = ("parcel_id", "row", "column", "nudge_m", "area_m2", "geometry")

# Chosen by eye.
DPI = 150
PLOT_WIDTH_IN = 0.3  # room for a line of text
MAP_SIDES_IN = (7, 20)  # the least and the most for the longer one
CAPTION_PT = 9
CORNER_PT = 10
CORNER_COLOUR = "#c00000"
LABEL_PT = 7
SMALLEST_LABEL_PT = 3
LABEL_SHARE = 0.85  # of a plot's length and width
LONGEST_LABEL = 24  # characters
MOST_LABELS = 1000  # each takes milliseconds to draw


def draw_preview(
    plots: gpd.GeoDataFrame,
    corners: Corners,
    lattice: Lattice,
    image: Image | None,
    path: Path,
    made: Mapping[str, Any],
) -> None:
    """Write the picture as a PNG.

    Args:
        plots: The plots, in metres.
        corners: The trial's, in the same CRS.
        lattice: The plots' size and direction.
        image: The imagery to show under them, if any.
        path: The file to write.
        made: The record of how they were made.
    """
    bounds = ground_shown(plots)
    west, south, east, north = bounds
    longer_m = max(east - west, north - south)
    longer_in = np.clip(longer_m * PLOT_WIDTH_IN / min(lattice.plot_size_m), *MAP_SIDES_IN)
    width_in = (east - west) * longer_in / longer_m
    height_in = (north - south) * longer_in / longer_m

    column = _label_column(plots)
    labels = _labels(plots, column)
    rows, columns = lattice.shape
    along_m, across_m = lattice.plot_size_m
    title = f"{rows} × {columns} plots of {along_m:.2f} by {across_m:.2f} m"
    caption = f"Row 1 runs from corner 1 to corner 2. Each plot shows its {column}."
    lettering = Lettering([title, caption, corners.crs.name, *labels])
    page_width = max(width_in, NARROWEST_PAGE) + 2 * MARGIN
    caption_lines = lettering.lines(caption, CAPTION_PT, page_width - 2 * MARGIN)
    caption_top = MARGIN + line_height(TITLE_PT)
    top = caption_top + len(caption_lines) * line_height(CAPTION_PT) + TITLE_GAP_IN

    page = Page(page_width, top + height_in + FOOTER_HEIGHT + MARGIN, DPI, lettering)
    page.text(MARGIN, MARGIN, [title], TITLE_PT)
    page.text(MARGIN, caption_top, caption_lines, CAPTION_PT, colour=FAINT_INK)
    frame = Frame(page, Box(MARGIN, top, width_in, height_in), bounds, corners.crs)
    if image:
        pixel_m = 1 / (frame.inches_per_metre * DPI)
        page.underlay(imagery(image, corners.crs, bounds, pixel_m), frame.box)
    frame.draw_parcels(plots.geometry.to_numpy(), ["none"], OUTLINE_ON_IMAGERY if image else INK)
    _draw_labels(frame, plots.geometry[labels.index], labels, lattice)
    for number, (x, y) in enumerate(corners.points, 1):
        disc = {"boxstyle": "circle,pad=0.2", "facecolor": CORNER_COLOUR, "edgecolor": "white"}
        _write(frame, x, y, str(number), CORNER_PT, color="white", bbox=disc)
    frame.draw_scale_bar(round_length(BAR_SHARE * (east - west)))
    frame.draw_north_arrow()
    page.save(path, made)


def _label_column(plots: gpd.GeoDataFrame) -> str:
    """The column that shows best whether the field book lies the right way round."""
    from_book = [name for name in plots if name not in NOT_FROM_BOOK]
    labels = [*headed(plots, PLOT), *sown_by(plots), *from_book, "parcel_id"]
    return str(labels[0])


def _labels(plots: gpd.GeoDataFrame, column: str) -> pd.Series:
    """In a large trial only the plots along the rim, which show its order as well as all would."""
    rows, columns = plots["row"].max(), plots["column"].max()
    if len(plots) > MOST_LABELS:
        plots = plots[plots["row"].isin([1, 2, rows]) | plots["column"].isin([1, columns])]
    shown = plots[column].head(MOST_LABELS)
    return pd.Series(as_text(shown), shown.index, dtype="str").str[:LONGEST_LABEL]


def _draw_labels(frame: Frame, shapes: gpd.GeoSeries, labels: pd.Series, lattice: Lattice) -> None:
    """Along each plot's longer side, as large as fits."""
    lettering = frame.page.lettering
    texts = [lettering.lines(label, LABEL_PT, np.inf)[0] for label in labels]
    width_in, length_in = LABEL_SHARE * frame.inches_per_metre * np.sort(lattice.plot_size_m)
    longest_in = lettering.width(max([*texts, "0"], key=len), LABEL_PT)
    size_pt = min(LABEL_PT, width_in * POINTS_PER_INCH, LABEL_PT * length_in / longest_in)
    size_pt = max(size_pt, SMALLEST_LABEL_PT)

    east, north = lattice.sides[0, np.argmax(lattice.plot_size_m)]
    degrees = np.degrees(np.arctan2(north, east))
    upright = (degrees + 80) % 180 - 80  # text that is nearly vertical reads upwards
    halo = [withStroke(linewidth=size_pt / 4, foreground="white")]
    for middle, text in zip(shapes.centroid, texts, strict=True):
        _write(frame, middle.x, middle.y, text, size_pt, rotation=upright, path_effects=halo)


def _write(frame: Frame, x: float, y: float, text: str, size_pt: float, **style: Any) -> None:
    """Centre some text on a place on the ground."""
    west, _, _, north = frame.bounds
    frame.page.figure.text(
        frame.box.left + (x - west) * frame.inches_per_metre,
        frame.box.top + (north - y) * frame.inches_per_metre,
        text,
        transform=frame.page.inches,
        fontproperties=frame.page.lettering.font(size_pt),
        horizontalalignment="center",
        verticalalignment="center",
        rotation_mode="anchor",
        parse_math=False,
        **style,
    )
