"""Distances, outlines and planes on a raster's cells."""

import cv2
import numpy as np


def distance_to(cells: np.ndarray) -> np.ndarray:
    """How far each cell is from the nearest one that is True, in cells.

    Args:
        cells: A mask.
    """
    others = (~cells).astype(np.uint8)
    return np.asarray(cv2.distanceTransform(others, cv2.DIST_L2, cv2.DIST_MASK_PRECISE))


def hull(cells: np.ndarray) -> np.ndarray:
    """The cells within the convex outline of some.

    Args:
        cells: A mask in which at least one cell is True.
    """
    outline = cv2.convexHull(cv2.findNonZero(cells.astype(np.uint8)))
    return np.asarray(cv2.fillConvexPoly(np.zeros(cells.shape, np.uint8), outline, 1) > 0)


def plane_through(
    heights: np.ndarray, cells: np.ndarray, least_spread: float | None = None
) -> np.ndarray:
    """The least squares plane, at every cell. It is level where the cells do not spread.

    Args:
        heights: In any unit.
        cells: A mask of the heights to fit. At least one cell is True.
        least_spread: The plane is level across cells whose width is a smaller share of their
            length than this. With None, any width gives a slope.
    """
    places = np.argwhere(cells)
    middle = places.mean(axis=0)
    values = heights[cells].astype(np.float64)
    level = values.mean()
    (southward, eastward), *_ = np.linalg.lstsq(places - middle, values - level, least_spread)
    rows, cols = np.ogrid[: heights.shape[0], : heights.shape[1]]
    return np.asarray(level + southward * (rows - middle[0]) + eastward * (cols - middle[1]))
