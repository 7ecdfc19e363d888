"""Tell flight strips apart and level them, so that the higher of two does not read as a crop."""

import logging
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from uavcrop.canopy.points.records import Frame, cell_of, locate
from uavcrop.canopy.points.sorting import (
    MAX_PAUSE_S,
)
from uavcrop.canopy.points.store import Slices, TileStore
from uavcrop.geo.grid import Grid
from uavcrop.runtime.compiled import kernel
from uavcrop.runtime.runner import Runner

log = logging.getLogger(__name__)

CELLS_PER_SQUARE = 16
"""Cells of 1 m in a dense cloud. In a sparse one they are larger, and hold 16 points or more."""
MIN_CELL_POINTS = 3
"""Fewer give no usable variance, and may be outliers."""
SQUARES_PER_PAIR = 6
"""Some 1,500 cells fix an offset to a few millimetres, so the rest of an overlap is not read."""
MIN_CELLS = 20
MAX_APART_CELLS = 0.25
"""Strips that only abut fill the two halves of a cell, 0.5 apart, and differ by its slope."""
MAX_STRIPS_PER_SQUARE = 12
"""The fullest are compared, which bounds the number of pairs."""
LAYER_MM = 250
"""Returns this near a cell's lowest are compared. That is the soil with its noise and slope."""
LEAST_VARIANCE_MM2 = 100
"""No scanner ranges to better than 10 mm, so less scatter in a cell is chance."""
LEAST_OFFSET_MM = 20
"""Strips that agree to within a scanner's noise are left as they are."""
STANDARD_ERRORS = 3
"""A smaller offset may be chance, and counts as none."""

Pair = tuple[int, int]

REVISITED_SHARE = 0.2
"""A scanner that never pauses has begun a new strip when this share of its points fall on land
that it had left. Strips are planned to overlap by at least so much."""


class LowestLayers(NamedTuple):
    """One strip's lowest returns in each cell of a square."""

    means_mm: np.ndarray
    """Their mean height, or NaN if they are too few."""
    variances: np.ndarray
    """The variance of that mean."""
    rows: np.ndarray
    """Their mean row."""
    cols: np.ndarray
    """Their mean column."""


class Overlap(NamedTuple):
    """The cells that two strips both cover."""

    differences_mm: np.ndarray
    """How far the second strip lies above the first."""
    weights: np.ndarray
    """The inverse of each difference's variance, so that bare soil counts most."""


def level_strips(store: TileStore, runner: Runner) -> TileStore:
    """The cloud with each strip raised or lowered to meet the others. Its mean height is kept.

    Args:
        store: The cloud.
        runner: Works on the squares.
    """
    index = store.index
    strips = strips_of(index["moment"], store.square_of_stretch, index["count"])
    if not strips.any():
        return store
    store = replace(store, index=index.copy())
    store.index["strip"] = strips
    offsets = _measure_offsets(store, runner)
    if max(map(abs, offsets.values()), default=0) < LEAST_OFFSET_MM:
        return store

    lifts_mm = _lifts(offsets, np.bincount(strips, index["count"]))
    store.index["lift_mm"] = np.rint(lifts_mm[strips])
    spread_m = np.ptp(lifts_mm) / 1000
    log.info("The flight's strips differ in height by up to %.2f m. They are levelled.", spread_m)
    return store


def _measure_offsets(store: TileStore, runner: Runner) -> dict[Pair, float]:
    """How far the second strip of each overlapping pair lies above the first, in millimetres."""
    overlaps = defaultdict(list)
    for compared in runner.map(_compare, _squares_to_compare(store), "Levelling strips"):
        for pair, overlap in compared.items():
            overlaps[pair].append(overlap)
    offsets = {}
    for pair, parts in overlaps.items():
        whole = Overlap(*np.concatenate(parts, axis=1))
        if len(whole.weights) >= MIN_CELLS:
            offsets[pair] = _offset(whole)
    return offsets


def _squares_to_compare(store: TileStore) -> list[Slices]:
    """For each pair of strips, the squares where both have most points."""
    squares, _ = store.squares()
    shape = (len(squares), store.index["strip"].max() + 1)
    places = (store.square_of_stretch, store.index["strip"])
    counts = sparse.csr_array((store.index["count"], places), shape=shape)
    shared: dict[Pair, Counter[int]] = defaultdict(Counter)
    for square in range(len(squares)):
        entries = slice(counts.indptr[square], counts.indptr[square + 1])
        present = Counter(dict(zip(counts.indices[entries], counts.data[entries], strict=True)))
        fullest = sorted(strip for strip, _ in present.most_common(MAX_STRIPS_PER_SQUARE))
        for first, second in combinations(fullest, 2):
            shared[first, second][square] = min(present[first], present[second])

    chosen: set[int] = set()
    for candidates in shared.values():
        if len(chosen & set(candidates)) < 2 * SQUARES_PER_PAIR:
            chosen.update(square for square, _ in candidates.most_common(SQUARES_PER_PAIR))
    tasks = []
    for square in sorted(chosen):
        bounds = store.bounds_of(squares[[square]])
        grid = Grid.covering(None, bounds, store.square_m / CELLS_PER_SQUARE)
        slices = store.slices(grid, grid.window)
        row, col = squares[square]
        own = (slices.stretches["row"] == row) & (slices.stretches["col"] == col)
        tasks.append(replace(slices, stretches=slices.stretches[own]))
    return tasks


