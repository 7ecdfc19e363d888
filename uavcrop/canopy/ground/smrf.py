"""The ground of a sparse cloud, such as an aircraft's, whose cells hold a return or two."""

import math

import cv2
import numpy as np

from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.geometry import pits
from uavcrop.runtime.compiled import kernel

# These are set by judgement, and checked on the ISPRS samples by `benchmarks/ground.py`.
PIT_DEPTH_CELLS = 2.0
PIT_REACH = 6
REGROWTH_ROUNDS = 8
REGROWTH_M = 0.15
"""How far out of line a cell of 1 m may be. It grows with the root of the cell's side."""
REGROWTH_REACH = 5
AGREEING_DIRECTIONS = 2

DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))

# The defaults of the simple morphological filter, SMRF (Pingel, Clarke and McBride 2013).
OPENING_RADIUS_M = 18.0
OPENING_SLOPE = 0.15
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
SQUARE = np.ones((3, 3), np.uint8)


def smrf_ground(lowest: np.ndarray, cell_m: float) -> np.ndarray:
    """The ground in every cell, by progressive openings and regrowth over the ridges they trim.

    Args:
        lowest: Each cell's lowest return in metres, or NaN.
        cell_m: The side of a cell.
    """
    levels = np.where(pits(lowest, PIT_DEPTH_CELLS * cell_m, PIT_REACH), np.nan, lowest)
    is_ground = np.isfinite(levels) & ~_protrusions(fill_voids(levels), cell_m)
    for _ in range(REGROWTH_ROUNDS):
        is_ground |= _continuations(levels, is_ground, REGROWTH_M * math.sqrt(cell_m))
    return fill_voids(np.where(is_ground, lowest, np.nan))


@kernel
def _continuations(levels: np.ndarray, is_ground: np.ndarray, tolerance_m: float) -> np.ndarray:
    """The other cells that are in line with the ground in enough directions."""
    height, width = levels.shape
    found = np.zeros(levels.shape, np.bool_)
    for row in range(height):
        for col in range(width):
            if is_ground[row, col] or np.isnan(levels[row, col]):
                continue
            agreeing = 0
            for down, across in DIRECTIONS:
                expected = _extrapolated(levels, is_ground, row, col, down, across)
                agreeing += abs(levels[row, col] - expected) < tolerance_m
            found[row, col] = agreeing >= AGREEING_DIRECTIONS
    return found


@kernel
def _extrapolated(
    levels: np.ndarray, is_ground: np.ndarray, row: int, col: int, down: int, across: int
) -> float:
    """A cell's level in line with the next two in one direction, or NaN unless both are ground."""
    height, width = levels.shape
    first_distance = 0
    first_level = 0.0
    for distance in range(1, REGROWTH_REACH + 1):
        near_row = row + distance * down
        near_col = col + distance * across
        if not (0 <= near_row < height and 0 <= near_col < width):
            break
        level = levels[near_row, near_col]
        if np.isnan(level):
            continue
        if not is_ground[near_row, near_col]:
            break
        if first_distance:
            rise = (first_level - level) * first_distance / (distance - first_distance)
            return float(first_level + rise)
        first_distance = distance
        first_level = level
    return np.nan


def _protrusions(surface: np.ndarray, cell_m: float) -> np.ndarray:
    """The cells that ever wider openings cut down faster than ground slopes, as in SMRF.

    Args:
        surface: Heights in metres, with no gaps.
        cell_m: The side of a cell.
    """
    widest = int(OPENING_RADIUS_M / cell_m)
    # Padding carries the top terrace on past the edge, where it would look like a narrow wall.
    previous = np.pad(surface, widest, mode="edge")
    eroded = previous
    found = np.zeros(previous.shape, bool)
    for radius in range(1, widest + 1):
        # Squares and crosses in turn make an octagon, which is nearly a disc and far cheaper.
        eroded = cv2.erode(eroded, SQUARE if radius % 2 else CROSS)
        crosses = radius // 2
        square_side = 2 * (radius - crosses) + 1
        opened = cv2.dilate(eroded, CROSS, iterations=crosses)
        opened = cv2.dilate(opened, np.ones((square_side, square_side), np.uint8))
        found |= previous - opened > OPENING_SLOPE * radius * cell_m
        previous = opened
    height, width = surface.shape
    return found[widest : widest + height, widest : widest + width]
