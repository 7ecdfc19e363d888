"""How green an orthomosaic is, as a sign of plants."""

import numpy as np

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.greenness import read_greenness, shows_greenness
from uavcrop.io.imagery.image import Image
from uavcrop.vocabulary.indices import greenness_index

GREEN_NDVI = 0.6
"""Soil's NDVI is mostly under 0.3, but reaches 0.5 in the public wheat trial."""
GREEN_EXCESS = 0.15
"""The excess green index of soil is about 0. That of leaves, whose green is at least a third
brighter than their red and blue, is above 0.2."""


def green_score(image: Image | None, grid: Grid) -> np.ndarray:
    """A vegetation index, scaled so that plants score above 1. It is NaN where nothing tells.

    Args:
        image: The orthomosaic, if there is one.
        grid: The cells to score.
    """
    if not (image and shows_greenness(image)):
        return np.full(grid.shape, np.nan, np.float32)
    limit = GREEN_NDVI if greenness_index(image.names) == "ndvi" else GREEN_EXCESS
    return np.asarray(read_greenness(image, grid) / limit, np.float32)
