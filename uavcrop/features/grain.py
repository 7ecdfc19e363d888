"""Texture beyond the GLCM's window: how much detail a band has about 1, 2 and 4 pixels wide."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np


class Blur(NamedTuple):
    """A Gaussian blur."""

    sigma: float
    """Its standard deviation, in pixels."""
    radius: int
    """Where it is cut off, in pixels: at two standard deviations or a little more."""


# Each blur builds on the last. Variances add, so they come to 1, 2 and 4 pixels in all.
BLURS = {1: Blur(1.0, 2), 2: Blur(3**0.5, 4), 4: Blur(12**0.5, 8)}
GRAIN_HALO = sum(blur.radius for blur in BLURS.values())


class Grain:
    """Finds the detail in bands of one size. Fresh arrays would cost as much as the blurs do.

    Args:
        shape: The bands' rows and columns.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self._blurred = np.empty(shape, np.float32)
        self._spare = np.empty(shape, np.float32)

    def details(self, band: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """By scale, the absolute difference of two Gaussian blurs; NaN where they reach a gap.

        Each is overwritten by the next.

        Args:
            band: float32 (rows, cols). Only what lies GRAIN_HALO inside its edge comes out right.
        """
        sharper = band
        for scale, blur in BLURS.items():
            side = 2 * blur.radius + 1
            cv2.GaussianBlur(sharper, (side, side), blur.sigma, self._blurred)
            yield scale, cv2.absdiff(sharper, self._blurred, self._spare)
            sharper = self._blurred
            self._blurred, self._spare = self._spare, self._blurred
