"""Where to ask SAM: deep inside each region that the boundary network sees.

SAM draws on a grid of 256×256 cells, each of 4×4 pixels, and the prompts are chosen on it too.
"""

import cv2
import numpy as np
from scipy import ndimage

from uavcrop.parcels.boundaries.regions import parcels_between
from uavcrop.parcels.options import TILE_PX

SIDE = 256
"""Cells along a tile."""
CELL_PX = TILE_PX // SIDE
"""Pixels along a cell."""

# Judgements, which trade time for the chance of finding a boundary that the network missed.
FAINT_BOUNDARY = 0.2  # a region is asked about even if it will probably join its neighbour
MIN_FARMLAND = 0.1  # low, since the network doubts fields that are unlike those it learnt from
MIN_DEPTH_CELLS = 2
MIN_PLOT_DEPTH_CELLS = 6
MOST_IN_A_ROW = 3
SPACING_IN_GRID_STEPS = 6  # between the prompts of one region: 192 pixels by default
MAX_ASKED_SHARE = 1 / 4  # of a whole grid's points: 256 prompts by default


def choose_prompts(
    boundaries: np.ndarray, farmland: np.ndarray, valid: np.ndarray, points_per_side: int
) -> np.ndarray:
    """float32 (prompts, 2): x and y in pixels. They depend on nothing that SAM answers.

    Args:
        boundaries: float32 (dates, SIDE, SIDE), from 0 to 1.
        farmland: float32 (SIDE, SIDE), from 0 to 1. Land that is surely none is not asked about.
        valid: bool (SIDE, SIDE): where parcels may lie.
        points_per_side: The side of the grid of points that these stand in for.
    """
    labels = parcels_between(boundaries, valid, FAINT_BOUNDARY).labels
    spacing_cells = round(SPACING_IN_GRID_STEPS * SIDE / points_per_side)
    found = []
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is None:
            continue
        shape = labels[box] == label
        if farmland[box][shape].mean() < MIN_FARMLAND:
            continue
        for turn, (row, col, depth) in enumerate(_deepest_cells(shape, spacing_cells)):
            found.append((turn, -depth, box[1].start + col, box[0].start + row))

    # If there are too many, every region gets one prompt before any gets a second.
    most = max(round(MAX_ASKED_SHARE * points_per_side**2), 1)
    cells = np.array([(col, row) for _, _, col, row in sorted(found)[:most]], np.float32)
    return (cells.reshape(-1, 2) + 0.5) * CELL_PX - 0.5  # SAM counts from the first pixel's centre


def _deepest_cells(shape: np.ndarray, spacing_cells: int) -> list[tuple[int, int, float]]:
    """The row, column and depth of cells far from the shape's edge and from one another."""
    depths = cv2.distanceTransform(np.pad(shape, 1).view(np.uint8), cv2.DIST_L2, 3)
    depths = depths[1:-1, 1:-1].copy()
    greatest_depth = depths.max()
    least_depth = max(MIN_DEPTH_CELLS, greatest_depth / 2)
    # A small region that is longer than wide may be a row of plots.
    most = max(MOST_IN_A_ROW, shape.sum() / spacing_cells**2)
    spacing_cells = min(spacing_cells, round(2 * max(greatest_depth, MIN_PLOT_DEPTH_CELLS)))
    cells: list[tuple[int, int, float]] = []
    while depths.max() >= least_depth and len(cells) < most:
        row, col = divmod(int(depths.argmax()), depths.shape[1])
        cells.append((row, col, float(depths[row, col])))
        cv2.circle(depths, (col, row), spacing_cells, color=0, thickness=cv2.FILLED)
    return cells
