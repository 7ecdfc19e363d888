"""From stored numbers to reflectance, band by band."""

from __future__ import annotations

import logging
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uavcrop.io.rasters.datasets import dataset
from uavcrop.io.rasters.raster import Raster
from uavcrop.runtime.errors import InputError, require
from uavcrop.vocabulary.bands import RGB

log = logging.getLogger(__name__)

REFLECTANCE_RANGE = (-0.05, 1.5)  # calibration leaves shadows a little below 0, and glints above 1
DARKEST_SCENE = 0.02  # uncalibrated radiance is often a tiny float; no sunlit field is this dark
DARKEST_BAND = 0.001  # a tenth of the blue that a dense crop reflects
SAME_SCALE = 1e-3  # tags are often rounded, as 3.05e-5 for 1/32768
WHITE = 255
MIN_GREY_LEVELS = 16  # a few drawn reflectances could be multiples of 1/255 by chance


@dataclass(frozen=True)
class Band:
    """One band of an image, and what its numbers mean."""

    raster: Raster
    """Its stored values."""
    gain: float | None
    """Reflectance per stored unit, or None when nothing says."""
    offset: float = 0.0
    """The reflectance of a stored 0."""

    def require_gain(self, name: str) -> None:
        """Refuse the band called `name` if its numbers are not known to be reflectance."""
        if self.gain is not None:
            return
        low, high = np.nanpercentile(self.raster.sample(), [1, 99])
        raise InputError(
            f"{self.raster.path}: {name} runs from {low:.4g} to {high:.4g}, which is not "
            "reflectance from 0 to 1. Give the stored value of reflectance 1 with --scale "
            "(32768 for Metashape, often 10000), or export a calibrated mosaic."
        )

    def require_plausible(self, name: str) -> None:
        """Refuse the band called `name` if no land has such reflectance."""
        values = self.raster.sample() * (self.gain or 1) + self.offset
        typical, brightest = np.nanpercentile(values, [50, 98])
        require(
            typical <= REFLECTANCE_RANGE[1] and not 0 < brightest < DARKEST_BAND,
            f"{self.raster.path}: at this scale the typical reflectance of {name} would be "
            f"{typical:.4g}. Check --scale.",
        )


class _Tags(NamedTuple):
    """What a file says of one band's numbers."""

    dtype: str
    gain: float
    offset: float

    @property
    def is_scaled(self) -> bool:
        return (self.gain, self.offset) != (1, 0)


def white_of(rasters: dict[str, Raster], scale: float | None) -> float | None:
    """The stored value of white if these `rasters`, by band name, are plain 8-bit colour.

    R and many scripts save such colours again as decimals, from 0 to 255 or from 0 to 1.
    """
    tags = [_tags_of(raster) for raster in rasters.values()]
    if set(rasters) != set(RGB) or any(own.is_scaled for own in tags):
        return None
    if scale == WHITE or all(own.dtype == "uint8" for own in tags):
        return scale or WHITE
    values = np.hstack([raster.sample_if_any() for raster in rasters.values()])
    if scale not in (None, 1) or len(np.unique(values)) < MIN_GREY_LEVELS:
        return None
    white = 1 if values.max() <= 1 else WHITE
    levels = values * (WHITE / white)
    are_bytes = np.allclose(levels, levels.round().clip(0, WHITE), rtol=0, atol=1e-3)
    return white if are_bytes else None


def scaled_bands(rasters: dict[str, Raster], scale: float | None) -> dict[str, Band]:
    """Each band with its gain and offset.

    Args:
        rasters: Single bands by name.
        scale: The user's stored value of reflectance 1, if given.
    """
    tags = {name: _tags_of(raster) for name, raster in rasters.items()}
    if scale:
        _check_against_tags(rasters, tags, scale)
        return {name: Band(rasters[name], 1 / scale, own.offset) for name, own in tags.items()}
    bands = {name: Band(rasters[name], own.gain, own.offset) for name, own in tags.items()}
    untold = [name for name, own in tags.items() if own.gain == 1]
    are_floats = all(tags[name].dtype.startswith("float") for name in untold)
    if untold and not (are_floats and _is_reflectance(bands, untold)):
        bands |= {name: Band(rasters[name], None) for name in untold}
    return bands


def _check_against_tags(rasters: dict[str, Raster], tags: dict[str, _Tags], scale: float) -> None:
    """`--scale` may repeat the tags, or replace one that all bands share."""
    for name, own in tags.items():
        if not own.is_scaled or math.isclose(own.gain * scale, 1, rel_tol=SAME_SCALE):
            continue
        subject = f"{rasters[name].path}: {name} is tagged with a scale of {own.gain:g}"
        require(
            not own.offset,
            f"{subject} and an offset of {own.offset:g}, which --scale {scale:g} contradicts. "
            "Leave out --scale, or correct the tags.",
        )
        require(
            all((other.gain, other.offset) == (own.gain, 0) for other in tags.values()),
            f"{subject}, unlike other bands, so one --scale cannot fit them all. "
            "Leave out --scale, or correct the tags.",
        )
        log.warning("%s. --scale %g was used in its place.", subject, scale)
        return


def _tags_of(raster: Raster) -> _Tags:
    position = raster.indexes[0] - 1
    with dataset(raster.path) as source:
        dtype = source.dtypes[position]
        gain = source.scales[position]
        offset = source.offsets[position]
        header = {key.lower(): value for key, value in source.tags(ns="ENVI").items()}
    with suppress(KeyError, ValueError, ZeroDivisionError):  # GDAL does not apply ENVI's factor
        factor = float(header["reflectance_scale_factor"])
        return _Tags(dtype, gain / factor, offset / factor)
    return _Tags(dtype, gain, offset)


def _is_reflectance(bands: dict[str, Band], untold: list[str]) -> bool:
    """Whether the bands that have no scale tag hold reflectance as they are."""
    brightest = 0.0
    for name, band in bands.items():
        values = band.raster.sample() * (band.gain or 1) + band.offset
        low, high = np.nanpercentile(values, [2, 98])
        if name in untold and not REFLECTANCE_RANGE[0] <= low <= high <= REFLECTANCE_RANGE[1]:
            return False
        brightest = max(brightest, high)
    return brightest > DARKEST_SCENE
