"""Notice that one of a surface and a terrain is in feet, where its file does not say so."""

import logging

import numpy as np

from uavcrop.canopy.coregister import pairs_within
from uavcrop.canopy.ground.segments import Cells
from uavcrop.geo.crs import LENGTH_UNITS
from uavcrop.io.rasters.measures import Measure
from uavcrop.runtime.errors import InputError, require

log = logging.getLogger(__name__)

FOOT_M = LENGTH_UNITS["ft"]
DATUM_GAP_M = 120.0
"""Two vertical datums differ by less: the geoid lies within 110 m of the ellipsoid."""
CANOPY_M = 4.0
"""A surface typically lies no further above its terrain than the tallest field crop."""
RELIEF_LAG_M = 10.0
LEAST_RISE_M = 0.3
"""Over `RELIEF_LAG_M` this is a slope of 3%, which is more than a flight leans."""
# These three were chosen by trial on synthetic slopes and hills.
MIN_STEEP_PAIRS = 50
RATIO_TOLERANCE = 0.25
WILD_RATIO = 6.0


def in_one_unit(
    surface: Measure, terrain: Measure, cells: Cells, ground: np.ndarray
) -> tuple[Measure, Measure]:
    """The surface and the terrain, with a unit put right where the heights prove it wrong.

    Raises InputError where they only suggest so.

    Args:
        surface: The DSM.
        terrain: Its terrain.
        cells: The DSM's.
        ground: The terrain on those cells.
    """
    relief = _relief_ratio(cells, ground)
    require(
        relief is None or relief < WILD_RATIO,
        f"The land rises {relief or 0:.0f} times as steeply in {surface} as in {terrain}. One is "
        "in another unit, or is a grey picture. Export the heights of both in metres.",
    )
    shared = np.isfinite(cells.level - ground)
    surface_m = float(np.median(cells.level[shared]))
    terrain_m = float(np.median(ground[shared]))
    if _could_be_feet(surface) and _is_in_feet(surface, surface_m, terrain_m, relief, "--z-unit"):
        return _rescaled(surface, "ft", terrain), terrain
    inverse = 1 / relief if relief else None
    if _could_be_feet(terrain) and _is_in_feet(
        terrain, terrain_m, surface_m, inverse, "--dtm-unit"
    ):
        return surface, _rescaled(terrain, "ft", surface)
    # A terrain that states no unit is first taken to share the surface's.
    was_taken_for_feet = terrain.unit_is_assumed and terrain.unit != "m"
    if was_taken_for_feet and abs(surface_m - terrain_m / FOOT_M) < abs(surface_m - terrain_m):
        return surface, _rescaled(terrain, "m", surface)
    require(
        not (_is_feet_ratio(relief) or _is_feet_ratio(inverse)),
        f"The slopes of {surface} and {terrain} differ as feet and metres do, so a unit that is "
        "stated for them is wrong. Give the right ones with --z-unit and --dtm-unit.",
    )
    return surface, terrain


def _is_feet_ratio(ratio: float | None) -> bool:
    return ratio is not None and abs(ratio * FOOT_M - 1) < RATIO_TOLERANCE


def _could_be_feet(heights: Measure) -> bool:
    return heights.unit_is_assumed and heights.unit == "m"


def _is_in_feet(
    heights: Measure, typical: float, other_m: float, relief: float | None, flag: str
) -> bool:
    """`typical` is its usual value, and `relief` how much steeper it is than the other file."""
    if relief is not None:
        return _is_feet_ratio(relief)
    gap = abs(typical - other_m)
    gap_in_feet = abs(typical * FOOT_M - other_m)
    if gap > DATUM_GAP_M and gap_in_feet <= CANOPY_M:
        return True
    datum_m = min(abs(other_m) / 3, DATUM_GAP_M) if gap > DATUM_GAP_M else 0
    if gap > CANOPY_M and gap_in_feet <= min(CANOPY_M + datum_m, gap / 3):
        raise InputError(
            f"The heights of {heights} are typically {typical:.1f}, where the other model has "
            f"{other_m:.1f} m. They may be in feet. Say which with {flag} ft or {flag} m."
        )
    return False


def _relief_ratio(cells: Cells, ground: np.ndarray) -> float | None:
    """How many times the terrain's rises the surface's are, if there is relief to show it."""
    # Crops of unequal height would blur the ratio, so it is read on the smoothest third.
    known = np.isfinite(cells.level - ground + cells.roughness)
    if not known.any():
        return None
    smooth = known & (cells.roughness <= np.quantile(cells.roughness[known], 1 / 3))
    lag = max(RELIEF_LAG_M / cells.cell_m, 1)
    rows, cols = pairs_within(smooth, lag)
    surface_rise = np.diff(cells.level[rows, cols], axis=0)[0]
    terrain_rise = np.diff(ground[rows, cols], axis=0)[0]
    is_steep = np.abs(terrain_rise) > LEAST_RISE_M
    if np.count_nonzero(is_steep) <= max(len(is_steep) / 4, MIN_STEEP_PAIRS):
        return None
    ratios = surface_rise[is_steep] / terrain_rise[is_steep]
    ratio = float(np.median(ratios))
    agreeing = np.abs(ratios - ratio) < RATIO_TOLERANCE * ratio
    return ratio if agreeing.mean() > 0.5 else None


def _rescaled(heights: Measure, unit: str, other: Measure) -> Measure:
    words = "feet" if unit == "ft" else "metres"
    log.info("%s states no unit. It fits %s in %s, so it is read so.", heights, other, words)
    return heights.converted(LENGTH_UNITS[unit] / LENGTH_UNITS[heights.unit or "m"], 0, unit)
