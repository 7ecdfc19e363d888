"""Points sorted into squares on disk, so that any tile can be read whatever order they came in.

Each chunk of a file is sorted as it is decoded. A square's points therefore lie in several
stretches of the store, which an index lists.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uavcrop.canopy.points.records import GROUND, OUTLIER, POINT, Frame, as_points, frame_of
from uavcrop.canopy.points.sorting import moments_of, sort_by_square
from uavcrop.geo.grid import Bounds, Grid, Window
from uavcrop.io.points.cloud import Cloud
from uavcrop.io.points.file import Chunk, CloudFile
from uavcrop.runtime.errors import require
from uavcrop.runtime.runner import Runner, in_order
from uavcrop.runtime.threads import default_workers

MIN_SQUARE_BITS = 14
"""Squares of 16.384 m: a few span a tile, so that little is read beyond it."""
MIN_SQUARE_POINTS = 4096
"""A sparse cloud gets larger squares, so that each read from disk is some 50 kB or more."""
MAX_CHUNKS_AT_ONCE = 4
"""So many chunks are sorted at once at most. Each takes about 100 MB meanwhile."""
MARGIN_M = 0.001
"""Records are rounded to this, so a tile also reads the squares that come so near it."""


@dataclass(frozen=True)
class Slices:
    """The stretches of the store that hold a tile's points, and some around it."""

    path: Path
    """The store's file."""
    stretches: np.ndarray
    """Entries of its index, in the file's order."""
    frame: Frame
    """The tile."""

    def load(self) -> np.ndarray:
        """Read the records, with their strips levelled."""
        starts = self.stretches["start"]
        counts = self.stretches["count"]
        points = np.empty(counts.sum(), POINT)
        if not len(points):
            return points

        # Stretches that follow one another are read at once.
        follows = np.append(False, starts[1:] == (starts + counts)[:-1])
        firsts = np.flatnonzero(~follows)
        offsets = starts[firsts] * POINT.itemsize
        sizes = np.add.reduceat(counts, firsts) * POINT.itemsize
        buffer = points.view(np.uint8).data
        filled = 0
        with self.path.open("rb") as file:
            for offset, size in zip(offsets.tolist(), sizes.tolist(), strict=True):
                file.seek(offset)
                filled += file.readinto(buffer[filled : filled + size])
        if self.stretches["lift_mm"].any():
            points["z"] += np.repeat(self.stretches["lift_mm"], counts)
        return points

    def positions(self, indexes: np.ndarray) -> np.ndarray:
        """Where loaded points lie in the store, counted in records.

        Args:
            indexes: Their places in the array that `load` returns.
        """
        counts = self.stretches["count"]
        firsts = np.cumsum(counts) - counts
        stretch = np.searchsorted(firsts, indexes, side="right") - 1
        return np.asarray(self.stretches["start"][stretch] + indexes - firsts[stretch])


