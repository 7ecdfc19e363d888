"""From a map of boundaries to parcels: a watershed, whose basins join across weak borders."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.segmentation import watershed

from uavcrop.parcels.options import TILE_PX
from uavcrop.parcels.protocol import Labelling
from uavcrop.runtime.compiled import kernel

# Chosen by trial, as the model card says. Sizes are for a whole tile, and shrink with the map.
SEED_LEVELS = (0.01, 0.03, 0.08, 0.15, 0.25, 0.4, 0.6)
MIN_SEED_PX = 48
GAP_BLUR_PX = 9


@dataclass(frozen=True)
class _Border:
    """Where two regions meet."""

    length: int
    """In pairs of pixels."""
    totals: np.ndarray
    """For each date, the sum of the boundary's strength along it."""

    @property
    def strength(self) -> float:
        """Its mean on the date when it shows best."""
        return float(self.totals.max()) / self.length


_Neighbours = dict[int, dict[int, _Border]]


def parcels_between(boundaries: np.ndarray, valid: np.ndarray, min_strength: float) -> Labelling:
    """The land between the boundaries of every date.

    Args:
        boundaries: float32 (dates, rows, cols), from 0 to 1.
        valid: bool (rows, cols): where parcels may lie.
        min_strength: That of the weakest border that stays.
    """
    return joined(basins(boundaries, valid), boundaries, min_strength)


def basins(boundaries: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """int32 labels of the hollows between boundaries. A field may hold several.

    Args:
        boundaries: float32 (dates, rows, cols), from 0 to 1.
        valid: bool (rows, cols): where parcels may lie.
    """
    boundary = boundaries.max(axis=0)
    seeds = np.zeros(boundary.shape, np.int32)
    _add_seeds(seeds, boundary, valid)
    if len(boundaries) > 1:
        # Many dates together may leave no hollow in a small field that the first shows well.
        _add_seeds(seeds, boundaries[0], valid)
    # Only the seeds' rims can grow, and the watershed is slow for every pixel that it is given.
    unseeded = (seeds == 0) & valid
    active = cv2.dilate(unseeded.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & valid
    flooded = watershed(boundary, seeds, mask=active)
    return np.where(unseeded, flooded, seeds).astype(np.int32)


def joined(labels: np.ndarray, boundaries: np.ndarray, min_strength: float) -> Labelling:
    """Join regions, the weakest border first, until every border is strong enough.

    A border's strength is its mean, so a gap in a long boundary does not join two fields.
    A parcel's quality is the mean strength of its borders, or 1 if it has no neighbour.

    Args:
        labels: int32 (rows, cols), with 0 for none.
        boundaries: float32 (dates, rows, cols), from 0 to 1.
        min_strength: That of the weakest border that stays.
    """
    neighbours = _borders(labels, boundaries)
    queue = [
        (border.strength, first, second)
        for first, borders in neighbours.items()
        for second, border in borders.items()
        if first < second
    ]
    heapq.heapify(queue)
    owners = np.arange(labels.max() + 1, dtype=np.int32)
    while queue and queue[0][0] < min_strength:
        strength, first, second = heapq.heappop(queue)
        border = neighbours[first].get(second)
        if border is None or border.strength != strength:
            continue  # an earlier join has outdated this entry
        owners[owners == second] = first
        for other in _hand_over(neighbours, second, first):
            heapq.heappush(queue, (neighbours[first][other].strength, first, other))

    quality = np.ones(len(owners))
    quality[0] = 0
    for region, borders in neighbours.items():
        if borders:
            total = sum(border.strength * border.length for border in borders.values())
            quality[region] = total / sum(border.length for border in borders.values())
    return Labelling(owners[labels], quality)


def _add_seeds(seeds: np.ndarray, boundary: np.ndarray, valid: np.ndarray) -> None:
    """Number the lowest land of each hollow that has no seed yet, and let lone seeds spread.

    No one level would do, since a small plot's middle may lie higher than a faint boundary.
    """
    # The blur reaches into the gaps of a broken boundary, so that no seed runs through one.
    scale = len(boundary) / TILE_PX
    landscape = np.maximum(boundary, cv2.GaussianBlur(boundary, (0, 0), GAP_BLUR_PX * scale))
    for level in SEED_LEVELS:
        is_low = (landscape < level) & valid
        count, hollows = cv2.connectedComponents(is_low.view(np.uint8), connectivity=4)
        sizes, lowest, highest = _seeds_by_hollow(hollows, count, seeds)
        # A hollow with one seed is all that seed's. This leaves the slow watershed only the ridges.
        numbers = np.where(lowest == highest, highest, 0)
        is_new = (highest == 0) & (sizes >= MIN_SEED_PX * scale**2)
        numbers[is_new] = highest.max() + 1 + np.arange(is_new.sum())
        numbers[0] = 0  # the land above this level
        np.maximum(seeds, numbers.take(hollows), out=seeds)


@kernel
def _seeds_by_hollow(
    hollows: np.ndarray, count: int, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each hollow's size, and the lowest and highest seed in it. With none, the highest is 0."""
    sizes = np.zeros(count, np.int64)
    lowest = np.full(count, np.iinfo(np.int32).max, np.int32)
    highest = np.zeros(count, np.int32)
    for pixel, hollow in np.ndenumerate(hollows):
        sizes[hollow] += 1
        seed = seeds[pixel]
        if seed:
            lowest[hollow] = min(lowest[hollow], seed)
            highest[hollow] = max(highest[hollow], seed)
    return sizes, lowest, highest


def _borders(labels: np.ndarray, boundaries: np.ndarray) -> _Neighbours:
    """For each region, its border with each neighbour. Both sides hold the same object."""
    count = int(labels.max()) + 1
    pairs = []
    strengths = []
    for here, there in ((np.s_[:-1, :], np.s_[1:, :]), (np.s_[:, :-1], np.s_[:, 1:])):
        meets = (labels[here] != labels[there]) & (labels[here] > 0) & (labels[there] > 0)
        sides = np.sort([labels[here][meets], labels[there][meets]], axis=0).astype(np.int64)
        pairs.append(sides[0] * count + sides[1])
        strengths.append(
            np.maximum(boundaries[:, *here][:, meets], boundaries[:, *there][:, meets])
        )
    distinct, border_of = np.unique(np.concatenate(pairs), return_inverse=True)
    lengths = np.bincount(border_of)
    by_date = np.concatenate(strengths, axis=1)
    totals = np.column_stack([np.bincount(border_of, values) for values in by_date])

    neighbours: _Neighbours = defaultdict(dict)
    for pair, length, total in zip(distinct.tolist(), lengths, totals, strict=True):
        first, second = divmod(pair, count)
        neighbours[first][second] = neighbours[second][first] = _Border(length, total)
    return neighbours


def _hand_over(neighbours: _Neighbours, giver: int, taker: int) -> list[int]:
    """Give a region's borders to the one that takes it in, and say whose they are."""
    given = neighbours.pop(giver)
    del given[taker]
    del neighbours[taker][giver]
    for other, border in given.items():
        del neighbours[other][giver]
        own = neighbours[taker].get(other)
        if own:
            border = _Border(own.length + border.length, own.totals + border.totals)
        neighbours[taker][other] = neighbours[other][taker] = border
    return list(given)
