"""The point cloud that a flight delivers."""

from functools import partial
from pathlib import Path

import laspy
import numpy as np
from lazrs import LazrsError

from uavcrop.geo.grid import Grid, Window
from uavcrop.io.points.rewrite import state_as_wkt
from uavcrop.runtime.runner import Runner
from uavcrop.simulate.flights import Flight
from uavcrop.simulate.render import Scene
from uavcrop.simulate.site import CORNER, SITE_CRS
from uavcrop.simulate.streams import Stream
from uavcrop.simulate.surfaces import SHED

# Pulses are drawn tile by tile, so these two sizes are part of what a seed gives.
CELL_M = 0.125
TILE_CELLS = 512

MILLIMETRES_PER_M = 1000
FIRST_OF_ONE_RETURN = 0b001_001
"""LAS 1.2 keeps the return's number in three bits, and the count of returns in the next three."""
PULSES_PER_SECOND = 240_000
SCAN_JITTER_CELLS = 8
RANGING_NOISE_M = 0.02
STRAY_SHARE = 2e-5
STRAY_DISTANCE_M = (15, 60)

OPEN_STOPPING = 0.92
"""The share of pulses that full green cover stops, unless its canopy is closed."""
OPEN_DEPTH = 0.4
"""How far a pulse may go into a plant before it returns, as a share of the plant's height."""
CLOSED_DEPTH = 0.03
"""The same for a closed canopy, whose top is then nearly as smooth as soil."""


def write_cloud(flight: Flight, path: Path, density: float, runner: Runner) -> None:
    """Write unclassified LAS 1.2 with single returns, as a DJI L1 delivers it.

    Args:
        flight: The flight.
        path: The .laz file to write.
        density: Points per square metre.
        runner: Who works on the tiles.
    """
    header = laspy.LasHeader(point_format=1, version="1.2")
    header.scales = np.full(3, 1 / MILLIMETRES_PER_M)
    header.offsets = np.array([*CORNER, 0])
    state_as_wkt(header, SITE_CRS)

    grid = flight.scene.site.grid(CELL_M)
    scan = partial(_scan_tile, flight, grid, density)
    try:
        with laspy.open(path, "w", header=header) as writer:
            for millimetres in runner.map(scan, grid.window.tiles(TILE_CELLS), "Point cloud"):
                count = millimetres.shape[1]
                points = laspy.ScaleAwarePointRecord.zeros(count, header=header)
                points.X, points.Y, points.Z = millimetres
                points.array["bit_fields"] = FIRST_OF_ONE_RETURN
                pulse_numbers = writer.header.point_count + np.arange(count)
                points.gps_time = pulse_numbers / PULSES_PER_SECOND
                writer.write_points(points)
    except LazrsError as error:
        raise OSError(str(error)) from error


def _scan_tile(flight: Flight, grid: Grid, density: float, window: Window) -> np.ndarray:
    """int32 rows of x, y and z, in millimetres."""
    scene = flight.scene
    part = grid.part(window)
    count = round(density * window.height * window.width * CELL_M**2)
    if not count:
        return np.zeros((3, 0), np.int32)
    random = Stream.LASER.random(scene.seed, scene.flight, window.row, window.col)

    # Scan lines run from west to east, one below the other.
    pulses = np.arange(count)
    step_cells = (CELL_M * density**0.5) ** -1
    jitter = random.random(count, np.float32) * SCAN_JITTER_CELLS
    rows = (pulses + 0.5) * (window.height / count)
    columns = (pulses * step_cells + jitter) % window.width
    x, y = part.locate(columns, rows, part.crs)

    whole_columns = np.minimum(columns.astype(np.int32), window.width - 1)
    cells = rows.astype(np.int32) * window.width + whole_columns
    z = scene.site.ground(x.astype(np.float32), y.astype(np.float32))
    z += _return_heights(scene, part, cells, random)
    z += flight.cloud_lift_m + RANGING_NOISE_M * random.standard_normal(count, np.float32)

    strays = random.integers(count, size=random.binomial(count, STRAY_SHARE))
    directions = random.choice([-1, 1], len(strays))
    z[strays] += directions * random.uniform(*STRAY_DISTANCE_M, len(strays))

    east_m, north_m = flight.heights_shift_m
    metres = np.stack([x + east_m, y + north_m, z])
    return np.asarray(metres * MILLIMETRES_PER_M, np.int32)


def _return_heights(
    scene: Scene, part: Grid, cells: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """How far above the soil each pulse returns. `cells` index the flattened grid."""
    cover = scene.cover(part)
    is_roof = cover.kind == SHED
    is_closed = scene.is_closed[cover.kind]

    stopping = OPEN_STOPPING * np.sqrt(cover.fraction)
    stopping[is_roof | is_closed] = 1
    is_stopped = random.random(len(cells), np.float32) < stopping.ravel()[cells]

    deepest = np.full(part.shape, OPEN_DEPTH, np.float32)
    deepest[is_closed] = CLOSED_DEPTH
    deepest[is_roof] = 0
    # The cube keeps most returns near the top.
    depth = deepest.ravel()[cells] * random.random(len(cells), np.float32) ** 3
    return np.asarray(is_stopped * cover.height_m.ravel()[cells] * (1 - depth))
