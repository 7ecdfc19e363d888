"""How green each pixel is, by the best index that an image's bands allow."""

import numpy as np

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.bands import RGB
from uavcrop.io.imagery.image import Image

NDVI_BANDS = ("nir", "red")


def shows_greenness(image: Image) -> bool:
    """Whether an `image` has the bands for NDVI or for excess green."""
    return any(set(bands) <= set(image.names) for bands in (NDVI_BANDS, RGB))


def read_greenness(image: Image, grid: Grid) -> np.ndarray:
    """NDVI, or without near infrared the excess green index. It is NaN in gaps and in black.

    Args:
        image: An orthomosaic that `shows_greenness`.
        grid: The pixels to read.
    """
    with np.errstate(invalid="ignore"):
        if set(NDVI_BANDS) <= set(image.names):
            nir, red = np.maximum(image.read(grid, NDVI_BANDS), 0)
            return np.asarray((nir - red) / (nir + red))
        red, green, blue = np.maximum(image.read(grid, RGB), 0)
        return np.asarray((2 * green - red - blue) / (red + green + blue))
