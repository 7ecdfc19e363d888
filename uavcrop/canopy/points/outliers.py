"""Outliers: birds, dust and reflections, far from anything else in the cloud."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from uavcrop.canopy.points.records import GROUND, Frame, cell_of
from uavcrop.canopy.points.store import Slices, TileStore
from uavcrop.runtime.compiled import kernel

# An island of squares is noise if it has fewer points than both of these allow. They are set by
# judgement, to keep the smallest real block of a flight.
ISLAND_SHARE = 0.002
ISLAND_POINTS = 1000

# A tile's voxels reach this many layers above and below its median height. The lower bound
# leaves 50 m for trees on level land, and the upper one bounds the memory.
MIN_HALF_LAYERS = 200
MAX_HALF_LAYERS = 512
MAX_COUNT = 255
"""Voxels count in one byte."""


class Voxels(NamedTuple):
    """How a tile's cells are cut into layers."""

    bottom_mm: float
    """The foot of the lowest layer, from the cloud's origin."""
    layer_mm: float
    """The thickness of a layer."""
    layers: int
    """How many there are."""


@dataclass(frozen=True)
class TileOutliers:
    """The isolated points of one tile, and what is left without them."""

    positions: np.ndarray
    """Where they lie in the store, counted in records."""
    points: np.ndarray
    """Their records."""
    extent_mm: np.ndarray
    """The west, south, east and north of the other points, from the cloud's origin."""
    kept: int
    """The number of other points."""


def without_islands(store: TileStore) -> TileStore:
    """Leave out small groups of squares that lie apart from the rest.

    Args:
        store: The cloud.
    """
    squares, counts = store.squares()
    # Blocks of 2×2 squares, so that one empty square parts nothing.
    rows = _with_gaps_shrunk(squares[:, 0] // 2)
    cols = _with_gaps_shrunk(squares[:, 1] // 2)
    occupied = np.zeros((rows.max() + 1, cols.max() + 1), bool)
    occupied[rows, cols] = True
    islands, _ = ndimage.label(occupied, np.ones((3, 3)))
    island = islands[rows, cols]
    island_points = np.bincount(island, counts)[island]
    enough = min(ISLAND_POINTS, max(ISLAND_SHARE * counts.sum(), 3))
    return store.only((island_points >= enough) | (island_points == island_points.max()))


def _with_gaps_shrunk(lines: np.ndarray) -> np.ndarray:
    """Renumber rows or columns with one empty line for any gap, so that a far outlier is cheap."""
    distinct, place = np.unique(lines, return_inverse=True)
    advances = np.minimum(np.diff(distinct, prepend=distinct[0]), 2)
    return np.asarray(np.cumsum(advances)[place])


def tile_outliers(
    slices: Slices, layer_mm: float, support: int, trust_ground: bool
) -> TileOutliers:
    """Find the points of a tile that have too few others near them.

    Args:
        slices: The tile, with a halo of one cell.
        layer_mm: The least thickness of a voxel, in millimetres.
        support: How many points the 27 voxels around a point must hold, itself included.
        trust_ground: Keep every point that is classed as ground.
    """
    points = slices.load()
    voxels = _voxels_for(points, layer_mm)
    support = min(support, MAX_COUNT)
    isolated, extent, kept = _isolated(points, slices.frame, voxels, support, trust_ground)
    indexes = np.flatnonzero(isolated)
    return TileOutliers(slices.positions(indexes), points[indexes], extent, kept)


def _voxels_for(points: np.ndarray, layer_mm: float) -> Voxels:
    sample = points["z"][:: len(points) // 999 + 1] if len(points) else np.zeros(1)
    low, middle, high = np.percentile(sample, [2, 50, 98])
    relief = high - low
    half = min(max(relief / layer_mm, MIN_HALF_LAYERS), MAX_HALF_LAYERS)
    layer_mm = max(layer_mm, relief / half)
    return Voxels(float(middle - half * layer_mm), float(layer_mm), int(2 * half))


@kernel
def _count_voxels(
    points: np.ndarray, frame: Frame, voxels: Voxels
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points in each cell and layer, then each point's cell and layer, or -1 for none."""
    # An empty layer at each end gives every layer two neighbours.
    counts = np.zeros((frame.height * frame.width, voxels.layers + 2), np.uint8)
    cells = np.empty(len(points), np.int32)
    layers = np.empty(len(points), np.int16)
    for i in range(len(points)):
        cell = cell_of(points[i], frame)
        level = (points[i]["z"] - voxels.bottom_mm) / voxels.layer_mm
        layer = int(level) + 1 if 0 <= level < voxels.layers else -1
        cells[i] = cell
        layers[i] = layer
        if cell >= 0 and layer > 0 and counts[cell, layer] < MAX_COUNT:
            counts[cell, layer] += 1
    return counts, cells, layers


@kernel
def _isolated(
    points: np.ndarray, frame: Frame, voxels: Voxels, support: int, trust_ground: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Which points of the tile's core are isolated, then the extent and number of the others."""
    counts, cells, layers = _count_voxels(points, frame, voxels)
    core = np.zeros((frame.height, frame.width), np.bool_)
    core[1:-1, 1:-1] = True
    in_core = core.ravel()
    isolated = np.zeros(len(points), np.bool_)
    kept = 0
    west = south = 2**40
    east = north = -(2**40)
    for i in range(len(cells)):
        cell = int(cells[i])
        if cell < 0 or not in_core[cell]:
            continue
        point = points[i]
        layer = layers[i]
        around = int(counts[cell, layer]) if layer > 0 else 0
        if 0 < around < support:  # most points have support enough in their own voxel
            around = 0
            for rows_away in range(-1, 2):
                middle = cell + rows_away * frame.width
                around += counts[middle - 1 : middle + 2, layer - 1 : layer + 2].sum()
        if around < support and not (trust_ground and point["kind"] == GROUND):
            isolated[i] = True
            continue
        kept += 1
        west = min(west, point["x"])
        south = min(south, point["y"])
        east = max(east, point["x"])
        north = max(north, point["y"])
    return isolated, np.array([west, south, east, north]), kept
