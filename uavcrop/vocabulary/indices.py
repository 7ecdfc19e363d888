"""Vegetation indices, from reflectance in 0 to 1 as float32 arrays of one shape.

The first eleven are Table 2 of the crop-mapping paper. The rest need only a colour camera.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

SOIL_FACTOR = 0.5  # the paper's L
MIN_RED = 0.005  # calibration leaves shadows near or below 0, where a ratio would explode
MIN_SUM = 1e-6  # only keeps a black pixel from dividing by 0
# Over crops and soil it is above 1. Over blue roofs and glinting mulch it passes through 0.
MIN_EVI_DENOMINATOR = 0.25

Array = Any
"""A numpy array or a torch tensor. The formulas use only what both have."""
Values = TypeVar("Values")

PAPER_INDICES = (
    "ndvi",
    "evi",
    "ndre",
    "savi",
    "msavi",
    "gndvi",
    "rvi",
    "sr",
    "bndvi",
    "dvi",
    "mnli",
)
VISIBLE_INDICES = ("exg", "exr", "exgr", "ngrdi", "gli", "vari", "rgbvi", "mgrvi")
TWINS = {"sr": "rvi"}
"""The same formula under two names. Only one takes part in selection and training."""


def _divided(numerator: Array, denominator: Array, least: float = MIN_SUM) -> Array:
    return numerator / denominator.clip(min=least)


def _normalised_difference(first: Array, second: Array) -> Array:
    return _divided(first - second, first + second)


def _evi(nir: Array, red: Array, blue: Array) -> Array:
    return _divided(2.5 * (nir - red), nir + 6 * red - 7.5 * blue + 1, MIN_EVI_DENOMINATOR)


def _msavi(nir: Array, red: Array) -> Array:
    root = ((2 * nir - 1) ** 2 + 8 * red) ** 0.5  # the paper's, rearranged to stay positive
    return (2 * nir + 1 - root) / 2


def _vari(red: Array, green: Array, blue: Array) -> Array:
    """Clipped, since its denominator passes through 0 over anything blue."""
    return _divided(green - red, green + red - blue).clip(-1, 1)


FORMULAS: dict[str, Callable[..., Array]] = {
    "ndvi": lambda nir, red: _normalised_difference(nir, red),
    "evi": _evi,
    "ndre": lambda nir, rededge: _normalised_difference(nir, rededge),
    "savi": lambda nir, red: (1 + SOIL_FACTOR) * (nir - red) / (nir + red + SOIL_FACTOR),
    "msavi": _msavi,
    "gndvi": lambda nir, green: _normalised_difference(nir, green),
    "rvi": lambda nir, red: _divided(nir, red, MIN_RED),
    "sr": lambda nir, red: _divided(nir, red, MIN_RED),
    "bndvi": lambda nir, blue: _normalised_difference(nir, blue),
    "dvi": lambda nir, red: nir - red,
    "mnli": lambda nir, red: 1.5 * (nir * nir - red) / (nir * nir + red + SOIL_FACTOR),
    "exg": lambda red, green, blue: _divided(2 * green - red - blue, red + green + blue),
    "exr": lambda red, green, blue: _divided(1.4 * red - green, red + green + blue),
    "exgr": lambda red, green, blue: _divided(3 * green - 2.4 * red - blue, red + green + blue),
    "ngrdi": lambda red, green: _normalised_difference(green, red),
    "gli": lambda red, green, blue: _normalised_difference(2 * green, red + blue),
    "vari": _vari,
    "rgbvi": lambda red, green, blue: _normalised_difference(green * green, red * blue),
    "mgrvi": lambda red, green: _normalised_difference(green * green, red * red),
}
BANDS_OF = {
    name: tuple(inspect.signature(formula).parameters) for name, formula in FORMULAS.items()
}
"""The bands that each index needs, which are its formula's parameters."""


def vegetation_index(name: str, bands: Mapping[str, Values]) -> Values:
    """An index of every pixel. NaN stays NaN.

    Args:
        name: One of FORMULAS.
        bands: Reflectance by band name, as arrays or as tensors. It must not be negative.
    """
    needed = {band: bands[band] for band in BANDS_OF[name]}
    index: Values = FORMULAS[name](**needed)
    return index


def greenness_index(bands: Collection[str]) -> str | None:
    """The index that best tells plants from soil in these `bands`: `ndvi`, `exg` or None."""
    return next((name for name in ("ndvi", "exg") if set(BANDS_OF[name]) <= set(bands)), None)
