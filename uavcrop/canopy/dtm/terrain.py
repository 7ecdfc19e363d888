"""The ground as a surface, and a point's height above it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from uavcrop.canopy.geometry import distance_to
from uavcrop.canopy.points.records import Frame, PointTest, cell_of, frame_of, locate
from uavcrop.geo.grid import Grid, Window
from uavcrop.runtime.compiled import inlined_kernel, kernel

NEIGHBOURS = np.ones((3, 3), np.uint8)
STEP_M = 0.15
"""A sharper bend between cells is a step. It is several times what ranging noise makes."""
MAX_STEP_CELL_M = 1.0
"""On coarser cells, a bend in a hillside would pass for a step."""
SURFACE_HALO = 3
"""Cells: one to interpolate, one to find a step, and one for its foot and top."""
SLOPE_ALLOWANCE = 1.0
"""Cells of sideways error that a ground point may have, since a level stands for a whole cell."""

# The channels of a surface. A cell's three values lie together, since a point needs them all.
HEIGHT = 0
FOOT = 1
TOP = 2


class Surface(NamedTuple):
    """Part of a terrain, in the form that kernels take."""

    cells: np.ndarray
    """Rows, columns and channels, in metres. The foot and the top are 0 away from steps."""
    frame: Frame
    """Where the cells lie."""


@dataclass(frozen=True)
class Terrain:
    """The ground under a whole cloud."""

    grid: Grid
    """Its cells, in working metres."""
    origin: np.ndarray
    """The cloud's origin: x, y and z in metres."""
    height: np.ndarray
    """Metres above the origin, at the centre of every cell."""
    seen: np.ndarray
    """Where the height was measured and not interpolated."""
    covered: np.ndarray
    """Where the cloud has points."""
    unknown: np.ndarray
    """Where the height cannot be trusted, so that nothing is measured from it."""
    noise_m: float
    """The standard deviation of returns from bare ground."""
    tolerance_m: float
    """How far from the surface a point may be and still count as ground."""

    @property
    def cell_m(self) -> float:
        """The side of a cell."""
        return float(self.grid.transform.a)

    def surface(self, tile: Grid) -> Surface:
        """The part that lies under a tile.

        Args:
            tile: A grid in working metres.
        """
        return surface_under(tile, self.height, self.grid, self.origin)

    def ground_test(self) -> PointTest:
        """A test for lying on this terrain."""
        surface = self.surface(self.grid)
        return lambda points: _on_ground(points, surface, self.unknown.ravel(), self.tolerance_m)

    def resampled(self, values: np.ndarray, grid: Grid, window: Window) -> np.ndarray:
        """Values for this terrain's cells, interpolated at those of a tile.

        Args:
            values: float32, in any unit.
            grid: A grid in working metres.
            window: The tile.
        """
        surface = Surface(values[..., None], frame_of(self.grid, self.grid.window, self.origin))
        return resample(surface, frame_of(grid, window, self.origin))

    def is_unknown_near(self, tile: Grid) -> bool:
        """Whether any cell under or beside a tile has unknown ground.

        Args:
            tile: A grid in working metres.
        """
        window = self.grid.window_of(tile).padded(1).intersection(self.grid.window)
        return bool(self.unknown[window.slices].any())

    def distance_to_seen(self) -> np.ndarray:
        """Metres from each cell to the nearest whose ground was seen."""
        return np.asarray(distance_to(self.seen) * np.float32(self.cell_m))


def surface_under(tile: Grid, height: np.ndarray, grid: Grid, origin: np.ndarray) -> Surface:
    """The part of some ground that lies under a tile.

    Args:
        tile: A grid in working metres.
        height: The ground in metres above the origin, with no gaps.
        grid: The cells of `height`, in working metres.
        origin: The cloud's origin: x, y and z in metres.
    """
    window = grid.window_of(tile).padded(SURFACE_HALO).intersection(grid.window)
    part = np.ascontiguousarray(height[window.slices], np.float32)
    at_step = steps(part) & (grid.transform.a <= MAX_STEP_CELL_M)
    foot = np.where(at_step, cv2.erode(part, NEIGHBOURS), 0)
    top = np.where(at_step, cv2.dilate(part, NEIGHBOURS), 0)
    return Surface(np.dstack([part, foot, top]), frame_of(grid, window, origin))


