"""Distances, outlines, planes and slopes on a raster's cells."""

import cv2
import numpy as np

from uavcrop.runtime.compiled import kernel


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


def rises(surface: np.ndarray) -> np.ndarray:
    """The rise per cell southward, and then eastward. A median keeps steps out of it.

    Args:
        surface: float32 heights in metres, with no gaps.
    """
    southward = np.diff(surface, axis=0, append=surface[-1:])
    eastward = np.diff(surface, axis=1, append=surface[:, -1:])
    return np.stack([cv2.medianBlur(southward, 5), cv2.medianBlur(eastward, 5)])


@kernel
def pits(levels: np.ndarray, depth_m: float, reach: int) -> np.ndarray:
    """The cells far below all but a few around them: low noise that came with company.

    Args:
        levels: Heights in metres, with NaN for gaps.
        depth_m: How far below the others a pit lies.
        reach: How far to look, in cells. A pit may also be so many cells large.
    """
    height, width = levels.shape
    found = np.zeros(levels.shape, np.bool_)
    for row in range(height):
        for col in range(width):
            if np.isnan(levels[row, col]):
                continue
            brim = levels[row, col] + depth_m
            as_low = 0
            higher = 0
            for near_row in range(max(row - reach, 0), min(row + reach + 1, height)):
                for near_col in range(max(col - reach, 0), min(col + reach + 1, width)):
                    as_low += levels[near_row, near_col] <= brim
                    higher += levels[near_row, near_col] > brim
                if as_low > reach:
                    break
            found[row, col] = as_low <= reach and higher > 4 * reach
    return found


def count_around(cells: np.ndarray, side: int) -> np.ndarray:
    """How many of some cells lie in a square around each cell.

    Args:
        cells: True for the cells that count.
        side: The square's side, an odd number of cells.
    """
    ones = cells.astype(np.uint8)
    square = (side, side)
    counts = cv2.boxFilter(
        ones, cv2.CV_32S, square, normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    return np.asarray(counts)


def opened(cells: np.ndarray, side: int, share: float = 1) -> np.ndarray:
    """The squares of `side` cells that the mask `cells` fills to this `share`, as far as it does.

    Beyond the raster's edge, the mask is taken to go on.
    """
    counts = cv2.blur(cells.astype(np.float32), (side, side), borderType=cv2.BORDER_REFLECT)
    is_filled = counts > share - 0.5 / side**2
    return np.asarray(cells & (count_around(is_filled, side) > 0))
