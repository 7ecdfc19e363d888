"""A page to draw on, measured in inches from its top left corner."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.transforms import Affine2D
from PIL.PngImagePlugin import PngInfo

from uavcrop.drawing.lettering import POINTS_PER_INCH, Lettering
from uavcrop.io.tables.layers import RECORD_KEY

INK = "#202020"
FAINT_INK = "#606060"
LINE_PT = 0.5
LINE_SPACING = 1.3  # Chinese characters fill more of their line than Latin ones
MOST_PIXELS = 50_000_000  # 200 MB to draw on: only a legend of very many long names comes near
PNG_EFFORT = 2  # of 9: more takes several times as long, for a file a tenth smaller


class Box(NamedTuple):
    """A rectangle on the page, in inches."""

    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        """The distance of its right side from the page's left."""
        return self.left + self.width

    @property
    def bottom(self) -> float:
        """The distance of its lower side from the page's top."""
        return self.top + self.height


def line_height(size_pt: float) -> float:
    """The inches from one line to the next, in letters of `size_pt` points."""
    return LINE_SPACING * size_pt / POINTS_PER_INCH


class Page:
    """A white page. It has no axes, which would take longer to draw than all the rest."""

    def __init__(self, width_in: float, height_in: float, dpi: float, lettering: Lettering) -> None:
        """A page of `width_in` by `height_in` inches, at `dpi` pixels an inch if it is not huge."""
        self.dpi = int(min(dpi, np.sqrt(MOST_PIXELS / (width_in * height_in))))
        self.lettering = lettering
        columns = round(width_in * self.dpi)
        rows = round(height_in * self.dpi)
        self.figure = Figure((columns / self.dpi, rows / self.dpi), self.dpi, frameon=False)
        self._paper = PIL.Image.new("RGB", (columns, rows), "white")
        self.inches = Affine2D().scale(self.dpi, -self.dpi).translate(0, rows)

    def text(
        self,
        x: float,
        top: float,
        lines: Sequence[str],
        size_pt: float,
        align: str = "left",
        colour: str = INK,
    ) -> None:
        """Write some lines.

        Args:
            x: Where each line starts, ends or has its middle, in inches.
            top: The top of the first line, in inches.
            lines: The text, as `Lettering.lines` gives it.
            size_pt: The size of the letters, in points.
            align: `left`, `right` or `center`.
            colour: That of the letters.
        """
        font = self.lettering.font(size_pt)
        first_baseline = top + size_pt / POINTS_PER_INCH
        for number, line in enumerate(lines):
            self.figure.text(
                x,
                first_baseline + number * line_height(size_pt),
                line,
                transform=self.inches,
                fontproperties=font,
                color=colour,
                horizontalalignment=align,
                verticalalignment="baseline",
                parse_math=False,
                usetex=False,
            )

    def shape(self, corners: np.ndarray, fill: str) -> None:
        """Draw a polygon with these `corners` in inches, and a `fill` such as `white` or `none`."""
        style: dict[str, Any] = {"facecolor": fill, "edgecolor": INK, "linewidth": LINE_PT}
        self.figure.add_artist(Polygon(corners, transform=self.inches, zorder=2, **style))

    def rectangle(self, box: Box, fill: str) -> None:
        """Draw a `box` with a `fill` such as `white` or `none`."""
        across = [box.left, box.right, box.right, box.left]
        down = [box.top, box.top, box.bottom, box.bottom]
        self.shape(np.column_stack([across, down]), fill)

    def underlay(self, rgb: np.ndarray, box: Box) -> None:
        """Fill a `box` with the uint8 (rows, cols, 3) picture `rgb`, under all that is drawn."""
        corner = (round(box.left * self.dpi), round(box.top * self.dpi))
        size = (round(box.width * self.dpi), round(box.height * self.dpi))
        resized = PIL.Image.fromarray(rgb).resize(size, PIL.Image.Resampling.BILINEAR)
        self._paper.paste(resized, corner)

    def save(self, path: Path, record: Mapping[str, Any]) -> None:
        """Write the page as a PNG at `path`, with the `record` of how it was made."""
        renderer = RendererAgg(self._paper.width, self._paper.height, self.dpi)
        self.figure.draw(renderer)
        drawing = PIL.Image.fromarray(np.asarray(renderer.buffer_rgba()))
        self._paper.paste(drawing, mask=drawing)

        notes = PngInfo()
        notes.add_text(RECORD_KEY, json.dumps(record))
        resolution = (self.dpi, self.dpi)
        self._paper.save(path, "PNG", dpi=resolution, pnginfo=notes, compress_level=PNG_EFFORT)
