"""Linear interpolation on a triangulated irregular network (TIN) of each cell's highest return."""

import math

import numpy as np

from uavcrop.canopy.points.records import Frame, locate
from uavcrop.runtime.compiled import kernel

EDGE_TOLERANCE = 1e-9
"""A cell centre on a triangle's edge belongs to it, despite rounding."""


def triangulated(points: np.ndarray, heights: np.ndarray, frame: Frame, reach: int) -> np.ndarray:
    """The height at the centre of every cell that a triangle covers, and NaN elsewhere.

    Args:
        points: The records of the corners.
        heights: The height of each corner, in metres.
        frame: The tile, with its halo.
        reach: The largest radius of a triangle's circumcircle, in cells. While that circle fits
            in the halo, the triangle is the same in every tile.
    """
    from scipy.spatial import Delaunay, QhullError

    surface = np.full((frame.height, frame.width), np.nan, np.float32)
    corners = _corners(points, frame)
    try:
        mesh = Delaunay(corners)
    except (QhullError, ValueError):  # too few points for a triangle
        return surface
    _draw(surface, corners, heights, mesh.simplices, reach)
    return surface


@kernel
def _corners(points: np.ndarray, frame: Frame) -> np.ndarray:
    """Each point's row and column in the tile, with cell centres at whole numbers."""
    corners = np.empty((len(points), 2))
    for i, point in enumerate(points):
        down, across = locate(point, frame)
        # A fixed nudge for each point, far below a millimetre, settles four points on one circle.
        scrambled = (point["x"] * 7919 + point["y"] * 104729) ** 2 % 1009
        corners[i, 0] = down - frame.row - 0.5 + scrambled * 1e-7
        corners[i, 1] = across - frame.col - 0.5
    return corners


@kernel
def _draw(
    surface: np.ndarray, corners: np.ndarray, heights: np.ndarray, triangles: np.ndarray, reach: int
) -> None:
    height, width = surface.shape
    for a, b, c in triangles:
        ay, ax = corners[a]
        by, bx = corners[b]
        cy, cx = corners[c]
        twice_area = (by - ay) * (cx - ax) - (bx - ax) * (cy - ay)
        side_ab = math.hypot(by - ay, bx - ax)
        side_bc = math.hypot(cy - by, cx - bx)
        side_ca = math.hypot(ay - cy, ax - cx)
        # The circumradius is the product of the sides over four times the area.
        if side_ab * side_bc * side_ca > 2 * abs(twice_area) * reach:
            continue

        top = max(math.ceil(min(ay, by, cy)), 0)
        bottom = min(math.floor(max(ay, by, cy)) + 1, height)
        left = max(math.ceil(min(ax, bx, cx)), 0)
        right = min(math.floor(max(ax, bx, cx)) + 1, width)
        rise_to_b = heights[b] - heights[a]
        rise_to_c = heights[c] - heights[a]
        for row in range(top, bottom):
            for col in range(left, right):
                weight_b = ((row - ay) * (cx - ax) - (col - ax) * (cy - ay)) / twice_area
                weight_c = ((by - ay) * (col - ax) - (bx - ax) * (row - ay)) / twice_area
                if min(weight_b, weight_c, 1 - weight_b - weight_c) > -EDGE_TOLERANCE:
                    surface[row, col] = heights[a] + weight_b * rise_to_b + weight_c * rise_to_c
