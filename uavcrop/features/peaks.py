"""The peaks of an index's histogram: the kinds of surface that a scene holds."""

from typing import NamedTuple

import cv2
import numpy as np

BIN_WIDTH = 0.005
INDEX_RANGE = (-1.5, 2.5)  # ExG runs from -1 to 2, and no peak may lie at either end
BIN_COUNT = round((INDEX_RANGE[1] - INDEX_RANGE[0]) / BIN_WIDTH)
SMOOTHING_BINS = 3.0  # wide enough to hide the comb that 8-bit values leave in a ratio
HALF_WIDTH_IN_DEVIATIONS = 1.177  # of a normal distribution, at half its height

# A bump is a peak if it stands this far above the valley that parts it from any higher one.
# Chosen by trial on wheat-trial and flanders-season, whose mixed pixels make many small bumps.
MIN_RISE_SHARE = 0.3  # of its own height
MIN_RISE_OF_PIXELS = 0.0003  # of all the pixels: a narrow peak then holds about 0.5% of them


class Peak(NamedTuple):
    """A value about which many pixels gather."""

    value: float
    """The index at its top."""
    deviation: float
    """Its standard deviation, judged from its lower side, where no greener pixel mixes in."""
    is_marked: bool
    """Whether most of the pixels at its top are marked."""


def peaks_of(values: np.ndarray, is_marked: np.ndarray) -> list[Peak]:
    """The peaks, from the lowest value to the highest.

    Args:
        values: An index of many pixels.
        is_marked: A yes or no for each of them.
    """
    heights = _smooth_histogram(values)
    marked_heights = _smooth_histogram(values[is_marked])
    is_top = (heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])
    peaks = []
    for top in np.flatnonzero(is_top) + 1:
        height = heights[top]
        rise = height - max(_valley(heights[top::-1]), _valley(heights[top:]))
        if rise < max(MIN_RISE_SHARE * height, MIN_RISE_OF_PIXELS * values.size):
            continue
        half_width = np.argmax(heights[top::-1] < height / 2) * BIN_WIDTH
        peak = Peak(
            value=float(INDEX_RANGE[0] + (top + 0.5) * BIN_WIDTH),
            deviation=float(half_width / HALF_WIDTH_IN_DEVIATIONS),
            is_marked=bool(marked_heights[top] > height / 2),
        )
        peaks.append(peak)
    return peaks


def _smooth_histogram(values: np.ndarray) -> np.ndarray:
    counts, _ = np.histogram(values, BIN_COUNT, INDEX_RANGE)
    return np.ravel(cv2.GaussianBlur(counts[None].astype(float), (0, 0), SMOOTHING_BINS))


def _valley(heights: np.ndarray) -> float:
    """The lowest of the heights from the first until one is higher than that."""
    higher = np.flatnonzero(heights > heights[0])
    end = higher[0] if len(higher) else len(heights)
    return float(heights[:end].min())
