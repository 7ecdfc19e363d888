"""What the flight measured at each ground sample."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from uavcrop.farmland.layers import Layers
from uavcrop.geo.grid import Grid
from uavcrop.runtime.errors import require
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.pixels import values_at
from uavcrop.samples.read import read_samples_on

MIN_CROP_SAMPLES = 3  # a judgement: fewer say nothing of a range
CANOPY_TOP_PERCENTILE = 90  # as for a plot's height elsewhere; the maximum would follow noise


@dataclass(frozen=True)
class Readings:
    """One value per sample in each array, and NaN where a layer is absent."""

    is_farmland: np.ndarray
    """True for every label but `other`."""
    ndvi: np.ndarray
    """The median."""
    temperature: np.ndarray
    """The median, in °C."""
    height: np.ndarray
    """The canopy top, in metres."""

    def __len__(self) -> int:
        return len(self.is_farmland)

    def where(self, kept: np.ndarray) -> Readings:
        """Some of the samples.

        Args:
            kept: True for each sample to keep.
        """
        return Readings(
            self.is_farmland[kept], self.ndvi[kept], self.temperature[kept], self.height[kept]
        )


def read_at_samples(layers: Layers, path: Path, options: SampleOptions) -> Readings:
    """The readings of the samples that lie on the image.

    Args:
        layers: The flight.
        path: The file of samples.
        options: How to read it.
    """
    grid = layers.image.grid
    samples = read_samples_on(grid, path, options)
    pixels = values_at(samples.geometry, grid, partial(_stacked, layers))
    ndvi, temperature, height = np.array([_summary(values) for values in pixels]).T
    is_farmland = ~samples["is_other_land"].to_numpy()
    readings = Readings(is_farmland, ndvi, temperature, height).where(np.isfinite(ndvi))
    crop_samples = readings.is_farmland.sum()
    require(
        crop_samples >= MIN_CROP_SAMPLES,
        f"Only {crop_samples} crop samples of {path} lie on {layers.image}, and fitting "
        f"thresholds needs {MIN_CROP_SAMPLES}. Add samples, or give the thresholds.",
    )
    return readings


def _stacked(layers: Layers, grid: Grid) -> np.ndarray:
    absent = np.full(grid.shape, np.nan)
    return np.stack([absent if layer is None else layer for layer in layers.read(grid)])


def _summary(pixels: np.ndarray) -> tuple[float, float, float]:
    ndvi, temperature, height = pixels
    # Over a gap every pixel is NaN, and so is the answer.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        canopy_top = np.nanpercentile(height, CANOPY_TOP_PERCENTILE)
        return np.nanmedian(ndvi), np.nanmedian(temperature), canopy_top
