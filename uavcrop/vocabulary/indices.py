"""Vegetation indices, from reflectance in 0 to 1 as float32 arrays of one shape.

The first eleven are Table 2 of the crop-mapping paper, and the next eight need only a colour
camera. The rest are measured when asked for. The manual's methods give their sources.
"""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from uavcrop.runtime.errors import require
from uavcrop.vocabulary.formulas import parse_formula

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
    return numerator / denominator.clip(least, math.inf)  # numpy is slower with one bound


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


def _arvi(nir: Array, red: Array, blue: Array) -> Array:
    """Clipped, since the corrected red falls below 0 over anything blue."""
    return _normalised_difference(nir, 2 * red - blue).clip(-1, 1)


def _absorption(rededge: Array, red: Array, green: Array, *, is_transformed: bool) -> Array:
    """Chlorophyll's, as TCARI or as MCARI."""
    ratio = _divided(rededge, red, MIN_RED)
    if is_transformed:
        return 3 * (rededge - red - 0.2 * (rededge - green) * ratio)
    return (rededge - red - 0.2 * (rededge - green)) * ratio


def _mtvi2(nir: Array, red: Array, green: Array) -> Array:
    soil = ((2 * nir + 1) ** 2 - (6 * nir - 5 * red**0.5) - 0.5) ** 0.5
    return 1.5 * (1.2 * (nir - green) - 2.5 * (red - green)) / soil


def _msr(nir: Array, red: Array) -> Array:
    ratio = _divided(nir, red, MIN_RED)
    return (ratio - 1) / (ratio + 1) ** 0.5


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
    "osavi": lambda nir, red: (nir - red) / (nir + red + 0.16),
    "gosavi": lambda nir, green: (nir - green) / (nir + green + 0.16),
    "evi2": lambda nir, red: 2.5 * (nir - red) / (nir + 2.4 * red + 1),
    "arvi": _arvi,
    "rdvi": lambda nir, red: _divided(nir - red, (nir + red) ** 0.5),
    "wdrvi": lambda nir, red: _normalised_difference(0.1 * nir, red),
    "msr": _msr,
    "nirv": lambda nir, red: nir * _normalised_difference(nir, red),
    "mtvi2": _mtvi2,
    "cig": lambda nir, green: _divided(nir, green, MIN_RED) - 1,
    "cire": lambda nir, rededge: _divided(nir, rededge, MIN_RED) - 1,
    "cvi": lambda nir, red, green: _divided(nir * red, green * green, MIN_RED**2),
    "mcari": lambda rededge, red, green: _absorption(rededge, red, green, is_transformed=False),
    "tcari": lambda rededge, red, green: _absorption(rededge, red, green, is_transformed=True),
    "sipi": lambda nir, red, blue: _divided(nir - blue, nir - red, MIN_RED),
    "ari": lambda green, rededge: 1 / green.clip(min=MIN_RED) - 1 / rededge.clip(min=MIN_RED),
    "ndwi": lambda green, nir: _normalised_difference(green, nir),
    "ndmi": lambda nir, swir1: _normalised_difference(nir, swir1),
    "tgi": lambda red, green, blue: -0.5 * (190 * (red - green) - 120 * (red - blue)),
    "gcc": lambda red, green, blue: _divided(green, red + green + blue),
    "ndyi": lambda green, blue: _normalised_difference(green, blue),
}
BANDS_OF = {
    name: tuple(inspect.signature(formula).parameters) for name, formula in FORMULAS.items()
}
"""The bands that each index needs, which are its formula's parameters."""
OWN_PREFIX = "vi_"
"""Marks a formula's column as a feature, in whatever file it is found."""


def bands_of(index: str) -> tuple[str, ...]:
    """The bands that an `index` needs, which is one of FORMULAS or a user's formula."""
    return BANDS_OF.get(index) or parse_formula(index).bands


def vegetation_index(index: str, bands: Mapping[str, Values]) -> Values:
    """An index of every pixel. NaN stays NaN.

    Args:
        index: One of FORMULAS, or a user's formula.
        bands: Reflectance by band name, as arrays or as tensors. It must not be negative.
    """
    formula = FORMULAS.get(index) or parse_formula(index)
    values: Values = formula(**{band: bands[band] for band in bands_of(index)})
    return values


def indices_typed(items: Iterable[str]) -> dict[str, str]:
    """Each column's name and its index, from `items` such as `OSAVI,TGI` or `wet=green/nir`."""
    indices: dict[str, str] = {}
    unnamed = 0
    for item in items:
        for part in re.split(r"[,;，](?![^(]*\))", item):  # but not within min(a, b)
            name, _, index = (side.strip().lower() for side in part.rpartition("="))
            word = re.sub(r"[\s_-]", "", index)
            if not name and (word in FORMULAS or index.isalnum()):
                name = index = word
                require(
                    name in FORMULAS,
                    f"There is no index {part.strip()!r}. Give a formula, as in "
                    f"NAME=nir/green-1, or one of {', '.join(FORMULAS)}.",
                )
            else:
                unnamed += not name
                name = OWN_PREFIX + (name.removeprefix(OWN_PREFIX) or str(unnamed))
                require(
                    re.fullmatch(r"\w+", name),
                    f"{name!r} cannot name an index. Use letters, digits and _.",
                )
                index = parse_formula(index).text
            require(indices.setdefault(name, index) == index, f"Two indices are called {name}.")
    return indices


def greenness_index(bands: Collection[str]) -> str | None:
    """The index that best tells plants from soil in these `bands`: `ndvi`, `exg` or None."""
    return next((name for name in ("ndvi", "exg") if set(BANDS_OF[name]) <= set(bands)), None)
