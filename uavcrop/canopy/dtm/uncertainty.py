"""How far the terrain may be off where it was interpolated.

A void is filled well if the ground around it is one plane and encloses it, or if the canopy runs
parallel to what was filled in. Otherwise it may hide terraces or a hill.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.geometry import distance_to, hull, plane_through
from uavcrop.canopy.ground.labels import LIMITS

NARROW_M = 2.0
"""Ground this near to what was seen is taken on trust. Hedges, rows and machines hide no more."""
RIM_M = 3.0
"""The ground this near a void is its rim. That takes in the whole width of a track."""
MAX_ERROR_M = 0.08
MAX_ERROR_SHARE = 0.04
"""A height may be off by the larger of these two, in metres or of itself. For crops that stays
under the 10 cm that parts bare fields from crops in the crop mapping paper."""
TALLEST_CROP_M = 5.0
"""Anything taller is a tree or a building, for whose height a rough ground will do."""
PERCENTILE = 90
"""A plot's height is this percentile, so the other cells cannot change it much."""
# These are judgements: the error for each metre of the rim's relief, from soil, and beyond the rim.
PER_RELIEF = 0.6
PER_DISTANCE = 0.001
PER_OVERHANG = 0.02


class Interpolated(NamedTuple):
    """A terrain with its voids judged."""

    height: np.ndarray
    """In metres. An even slope is carried on beyond the last ground that was seen."""
    uncertainty: np.ndarray
    """The error to expect, over the error that a canopy's height can bear."""

    @property
    def unknown(self) -> np.ndarray:
        """The cells that nothing may be measured from."""
        return np.asarray(self.uncertainty > 1)


def with_uncertainty(
    height: np.ndarray,
    known: np.ndarray,
    canopies: Sequence[np.ndarray],
    cell_m: float,
    is_object: np.ndarray | None = None,
) -> Interpolated:
    """Judge each wide void of a terrain.

    Args:
        height: The ground in metres, with its voids filled.
        known: The cells whose height was measured.
        canopies: What one flight or more saw above it, in metres, with NaN where they end.
        cell_m: The side of a cell in metres.
        is_object: The cells under buildings and stacks.
    """
    height = height.copy()
    uncertainty = np.zeros_like(height)
    top = np.fmax.reduce(canopies)
    distance_m = distance_to(known) * cell_m
    hidden = np.isfinite(top) & ~known
    cores = hidden & (distance_m > NARROW_M)
    voids, _ = ndimage.label(hidden & (distance_to(cores) * cell_m <= 1.5 * NARROW_M))

    rim_cells = int(RIM_M / cell_m) + 1
    for number, box in enumerate(ndimage.find_objects(voids), start=1):
        box = tuple(slice(max(side.start - rim_cells, 0), side.stop + rim_cells) for side in box)
        void = voids[box] == number
        above_m = top[box] - height[box]
        is_no_field = void.sum() * cell_m**2 < LIMITS.smallest_field_m2
        is_no_field = is_no_field | (False if is_object is None else is_object[box])
        is_tall = above_m > np.where(is_no_field, LIMITS.storey_m, TALLEST_CROP_M)
        if not (void & cores[box]).any() or is_tall[void].mean() > 0.5:
            continue
        bearable_m = max(MAX_ERROR_M, MAX_ERROR_SHARE * np.median(above_m[void]))

        error_m = np.full(void.shape, np.inf)
        rim = known[box] & (distance_to(void) <= rim_cells)
        if rim.any():
            plane = plane_through(height[box], rim)
            relief = np.where(rim, height[box] - plane, np.nan)
            relief_m = np.percentile(np.abs(relief[rim]), PERCENTILE)
            overhang_m = distance_to(hull(rim)) * cell_m
            error_m = PER_RELIEF * relief_m + PER_DISTANCE * distance_m[box]
            error_m += PER_OVERHANG * overhang_m
            if relief_m < bearable_m and overhang_m[void].any():  # a membrane would level out
                height[box][void] = (plane + fill_voids(relief))[void]
        if error_m[void].max() > bearable_m:
            for canopy in canopies:
                crop = np.where(void, canopy[box] - height[box], np.nan)
                error_m = np.fmin(error_m, _drift_m(crop, distance_m[box], cell_m))
        uncertainty[box][void] = np.where(is_tall, 0, error_m / bearable_m)[void]
    return Interpolated(height, uncertainty)


def _drift_m(crop: np.ndarray, distance_m: np.ndarray, cell_m: float) -> np.ndarray:
    """How much a crop's height differs from that at its nearest edge, where the ground is sure."""
    is_seen = np.isfinite(crop)
    # The outermost cells are part crop and part soil.
    edge = is_seen & (distance_m > max(NARROW_M / 2, cell_m))
    edge &= distance_m <= max(NARROW_M, 2 * cell_m)
    far = is_seen & (distance_m > NARROW_M)
    if not (edge.any() and far.any()):
        return np.full(crop.shape, np.nan)
    crop = cv2.medianBlur(np.nan_to_num(crop).astype(np.float32), 5)
    nearest = ndimage.distance_transform_edt(~edge, return_distances=False, return_indices=True)
    return np.where(is_seen, np.percentile(np.abs(crop - crop[*nearest])[far], PERCENTILE), np.nan)
