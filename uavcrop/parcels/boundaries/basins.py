"""The hollows between boundaries, by a watershed. A field may hold several."""

import cv2
import numpy as np
from skimage.segmentation import watershed

from uavcrop.runtime.compiled import kernel

# These need only cut finely enough, since the basins are joined afterwards.
SEED_LEVELS = (0.01, 0.03, 0.08, 0.15, 0.25, 0.4, 0.6)
MIN_SEED_PX = 48
GAP_BLUR_PX = 9


def basins(boundaries: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """int32 labels, from 1. Only land that is not `valid` has 0.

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
    labels = np.where(unseeded, flooded, seeds).astype(np.int32)
    labels[valid & (labels == 0)] = labels.max() + 1  # islands too small for a seed
    return labels


def _add_seeds(seeds: np.ndarray, boundary: np.ndarray, valid: np.ndarray) -> None:
    """Number the lowest land of each hollow that has no seed yet, and let lone seeds spread.

    No one level would do, since a small plot's middle may lie higher than a faint boundary.
    """
    # The blur reaches into the gaps of a broken boundary, so that no seed runs through one.
    landscape = np.maximum(boundary, cv2.GaussianBlur(boundary, (0, 0), GAP_BLUR_PX))
    for level in SEED_LEVELS:
        is_low = (landscape < level) & valid
        count, hollows = cv2.connectedComponents(is_low.view(np.uint8), connectivity=4)
        sizes, lowest, highest = _seeds_by_hollow(hollows, count, seeds)
        # A hollow with one seed is all that seed's. This leaves the slow watershed only the ridges.
        numbers = np.where(lowest == highest, highest, 0)
        is_new = (highest == 0) & (sizes >= MIN_SEED_PX)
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
