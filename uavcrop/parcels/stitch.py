"""Join the parcels of overlapping tiles into one label raster."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from uavcrop.geo.grid import Window
from uavcrop.geo.overlapping import Tile
from uavcrop.parcels.protocol import Labelling

# Above one half, a piece matches at most one in the other tile, so neighbours cannot fuse.
SAME_PARCEL_IOU = 0.5

OVERLAP = np.dtype([("first", int), ("second", int), ("shared_px", int), ("iou", float)])
"""Two pieces of neighbouring tiles that share pixels, and their IoU where both tiles see."""


class _SeenTile(NamedTuple):
    window: Window
    pieces: np.ndarray


class Stitcher:
    """Takes tiles row by row. A piece is one tile's parcel, numbered across the whole scene.

    Only the tiles that later ones can overlap are kept whole.

    Args:
        scene: The window of the whole working grid.
    """

    def __init__(self, scene: Window) -> None:
        self._pieces = np.zeros((scene.height, scene.width), np.int32)
        self._recent: list[_SeenTile] = []
        self._overlaps = [np.empty(0, OVERLAP)]
        # An array for each tile, after one for piece 0, which stands for no parcel.
        self._ratings: list[np.ndarray] = [np.zeros((2, 1))]
        self._sizes: list[np.ndarray] = [np.ones(1)]

    def add(self, tile: Tile, labelling: Labelling) -> None:
        """Take in the next tile.

        Args:
            tile: Its place.
            labelling: Its parcels, over its whole window.
        """
        labels, quality, farmland = labelling
        pieces_so_far = sum(len(sizes) for sizes in self._sizes)
        self._ratings.append(np.array([quality, farmland]))
        self._sizes.append(np.bincount(labels.ravel(), minlength=len(quality)))
        pieces = np.where(labels > 0, labels + np.int32(pieces_so_far), 0)
        self._pieces[tile.core.slices] = pieces[tile.core.within(tile.window).slices]

        new = _SeenTile(tile.window, pieces)
        self._recent = [old for old in self._recent if _bottom(old.window) > tile.window.row]
        for old in self._recent:
            if _are_neighbours(old.window, new.window):
                self._overlaps.append(_overlaps_between(old, new))
        self._recent.append(new)

    def finish(self) -> Labelling:
        """The scene's parcels. A parcel's ratings are its pieces' means, weighted by their size."""
        sizes = np.concatenate(self._sizes)
        parcel_of = _parcel_of_each_piece(np.concatenate(self._overlaps), sizes)
        for row in self._pieces:  # row by row, to spare a second raster
            row[:] = parcel_of[row]
        parcel_sizes = np.maximum(np.bincount(parcel_of, sizes), 1)
        ratings = np.concatenate(self._ratings, axis=1)
        means = [np.bincount(parcel_of, rating * sizes) / parcel_sizes for rating in ratings]
        return Labelling(self._pieces, *means)


def _bottom(window: Window) -> int:
    return window.row + window.height


def _are_neighbours(first: Window, second: Window) -> bool:
    """Diagonal ones do not count: the corner that they share says too little."""
    in_line = first.row == second.row or first.col == second.col
    return in_line and not first.intersection(second).is_empty


def _overlaps_between(first: _SeenTile, second: _SeenTile) -> np.ndarray:
    strip = first.window.intersection(second.window)
    in_first = first.pieces[strip.within(first.window).slices]
    in_second = second.pieces[strip.within(second.window).slices]
    # Each pair of pieces as one number, since counting numbers is far faster than counting rows.
    base = 2**32
    pairs, shared_px = np.unique(in_first.astype(np.int64) * base + in_second, return_counts=True)

    overlaps = np.empty(len(pairs), OVERLAP)
    overlaps["first"], overlaps["second"] = np.divmod(pairs, base)
    overlaps["shared_px"] = shared_px
    first_px = _group_totals(overlaps["first"], shared_px)
    second_px = _group_totals(overlaps["second"], shared_px)
    overlaps["iou"] = shared_px / (first_px + second_px - shared_px)
    return overlaps[(overlaps["first"] > 0) & (overlaps["second"] > 0)]


def _group_totals(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the sum of all those in its group."""
    _, group_of = np.unique(groups, return_inverse=True)
    return np.bincount(group_of, values)[group_of]


def _parcel_of_each_piece(overlaps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    matches = overlaps[overlaps["iou"] > SAME_PARCEL_IOU]
    matched = np.concatenate([matches["first"], matches["second"]])
    followers, leaders = _followers(overlaps, sizes, matched)
    starts = np.concatenate([matches["first"], followers])
    ends = np.concatenate([matches["second"], leaders])
    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(sizes), len(sizes)))
    _, parcel_of = connected_components(links, directed=False)
    return np.asarray(parcel_of, np.int32)


def _followers(
    overlaps: np.ndarray, sizes: np.ndarray, matched: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pieces that only one tile saw apart, and for each the one piece that holds most of it."""
    pieces = np.concatenate([overlaps["first"], overlaps["second"]])
    holders = np.concatenate([overlaps["second"], overlaps["first"]])
    shared_px = np.tile(overlaps["shared_px"], 2)
    is_mostly_held = shared_px > sizes[pieces] / 2
    rows = np.flatnonzero(is_mostly_held & ~np.isin(pieces, matched))
    rows = rows[np.argsort(-shared_px[rows], kind="stable")]
    _, first_of_each_piece = np.unique(pieces[rows], return_index=True)
    rows = rows[first_of_each_piece]
    return pieces[rows], holders[rows]