def steps(height: np.ndarray) -> np.ndarray:
    """The cells beside a terrace riser or a bank, where interpolation would cut the corner.

    Args:
        height: The ground in metres, with no gaps.
    """
    padded = np.pad(height, 1, mode="reflect", reflect_type="odd")
    bend_southward = np.abs(np.diff(padded, 2, axis=0))[:, 1:-1]
    bend_eastward = np.abs(np.diff(padded, 2, axis=1))[1:-1]
    return np.asarray(np.maximum(bend_southward, bend_eastward) > STEP_M)


@inlined_kernel
def _interpolate(cells: np.ndarray, down: float, across: float) -> tuple[float, float]:
    """The bilinear height at a position in cells, and its rise per cell."""
    height, width, _ = cells.shape
    row = max(min(math.floor(down - 0.5), height - 2), 0)
    col = max(min(math.floor(across - 0.5), width - 2), 0)
    below = min(row + 1, height - 1)
    right = min(col + 1, width - 1)
    southward = down - 0.5 - row
    eastward = across - 0.5 - col

    upper_rise = cells[row, right, HEIGHT] - cells[row, col, HEIGHT]
    lower_rise = cells[below, right, HEIGHT] - cells[below, col, HEIGHT]
    upper = cells[row, col, HEIGHT] + eastward * upper_rise
    lower = cells[below, col, HEIGHT] + eastward * lower_rise
    rise_southward = lower - upper
    rise_eastward = upper_rise + southward * (lower_rise - upper_rise)
    return upper + southward * rise_southward, math.sqrt(rise_southward**2 + rise_eastward**2)


@inlined_kernel
def height_above(point: np.void, cells: np.ndarray, frame: Frame) -> tuple[float, float]:
    """A point's height above the ground, and the ground's rise per cell there, both in metres.

    Beside a step, any height between its foot and its top is ground. Interpolation would draw a
    false hedge along every riser.

    Args:
        point: A record.
        cells: The cells of a surface.
        frame: Its frame.
    """
    down, across = locate(point, frame)
    down -= frame.row
    across -= frame.col
    z = point["z"] * 0.001
    row = min(max(int(down), 0), frame.height - 1)
    col = min(max(int(across), 0), frame.width - 1)
    foot = cells[row, col, FOOT]
    top = cells[row, col, TOP]
    if top > foot:
        return z - min(max(z, foot), top), 0.0
    ground, rise = _interpolate(cells, down, across)
    return z - ground, rise


@kernel
def _on_ground(
    points: np.ndarray, surface: Surface, unknown: np.ndarray, tolerance_m: float
) -> np.ndarray:
    cells, frame = surface
    on_ground = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        above, rise = height_above(points[i], cells, frame)
        is_near = abs(above) <= tolerance_m + SLOPE_ALLOWANCE * rise
        on_ground[i] = is_near and not unknown[cell_of(points[i], frame)]
    return on_ground


@kernel
def position_in(source: Frame, target: Frame, row: int, col: int) -> tuple[float, float]:
    """Where the centre of a cell lies in another window, as a fractional row and column.

    Args:
        source: The other window.
        target: The cell's own window.
        row: Its row there.
        col: Its column there.
    """
    south_mm = source.north_mm - target.north_mm + (row + target.row + 0.5) * target.cell_mm
    east_mm = target.west_mm - source.west_mm + (col + target.col + 0.5) * target.cell_mm
    down = south_mm / source.cell_mm - source.row
    across = east_mm / source.cell_mm - source.col
    return min(max(down, 0), source.height), min(max(across, 0), source.width)


@kernel
def resample(surface: Surface, target: Frame) -> np.ndarray:
    """A surface's heights at the centres of another window's cells.

    Args:
        surface: The heights, in any unit.
        target: The other window.
    """
    cells, source = surface
    heights = np.empty((target.height, target.width), np.float32)
    for row in range(target.height):
        for col in range(target.width):
            down, across = position_in(source, target, row, col)
            height, _ = _interpolate(cells, down, across)
            heights[row, col] = height
    return heights
