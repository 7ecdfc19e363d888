"""Which pixels belong to a collar: the plain fill around the area that was flown.

A pixel does if it holds the fill and is joined to the raster's edge by others that do. That leaves
black shadows and white film inside the scene as data. The join is traced only from the windows
that are read, a square at a time, so the file is not decoded an extra time. The answer does not
depend on the order of reading.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from rasterio.io import DatasetReader

from uavcrop.geo.grid import Window
from uavcrop.io.rasters.datasets import read_stored

SQUARE_SIDE = 256  # GeoTIFF's usual block

# JPEG codes colour in squares of 16 pixels, so that is as far as an edge can ring.
RINGING_REACH = 16
# In grey levels of 255, and pixels. Set by judgement, and checked on synthetic collars at JPEG
# qualities of 50 to 95 and on the uav-crops mosaic at 75.
LOSSY_TOLERANCE = 4
RINGING_LEVELS = 40
BLEED_REACH = 2


@dataclass(frozen=True)
class Collar:
    """How a file marks the ground that was not flown, where it has no tag to say so."""

    indexes: tuple[int, ...]
    """The bands, numbered from 1, that must all hold the fill."""
    fill: tuple[float, ...]
    """The stored value in each of those bands."""
    everywhere: bool = False
    """Whether the fill is a gap inside the scene too, and not only where it joins the edge."""
    smeared: bool = False
    """Whether lossy compression has left a fringe between the fill and the scene."""

    def matches(self, stored: np.ndarray, tolerance: float | None = None) -> np.ndarray:
        """Which pixels hold the fill.

        Args:
            stored: The collar's bands, along the first axis.
            tolerance: How far a value may be off, in stored units. By default, as far as the
                file's compression takes it.
        """
        if tolerance is None:
            tolerance = LOSSY_TOLERANCE if self.smeared else 0
        tolerance = float(tolerance)  # numpy 2.2.0 crashes on comparing bytes with a negative int
        found = np.ones(stored.shape[1:], bool)
        for band, value in zip(stored, self.fill, strict=True):
            if tolerance:
                found &= (band >= value - tolerance) & (band <= value + tolerance)
            else:
                found &= band == value
        return found

    def may_touch(self, index: int, stored: np.ndarray) -> bool:
        """False if the `stored` values of band `index` prove that none of them is collar."""
        if self.smeared or index not in self.indexes:
            return True
        return bool((stored == self.fill[self.indexes.index(index)]).any())

    def covers(self, source: DatasetReader, window: Window) -> np.ndarray:
        """Which pixels of a `window` inside the open file `source` are collar or its fringe."""
        if not self.smeared:
            return self._fill_in(source, window, read_stored(source, self.indexes, window))
        around = window.padded(RINGING_REACH + BLEED_REACH).intersection(_extent(source))
        stored = read_stored(source, self.indexes, around)
        gaps = self._fill_in(source, around, stored)
        if gaps.any():
            near_fill = self.matches(stored, RINGING_LEVELS)
            for _ in range(RINGING_REACH):  # step by step, so that a shadow nearby is not reached
                gaps = _grown(gaps, 1) & near_fill
            gaps = _grown(gaps, BLEED_REACH)
        return gaps[window.within(around).slices]

    def _fill_in(self, source: DatasetReader, window: Window, stored: np.ndarray) -> np.ndarray:
        filled = self.matches(stored)
        if self.everywhere or not filled.any():
            return filled
        tracer = _TRACERS.setdefault(source, {}).setdefault(self, _Tracer(self, _extent(source)))
        for square in _squares_over(window, tracer.extent):
            shared = square.intersection(window)
            part = filled[shared.within(window).slices]
            if part.any():
                part &= tracer.joined_to_edge(source, square)[shared.within(square).slices]
        return filled


class _Patch(NamedTuple):
    """Pixels of fill that are joined to one another within one square."""

    row: int
    col: int
    label: int


class _Sides(NamedTuple):
    """The labels of the patches along each side of a square. 0 is no fill."""

    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray
    right: np.ndarray


class _Tracer:
    """Follows patches of fill from square to square, and remembers which reach the edge."""

    def __init__(self, collar: Collar, extent: Window) -> None:
        self.collar = collar
        self.extent = extent
        self.sides: dict[Window, _Sides] = {}
        self.reaches_edge: dict[_Patch, bool] = {}

    def joined_to_edge(self, source: DatasetReader, square: Window) -> np.ndarray:
        labels = self._label(source, square)
        is_collar = np.zeros(labels.max() + 1, bool)
        for label in np.unique(np.concatenate(self.sides[square])).tolist():
            if label:
                is_collar[label] = self._trace(source, _Patch(square.row, square.col, label))
        return np.asarray(is_collar[labels])

    def _label(self, source: DatasetReader, square: Window) -> np.ndarray:
        filled = self.collar.matches(read_stored(source, self.collar.indexes, square))
        labels: np.ndarray = cv2.connectedComponents(filled.view(np.uint8), connectivity=4)[1]
        sides = labels[0], labels[-1], labels[:, 0], labels[:, -1]
        self.sides[square] = _Sides(*(side.astype(np.uint16) for side in sides))
        return labels

    def _trace(self, source: DatasetReader, start: _Patch) -> bool:
        """Search towards the nearest edge first, which is where a collar usually leads."""
        seen = {start}
        waiting = [(0, start)]
        found = False
        while waiting and not found:
            _, patch = heapq.heappop(waiting)
            if patch in self.reaches_edge:
                found = self.reaches_edge[patch]
                continue
            joined = list(self._joined_patches(source, patch))
            found = any(other is None or self.reaches_edge.get(other) for other in joined)
            for other in joined:
                if other is not None and other not in seen:
                    seen.add(other)
                    heapq.heappush(waiting, (self._distance_to_edge(other), other))
        self.reaches_edge.update(dict.fromkeys(seen, found))
        return found

    def _joined_patches(self, source: DatasetReader, patch: _Patch) -> Iterator[_Patch | None]:
        """The patches that it touches in the next squares, and None for the raster's edge."""
        own = self._sides_at(source, patch.row, patch.col)
        crossings = (
            (own.top, patch.row - SQUARE_SIDE, patch.col, "bottom"),
            (own.bottom, patch.row + SQUARE_SIDE, patch.col, "top"),
            (own.left, patch.row, patch.col - SQUARE_SIDE, "right"),
            (own.right, patch.row, patch.col + SQUARE_SIDE, "left"),
        )
        for side, row, col, facing in crossings:
            touching = side == patch.label
            if not touching.any():
                continue
            if not (0 <= row < self.extent.height and 0 <= col < self.extent.width):
                yield None
                return
            across = getattr(self._sides_at(source, row, col), facing)
            for label in np.unique(across[touching]).tolist():
                if label:
                    yield _Patch(row, col, label)

    def _sides_at(self, source: DatasetReader, row: int, col: int) -> _Sides:
        square = Window(row, col, SQUARE_SIDE, SQUARE_SIDE).intersection(self.extent)
        if square not in self.sides:
            self._label(source, square)
        return self.sides[square]

    def _distance_to_edge(self, patch: _Patch) -> int:
        below = self.extent.height - patch.row - SQUARE_SIDE
        beside = self.extent.width - patch.col - SQUARE_SIDE
        return min(patch.row, patch.col, below, beside)


# What is known of a file lasts as long as it is open, and is guarded by the file's own lock.
_TRACERS: WeakKeyDictionary[DatasetReader, dict[Collar, _Tracer]] = WeakKeyDictionary()


def _extent(source: DatasetReader) -> Window:
    return Window(0, 0, source.height, source.width)


def _squares_over(window: Window, extent: Window) -> Iterator[Window]:
    for row in range(window.row - window.row % SQUARE_SIDE, window.bottom, SQUARE_SIDE):
        for col in range(window.col - window.col % SQUARE_SIDE, window.right, SQUARE_SIDE):
            yield Window(row, col, SQUARE_SIDE, SQUARE_SIDE).intersection(extent)


def _grown(mask: np.ndarray, reach: int) -> np.ndarray:
    square = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    return np.asarray(cv2.dilate(mask.view(np.uint8), square) > 0)
