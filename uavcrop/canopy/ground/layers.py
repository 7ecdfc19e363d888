"""The lowest layer of returns in each cell. Where the soil was hit, that layer is the soil."""

import math
from dataclasses import dataclass

import numpy as np

from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.geometry import rises
from uavcrop.canopy.ground.levels import MAX_NOISE_M, Arguments, measure_cells
from uavcrop.canopy.points.clean import CleanCloud
from uavcrop.canopy.points.records import Frame, cell_of, locate
from uavcrop.geo.grid import Grid, Window
from uavcrop.runtime.compiled import kernel
from uavcrop.runtime.runner import Runner

MIN_NOISE_M = 0.005
"""Below this, the rounding of stored heights would decide what a layer holds."""
LOWEST_DEVIATIONS = 1.5
"""The lowest of ten normal draws lies about this far below their mean."""
LAYER_DEVIATIONS = 2.2
"""A layer reaches this far either way, and so holds 97% of a hard surface's returns."""
LAYER_SPREAD = 0.915
"""What is left of a normal distribution's spread within that reach."""
BEND_QUARTILE = 0.78
"""The lower quartile of |a - 2b + c| for normal draws, in their standard deviations."""
MEAN_SHIFTS = 3
USUAL_NOISE_M = 0.02
"""Assumed where no ground shows the noise. Drone scanners range to 2 or 3 cm."""
SOIL_BAND_M = 2 * USUAL_NOISE_M
"""Returns from the soil lie this near it."""
PROFILE_POINTS = 32
"""In a fuller cell, a sample of about this many returns gives the shape of them all."""
LEAST_SCATTER_M = 0.001
"""Heights are rounded to this, so less scatter has no shape."""
PARTS = 4
"""Each side of a cell is cut into so many parts. Returns in one part are close neighbours."""


@dataclass(frozen=True)
class Layers:
    """Arrays with a value for each cell. Heights are metres, and NaN where there is no return."""

    cell_m: float
    """The side of a cell."""
    noise_m: float
    """The ranging noise that set the layers' thickness."""
    level: np.ndarray
    """The middle of the lowest layer, above the cloud's origin."""
    spread: np.ndarray
    """The standard deviation of its returns."""
    in_layer: np.ndarray
    """The number of its returns."""
    above_layer: np.ndarray
    """The number of returns in a layer as thick just above."""
    lowest: np.ndarray
    """The lowest return, with the slope taken out, above the cloud's origin."""
    over_lowest: np.ndarray
    """How far above it the next return lies, beyond `SOIL_BAND_M`. It is infinite for none."""
    mean: np.ndarray
    """The mean of all the cell's returns, above the cloud's origin."""
    scatter: np.ndarray
    """Their standard deviation, with the slope taken out."""
    skewness: np.ndarray
    """Negative where they thin out downward, as they do in foliage."""
    nugget: np.ndarray
    """The part of the scatter that is found even between close neighbours."""

    def noise_on(self, is_ground: np.ndarray) -> float:
        """The standard deviation of returns from the ground, in metres.

        Args:
            is_ground: The cells whose lowest layer is the ground.
        """
        typical_count = np.median(self.in_layer[is_ground]) if is_ground.any() else 0
        if typical_count < 2:  # one return has no spread
            return min(self.noise_m, USUAL_NOISE_M)
        well_hit = is_ground & (self.in_layer >= typical_count)
        return min(self.noise_m, float(np.median(self.spread[well_hit])) / LAYER_SPREAD)


def measure_layers(clean: CleanCloud, grid: Grid, lowest: np.ndarray, runner: Runner) -> Layers:
    """Find each cell's lowest layer, in one pass over the points.

    Args:
        clean: The points.
        grid: The cells, in working metres.
        lowest: Each cell's lowest return, in metres above the cloud's origin.
        runner: Works on the tiles.
    """
    cell_m = float(grid.transform.a)
    southward, eastward = rises(fill_voids(lowest))
    points_per_cell = clean.density * cell_m**2
    noise_m = _ranging_noise(lowest, points_per_cell)
    sampled_share = PROFILE_POINTS / points_per_cell

    def arguments(window: Window) -> Arguments:
        slopes = southward[window.slices].flatten(), eastward[window.slices].flatten()
        return *slopes, noise_m, sampled_share

    return Layers(cell_m, noise_m, *measure_cells(clean, grid, runner, _layers, arguments))


def _ranging_noise(lowest: np.ndarray, points_per_cell: float) -> float:
    """From how the lowest return varies between neighbours, whether a crop stands there or not."""
    bends = np.abs(np.diff(lowest, 2, axis=1))
    if not np.isfinite(bends).any():
        return MIN_NOISE_M
    spread_of_lowest = np.nanpercentile(bends, 25) / BEND_QUARTILE
    # The least of n normal draws varies less than one draw does, by about this factor.
    narrowing = np.sqrt(1 + 0.95 * np.log(points_per_cell))
    return float(np.clip(spread_of_lowest * narrowing, MIN_NOISE_M, MAX_NOISE_M))


