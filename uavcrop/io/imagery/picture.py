"""An image as 8-bit colour, under one stretch for the whole scene."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.runtime.errors import require

PREVIEW_SIDE = 1024  # a million pixels: plenty for a percentile, and little memory
CLIPPED_PERCENT = 0.5  # at each end, so that a few glints or shadows do not set the contrast


def preview_grid(image: Image, side: int = PREVIEW_SIDE) -> Grid:
    """A north-up grid in metres over the `image`, at most about `side` pixels long."""
    grid = image.grid
    factor = max(max(grid.shape) / side, 1)
    return grid.in_metres(grid.pixel_m * factor) if grid.crs else grid.coarser(factor)


@dataclass(frozen=True)
class Picture:
    """Some bands of an image, and how their values become 0 to 255."""

    image: Image
    """Where the pixels come from."""
    names: tuple[str, ...]
    """The bands that are shown."""
    low: np.ndarray
    """The value of each band that becomes 0."""
    high: np.ndarray
    """The value of each band that becomes 255."""

    @classmethod
    def stretched(cls, image: Image, names: tuple[str, ...] | None = None) -> Picture:
        """Each band's range, less its extremes and its gaps, becomes 0 to 255.

        Args:
            image: The image to show.
            names: Its bands to show. By default, true or false colour.
        """
        names = names or image.colours
        values = image.preview(preview_grid(image), names)
        values = values[:, np.isfinite(values).all(axis=0)]
        require(values.size, f"{image} holds no data.")
        low, high = np.percentile(values, [CLIPPED_PERCENT, 100 - CLIPPED_PERCENT], axis=1)
        return cls(image, names, low, np.where(high > low, high, low + 1))

    @classmethod
    def natural(cls, image: Image) -> Picture:
        """An `image` of 8-bit colour as it is, and any other stretched."""
        if image.is_picture:
            return cls(image, image.colours, np.zeros(3), np.ones(3))
        return cls.stretched(image)

    def read(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """uint8 (rows, cols, bands) on `grid`, black in gaps; and where there is data."""
        values = np.moveaxis(self.image.read(grid, self.names), 0, -1)
        valid = np.isfinite(values).all(axis=-1)
        gain = (255 / (self.high - self.low)).astype(np.float32)
        values = (values - self.low.astype(np.float32)) * gain
        values[~valid] = 0
        return np.ascontiguousarray(values.clip(0, 255).round(), np.uint8), valid
