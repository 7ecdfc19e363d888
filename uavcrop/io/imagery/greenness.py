"""How green each pixel is, by the best index that an image's bands allow."""

import numpy as np

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.vocabulary.indices import BANDS_OF, greenness_index, vegetation_index


def shows_greenness(image: Image) -> bool:
    """Whether an `image` has the bands for NDVI or for excess green."""
    return greenness_index(image.names) is not None


def read_greenness(image: Image, grid: Grid) -> np.ndarray:
    """NDVI, or without near infrared the excess green index. It is NaN in gaps and in black.

    Args:
        image: An orthomosaic that `shows_greenness`.
        grid: The pixels to read.
    """
    return read_index(image, grid, str(greenness_index(image.names)), in_black=np.nan)


def read_index(image: Image, grid: Grid, name: str, in_black: float = 0) -> np.ndarray:
    """The index of that `name` in an `image`'s pixels on a `grid`, with `in_black` where black."""
    bands = np.maximum(image.read(grid, BANDS_OF[name]), 0)
    index = vegetation_index(name, dict(zip(BANDS_OF[name], bands, strict=True)))
    index[~bands.any(axis=0)] = in_black
    return np.asarray(index)