@kernel
def _layers(
    points: np.ndarray,
    frame: Frame,
    southward: np.ndarray,
    eastward: np.ndarray,
    noise_m: float,
    sampled_share: float,
) -> tuple[np.ndarray, ...]:
    """The arrays of `Layers` for one tile, in order."""
    size = frame.height * frame.width
    cells = np.empty(len(points), np.int32)
    parts = np.empty(len(points), np.int8)
    heights = np.empty(len(points), np.float32)
    lowest = np.full(size, np.inf, np.float32)
    kept = 0
    for point in points:
        cell = cell_of(point, frame)
        if cell < 0:
            continue
        down, across = locate(point, frame)
        down -= math.floor(down)
        across -= math.floor(across)
        tilt = southward[cell] * (down - 0.5) + eastward[cell] * (across - 0.5)
        cells[kept] = cell
        # The sample is drawn by position, so that it is the same in any order and any tile.
        is_sampled = (point["x"] * 7 + point["y"] * 13) % 64 < 64 * sampled_share
        parts[kept] = int(down * PARTS) * PARTS + int(across * PARTS)
        parts[kept] |= is_sampled - 1  # -1 if it is not. A branch here could not be foreseen
        heights[kept] = point["z"] * 0.001 - tilt
        lowest[cell] = min(lowest[cell], heights[kept])
        kept += 1
    cells = cells[:kept]
    heights = heights[:kept]

    # The lowest return lies some deviations below the ground, so the level climbs by mean shift.
    level = lowest + np.float32(LOWEST_DEVIATIONS * noise_m)
    reach = np.float32(LAYER_DEVIATIONS * noise_m)
    for _ in range(MEAN_SHIFTS):
        shift, spread, in_layer, above_layer = _layer_around(level, reach, cells, heights)
        level += shift

    over_lowest = np.full(size, np.inf, np.float32)
    for i in range(kept):
        over = heights[i] - lowest[cells[i]]
        over_lowest[cells[i]] = min(over_lowest[cells[i]], over if over > SOIL_BAND_M else np.inf)
    lowest[np.isinf(lowest)] = np.nan
    mean, scatter, skewness, nugget = _profile(level, cells, parts, heights)
    return (
        level,
        spread,
        in_layer,
        above_layer,
        lowest,
        over_lowest,
        mean,
        scatter,
        skewness,
        nugget,
    )


@kernel
def _profile(
    level: np.ndarray, cells: np.ndarray, parts: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The mean, scatter, skewness and nugget of each cell's returns. A part of -1 is left out."""
    part_counts, part_sums = np.zeros((2, len(level), PARTS * PARTS), np.float32)
    squares, cubes = np.zeros((2, len(level)))
    for i in range(len(cells)):
        if parts[i] >= 0:
            cell = cells[i]
            offset = np.float64(heights[i] - level[cell])
            part_counts[cell, parts[i]] += 1
            part_sums[cell, parts[i]] += offset
            squares[cell] += offset * offset
            cubes[cell] += offset * offset * offset

    counts = part_counts.sum(axis=1)
    mean = part_sums.sum(axis=1) / counts
    scatter = np.sqrt(np.maximum(squares / counts - mean**2, 0))
    third_moment = cubes / counts - 3 * mean * scatter**2 - mean**3
    skewness = np.where(
        (counts > 2) & (scatter > LEAST_SCATTER_M), third_moment / scatter**3, np.nan
    )
    # The variance within the parts, as in an analysis of variance.
    between_parts = (part_sums**2 / np.maximum(part_counts, np.float32(1))).sum(axis=1)
    freedom = counts - (part_counts > 0).sum(axis=1)
    within_parts = np.maximum(squares - between_parts, 0)
    nugget = np.where(freedom > 0, np.sqrt(within_parts / freedom), np.nan)
    return level + np.where(counts > 0, mean, 0), scatter, skewness, nugget


@kernel
def _layer_around(
    level: np.ndarray, reach: np.float32, cells: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The mean and spread about `level` of the returns within `reach`, and the two counts."""
    # A cell's four sums lie together, so that one point touches one line of the cache.
    totals = np.zeros((len(level), 4), np.float32)
    sums, squares, in_layer, above_layer = totals.T
    for i in range(len(cells)):
        cell = cells[i]
        offset = heights[i] - level[cell]
        inside = np.float32(abs(offset) < reach)
        sums[cell] += inside * offset
        squares[cell] += inside * offset * offset
        in_layer[cell] += inside
        above_layer[cell] += np.float32((offset >= reach) & (offset < 3 * reach))
    return sums / in_layer, np.sqrt(squares / in_layer), in_layer.copy(), above_layer.copy()
