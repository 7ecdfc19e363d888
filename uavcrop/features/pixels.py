"""The indices and the GLCM's measures of every pixel, on the processor.

`torch_pixels.py` gives the same on a GPU. Both take and return arrays, and import no GDAL.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from uavcrop.features.options import LEVELS, SHIFT, WINDOW
from uavcrop.features.texture import MEASURE_COUNT, glcm_core, halo_for, quantise
from uavcrop.vocabulary.indices import vegetation_index

STRIP_PIXELS = 2**15  # a strip's features stay in the processor's cache until they are used
MIN_STRIP_HALOS = 4  # a thinner strip would spend most of its time on its halo

Bands = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Recipe:
    """What is computed for each pixel: the indices, and then eight measures for each band."""

    indices: tuple[str, ...]
    """Names from `indices.FORMULAS`, or the user's formulas."""
    grey_ranges: Mapping[str, tuple[float, float]]
    """The bands whose texture is measured, and the values that their grey levels span."""
    levels: int = LEVELS
    """How many grey levels there are."""
    window: tuple[int, int] = WINDOW
    """The GLCM's rows and columns, in pixels."""
    shift: tuple[int, int] = SHIFT
    """The columns and rows from a pixel to the one that it is paired with."""
    squared: bool = True
    """Whether homogeneity is 1/(1+d²), or else 1/(1+|d|)."""

    @property
    def halo(self) -> int:
        """How many pixels around each one are read."""
        return halo_for(self.window, self.shift)

    @property
    def count(self) -> int:
        """How many features each pixel gets."""
        return len(self.indices) + MEASURE_COUNT * len(self.grey_ranges)


def pixel_features(bands: Bands, recipe: Recipe) -> np.ndarray:
    """Every feature of every pixel, as float32 (features, rows, cols).

    Args:
        bands: float32 reflectance (rows, cols) by band name, with NaN in gaps.
        recipe: What to compute.
    """
    rows, cols = shape_of(bands)
    padded = with_empty_halo(bands, recipe.halo)
    features = np.empty((recipe.count, rows, cols), np.float32)
    for top, bottom in strips(rows, cols, recipe.halo):
        for first, values in strip_features(padded, recipe, top, bottom):
            features[first : first + len(values), top:bottom] = values
    return features


def shape_of(bands: Bands) -> tuple[int, int]:
    """The rows and columns that all these `bands` have."""
    rows, cols = next(iter(bands.values())).shape
    return rows, cols


def with_empty_halo(bands: Bands, halo: int) -> Bands:
    """The `bands`, with a gap of `halo` pixels all round."""
    return {name: np.pad(band, halo, constant_values=np.nan) for name, band in bands.items()}


def strips(rows: int, cols: int, halo: int) -> list[tuple[int, int]]:
    """The top and bottom of each strip of so many `rows` and `cols`, which read a `halo`."""
    height = max(STRIP_PIXELS // cols, MIN_STRIP_HALOS * halo, 1)
    return [(top, min(top + height, rows)) for top in range(0, rows, height)]


def strip_features(
    bands: Bands, recipe: Recipe, top: int, bottom: int
) -> Iterator[tuple[int, np.ndarray]]:
    """A few features at a time: the number of the first, and float32 (features, rows, cols).

    Args:
        bands: As for `pixel_features`, with the recipe's halo all round.
        recipe: What to compute.
        top: The strip's first row, not counting the halo.
        bottom: The row after its last.
    """
    halo = recipe.halo
    _, width = shape_of(bands)
    if recipe.indices:
        core = np.s_[top + halo : bottom + halo, halo : width - halo]
        positive = {name: band[core].clip(0, np.inf) for name, band in bands.items()}
        for number, index in enumerate(recipe.indices):
            with np.errstate(all="ignore"):  # a user's formula may divide by 0
                values = vegetation_index(index, positive)
            yield number, values[None]
    for number, (name, (low, high)) in enumerate(recipe.grey_ranges.items()):
        values = np.ascontiguousarray(bands[name][top : bottom + 2 * halo])  # so that it vectorises
        grey = quantise(values, float(low), float(high), recipe.levels)
        measures = glcm_core(grey, halo, recipe.window, recipe.shift, recipe.squared)
        yield len(recipe.indices) + number * MEASURE_COUNT, measures