@dataclass(frozen=True)
class TileStore:
    """A decoded cloud on disk."""

    path: Path
    """The file of records."""
    origin: np.ndarray
    """The x, y and z that they count from, in metres."""
    bits: int
    """A square's side is 2**bits millimetres."""
    index: np.ndarray
    """Every stretch, sorted by its square's row and column. Rows count northward."""
    has_ground: bool
    """Whether every file has points classed as ground."""

    @property
    def square_m(self) -> float:
        """The side of a square."""
        return float(2**self.bits / 1000)

    @cached_property
    def square_of_stretch(self) -> np.ndarray:
        """For each stretch, its square's place in the list that `squares` returns."""
        is_new = (np.diff(self.index["row"]) != 0) | (np.diff(self.index["col"]) != 0)
        return np.cumsum(np.append(False, is_new))

    @cached_property
    def _rows(self) -> np.ndarray:
        """Kept apart, since a search in one field of the index would copy it for every tile."""
        return np.ascontiguousarray(self.index["row"])

    def squares(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each occupied square, and its number of points."""
        _, firsts = np.unique(self.square_of_stretch, return_index=True)
        squares = np.column_stack([self.index["row"][firsts], self.index["col"][firsts]])
        return squares, np.add.reduceat(self.index["count"], firsts)

    def bounds_of(self, squares: np.ndarray) -> Bounds:
        """The box around some squares, in working metres.

        Args:
            squares: The row and column of each.
        """
        rows, cols = squares.T
        west = cols.min() * self.square_m + self.origin[0]
        south = rows.min() * self.square_m + self.origin[1]
        east = (cols.max() + 1) * self.square_m + self.origin[0]
        north = (rows.max() + 1) * self.square_m + self.origin[1]
        return float(west), float(south), float(east), float(north)

    def only(self, kept: np.ndarray) -> TileStore:
        """The store with some of its squares.

        Args:
            kept: Whether to keep each square in the list that `squares` returns.
        """
        return replace(self, index=self.index[kept[self.square_of_stretch]])

    def slices(self, grid: Grid, window: Window) -> Slices:
        """What to read for one tile.

        Args:
            grid: A north-up grid in working metres.
            window: The tile, with any halo.
        """
        west, south, east, north = grid.part(window).bounds
        first_row = math.floor((south - self.origin[1] - MARGIN_M) / self.square_m)
        last_row = math.floor((north - self.origin[1] + MARGIN_M) / self.square_m)
        first_col = math.floor((west - self.origin[0] - MARGIN_M) / self.square_m)
        last_col = math.floor((east - self.origin[0] + MARGIN_M) / self.square_m)
        begin, end = np.searchsorted(self._rows, [first_row, last_row + 1])
        stretches = self.index[begin:end]
        stretches = stretches[(stretches["col"] >= first_col) & (stretches["col"] <= last_col)]
        stretches = stretches[np.argsort(stretches["start"])]
        return Slices(self.path, stretches, frame_of(grid, window, self.origin))

    def as_loaded(self, cloud: Cloud, file: CloudFile, chunk: Chunk) -> np.ndarray:
        """Points that are read from a file again, as records with their strips levelled.

        Args:
            cloud: The cloud that was stored.
            file: One of its files.
            chunk: Points of that file.
        """
        points, moments = _decoded(cloud, file, chunk)
        if self.index["lift_mm"].any():
            known, firsts = np.unique(self.index["moment"], return_index=True)
            # Only an outlier can be of a moment that the index lacks, and its height is no matter.
            place = np.minimum(np.searchsorted(known, moments), len(known) - 1)
            points["z"] += self.index["lift_mm"][firsts][place]
        return points

    def mark_outliers(self, positions: np.ndarray) -> None:
        """Change the kind of some points, on disk.

        Args:
            positions: Where they lie in the store, counted in records.
        """
        with self.path.open("r+b", buffering=0) as file:
            for position in positions.tolist():
                file.seek((position + 1) * POINT.itemsize - 1)  # the kind is the last byte
                file.write(bytes([OUTLIER]))


def store_cloud(cloud: Cloud, path: Path, runner: Runner) -> TileStore:
    """Decode a cloud, once. Points that its producer marked as noise are left out.

    Args:
        cloud: The cloud.
        path: The scratch file to write, of 13 bytes a point.
        runner: Gives the number of threads, and hears how many points have been read.
    """
    side_m = math.sqrt(MIN_SQUARE_POINTS * cloud.first_area_m2 / cloud.count)
    bits = max(MIN_SQUARE_BITS, math.ceil(math.log2(1000 * side_m)))
    indexes = []
    files_with_ground = set()
    read = 0
    path.write_bytes(b"")
    sort = partial(_store_chunk, cloud, path, bits)
    workers = min(runner.workers or default_workers(), MAX_CHUNKS_AT_ONCE)
    with ThreadPoolExecutor(workers) as threads:
        # Chunks are sorted while the next is decoded, so that they fill the decoder's pauses.
        for part in in_order(threads, workers, sort, _parts(cloud)):
            indexes.append(part.stretches)
            if part.has_ground:
                files_with_ground.add(part.path)
            read += part.points
            runner.progress("Reading points", read, cloud.count)
    require(sum(map(len, indexes)), f"Every point of {cloud} is classed as noise.")
    index = np.concatenate(indexes)
    index = index[np.lexsort((index["col"], index["row"]))]
    return TileStore(path, cloud.origin, bits, index, len(files_with_ground) == len(cloud.files))


class _Part(NamedTuple):
    """A chunk of a cloud, and the place of its first point among all of the cloud's."""

    file: CloudFile
    chunk: Chunk
    start: int


class _Stored(NamedTuple):
    """What became of a chunk."""

    path: Path
    """The file that it came from."""
    points: int
    """How many it held, outliers included."""
    stretches: np.ndarray
    """Its entries of the index."""
    has_ground: bool
    """Whether any of its points is classed as ground."""


def _parts(cloud: Cloud) -> Iterator[_Part]:
    start = 0
    for file in cloud.files:
        for chunk in file.chunks():
            yield _Part(file, chunk, start)
            start += len(chunk)


def _store_chunk(cloud: Cloud, path: Path, bits: int, part: _Part) -> _Stored:
    """Sort and write a chunk."""
    points, stretches = sort_by_square(*_decoded(cloud, part.file, part.chunk), bits)
    stretches["start"] += part.start
    with path.open("r+b") as store:
        store.seek(part.start * POINT.itemsize)
        store.write(points.data)
    has_ground = bool((points["kind"] == GROUND).any())
    return _Stored(part.file.path, len(part.chunk), stretches, has_ground)


def _decoded(cloud: Cloud, file: CloudFile, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    """A chunk's records, and their moments."""
    points = as_points(chunk, file.scaled(chunk, cloud.crs), cloud.origin)
    return points, moments_of(chunk, cloud.paths.index(file.path))
