"""The map itself on a page: imagery and parcels, with a scale bar and a north arrow below."""

from dataclasses import dataclass

import numpy as np
import shapely
from matplotlib.collections import PathCollection
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D, Bbox
from pyproj import CRS

from uavcrop.drawing.lettering import POINTS_PER_INCH
from uavcrop.drawing.page import FAINT_INK, INK, LINE_PT, Box, Page, line_height
from uavcrop.geo.crs import WGS84, transformer
from uavcrop.geo.grid import Bounds

SIZE_PT = 8
OUTLINE_SHARE = 1 / 25  # of a usual parcel's side: a thicker line would hide small parcels' colours
NORTHWARD_DEGREES = 0.001

# In inches, chosen by eye.
FOOTER_HEIGHT = 0.62
BAR_DROP = 0.14
BAR_HEIGHT = 0.06
ARROW_LENGTH = 0.3
ARROW_DROP = 0.38
ARROW_INSET = 0.15
LEFT_BARB = np.array([(0, -0.5), (-0.24, 0.5), (0, 0.25)])
"""Half of an arrow of length 1 that points up the page."""


@dataclass(frozen=True)
class Frame:
    """A piece of ground, and its place on a page."""

    page: Page
    """What is drawn on."""
    box: Box
    """Where on the page, in inches."""
    bounds: Bounds
    """The ground that fills the box, in metres."""
    crs: CRS
    """The coordinate system of those metres."""

    @property
    def inches_per_metre(self) -> float:
        """The map's scale."""
        west, _, east, _ = self.bounds
        return self.box.width / (east - west)

    def draw_parcels(self, shapes: np.ndarray, fills: list[str], outline: str = INK) -> None:
        """Draw polygons, the later over the earlier.

        Args:
            shapes: The polygons, in the frame's CRS.
            fills: A colour for each, or `none`.
            outline: The colour of their edges.
        """
        west, _, _, north = self.bounds
        scale = self.inches_per_metre
        to_inches = Affine2D().translate(-west, -north).scale(scale, -scale)
        to_inches.translate(self.box.left, self.box.top)
        usual_side_pt = np.sqrt(np.median(shapely.area(shapes))) * scale * POINTS_PER_INCH

        collection = PathCollection(
            _outlines(shapes),
            facecolors=fills,
            edgecolors=outline,
            linewidths=min(LINE_PT, OUTLINE_SHARE * usual_side_pt),
            transform=to_inches + self.page.inches,
            snap=False,
        )
        collection.set_clip_box(self._pixels())
        self.page.figure.add_artist(collection)
        self.page.rectangle(self.box, "none")

    def draw_scale_bar(self, length_m: float) -> None:
        """Draw a bar of `length_m` metres under the frame, and name the CRS under that."""
        top = self.box.bottom + BAR_DROP
        half = length_m * self.inches_per_metre / 2
        self.page.rectangle(Box(self.box.left, top, half, BAR_HEIGHT), INK)
        self.page.rectangle(Box(self.box.left + half, top, half, BAR_HEIGHT), "white")

        top += BAR_HEIGHT + line_height(SIZE_PT) / 4
        label = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
        self.page.text(self.box.left, top, ["0"], SIZE_PT, "center")
        self.page.text(self.box.left + 2 * half, top, [label], SIZE_PT, "center")

        room = self.box.width - ARROW_LENGTH - ARROW_INSET
        name = self.page.lettering.lines(self.crs.name, SIZE_PT - 1, room)
        top += 1.2 * line_height(SIZE_PT)
        self.page.text(self.box.left, top, name, SIZE_PT - 1, colour=FAINT_INK)

    def draw_north_arrow(self) -> None:
        """Draw an arrow under the frame. On a local grid it can only point along the grid."""
        centre = (self.box.right - ARROW_INSET, self.box.bottom + ARROW_DROP)
        place = Affine2D().scale(ARROW_LENGTH).rotate(self._north_bearing()).translate(*centre)
        self.page.shape(place.transform(LEFT_BARB), INK)
        self.page.shape(place.transform(LEFT_BARB * (-1, 1)), "white")

        label = "Grid N" if self.crs.is_engineering else "N"
        top = centre[1] - ARROW_LENGTH / 2 - line_height(SIZE_PT)
        self.page.text(centre[0], top, [label], SIZE_PT, "center")

    def _north_bearing(self) -> float:
        """The angle of true north, in radians clockwise from the top of the page."""
        if self.crs.is_engineering:
            return 0.0
        west, south, east, north = self.bounds
        x = (west + east) / 2
        y = (south + north) / 2
        longitude, latitude = transformer(self.crs, WGS84).transform(x, y)
        further_north = latitude + NORTHWARD_DEGREES
        next_x, next_y = transformer(WGS84, self.crs).transform(longitude, further_north)
        return float(np.arctan2(next_x - x, next_y - y))

    def _pixels(self) -> Bbox:
        """The box in the page's pixels."""
        corners = [(self.box.left, self.box.bottom), (self.box.right, self.box.top)]
        return Bbox(self.page.inches.transform(corners))


def _outlines(shapes: np.ndarray) -> list[Outline]:
    """A path for each shape, with all its parts and holes."""
    # A hole is left empty only if it runs the other way round.
    parts, shape_of_part = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    vertices, ring_of_vertex = shapely.get_coordinates(rings, return_index=True)

    ring_starts = np.searchsorted(ring_of_vertex, np.arange(len(rings)))
    codes = np.full(len(vertices), Outline.LINETO)
    codes[ring_starts] = Outline.MOVETO
    codes[ring_starts - 1] = Outline.CLOSEPOLY

    shape_of_vertex = shape_of_part[part_of_ring[ring_of_vertex]]
    starts = np.searchsorted(shape_of_vertex, np.arange(1, len(shapes)))
    pieces = zip(np.split(vertices, starts), np.split(codes, starts), strict=True)
    return [Outline(own_vertices, own_codes) for own_vertices, own_codes in pieces]
