"""The rule: farmland = height fits AND (NDVI is above a threshold OR temperature fits)."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from uavcrop.farmland.options import GREEN_NDVI, Span
from uavcrop.runtime.compiled import kernel


@dataclass(frozen=True)
class Rule:
    """The rule's thresholds."""

    ndvi: float = GREEN_NDVI
    """Land with a higher NDVI is green."""
    temperature_c: Span | None = None
    """The lowest and highest temperature of a bare field, in °C."""
    heights_m: tuple[Span, ...] = ()
    """The ranges in which a crop's height lies, in metres."""

    def __str__(self) -> str:
        parts = [f"NDVI above {self.ndvi:g}"]
        if self.temperature_c:
            low, high = self.temperature_c
            parts.append(f"{low:g} to {high:g} °C")
        for low, high in self.heights_m:
            parts.append(f"{low:g} to {high:g} m")
        return ", ".join(parts)


PRESETS = {
    "april": Rule(temperature_c=(5, 15), heights_m=((0, 0.10), (0.65, 0.85))),
    "may": Rule(temperature_c=(10, 20), heights_m=((0, 1.00),)),
    "june": Rule(temperature_c=(15, 25), heights_m=((0, 1.20),)),
}
"""From section 3.2.1 of the crop mapping paper, for one site on the Loess Plateau.

May's height is our own: the paper's 0.60 m would remove the wheat that it maps in that month.
"""


class Reason(IntEnum):
    """What decided a pixel. Those up to PINHOLE are farmland."""

    GREEN = 1
    TEMPERATURE_FITS = 2
    HEIGHT_ALONE = 3
    PINHOLE = 4
    WRONG_HEIGHT = 5
    BARE = 6
    SPECK = 7
    NO_DATA = 255


def is_farmland(reasons: np.ndarray) -> np.ndarray:
    """True where the reason is one for keeping the land.

    Args:
        reasons: Values of `Reason`.
    """
    return reasons <= Reason.PINHOLE.value  # against an enum, numpy would widen every byte


def decide(
    rule: Rule, ndvi: np.ndarray, temperature: np.ndarray | None, height: np.ndarray | None
) -> np.ndarray:
    """A `Reason` for each pixel, as uint8. A gap in temperature or height skips that test there.

    Args:
        rule: The thresholds.
        ndvi: From -1 to 1, with NaN where there is no data.
        temperature: In °C, or None if the flight has none.
        height: Of the canopy in metres, or None if the flight has none.
    """
    # Each test overrules those above it.
    reasons = np.full(ndvi.shape, Reason.BARE, np.uint8)
    no_temperature = np.ones(ndvi.shape, bool) if temperature is None else np.isnan(temperature)
    if temperature is not None or height is not None:
        reasons[no_temperature] = Reason.NO_DATA
    if height is not None:
        # Nothing here tells a bare field from a track, and a lost field costs more.
        reasons[no_temperature & np.isfinite(height)] = Reason.HEIGHT_ALONE
    if temperature is not None and rule.temperature_c:
        reasons[_within(temperature, rule.temperature_c)] = Reason.TEMPERATURE_FITS
    reasons[ndvi > rule.ndvi] = Reason.GREEN
    if height is not None:
        reasons[~_height_fits(height, rule.heights_m)] = Reason.WRONG_HEIGHT
    reasons[np.isnan(ndvi)] = Reason.NO_DATA
    return reasons


def clean(reasons: np.ndarray, min_area_px: float, max_side_px: int) -> None:
    """Fill pinholes, then drop specks. A tile with a halo of twice `max_side_px` equals the whole.

    Args:
        reasons: Values of `Reason` (rows, cols), which are changed in place.
        min_area_px: Patches of fewer pixels are cleaned away.
        max_side_px: Longer or wider patches are left, whatever their area, in pixels.
    """
    farmland = is_farmland(reasons)
    other_land = ~farmland & (reasons != Reason.NO_DATA.value)
    beside_farmland = cv2.dilate(farmland.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    pinholes = _small_patches(other_land, min_area_px, max_side_px, touching=beside_farmland)
    reasons[pinholes] = Reason.PINHOLE

    farmland = is_farmland(reasons)
    specks = _small_patches(farmland, min_area_px, max_side_px, touching=farmland)
    reasons[specks] = Reason.SPECK


def _small_patches(
    mask: np.ndarray, min_area_px: float, max_side_px: int, touching: np.ndarray
) -> np.ndarray:
    """True on the small patches of the mask that have a pixel in `touching`."""
    count, patches = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return np.asarray(_are_small(patches, count, min_area_px, max_side_px, touching).take(patches))


@kernel
def _are_small(
    patches: np.ndarray, count: int, min_area_px: float, max_side_px: int, touching: np.ndarray
) -> np.ndarray:
    """By patch. OpenCV's statistics take longer, as they go on counting in the large ones."""
    areas = np.zeros(count, np.int64)
    tops, lefts = np.full((2, count), patches.size)
    rights = np.zeros(count, np.int64)
    is_small = np.arange(count) > 0
    touches = np.zeros(count, np.bool_)
    for row in range(len(patches)):
        for col, patch in enumerate(patches[row]):
            if is_small[patch]:
                areas[patch] += 1
                tops[patch] = min(tops[patch], row)
                lefts[patch] = min(lefts[patch], col)
                rights[patch] = max(rights[patch], col)
                span = max(row - tops[patch], rights[patch] - lefts[patch])
                is_small[patch] = areas[patch] < min_area_px and span < max_side_px
                touches[patch] |= touching[row, col]
    return is_small & touches


def _height_fits(height: np.ndarray, spans: tuple[Span, ...]) -> np.ndarray:
    fits: np.ndarray = np.isnan(height)
    above_ground = np.maximum(height, 0)  # noise puts bare soil a little below the terrain
    for span in spans:
        fits |= _within(above_ground, span)
    return fits


def _within(values: np.ndarray, span: Span) -> np.ndarray:
    low, high = span
    return np.asarray((values >= low) & (values <= high))
