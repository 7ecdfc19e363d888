"""Moves the edges of a coarse probability map on to those of a finer image.

This is the guided filter of He, Sun and Tang (2013). In each small window the probability is
fitted as a linear function of colour, so that it changes where the colour does.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import cv2
import numpy as np

# The first three are judgements, checked on synthetic tracks and by eye on drone frames.
RADIUS = 3  # in working pixels; an edge can move about half as far
COLOUR_NOISE = 0.03  # of white; a smaller change of colour is no edge
SMOOTHING = 0.25  # in working pixels; keeps single leaves and clods out of the mask
MAX_RADIUS_PX = 96  # bounds the halo, and so memory, for pixels of a few millimetres
LEAST_SPREAD = 0.02  # where the probability varies less than this, there is no edge to move


@dataclass(frozen=True)
class EdgeFitter:
    """Fits a probability map to the image whose pixels it has been interpolated on to."""

    zoom: float
    """How many of those pixels lie along one of the network's. Up to 1, nothing is done."""

    @property
    def halo_px(self) -> int:
        """How many pixels around a tile its result depends on."""
        return 2 * self._radius_px + self._smoothing_px

    def fit(self, probability: np.ndarray, rgb: np.ndarray, has_data: np.ndarray) -> np.ndarray:
        """float32 (rows, cols) from 0 to 1. Its values in gaps mean nothing.

        Args:
            probability: float32 (rows, cols).
            rgb: uint8 (rows, cols, 3).
            has_data: bool (rows, cols). Other pixels have no say.
        """
        if not self._radius_px or not has_data.any():
            return probability
        probability = np.where(has_data, probability, np.float32(0))
        mean = _WindowMean(has_data, self._radius_px)
        variance = mean(probability**2) - mean(probability) ** 2
        is_near_edge = has_data & (variance > LEAST_SPREAD**2)
        smoothed = _WindowMean(has_data, self._smoothing_px)
        guide = [smoothed(channel / np.float32(255)) for channel in cv2.split(rgb)]
        slopes, intercept = _regression(probability, guide, mean, is_near_edge)
        fitted = mean(intercept)
        for slope, channel in zip(slopes, guide, strict=True):
            fitted += mean(slope) * channel
        return np.asarray(fitted.clip(0, 1))

    @property
    def _radius_px(self) -> int:
        if round(self.zoom, 3) <= 1:
            return 0
        return min(round(RADIUS * self.zoom), MAX_RADIUS_PX)

    @property
    def _smoothing_px(self) -> int:
        return int(self._radius_px * SMOOTHING / RADIUS)


class _WindowMean:
    """The mean of the pixels with data in a square around each pixel."""

    def __init__(self, has_data: np.ndarray, radius_px: int) -> None:
        self._weights = has_data.astype(np.float32)
        self._size = (2 * radius_px + 1, 2 * radius_px + 1)
        self._counts = np.maximum(self._sum(self._weights), 1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self._sum(values * self._weights) / self._counts)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(
            cv2.boxFilter(values, -1, self._size, normalize=False, borderType=cv2.BORDER_CONSTANT)
        )


def _regression(
    probability: np.ndarray, guide: list[np.ndarray], mean: _WindowMean, where: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each window's slopes (3, rows, cols) and intercept. The slopes are 0 but for `where`."""
    mean_probability = mean(probability)
    mean_colour = np.array([mean(channel) for channel in guide])
    centres = mean_colour[:, where]

    spread = np.empty((centres.shape[1], 3, 3), np.float32)
    for first, second in combinations_with_replacement(range(3), 2):
        covariance = mean(guide[first] * guide[second])[where] - centres[first] * centres[second]
        spread[:, first, second] = spread[:, second, first] = covariance
    spread += COLOUR_NOISE**2 * np.eye(3, dtype=np.float32)
    products = np.array([mean(channel * probability)[where] for channel in guide])
    with_probability = products - centres * mean_probability[where]

    slopes = np.zeros_like(mean_colour)
    slopes[:, where] = np.linalg.solve(spread, with_probability.T[..., None])[..., 0].T
    return slopes, mean_probability - (slopes * mean_colour).sum(axis=0)
