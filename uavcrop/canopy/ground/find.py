"""From a cloud to its terrain.

A dense cloud's ground is the soil of `labels.py`. A sparse one's is that of SMRF, and a classed
one's is its class 2. The labels overrule either where it lies on a crop.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from skimage.measure import block_reduce

from uavcrop.canopy.dtm.interpolation import fill_voids, fill_voids_by_tin
from uavcrop.canopy.dtm.terrain import NEIGHBOURS, Terrain, steps
from uavcrop.canopy.green import green_score
from uavcrop.canopy.ground.cover import Cover
from uavcrop.canopy.ground.labels import Label
from uavcrop.canopy.ground.layers import measure_layers
from uavcrop.canopy.ground.levels import lowest_and_classed, mean_ground
from uavcrop.canopy.ground.pdal import classed_by_pdal
from uavcrop.canopy.ground.smrf import smrf_ground
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.points.clean import CleanCloud, clean_cloud
from uavcrop.canopy.points.records import GROUND, PointTest, one_of
from uavcrop.canopy.points.store import store_cloud
from uavcrop.canopy.points.strips import level_strips
from uavcrop.canopy.result import NoGroundError
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.io.points.cloud import Cloud
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import CUT_CLOUD
from uavcrop.runtime.runner import Runner

log = logging.getLogger(__name__)

DENSE_FROM = 8.0
"""Points per m². A cell of 1 m then holds enough to show a layer."""
FINE_FROM = 60.0
"""Points per m². A cell of `FINE_CELL_M` then holds 15."""
FINE_CELL_M = 0.5
COARSE_CELL_M = 1.0
CELL_SPACINGS = 0.7
"""In a very sparse cloud, cells this wide seldom hold two points, so that few points are lost."""
JOINED_CELL_POINTS = 12
"""For their layers, a sparse cloud's cells are joined until they hold this many."""
MAX_JOINED_CELL_M = 3.0
"""In a wider cell, the land's own relief hides the shape of a crop's returns."""
IMAGE_TILE = 256

# How far from the ground a ground point may be. The ground between two points is less sure the
# further apart they are. These are set by judgement, and checked on the ISPRS samples.
LEAST_TOLERANCE_M = 0.1
TOLERANCE_PER_SPACING = 0.3
MOST_TOLERANCE_M = 0.5
DENSE_TOLERANCE_M = 0.06
TOLERANCE_DEVIATIONS = 3


@dataclass(frozen=True)
class Found:
    """A cloud's points and its ground."""

    clean: CleanCloud
    terrain: Terrain
    """With its voids filled. Its heights are NaN if no ground was seen."""
    method: str
    """How it was found, as the summary names it."""
    point_test: Callable[[], PointTest] | None
    """Makes the test for ground points, if a class says which they are."""
    cover: Cover | None
    """What stands on the ground. None if the cloud is too sparse, or its class is trusted."""


def find_ground(
    cloud: Cloud, options: ChmOptions, scratch: Path, runner: Runner, image: Image | None = None
) -> Found:
    """Decode a cloud and find its ground.

    Args:
        cloud: The cloud.
        options: Its `ground`, `pipeline` and `surface` are used.
        scratch: A folder for working files, which must last as long as the result is used.
        runner: Works on the tiles.
        image: An orthomosaic of the same date.
    """
    store = level_strips(store_cloud(cloud, scratch / "points", runner), runner)
    method: str = options.ground
    if method == "auto":
        method = "classified" if store.has_ground else "find"
    require(
        method != "classified" or store.has_ground,
        f"{cloud} has no points of class 2 (ground), or a file of it has none. Use --ground find.",
    )
    clean = clean_cloud(store, runner, trust_ground=method == "classified")
    grid = _ground_grid(clean)
    classed = clean
    if method == "pdal":
        classed = classed_by_pdal(cloud, clean, options.pipeline, scratch, runner)
    lowest, class_means = lowest_and_classed(classed, grid, runner)
    # Whoever names a class or a program has chosen to trust it, and its voids with it.
    is_checked = options.ground in ("auto", "find")
    cover = _cover(cloud, clean, grid, lowest, image, runner) if is_checked else None

    tolerance_m = LEAST_TOLERANCE_M + TOLERANCE_PER_SPACING * clean.spacing_m
    tolerance_m = min(tolerance_m, MOST_TOLERANCE_M)
    point_test = None
    if method != "find":
        levels, noise_m = mean_ground(classed, grid, runner, fill_voids(class_means), None)
        point_test = partial(_class_test, classed, grid, is_own=method == "classified")
        if cover and (wrong := cover.on_crops(levels)).any():
            _warn_of_class(cloud, wrong.sum() * grid.transform.a**2)
            levels = np.where(wrong, cover.ground, levels)
            method, point_test, noise_m = "corrected", None, min(noise_m, cover.noise_m)
    elif cover and cover.joined == 1 and not cover.is_broken:
        levels, noise_m = cover.ground, cover.noise_m
        tolerance_m = max(TOLERANCE_DEVIATIONS * noise_m, DENSE_TOLERANCE_M, clean.spacing_m / 2)
    else:
        provisional = smrf_ground(lowest, grid.transform.a)
        levels, noise_m = mean_ground(clean, grid, runner, provisional, tolerance_m)
        if cover:
            levels = np.where(
                cover.on_crops(levels) | cover.missed_by(levels), cover.ground, levels
            )

    unknown = np.zeros(grid.shape, bool)
    if cover and method == "find":
        unknown = cover.labelled(Label.UNKNOWN)
        levels = np.where(unknown, np.nan, levels)
    height = fill_voids_by_tin(levels) if options.surface == "tin" else fill_voids(levels)
    seen, covered = _seen_and_covered(levels, lowest, clean.spacing_m / grid.transform.a)
    terrain = Terrain(grid, cloud.origin, height, seen, covered, unknown, noise_m, tolerance_m)
    return Found(clean, terrain, method, point_test, cover)


