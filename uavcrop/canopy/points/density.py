"""How densely a cloud samples the land, and the cell size that follows from that."""

import math

import numpy as np

from uavcrop.canopy.points.store import TileStore
from uavcrop.geo.grid import Grid
from uavcrop.io.points.cloud import Cloud

POINTS_PER_CELL = 2.65
"""This gives the crop mapping paper's cells of 7 cm at its 540 points per m²."""
USUAL_SIZES = (1, 1.5, 2, 2.5, 3, 4, 5, 7, 10)
SMALLEST_CELL_M = 0.01
POINTS_PER_COVER_CELL = 12
"""By Poisson's law, chance leaves only six in a million of such cells empty."""
SAMPLED_POINTS = 1_000_000
"""What a description measures the density on, to bound its memory."""


def default_resolution(density: float) -> float:
    """The cell size in metres. It is a usual one, so that the flights of a season share a grid.

    Args:
        density: Points per m².
    """
    exact = math.sqrt(POINTS_PER_CELL / density)
    decade = 10.0 ** math.floor(math.log10(exact))
    nearest = min(USUAL_SIZES, key=lambda size: abs(math.log(size * decade / exact)))
    return max(round(nearest * decade, 6), SMALLEST_CELL_M)


def typical_density(store: TileStore) -> float:
    """Points per m² around a typical point: the median of three squares of middling fullness.

    Args:
        store: The cloud.
    """
    squares, counts = store.squares()
    by_fullness = np.argsort(counts)
    ranks = counts.sum() * np.array([0.3, 0.5, 0.7])
    typical = by_fullness[np.searchsorted(np.cumsum(counts[by_fullness]), ranks)]
    densities = []
    for square in np.unique(typical):
        # A window just inside the square reads that square and no other.
        grid = Grid.covering(None, store.bounds_of(squares[[square]]), 0.01)
        points = store.slices(grid, grid.window.padded(-2)).load()
        densities.append(_covered_density(points["x"] / 1000, points["y"] / 1000, store.square_m))
    return float(np.median(densities))


def describe_points(cloud: Cloud) -> dict[str, object]:
    """A cloud's density, its default cell size and the number of points in each class.

    It reads every point, since no part of a file need be typical and a short file should show.

    Args:
        cloud: The cloud.
    """
    stride = cloud.count // SAMPLED_POINTS + 1
    class_counts = np.zeros(256, np.int64)
    places = []
    for file in cloud.files:
        for chunk in file.chunks():
            class_counts += np.bincount(np.asarray(chunk.classification), minlength=256)
            x, y, _ = file.metres(chunk[::stride], cloud.crs)
            places.append(np.array([x, y]))
    x, y = np.hstack(places)
    low, high = np.nanpercentile([x, y], [1, 99], axis=1)
    side_m = float(np.max(high - low)) + 1
    density = _covered_density(x, y, side_m) * cloud.count / len(x)
    present = np.flatnonzero(class_counts)
    return {
        "density_per_m2": float(f"{density:.3g}"),
        "default_res_m": default_resolution(density),
        "classes": {int(number): int(class_counts[number]) for number in present},
    }


def _covered_density(x: np.ndarray, y: np.ndarray, side_m: float) -> float:
    """Points per m² of the area that they cover, within a square of about `side_m`."""
    density = len(x) / side_m**2
    for _ in range(5):  # each estimate gives a better cell size for the next
        cell_m = math.sqrt(POINTS_PER_COVER_CELL / density)
        cell_m = max(min(cell_m, side_m), 0.001)
        cols = (x - x.min()) // cell_m
        rows = (y - y.min()) // cell_m
        occupied = len(np.unique(cols * 2**26 + rows))
        density = len(x) / (occupied * cell_m**2)
    return density
