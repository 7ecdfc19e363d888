"""Where a season's terrain cannot be bridged under a crop.

A bridge turns a terrace's riser into a ramp, which is wrong by up to the riser's height. On
rolling land it cuts through the hills.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from uavcrop.canopy.gaps import MAX_ERROR_M, RIM_M, Canopy, with_gaps_checked
from uavcrop.canopy.geometry import distance_to
from uavcrop.canopy.terrain import Terrain
from uavcrop.geo.grid import Grid

RISER_REACH_M = 2.5
"""A riser is looked for between places this far apart. Most banks are narrower."""
LOWEST_RISER_M = 0.3
"""Over `RISER_REACH_M`, no rounded hill or wheel rut bends the land by so much."""
MAX_SMOOTH_ERROR_M = 2 * MAX_ERROR_M
"""Away from risers a bridge follows the land's bends, so it is off by less than its rim departs
from a plane. The factor is a judgement."""


def untrusted_bridges(
    terrain: np.ndarray,
    seen: np.ndarray,
    flown: np.ndarray,
    canopies: Sequence[np.ndarray],
    grid: Grid,
) -> np.ndarray:
    """True in the wide gaps of uneven land, unless some canopy vouches for their bridge.

    Args:
        terrain: The ground in metres, bridged across its gaps.
        seen: True where it was measured.
        flown: True where any flight has heights.
        canopies: Surface models in metres, tied to the terrain, with NaN where they end.
        grid: The cells of all these.
    """
    nowhere = np.zeros_like(seen)
    bridged = Terrain(
        grid=grid,
        origin=np.zeros(3),
        height=terrain,
        seen=seen,
        covered=flown,
        unknown=nowhere,
        noise_m=0.0,
        tolerance_m=0.0,
    )
    doubted = _doubted(bridged, canopies, MAX_ERROR_M)
    if not doubted.any():
        return nowhere
    near_riser = distance_to(_risers(terrain, seen, grid.pixel_m)) * grid.pixel_m <= RIM_M
    count, gaps = cv2.connectedComponents(doubted.astype(np.uint8))
    meets_riser = np.bincount(gaps[near_riser], minlength=count) > 0
    untrusted = doubted & meets_riser[gaps]
    if (doubted & ~untrusted).any():
        untrusted |= doubted & _doubted(bridged, canopies, MAX_SMOOTH_ERROR_M)
    return np.asarray(untrusted)


def _doubted(bridged: Terrain, canopies: Sequence[np.ndarray], max_error_m: float) -> np.ndarray:
    """The bridges that would not be trusted under a cloud with any of these canopies."""
    nowhere = np.zeros_like(bridged.seen)
    no_canopy = Canopy(np.full_like(bridged.height, np.nan), is_hard=nowhere)
    doubted = with_gaps_checked(bridged, bridged.seen, no_canopy, max_error_m).unknown.copy()
    for heights in canopies:
        if not doubted.any():
            break
        under_canopy = replace(bridged, covered=np.isfinite(heights))
        canopy = Canopy(heights, is_hard=nowhere)
        checked = with_gaps_checked(under_canopy, bridged.seen, canopy, max_error_m)
        doubted &= checked.unknown | ~checked.covered
    return doubted


def _risers(terrain: np.ndarray, seen: np.ndarray, cell_m: float) -> np.ndarray:
    """The cells at and beside the soil that was seen where the land bends sharply."""
    lag = max(round(RISER_REACH_M / cell_m), 1)
    # A grassy bank is itself bridged, and so is the land beside a track at its foot.
    near_soil = distance_to(seen) <= lag
    soil = np.pad(np.where(near_soil, terrain, np.nan), lag, constant_values=np.nan)
    middle = soil[lag:-lag, lag:-lag]
    bend_down = soil[: -2 * lag, lag:-lag] + soil[2 * lag :, lag:-lag] - 2 * middle
    bend_right = soil[lag:-lag, : -2 * lag] + soil[lag:-lag, 2 * lag :] - 2 * middle
    return np.asarray(np.fmax(np.abs(bend_down), np.abs(bend_right)) > LOWEST_RISER_M)