def _compare(slices: Slices) -> dict[Pair, Overlap]:
    """The overlap of each pair of strips in one square."""
    points = slices.load()
    strip_of_point = np.repeat(slices.stretches["strip"], slices.stretches["count"])
    sizes = np.bincount(strip_of_point)
    fullest = np.sort(np.argsort(-sizes)[:MAX_STRIPS_PER_SQUARE])
    layers = {}
    for strip in fullest[sizes[fullest] > 0].tolist():
        layers[strip] = _lowest_layers(points.compress(strip_of_point == strip), slices.frame)
    overlaps = {}
    for first, second in combinations(layers, 2):
        one = layers[first]
        other = layers[second]
        differences = other.means_mm - one.means_mm
        apart = np.hypot(other.rows - one.rows, other.cols - one.cols)
        both = np.isfinite(differences) & (apart < MAX_APART_CELLS)
        weights = 1 / (one.variances + other.variances)
        overlaps[first, second] = Overlap(differences[both], weights[both])
    return overlaps


@kernel
def _lowest_layers(points: np.ndarray, frame: Frame) -> LowestLayers:
    size = frame.height * frame.width
    lowest = np.full(size, np.inf)
    for point in points:
        cell = cell_of(point, frame)
        if cell >= 0:
            lowest[cell] = min(lowest[cell], point["z"])
    counts, sums, squares, rows, cols = np.zeros((5, size))
    for point in points:
        cell = cell_of(point, frame)
        if cell >= 0 and point["z"] < lowest[cell] + LAYER_MM:
            above = point["z"] - lowest[cell]
            down, across = locate(point, frame)
            rows[cell] += down
            cols[cell] += across
            counts[cell] += 1
            sums[cell] += above
            squares[cell] += above * above
    means = np.where(counts >= MIN_CELL_POINTS, sums / counts, np.nan)
    variances = np.maximum(squares / counts - means**2, LEAST_VARIANCE_MM2)
    return LowestLayers(lowest + means, variances / counts, rows / counts, cols / counts)


def _offset(overlap: Overlap) -> float:
    """The weighted median of the differences, or 0 if chance could explain it."""
    differences, weights = overlap
    lower, median, upper = np.percentile(
        differences, [25, 50, 75], weights=weights, method="inverted_cdf"
    )
    effective_cells = weights.sum() ** 2 / np.sum(weights**2)
    # For normal errors, the standard error of a median is about this.
    standard_error = (upper - lower) / np.sqrt(effective_cells)
    return float(median) if abs(median) > STANDARD_ERRORS * standard_error else 0.0


def _lifts(offsets: dict[Pair, float], points_per_strip: np.ndarray) -> np.ndarray:
    """What to add to each strip so that the offsets vanish, by least squares."""
    equations = sparse.lil_array((len(offsets), len(points_per_strip)))
    for row, (first, second) in enumerate(offsets):
        equations[row, first] = 1
        equations[row, second] = -1
    lifts = lsqr(equations.tocsr(), np.array(list(offsets.values())))[0]
    # Each group of strips that overlap keeps its mean height.
    _, group = connected_components(equations.T @ equations, directed=False)
    means = np.bincount(group, lifts * points_per_strip) / np.bincount(group, points_per_strip)
    return np.asarray(lifts - means[group])


def strips_of(moments: np.ndarray, squares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Number the strips from 0, and give each stretch of points its strip.

    Args:
        moments: Each stretch's moment.
        squares: The number of its square.
        counts: Its number of points.
    """
    order = np.argsort(moments, kind="stable")
    distinct, firsts = np.unique(moments[order], return_index=True)
    strips = np.empty(len(moments), np.int64)
    last_seen = np.full(squares.max() + 1, -1)
    strip = 0
    began = distinct[0]
    previous = distinct[0]
    for moment, stretches in zip(distinct, np.split(order, firsts[1:]), strict=True):
        seen = last_seen[squares[stretches]]
        revisited = (seen >= began) & (seen < moment - MAX_PAUSE_S)
        has_turned = np.average(revisited, weights=counts[stretches]) > REVISITED_SHARE
        if has_turned or moment - previous > MAX_PAUSE_S:
            strip += 1
            began = moment
        strips[stretches] = strip
        last_seen[squares[stretches]] = moment
        previous = moment
    return strips
