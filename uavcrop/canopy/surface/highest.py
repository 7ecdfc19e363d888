"""One tile of canopy height from its points."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import special

from uavcrop.canopy.dtm.terrain import FOOT, TOP, Surface, height_above, position_in, resample
from uavcrop.canopy.points.records import Frame, cell_of
from uavcrop.canopy.points.store import Slices
from uavcrop.canopy.surface.tin import triangulated
from uavcrop.runtime.compiled import kernel

TOP_LAYER_DEVIATIONS = 4.0
"""Returns this near a cell's highest may be from one surface, since noise spans ±2 deviations."""

_COUNTS = np.arange(1, 4097)
_BLOM = special.ndtri((_COUNTS - 0.375) / (_COUNTS + 0.25))
EXPECTED_MAXIMUM = np.append(np.nan, _BLOM).astype(np.float32)
"""Of n draws from a standard normal distribution, by Blom's formula. Of none it is NaN."""

# How tall a return may be against the crop beside it, and still be part of it. They were chosen
# by trial on synthetic terraces, to keep most of a crop and little of a sloping bank.
LEAST_OF_CROP = 0.6
MOST_OF_CROP = 1.4


@dataclass(frozen=True)
class CanopyTask:
    """All that a worker needs for one tile."""

    slices: Slices
    """The points of the tile and its halo."""
    halo: int
    """The halo's width, in cells."""
    reach: int
    """How far an empty cell looks for values, in cells."""
    riser_reach: int
    """How far a cell beside a step looks for the crop, in cells. It is 0 if there is no step."""
    surface: Surface
    """The ground under the tile and its halo."""
    noise_m: float
    """The standard deviation of returns from bare ground."""
    tin: bool
    """Whether to interpolate on triangles."""
    with_ground: bool
    """Whether the ground's height is wanted too."""


def canopy_tile(task: CanopyTask) -> tuple[np.ndarray, np.ndarray | None]:
    """The canopy's height, which is NaN where there are no points, and the ground's, in metres.

    Args:
        task: The tile. Only its core is returned.
    """
    frame = task.slices.frame
    points = task.slices.load()
    cells, heights = _placed(points, frame, task.surface)
    tops = _tops(cells, heights, frame, task.noise_m, EXPECTED_MAXIMUM)
    if task.riser_reach:
        over_foot = heights_over_foot(points, cells, frame, task.surface)
        at_step = np.isfinite(over_foot)
        crop = _filled(np.where(at_step, np.nan, tops), task.riser_reach, at_step)
        tops = with_crops_at_feet(tops, over_foot, crop)
    canopy = _filled(tops, task.reach, np.isnan(tops))
    if task.tin:
        measured = np.isfinite(tops)
        highest = _highest_points(cells, heights, tops.size)[measured.ravel()]
        on_triangles = triangulated(points[highest], tops[measured], frame, task.reach)
        canopy = np.where(np.isnan(on_triangles) | np.isnan(canopy), canopy, on_triangles)

    core = np.s_[task.halo : -task.halo, task.halo : -task.halo]
    ground = resample(task.surface, frame)[core] if task.with_ground else None
    return np.maximum(canopy[core], 0), ground


@kernel
def _placed(points: np.ndarray, frame: Frame, surface: Surface) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cell, or -1, and its height. Short loops are far faster than one long one."""
    cells = np.empty(len(points), np.int32)
    for i in range(len(points)):
        cells[i] = cell_of(points[i], frame)
    ground, ground_frame = surface
    heights = np.empty(len(points), np.float32)
    for i in range(len(points)):
        if cells[i] >= 0:
            heights[i], _ = height_above(points[i], ground, ground_frame)
    return cells, heights


@kernel
def _highest_points(cells: np.ndarray, heights: np.ndarray, size: int) -> np.ndarray:
    highest = np.full(size, -1, np.int32)
    for i, cell in enumerate(cells):
        if cell >= 0 and (highest[cell] < 0 or heights[i] > heights[highest[cell]]):
            highest[cell] = i
    return highest


@kernel
def _tops(
    cells: np.ndarray, heights: np.ndarray, frame: Frame, noise_m: float, expected: np.ndarray
) -> np.ndarray:
    """Each cell's greatest height, less what noise adds."""
    size = frame.height * frame.width
    tops = np.full(size, -np.inf, np.float32)
    for i in range(len(cells)):
        if cells[i] >= 0:
            tops[cells[i]] = max(tops[cells[i]], heights[i])

    near_top = np.zeros(size, np.int32)
    for i in range(len(cells)):
        cell = int(cells[i])
        if cell >= 0:
            near_top[cell] += heights[i] >= tops[cell] - TOP_LAYER_DEVIATIONS * noise_m
    for cell, count in enumerate(near_top):
        tops[cell] -= noise_m * expected[min(int(count), len(expected) - 1)]
    return tops.reshape((frame.height, frame.width))


