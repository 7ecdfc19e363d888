"""Decide where a bridge across unseen ground can be trusted.

A wide gap is bridged well if the ground around it is one plane and encloses it. Otherwise the
canopy has to vouch for the bridge, by running parallel to it. A bridge that passes neither test
may cut through terraces or a hill, and the ground there is unknown.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from uavcrop.canopy.bridge import bridge
from uavcrop.canopy.geometry import distance_to, hull, plane_through
from uavcrop.canopy.ground.platforms import MIN_AREA_M2, MIN_BUILDING_M
from uavcrop.canopy.terrain import Terrain

NARROW_M = 2.0
"""Ground this near to what was seen is taken on trust. Hedges, rows and machines hide no more."""
RIM_M = 3.0
"""The ground this near a gap is its rim. That takes in the whole width of a track."""
MAX_ERROR_M = 0.08
MAX_ERROR_SHARE = 0.04
"""A height may be off by the larger of these two, in metres or of itself. For crops that stays
under the 10 cm that parts bare fields from crops in the crop mapping paper."""
TALLEST_CROP_M = 5.0
"""Anything taller is a tree or a building, for whose height a rough ground will do."""
AGREEING_SHARE = 0.9
"""A plot's height is its 90th percentile, so the other cells cannot change it much."""


@dataclass(frozen=True)
class Canopy:
    """What stands over the ground's cells."""

    mean: np.ndarray
    """The mean of the returns, in metres above the cloud's origin."""
    is_hard: np.ndarray
    """Where they come from one hard surface."""


@dataclass(frozen=True)
class _Gap:
    """One gap and its surroundings. All arrays have the shape of the box around them."""

    cells: np.ndarray
    """Where the gap is."""
    rim: np.ndarray
    """The known ground around it."""
    distance_m: np.ndarray
    """How far each cell lies from known ground."""
    height: np.ndarray
    """The bridged ground, in metres."""
    canopy: np.ndarray
    """The mean of the returns, in metres."""


def with_gaps_checked(
    terrain: Terrain, known: np.ndarray, canopy: Canopy, max_error_m: float = MAX_ERROR_M
) -> Terrain:
    """The terrain with its slopes carried on at the cloud's edge, and its unknown parts marked.

    Args:
        terrain: The ground, bridged across its gaps.
        known: The cells whose height was measured, by this flight or by another.
        canopy: What stands on it.
        max_error_m: How far a bridge under a low crop may be off.
    """
    distance_m = distance_to(known) * terrain.cell_m
    hidden = terrain.covered & ~known
    cores = hidden & (distance_m > NARROW_M)
    if not cores.any():
        return terrain
    gaps, _ = ndimage.label(hidden & (distance_to(cores) * terrain.cell_m <= 1.5 * NARROW_M))

    height = terrain.height.copy()
    unknown = terrain.unknown.copy()
    rim_cells = int(RIM_M / terrain.cell_m) + 1
    for number, box in enumerate(ndimage.find_objects(gaps), start=1):
        box = tuple(slice(max(side.start - rim_cells, 0), side.stop + rim_cells) for side in box)
        cells = gaps[box] == number
        is_no_field = canopy.is_hard[box] | (cells.sum() * terrain.cell_m**2 < MIN_AREA_M2)
        tallest_m = np.where(is_no_field, MIN_BUILDING_M, TALLEST_CROP_M)
        is_tall = canopy.mean[box] - height[box] > tallest_m
        if not (cells & cores[box]).any() or is_tall[cells].mean() > 0.5:
            continue
        rim = known[box] & (distance_to(cells) <= rim_cells)
        gap = _Gap(cells, rim, distance_m[box], height[box], canopy.mean[box])
        bridged, trusted = _judged(gap, terrain.cell_m, max_error_m)
        height[box][cells] = bridged[cells]
        unknown[box] |= cells & ~trusted & ~is_tall
    return replace(terrain, height=height, unknown=unknown)


def _judged(gap: _Gap, cell_m: float, max_error_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The best bridge, and where it can be trusted."""
    trusted = np.zeros_like(gap.cells)
    if not gap.rim.any():
        return gap.height, trusted
    crop_m = float(np.median(np.nan_to_num(gap.canopy - gap.height)[gap.cells]))
    tolerance_m = max(max_error_m, MAX_ERROR_SHARE * crop_m)
    plane = plane_through(gap.height, gap.rim)
    off_plane = np.where(gap.rim, gap.height - plane, np.nan)
    if np.mean(np.abs(off_plane[gap.rim]) < tolerance_m) > AGREEING_SHARE:
        enclosed = hull(gap.rim)
        trusted = enclosed | (gap.distance_m <= NARROW_M)
        if not enclosed[gap.cells].all():  # a membrane levels out where nothing holds its edge
            gap = replace(gap, height=plane + bridge(off_plane))

    far = gap.cells & (gap.distance_m > NARROW_M)
    vouched_for = trusted | (_drift(gap, cell_m) < tolerance_m)
    if vouched_for[far].mean() > AGREEING_SHARE:
        return gap.height, gap.cells
    return gap.height, trusted


def _drift(gap: _Gap, cell_m: float) -> np.ndarray:
    """How much the crop's height differs from that at the nearest edge, where it is sure."""
    crop = cv2.medianBlur(np.nan_to_num(gap.canopy - gap.height).astype(np.float32), 5)
    # The outermost cells are part crop and part soil.
    edge = gap.cells & (gap.distance_m > max(NARROW_M / 2, cell_m))
    edge &= gap.distance_m <= max(NARROW_M, 2 * cell_m)
    if not np.isfinite(gap.canopy[edge]).any():
        return np.full(crop.shape, np.inf)
    rows, cols = ndimage.distance_transform_edt(~edge, return_distances=False, return_indices=True)
    return np.asarray(np.abs(crop - crop[rows, cols]))
