"""A counting sort of points into squares, and within those by the moment of their shot.

A point's *moment* is its source and the second in which it was shot. Moments make up strips.
"""

import math

import numpy as np

from uavcrop.canopy.points.records import OUTLIER, REACH_MM
from uavcrop.io.points.file import Chunk
from uavcrop.runtime.compiled import kernel

STRETCH = np.dtype(
    [
        ("row", "i4"),  # of the square
        ("col", "i4"),
        ("moment", "i8"),
        ("start", "i8"),  # the place of the first point
        ("count", "i8"),
        ("strip", "i4"),  # these two are 0 until the strips are levelled
        ("lift_mm", "i4"),
    ]
)
"""Points of one square and one moment that lie together."""
CACHE_SLOTS = 2**16
"""Groups met lately are found again in a table of this size, without hashing."""

SECOND_BITS = 34
"""A moment holds the second in its low bits, and the source above them."""
SECONDS_RANGE = 2 ** (SECOND_BITS - 1)
"""Either way from 0. GPS time has not reached 2**31 seconds."""
MAX_PAUSE_S = 2
"""A scanner that pauses for longer has left the site to turn."""
SAMPLED_TIMES = 2000


def sort_by_square(
    points: np.ndarray, moments: np.ndarray, bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """The points without outliers, square by square, and the stretches that they form.

    Args:
        points: Records.
        moments: The moment of each.
        bits: A square's side is 2**bits millimetres.
    """
    group_of_point, groups = _group(points, moments, bits)
    rows, cols, group_moments, counts = groups.T
    order = np.lexsort((cols, rows))
    stretches = np.zeros(len(groups), STRETCH)
    stretches["row"] = rows
    stretches["col"] = cols
    stretches["moment"] = group_moments
    stretches["count"] = counts
    stretches["start"][order] = np.cumsum(counts[order]) - counts[order]
    ordered = np.empty(counts.sum(), points.dtype)
    _scatter(points, group_of_point, stretches["start"].copy(), ordered)
    return ordered, stretches


@kernel
def _group(points: np.ndarray, moments: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's group, or -1 for an outlier, and each group's row, column, moment and size.

    Squares are hashed, because one far point would make a table of them all huge.
    """
    numbers = {(0, 0, 0): 0}  # an entry tells numba the types
    numbers.clear()
    cached_square = np.full(CACHE_SLOTS, -1, np.int64)
    cached_moment = np.zeros(CACHE_SLOTS, np.int64)
    cached_group = np.zeros(CACHE_SLOTS, np.int32)
    group_of_point = np.full(len(points), -1, np.int32)
    for i in range(len(points)):
        if points[i]["kind"] == OUTLIER:
            continue
        row = np.int64(points[i]["y"]) >> bits
        col = np.int64(points[i]["x"]) >> bits
        square = (row + REACH_MM) << 32 | (col + REACH_MM)
        moment = moments[i]
        slot = (row * 256 + col + moment * 4099) & (CACHE_SLOTS - 1)  # any prime spreads them
        if cached_square[slot] != square or cached_moment[slot] != moment:
            key = (int(row), int(col), int(moment))
            if key not in numbers:
                numbers[key] = len(numbers)
            cached_square[slot] = square
            cached_moment[slot] = moment
            cached_group[slot] = numbers[key]
        group_of_point[i] = cached_group[slot]

    counts = np.zeros(len(numbers), np.int64)
    for group in group_of_point:
        if group >= 0:
            counts[group] += 1
    groups = np.empty((len(numbers), 4), np.int64)
    for key, number in numbers.items():
        groups[number] = (*key, counts[number])
    return group_of_point, groups


@kernel
def _scatter(
    points: np.ndarray, group_of_point: np.ndarray, next_place: np.ndarray, ordered: np.ndarray
) -> None:
    for i, group in enumerate(group_of_point):
        if group >= 0:
            ordered[next_place[group]] = points[i]
            next_place[group] += 1


def moments_of(chunk: Chunk, file_number: int) -> np.ndarray:
    """Each point's moment. Points with neither a source nor a time are told apart by their file.

    Args:
        chunk: Points of one file.
        file_number: That file's place among the cloud's files.
    """
    sources = np.asarray(chunk.point_source_id)
    second_of_file = -(MAX_PAUSE_S + 1) * (file_number + 1)
    return _moments(sources, _times(chunk), second_of_file)


def _times(chunk: Chunk) -> np.ndarray:
    """The GPS times, or zeros if the file has none that can be seconds."""
    if "gps_time" in chunk.point_format.dimension_names:
        times = np.asarray(chunk.gps_time)
        sample = np.floor(times[:: len(times) // SAMPLED_TIMES + 1])
        # A scanner fires thousands of times a second, so a sample shows each second many times.
        if len(np.unique(sample)) < len(sample) / 2:
            return times
    return np.zeros(len(chunk))


@kernel
def _moments(sources: np.ndarray, times: np.ndarray, second_of_file: int) -> np.ndarray:
    moments = np.empty(len(sources), np.int64)
    for i in range(len(sources)):
        if 0 < abs(times[i]) < SECONDS_RANGE:
            second = math.floor(times[i])
        else:
            second = 0 if sources[i] else second_of_file
        moments[i] = (np.int64(sources[i]) << SECOND_BITS) + second + SECONDS_RANGE
    return moments