def _filled(tops: np.ndarray, reach: int, wanted: np.ndarray) -> np.ndarray:
    """The wanted cells take the mean of the smallest square around them that holds a value."""
    known = np.isfinite(tops)
    sums = cv2.integral(np.where(known, tops, 0), sdepth=cv2.CV_64F)
    counts = cv2.integral(known.astype(np.uint8))
    return _means_around(tops, wanted, sums, counts, reach)


@kernel
def _means_around(
    tops: np.ndarray, wanted: np.ndarray, sums: np.ndarray, counts: np.ndarray, reach: int
) -> np.ndarray:
    height, width = tops.shape
    filled = tops.copy()
    for row, col in np.argwhere(wanted):
        radius = 0
        while radius < reach:
            radius = min(radius + radius // 4 + 1, reach)
            top = max(row - radius, 0)
            bottom = min(row + radius + 1, height)
            left = max(col - radius, 0)
            right = min(col + radius + 1, width)
            count = _box_sum(counts, top, bottom, left, right)
            if count:
                filled[row, col] = _box_sum(sums, top, bottom, left, right) / count
                break
    return filled


@kernel
def _box_sum(integral: np.ndarray, top: int, bottom: int, left: int, right: int) -> float:
    to_bottom = integral[bottom, right] - integral[bottom, left]
    return float(to_bottom - integral[top, right] + integral[top, left])


def riser_reach(surface: Surface, cell_m: float) -> int:
    """How many cells it takes to get clear of a step, or 0 if the ground has none.

    Args:
        surface: The ground.
        cell_m: The side of the canopy's cells.
    """
    if not (surface.cells[..., TOP] > surface.cells[..., FOOT]).any():
        return 0
    # A step marks one or two of the ground's cells on each side.
    return math.ceil(2 * surface.frame.cell_mm / 1000 / cell_m)


@kernel
def heights_over_foot(
    points: np.ndarray, cells: np.ndarray, frame: Frame, surface: Surface
) -> np.ndarray:
    """Each cell's highest return in metres above the foot of its step. It is NaN away from steps.

    Args:
        points: A tile's records.
        cells: The flat index of each one's cell, or -1.
        frame: The tile.
        surface: The ground under it.
    """
    ground, ground_frame = surface
    highest_mm = np.full(frame.height * frame.width, np.iinfo(np.int32).min, np.int32)
    for i in range(len(points)):
        if cells[i] >= 0:
            highest_mm[cells[i]] = max(highest_mm[cells[i]], points[i]["z"])

    ground_cols = np.empty(frame.width, np.int64)
    for col in range(frame.width):
        _, across = position_in(ground_frame, frame, 0, col)
        ground_cols[col] = min(int(across), ground_frame.width - 1)
    heights = np.full((frame.height, frame.width), np.nan, np.float32)
    for row in range(frame.height):
        down, _ = position_in(ground_frame, frame, row, 0)
        ground_row = min(int(down), ground_frame.height - 1)
        for col, ground_col in enumerate(ground_cols):
            foot = ground[ground_row, ground_col, FOOT]
            if ground[ground_row, ground_col, TOP] > foot:
                heights[row, col] = highest_mm[row * frame.width + col] * 0.001 - foot
    return heights


def with_crops_at_feet(tops: np.ndarray, over_foot: np.ndarray, crop: np.ndarray) -> np.ndarray:
    """Canopy heights that are measured from the foot of a step where a crop stands there.

    Args:
        tops: Each cell's height in metres. Beside a step it is measured from the step's top.
        over_foot: The result of `heights_over_foot`.
        crop: The height in metres of the nearest cells that are clear of steps.
    """
    is_like_crop = (over_foot > LEAST_OF_CROP * crop) & (over_foot < MOST_OF_CROP * crop)
    fits_better = np.abs(over_foot - crop) < np.abs(tops - crop)
    return np.where(is_like_crop & fits_better, over_foot, tops)
