"""Texture at scales beyond the GLCM's window: how much detail a band has about 1, 2 and 4
pixels wide."""

from collections.abc import Iterator

import cv2
import numpy as np

# Each blur builds on the last, to a standard deviation of 1, 2 and 4 pixels in all.
BLURS = {1: (1.0, 2), 2: (3**0.5, 4), 4: (12**0.5, 8)}
GRAIN_HALO = sum(radius for _, radius in BLURS.values())


def details(band: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """By scale, the absolute difference of two Gaussian blurs. NaN where they reach a gap."""
    for scale, (sigma, radius) in BLURS.items():
        blurred = cv2.GaussianBlur(band, (2 * radius + 1,) * 2, sigma)
        yield scale, cv2.absdiff(band, blurred)
        band = blurred