def stable_ground(cloud: Cloud, scratch: Path, runner: Runner) -> tuple[np.ndarray, Grid]:
    """The ground that another flight can be aligned on: its elevation, and its cells, in metres.

    It is NaN wherever the ground was not seen, and beside steps, which cells cannot place exactly.

    Args:
        cloud: The cloud.
        scratch: A folder for working files.
        runner: Works on the tiles.
    """
    terrain = find_ground(cloud, ChmOptions(), scratch, runner).terrain
    if not terrain.seen.any():
        raise NoGroundError(
            f"{cloud} shows no soil to align it by: it is all closed canopy. "
            "Use ground control points."
        )
    even = terrain.seen & ~steps(terrain.height)
    stable = cv2.erode(even.astype(np.uint8), NEIGHBOURS, borderValue=0) > 0
    elevation = terrain.height.astype(np.float64) + terrain.origin[2]
    return np.where(stable, elevation, np.nan), terrain.grid


def _ground_grid(clean: CleanCloud) -> Grid:
    if clean.density >= FINE_FROM:
        cell_m = FINE_CELL_M
    else:
        half_metres = round(CELL_SPACINGS * clean.spacing_m * 2)
        cell_m = max(COARSE_CELL_M, half_metres / 2)
    grid = Grid.covering(None, clean.bounds, cell_m)
    grid.check_size("The cloud's extent", "ground cells", CUT_CLOUD)
    return grid


def _cover(
    cloud: Cloud,
    clean: CleanCloud,
    grid: Grid,
    lowest: np.ndarray,
    image: Image | None,
    runner: Runner,
) -> Cover | None:
    """None if the cloud is too sparse to tell, and there is no image."""
    joined = 1
    if clean.density < DENSE_FROM:
        joined = math.ceil(math.sqrt(JOINED_CELL_POINTS / clean.density) / grid.transform.a)
        lowest = block_reduce(lowest, joined, np.fmin.reduce, cval=np.nan)
    cells = grid.coarser(joined)
    if cells.transform.a > MAX_JOINED_CELL_M and image is None:
        return None

    green = np.full(cells.shape, np.nan, np.float32)
    if image:
        require(
            image.grid.overlaps(cloud.placed(cells)),
            f"{image} does not overlap {cloud}. Check that both show one site, and their CRS.",
        )
        windows = cells.window.tiles(IMAGE_TILE)
        tiles = [cloud.placed(cells.part(window)) for window in windows]
        greens = runner.map(partial(green_score, image), tiles, "Green cover")
        for window, tile in zip(windows, greens, strict=True):
            green[window.slices] = tile
    return Cover(measure_layers(clean, cells, lowest, runner), green, joined, grid.shape)


def _class_test(classed: CleanCloud, grid: Grid, *, is_own: bool) -> PointTest:
    if is_own:
        return lambda points: np.asarray(points["kind"] == GROUND)
    stored = classed.store.slices(grid, grid.window).load()
    return one_of(stored[stored["kind"] == GROUND])


def _warn_of_class(cloud: Cloud, area_m2: float) -> None:
    log.warning(
        "In %s, class 2 (ground) lies on top of plants over about %.0f m². The ground is found "
        "afresh there. Use --ground classified to trust the class.",
        cloud,
        area_m2,
    )


def _seen_and_covered(
    levels: np.ndarray, lowest: np.ndarray, spacing_cells: float
) -> tuple[np.ndarray, np.ndarray]:
    """A cell within two spacings of a point is empty by chance, and is no void."""
    around = np.ones((2 * int(2 * spacing_cells) + 1,) * 2, np.uint8)
    covered = cv2.morphologyEx(np.isfinite(lowest).view(np.uint8), cv2.MORPH_CLOSE, around) > 0
    return (cv2.dilate(np.isfinite(levels).view(np.uint8), around) > 0) & covered, covered
