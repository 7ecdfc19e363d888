"""A first look at the stored points: their density, their outliers and their true extent."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from uavcrop.canopy.points.density import typical_density
from uavcrop.canopy.points.outliers import tile_outliers, without_islands
from uavcrop.canopy.points.records import OUTLIER, PointTest, one_of
from uavcrop.canopy.points.store import TileStore
from uavcrop.geo.grid import Bounds, Grid
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import CUT_CLOUD
from uavcrop.runtime.runner import Runner

# These bound a worker's memory to some 100 MB.
TILE_POINTS = 3_000_000
MAX_TILE_CELLS = 2048
MAX_VOXEL_TILE_CELLS = 192
BLOCK_CELLS = 256
"""Tiles are whole blocks of the GeoTIFF where they can be."""

# A voxel spans a few point spacings, so that a return from a real surface has neighbours in it.
# These are set by judgement, and checked on the ISPRS samples and on simulated flights.
VOXEL_SPACINGS = 3
MIN_VOXEL_M = 1.0
LAYER_SPACINGS = 2
MIN_LAYER_M = 0.25
MIN_SUPPORT = 3
SUPPORT_SHARE = 0.001
"""Of the points in the nine cells around a point, this share must be near its height."""


@dataclass(frozen=True)
class CleanCloud:
    """A cloud on disk, with its outliers marked."""

    store: TileStore
    """The points."""
    density: float
    """Points per m² where there are points."""
    bounds: Bounds
    """The extent without outliers, in working metres."""
    outliers: np.ndarray
    """The records of the isolated points."""
    kept: int
    """How many points are no outliers."""

    @property
    def spacing_m(self) -> float:
        """The typical distance between points."""
        return 1 / math.sqrt(self.density)

    def outlier_test(self) -> PointTest:
        """A test for the outliers among points that are read from the cloud's files again."""
        is_isolated = one_of(self.outliers)
        corners = np.reshape(self.bounds, (2, 2)) - self.store.origin[:2]
        west, south, east, north = np.round(corners.ravel() * 1000)

        def test(points: np.ndarray) -> np.ndarray:
            outside = (points["x"] < west) | (points["x"] > east)
            outside |= (points["y"] < south) | (points["y"] > north)
            return np.asarray((points["kind"] == OUTLIER) | outside | is_isolated(points))

        return test


def tile_side(grid: Grid, density: float) -> int:
    """The side of a tile in cells.

    Args:
        grid: The grid to be tiled, in metres.
        density: Points per m².
    """
    side_m = math.sqrt(TILE_POINTS / density)
    side = min(int(side_m / grid.transform.a), MAX_TILE_CELLS)
    if side >= BLOCK_CELLS:
        return side - side % BLOCK_CELLS
    return max(side, 1)


def clean_cloud(store: TileStore, runner: Runner, *, trust_ground: bool) -> CleanCloud:
    """Measure a cloud, and mark its isolated points as outliers.

    Args:
        store: The cloud.
        runner: Works on the tiles.
        trust_ground: Keep every point that is classed as ground.
    """
    store = without_islands(store)
    density = typical_density(store)
    spacing_m = 1 / math.sqrt(density)
    voxel_m = max(MIN_VOXEL_M, round(VOXEL_SPACINGS * spacing_m))
    squares, _ = store.squares()
    grid = Grid.covering(None, store.bounds_of(squares), voxel_m)
    grid.check_size("The cloud's extent", "ground cells", CUT_CLOUD)

    points_around = density * (3 * voxel_m) ** 2
    work = partial(
        tile_outliers,
        layer_mm=1000 * max(MIN_LAYER_M, LAYER_SPACINGS * spacing_m),
        support=max(MIN_SUPPORT, round(SUPPORT_SHARE * points_around)),
        trust_ground=trust_ground,
    )
    windows = grid.window.tiles(min(tile_side(grid, density), MAX_VOXEL_TILE_CELLS))
    tasks = [store.slices(grid, window.padded(1)) for window in windows]
    tiles = list(runner.map(work, tasks, "Finding outliers"))
    store.mark_outliers(np.concatenate([tile.positions for tile in tiles]))
    kept = sum(tile.kept for tile in tiles)
    require(kept, "The cloud has too few points to tell ground from noise.")

    extents = np.array([tile.extent_mm for tile in tiles])
    west, south = extents[:, :2].min(axis=0) / 1000 + store.origin[:2]
    east, north = (extents[:, 2:].max(axis=0) + 1) / 1000 + store.origin[:2]
    outliers = np.concatenate([tile.points for tile in tiles])
    return CleanCloud(store, density, (west, south, east, north), outliers, kept)
