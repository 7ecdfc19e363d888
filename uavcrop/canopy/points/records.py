"""Points as compact records, and the cell of a grid that each falls in."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uavcrop.geo.grid import Grid, Window
from uavcrop.io.points.file import Chunk, Scaled
from uavcrop.runtime.compiled import kernel

POINT = np.dtype([("x", "i4"), ("y", "i4"), ("z", "i4"), ("kind", "u1")])
"""A position in millimetres from the cloud's origin, and one of the three kinds below."""
OTHER = 0
GROUND = 1
OUTLIER = 2

# Classes of the LAS specification.
UNCLASSIFIED_CLASS = 1
GROUND_CLASS = 2
LOW_NOISE_CLASS = 7
HIGH_NOISE_CLASS = 18
FIRST_WIDE_FORMAT = 6
PACKED_CLASSES = 32
"""Earlier point formats keep the class in the low five bits of the byte of flags."""

KIND_OF_CLASS = np.full(256, OTHER, np.uint8)
KIND_OF_CLASS[GROUND_CLASS] = GROUND
KIND_OF_CLASS[[LOW_NOISE_CLASS, HIGH_NOISE_CLASS]] = OUTLIER

REACH_MM = 2**30
"""About 1,000 km. A point further from the origin does not fit a record, and is an outlier."""

PointTest = Callable[[np.ndarray], np.ndarray]
"""Says of each of some records whether it passes."""


class Frame(NamedTuple):
    """A window of a north-up grid, in the form that kernels take."""

    west_mm: float
    """The whole grid's western edge, from the cloud's origin."""
    north_mm: float
    """The whole grid's northern edge, from the cloud's origin."""
    cell_mm: float
    """The side of a cell."""
    row: int
    """The window's first row."""
    col: int
    """The window's first column."""
    height: int
    """Its number of rows."""
    width: int
    """Its number of columns."""


def frame_of(grid: Grid, window: Window, origin: np.ndarray) -> Frame:
    """Describe a window for kernels.

    Args:
        grid: A north-up grid in working metres.
        window: Part of it, which may reach past its edges.
        origin: The x, y and z that records count from, in metres.
    """
    return Frame(
        west_mm=_millimetres(grid.transform.c - origin[0]),
        north_mm=_millimetres(grid.transform.f - origin[1]),
        cell_mm=_millimetres(grid.transform.a),
        row=window.row,
        col=window.col,
        height=window.height,
        width=window.width,
    )


def _millimetres(metres: float) -> float:
    """Rounded, so that 0.07 m is exactly 70 mm."""
    return round(float(metres) * 1000, 4)


@kernel
def locate(point: np.void, frame: Frame) -> tuple[float, float]:
    """A point's fractional row and column in the whole grid.

    Args:
        point: A record.
        frame: Any window of the grid.
    """
    # Half a millimetre keeps points off the cells' edges.
    down = (frame.north_mm - point["y"] - 0.5) / frame.cell_mm
    across = (point["x"] + 0.5 - frame.west_mm) / frame.cell_mm
    return down, across


@kernel
def cell_of(point: np.void, frame: Frame) -> int:
    """The flat index of a point's cell in a window. It is -1 outside it, and for an outlier.

    Args:
        point: A record.
        frame: The window.
    """
    down, across = locate(point, frame)
    row = math.floor(down) - frame.row
    col = math.floor(across) - frame.col
    inside = 0 <= row < frame.height and 0 <= col < frame.width
    if inside and point["kind"] != OUTLIER:
        return row * frame.width + col
    return -1


def as_points(chunk: Chunk, positions: Scaled, origin: np.ndarray) -> np.ndarray:
    """Turn a file's points into records.

    Args:
        chunk: The points, for their classes and flags.
        positions: Their x, y and z, which scale to working metres.
        origin: The x, y and z that records count from, in metres.
    """
    # The kernel takes the class and the flag out of their bytes, for a third of laspy's time.
    flag = chunk.withheld
    is_packed = chunk.point_format.id < FIRST_WIDE_FORMAT
    classes = flag.array if is_packed else np.asarray(chunk.classification)
    kind_of_byte = np.resize(KIND_OF_CLASS[: PACKED_CLASSES if is_packed else None], 256)
    points = np.zeros(len(chunk), POINT)
    _fill(points, positions, origin, classes, kind_of_byte, flag.array, flag.bit_mask)
    return points


@kernel
def _fill(
    points: np.ndarray,
    positions: Scaled,
    origin: np.ndarray,
    classes: np.ndarray,
    kind_of_byte: np.ndarray,
    flags: np.ndarray,
    withheld: int,
) -> None:
    (x, y, z), scales, offsets = positions
    for i in range(len(points)):
        east = (x[i] * scales[0] + offsets[0] - origin[0]) * 1000
        north = (y[i] * scales[1] + offsets[1] - origin[1]) * 1000
        up = (z[i] * scales[2] + offsets[2] - origin[2]) * 1000
        point = points[i]
        if abs(east) < REACH_MM and abs(north) < REACH_MM and abs(up) < REACH_MM:
            point["x"] = np.rint(east)
            point["y"] = np.rint(north)
            point["z"] = np.rint(up)
            point["kind"] = OUTLIER if flags[i] & withheld else kind_of_byte[classes[i]]
        else:
            point["kind"] = OUTLIER


def one_of(points: np.ndarray) -> PointTest:
    """A test for lying at the same millimetre as one of these points.

    Args:
        points: Records.
    """
    # The last entry keeps every search inside the array.
    known = np.append(np.sort(_hashes(points)), np.iinfo(np.int64).max)

    def test(others: np.ndarray) -> np.ndarray:
        wanted = _hashes(others)
        return np.asarray(known[np.searchsorted(known, wanted)] == wanted)

    return test


def _hashes(points: np.ndarray) -> np.ndarray:
    """The factor is that of Fibonacci hashing in 64 bits, and the product wraps on purpose."""
    x = points["x"].astype(np.int64)
    y = points["y"].astype(np.int64)
    z = points["z"].astype(np.int64)
    return np.asarray((x << 32) + y + z * 0x61C8864680B583EB)
