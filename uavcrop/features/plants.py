"""Which pixels show plants, and which show soil.

The split lies halfway between two peaks of the scene's histogram: that of its greenest soil and
that of its palest crop. A method that always cuts the histogram in two, such as Otsu's, would find
plants on bare land and soil in a closed crop. So each peak is first named by what leaves and soil
can look like, and a scene may have no peak of one kind.

The limits were chosen by trial on wheat-trial, uav-repeat, uav-crops and flanders-season.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from uavcrop.features.peaks import Peak, peaks_of
from uavcrop.features.pixels import Bands
from uavcrop.vocabulary.indices import BANDS_OF, vegetation_index

# A leaf's green is brighter than its blue, unlike most water's. A yellowing leaf's is about as
# bright as its red, unlike that of brown or yellow soil.
GREEN_TO_BLUE = 1.1
GREEN_TO_RED = 0.9
# Haze leaves grass with no more ExG than yellow soil has, but such soil is not greener than red.
HAZY_GREEN_TO_RED = 1.08
# A plainly green pixel. Soil's ExG is about 0, and its NGRDI reaches 0.1 in wheat-trial.
PLAIN_GREEN_EXG = 0.2
PLAIN_GREEN_NGRDI = 0.15

# Shade is lit by the blue sky, which turns leaves as blue-green as a pond. Shaded soil stays grey.
# Chosen by trial on grass in the shadow of a wood, in drone-fields.
SHADE_SHARE = 0.6  # of the median brightness
SHADED_GREEN_TO_BLUE = 0.9
SHADED_GREEN_TO_RED = 1.15

SOIL_DEVIATIONS = 3  # on bare land the split keeps this far from the soil, so noise is no plant
FAINT_SHARE = 0.1  # of the median brightness: the most that is called faint in a dim image

# In coarse pixels a row of vines is mixed with its own shade, and is no greener than dry soil.
# Chosen by trial on the training scenes of Castile.
ROW_PIXELS_M = (0.15, 0.75)
WIDEST_ROW_M = 2.0
DRY_SOIL = 0.45  # the least brightness of its red
ROW_DARKNESS = 0.6  # a row's red is at most this share of that of the soil beside it


class Levels(NamedTuple):
    """What is known beforehand of an index, in its own values."""

    name: str
    """The index."""
    soil: float
    """Stands in for the soil's peak in a scene that has none."""
    crop: float
    """Stands in for the crop's peak. No soil comes near it."""
    soil_limit: float
    """No soil's peak is higher, unless its colour gives it away."""
    lowest_split: float
    """Below this lie water and roads."""
    highest_split: float
    """A pale plot that is too small to make a peak must still lie above the split."""
    faint: float
    """A difference between bands, in reflectance or brightness, that may be only noise."""


REFLECTANCE_NDVI = Levels("ndvi", 0.2, 0.7, 0.55, 0.15, 0.6, faint=0.02)
REFLECTANCE_EXG = Levels("exg", 0.0, 0.3, 0.11, 0.06, 0.15, faint=0.01)
REFLECTANCE_NGRDI = Levels("ngrdi", -0.1, 0.25, 0.12, 0.0, 0.15, faint=0.005)
# A picture's brightness is about the square root of reflectance, which halves its NDVI.
PICTURE_NDVI = Levels("ndvi", 0.0, 0.4, 0.25, 0.05, 0.3, faint=0.05)
PICTURE_EXG = REFLECTANCE_EXG._replace(faint=0.07)
PICTURE_NGRDI = Levels("ngrdi", -0.05, 0.15, 0.03, 0.0, 0.08, faint=0.02)


def levels_for(bands: Collection[str], is_picture: bool) -> Levels | None:
    """The best index for telling plants from soil, or None if the bands give none.

    Args:
        bands: The names of the image's bands.
        is_picture: Whether it holds 8-bit brightness, and not reflectance.
    """
    choices = (REFLECTANCE_NDVI, REFLECTANCE_EXG, REFLECTANCE_NGRDI)
    if is_picture:
        choices = (PICTURE_NDVI, PICTURE_EXG, PICTURE_NGRDI)
    for levels in choices:
        if set(BANDS_OF[levels.name]) <= set(bands):
            return levels
    return None


def bands_for(levels: Levels, bands: Collection[str]) -> list[str]:
    """Those of an image's `bands` that a split with these `levels` looks at."""
    wanted = {*BANDS_OF[levels.name], "red", "green", "blue"}
    return [band for band in bands if band in wanted]


