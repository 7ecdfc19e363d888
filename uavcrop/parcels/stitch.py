"""Join the parcels of overlapping tiles into one label raster."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from uavcrop.geo.grid import Window
from uavcrop.parcels.options import TILE_PX

MIN_OVERLAP_PX = 256
SAME_IOU = 0.5


@dataclass(frozen=True)
class Tile:
    window: Window
    core: Window
    """The part nearer to this tile's centre than to any other's."""


def overlapping_tiles(scene: Window, offset: int = 0) -> list[Tile]:
    return [
        Tile(
            Window(row, col, TILE_PX, TILE_PX),
            Window(top, left, bottom - top, right - left).intersection(scene),
        )
        for row, top, bottom in _spans(scene.height, offset)
        for col, left, right in _spans(scene.width, offset)
    ]


def _spans(length: int, offset: int) -> list[tuple[int, int, int]]:
    count = math.ceil(max(length + offset - TILE_PX, 0) / (TILE_PX - MIN_OVERLAP_PX)) + 1
    starts = (
        np.linspace(-offset, max(length - TILE_PX, -offset), count).round().astype(int).tolist()
    )
    cuts = [0, *((first + second + TILE_PX) // 2 for first, second in pairwise(starts)), length]
    return [(start, *span) for start, span in zip(starts, pairwise(cuts), strict=True)]


class Stitcher:
    """Takes tiles row by row, and keeps whole only those that later ones can overlap."""

    def __init__(self, scene: Window) -> None:
        self._labels = np.zeros((scene.height, scene.width), np.int32)
        self._recent: list[tuple[Window, np.ndarray]] = []
        self._quality: list[np.ndarray] = [np.zeros(1)]
        self._sizes: list[np.ndarray] = [np.ones(1)]
        self._pairs: list[np.ndarray] = [np.empty((0, 4))]

    def add(self, tile: Tile, labels: np.ndarray, quality: np.ndarray) -> None:
        first = sum(map(len, self._quality))
        self._quality.append(quality)
        self._sizes.append(np.bincount(labels.ravel(), minlength=len(quality)))
        labels = np.where(labels > 0, labels + np.int32(first), 0)
        self._labels[tile.core.slices] = labels[tile.core.within(tile.window).slices]
        self._recent = [
            (window, old)
            for window, old in self._recent
            if window.row + window.height > tile.window.row
        ]
        for window, old in self._recent:
            shared = window.intersection(tile.window)
            # Diagonal neighbours share only a corner, which says too little.
            if not shared.is_empty and (
                window.row == tile.window.row or window.col == tile.window.col
            ):
                self._pairs.append(
                    _overlaps(
                        old[shared.within(window).slices], labels[shared.within(tile.window).slices]
                    )
                )
        self._recent.append((tile.window, labels))

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The scene's labels, and each label's quality."""
        quality, sizes = np.concatenate(self._quality), np.concatenate(self._sizes)
        pairs = np.concatenate(self._pairs)
        ends, shared, iou = pairs[:, :2].astype(int), pairs[:, 2], pairs[:, 3]
        # Above one half, a parcel matches at most one in the other tile, so neighbours cannot fuse.
        links = [ends[iou > SAME_IOU]]
        # A piece that only one tile saw apart follows the one parcel that holds most of it.
        pieces, shared = np.r_[ends, ends[:, ::-1]], np.r_[shared, shared]
        held = (shared > sizes[pieces[:, 0]] / 2) & ~np.isin(pieces[:, 0], links[0])
        pieces = pieces[held][np.argsort(-shared[held], kind="stable")]
        links.append(pieces[np.unique(pieces[:, 0], return_index=True)[1]])
        joined = np.concatenate(links)
        graph = coo_array((np.ones(len(joined)), tuple(joined.T)), (len(sizes),) * 2)
        parcel_of = connected_components(graph, directed=False)[1].astype(np.int32)
        for row in self._labels:
            row[:] = parcel_of[row]
        return self._labels, np.bincount(parcel_of, quality * sizes) / np.maximum(
            np.bincount(parcel_of, sizes), 1
        )


def _overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows of two labels, their shared pixels, and their IoU within the strip that both tiles
    see."""
    keys, shared = np.unique(first.astype(np.int64) << 32 | second, return_counts=True)
    ends = keys >> 32, keys & 0xFFFFFFFF
    totals = [
        np.bincount(index, shared)[index]
        for index in (np.unique(end, return_inverse=True)[1] for end in ends)
    ]
    rows = np.column_stack([*ends, shared, shared / (totals[0] + totals[1] - shared)])
    return np.asarray(rows[(ends[0] > 0) & (ends[1] > 0)])
