"""Write canopy height, and the layers that go with it, tile by tile."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from uavcrop.canopy.dtm.terrain import Terrain
from uavcrop.canopy.ground.find import DENSE_FROM
from uavcrop.canopy.points.clean import CleanCloud, tile_side
from uavcrop.canopy.surface.highest import CanopyTask, canopy_tile, riser_reach
from uavcrop.geo.grid import Grid, Window
from uavcrop.io.points.cloud import Cloud
from uavcrop.io.rasters.geotiff import geotiff_writer
from uavcrop.runtime.runner import Runner

GAP_SPACINGS = 3
"""Chance leaves no wider gap between points, so beyond this nothing was measured."""
TIN_TILE = 384
"""Cells. Triangulation takes far more memory for a point than binning does."""


def write_rasters(
    paths: dict[str, Path],
    cloud: Cloud,
    clean: CleanCloud,
    terrain: Terrain,
    grid: Grid,
    *,
    tin: bool,
    made: dict[str, Any],
    runner: Runner,
) -> None:
    """Write GeoTIFFs in metres.

    Args:
        paths: The file for each layer wanted, of `chm`, `dtm`, `dsm` and `distance_to_ground`.
        cloud: The cloud, for its CRS.
        clean: Its points.
        terrain: The ground under them.
        grid: The cells to write, in working metres.
        tin: Interpolate on triangles, in place of taking each cell's highest return.
        made: The record of how the files were made.
        runner: Works on the tiles.
    """
    side = tile_side(grid, clean.density)
    windows = grid.window.tiles(min(side, TIN_TILE) if tin else side)
    with_ground = "dtm" in paths or "dsm" in paths
    tasks = [_task(clean, terrain, grid, window, tin, with_ground) for window in windows]
    distances = terrain.distance_to_seen()
    unknown = terrain.unknown.astype(np.float32)
    with ExitStack() as files:
        writers = {}
        for name, path in paths.items():
            writer = geotiff_writer(path, cloud.placed(grid), [name], made, unit="m")
            writers[name] = files.enter_context(writer)
        tiles = runner.map(canopy_tile, tasks, "Canopy")
        for window, (canopy, ground) in zip(windows, tiles, strict=True):
            if terrain.is_unknown_near(grid.part(window)):
                canopy[terrain.resampled(unknown, grid, window) > 0.5] = np.nan
            layers = {"chm": canopy}
            if ground is not None:
                ground = np.where(np.isnan(canopy), np.nan, ground + np.float32(cloud.origin[2]))
                layers |= {"dtm": ground, "dsm": ground + canopy}
            if "distance_to_ground" in writers:
                distance = np.maximum(terrain.resampled(distances, grid, window), 0)
                layers["distance_to_ground"] = np.where(np.isnan(canopy), np.nan, distance)
            for name, write in writers.items():
                write(window, layers[name])


def _task(
    clean: CleanCloud, terrain: Terrain, grid: Grid, window: Window, tin: bool, with_ground: bool
) -> CanopyTask:
    reach = max(math.ceil(GAP_SPACINGS * clean.spacing_m / grid.transform.a), 1)
    halo = reach
    if tin:
        reach += 2  # a corner may lie anywhere in its cell
        halo = 2 * reach + 2  # a whole circumcircle
    to_clear_steps = 0
    if clean.density >= DENSE_FROM:  # in a sparser cloud, any rough hillside is full of steps
        surface = terrain.surface(grid.part(window.padded(halo)))
        to_clear_steps = riser_reach(surface, grid.transform.a)
    halo += to_clear_steps
    padded = window.padded(halo)
    return CanopyTask(
        slices=clean.store.slices(grid, padded),
        halo=halo,
        reach=reach,
        riser_reach=to_clear_steps,
        surface=terrain.surface(grid.part(padded)),
        noise_m=terrain.noise_m,
        tin=tin,
        with_ground=with_ground,
    )
