"""Passes over the points that give a level for each cell, in metres above the cloud's origin."""

from collections.abc import Callable
from functools import partial

import numpy as np

from uavcrop.canopy.dtm.terrain import SLOPE_ALLOWANCE, Surface, height_above, surface_under
from uavcrop.canopy.points.clean import CleanCloud, tile_side
from uavcrop.canopy.points.records import GROUND, Frame, cell_of
from uavcrop.canopy.points.store import Slices
from uavcrop.geo.grid import Grid, Window
from uavcrop.runtime.compiled import kernel
from uavcrop.runtime.runner import Runner

MAX_NOISE_M = 0.1
"""CleanCloud scanners range to a few centimetres. Any more scatter is that of the land itself."""

Arguments = tuple[object, ...]
TileMeasure = Callable[..., tuple[np.ndarray, ...]]


def measure_cells(
    clean: CleanCloud,
    grid: Grid,
    runner: Runner,
    measure: TileMeasure,
    arguments: Callable[[Window], Arguments] = lambda _: (),
) -> list[np.ndarray]:
    """Run a kernel over every tile, and join its results into float32 arrays of the grid's shape.

    Args:
        clean: The points.
        grid: The cells, in working metres.
        runner: Works on the tiles.
        measure: Takes a tile's records, its frame and any further arguments. It returns arrays
            with a value for each of the tile's cells.
        arguments: Gives those further arguments for a tile.
    """
    windows = grid.window.tiles(tile_side(grid, clean.density))
    tasks = [(clean.store.slices(grid, window), arguments(window)) for window in windows]
    tiles = runner.map(partial(_measure_tile, measure), tasks, "Ground")
    wholes: list[np.ndarray] = []
    for window, parts in zip(windows, tiles, strict=True):
        if not wholes:
            wholes = [np.empty(grid.shape, np.float32) for _ in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[window.slices] = part.reshape(window.height, window.width)
    return wholes


def _measure_tile(measure: TileMeasure, task: tuple[Slices, Arguments]) -> tuple[np.ndarray, ...]:
    slices, arguments = task
    return measure(slices.load(), slices.frame, *arguments)


def lowest_and_classed(
    clean: CleanCloud, grid: Grid, runner: Runner
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's lowest return, and the mean of those classed as ground. NaN stands for none.

    Args:
        clean: The points.
        grid: The cells, in working metres.
        runner: Works on the tiles.
    """
    lowest, classed = measure_cells(clean, grid, runner, _lowest_and_classed)
    return lowest, classed


@kernel
def _lowest_and_classed(points: np.ndarray, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    size = frame.height * frame.width
    lowest_mm = np.full(size, np.inf)
    ground_sums_mm = np.zeros(size)
    ground_counts = np.zeros(size)
    for point in points:
        cell = cell_of(point, frame)
        if cell >= 0:
            lowest_mm[cell] = min(lowest_mm[cell], point["z"])
            if point["kind"] == GROUND:
                ground_sums_mm[cell] += point["z"]
                ground_counts[cell] += 1
    lowest_mm[np.isinf(lowest_mm)] = np.nan
    return lowest_mm / 1000, ground_sums_mm / ground_counts / 1000


def mean_ground(
    clean: CleanCloud,
    grid: Grid,
    runner: Runner,
    provisional: np.ndarray,
    tolerance_m: float | None,
) -> tuple[np.ndarray, float]:
    """The mean of each cell's ground points, with the slope taken out, and their noise in metres.

    Args:
        clean: The points.
        grid: The cells, in working metres.
        runner: Works on the tiles.
        provisional: A first estimate of the ground in every cell, in metres.
        tolerance_m: Ground points are those this near it. With None, they are those of class 2.
    """

    def arguments(window: Window) -> Arguments:
        surface = surface_under(grid.part(window), provisional, grid, clean.store.origin)
        return surface, tolerance_m is None, tolerance_m or 0.0

    offsets, spreads = measure_cells(clean, grid, runner, _residuals, arguments)
    noise_m = float(np.nanmedian(spreads)) if np.isfinite(spreads).any() else 0.0
    return provisional + offsets, min(noise_m, MAX_NOISE_M)


@kernel
def _residuals(
    points: np.ndarray, frame: Frame, surface: Surface, by_class: bool, tolerance_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of the ground points' heights above a surface."""
    ground, ground_frame = surface
    size = frame.height * frame.width
    sums = np.zeros(size)
    squares = np.zeros(size)
    counts = np.zeros(size)
    for point in points:
        cell = cell_of(point, frame)
        if cell < 0 or (by_class and point["kind"] != GROUND):
            continue
        above, rise = height_above(point, ground, ground_frame)
        if by_class or abs(above) <= tolerance_m + SLOPE_ALLOWANCE * rise:
            sums[cell] += above
            squares[cell] += above * above
            counts[cell] += 1
    variances = np.maximum(squares - sums**2 / counts, 0) / (counts - 1)
    return sums / counts, np.sqrt(variances)