@dataclass(frozen=True)
class PlantSplit:
    """How the plants of one scene are told from its soil."""

    levels: Levels
    """The index that is used."""
    threshold: float
    """Its value above which a pixel can be a plant."""
    is_given: bool = False
    """Whether the user set that value. It then decides alone."""
    shade: float = 0.0
    """The sum of the index's bands below which a pixel may lie in shade."""
    is_masked: bool = False
    """Whether another program has blanked the soil, so that black and gaps are soil."""
    row_px: int = 0
    """The width of the widest row that shows only by its darkness. With 0, none is looked for."""

    @property
    def halo(self) -> int:
        """How many pixels around each one decide whether it is a plant."""
        return 2 * self.row_px

    @classmethod
    def of_scene(cls, levels: Levels, sample: Bands) -> PlantSplit:
        """The split that suits a scene.

        Args:
            levels: From `levels_for`.
            sample: Pixels from all over the scene, by band. None is negative or a gap.
        """
        brightness = _brightness(levels, sample)
        typical = float(np.median(brightness)) if brightness.size else np.inf
        levels = levels._replace(faint=min(levels.faint, FAINT_SHARE * typical))
        index = vegetation_index(levels.name, sample)
        least: float | np.ndarray = (
            levels.lowest_split if levels.name == "ndvi" else levels.soil_limit
        )
        if levels.name == "exg":
            is_greener = sample["green"] > HAZY_GREEN_TO_RED * sample["red"]
            least = np.where(is_greener, levels.lowest_split, least)
        is_leaf = (index > least) & _may_be_leaf(levels, index, sample)
        is_lit = brightness > levels.faint
        peaks = peaks_of(index[is_lit], is_leaf[is_lit])
        return cls(levels, round(_threshold(levels, peaks), 3), shade=SHADE_SHARE * typical)

    def plants(self, bands: Bands) -> np.ndarray:
        """float32: 1 for a plant, 0 for anything else, NaN for a gap or a pixel too dark to tell.

        Args:
            bands: Reflectance or brightness by band. It must not be negative.
        """
        index = vegetation_index(self.levels.name, bands)
        is_plant = index > self.threshold
        if self.is_given:
            is_clear = np.isfinite(index)
        else:
            is_plant &= _may_be_leaf(self.levels, index, bands)
            brightness = _brightness(self.levels, bands)
            # In deep shade, the camera's noise alone can give any index.
            is_faint_plant = is_plant & (index * brightness < self.levels.faint)
            is_clear = (brightness > self.levels.faint) & ~is_faint_plant
            if self.levels.name == "exg":
                is_clear &= is_plant | (brightness > self.shade) | ~_is_blue_green(bands)
        plants = is_plant.astype(np.float32)
        plants[~is_clear] = np.nan
        if self.is_masked:
            plants[np.isnan(index)] = 0
        return plants


def blank_black(bands: Sequence[np.ndarray]) -> None:
    """Make a gap of every pixel that is 0 in all these `bands`."""
    is_black = np.all([band == 0 for band in bands], axis=0)
    for band in bands:
        band[is_black] = np.nan


def dark_rows(bands: Bands, row_px: int) -> np.ndarray:
    """Where a picture's `bands` show something dark, under `row_px` wide, on bright dry soil."""
    red, green, blue = (np.nan_to_num(bands[name]) for name in ("red", "green", "blue"))
    square = np.ones((row_px | 1, row_px | 1), np.uint8)
    soil, soil_blue = (cv2.morphologyEx(band, cv2.MORPH_CLOSE, square) for band in (red, blue))
    is_dry_soil = (soil > DRY_SOIL) & (soil > GREEN_TO_BLUE * soil_blue)
    is_wall_shade = blue > green
    return np.asarray(is_dry_soil & (red < ROW_DARKNESS * soil) & ~is_wall_shade)


def _threshold(levels: Levels, peaks: list[Peak]) -> float:
    crops = [peak.value for peak in peaks if peak.is_marked]
    if crops:
        soils = [peak.value for peak in peaks if peak.value < crops[0]]
        usual_soil = min(levels.soil, crops[0] / 2)  # below the crop, however pale that is
        soil = max(soils, default=usual_soil)
        return _halfway(levels, soil, crops[0])
    if not peaks:
        return _halfway(levels, levels.soil, levels.crop)
    greenest = peaks[-1]
    clear_of_noise = min(greenest.value + SOIL_DEVIATIONS * greenest.deviation, levels.crop)
    return max(_halfway(levels, greenest.value, levels.crop), clear_of_noise)


def _halfway(levels: Levels, soil: float, crop: float) -> float:
    return float(np.clip((soil + crop) / 2, levels.lowest_split, levels.highest_split))


def _brightness(levels: Levels, bands: Bands) -> np.ndarray:
    """The index's denominator."""
    first, *others = (bands[band] for band in BANDS_OF[levels.name])
    return np.asarray(sum(others, first))


def _may_be_leaf(levels: Levels, index: np.ndarray, bands: Bands) -> np.ndarray:
    """A second opinion, from the colour. It keeps a second kind of soil from passing for plants."""
    if levels.name == "ndvi":
        return np.asarray((index > levels.soil_limit) | _is_plainly_green(bands))
    return _has_leaf_hue(bands)


def _is_plainly_green(bands: Bands) -> np.ndarray:
    if "green" not in bands:
        return np.zeros(bands["red"].shape, bool)
    if "blue" not in bands:
        return vegetation_index("ngrdi", bands) > PLAIN_GREEN_NGRDI
    return np.asarray((vegetation_index("exg", bands) > PLAIN_GREEN_EXG) & _has_leaf_hue(bands))


def _has_leaf_hue(bands: Bands) -> np.ndarray:
    has_hue: np.ndarray = bands["green"] > GREEN_TO_RED * bands["red"]
    if "blue" in bands:
        has_hue &= bands["green"] > GREEN_TO_BLUE * bands["blue"]
    return has_hue


def _is_blue_green(bands: Bands) -> np.ndarray:
    is_above_red = bands["green"] > SHADED_GREEN_TO_RED * bands["red"]
    return np.asarray(is_above_red & (bands["green"] > SHADED_GREEN_TO_BLUE * bands["blue"]))
