"""One terrain for a season: the lowest credible ground over all its flights.

The flights are co-registered on the ground that they share. A flight then adds the ground
that none before it saw, and replaces what turns out to have been a crop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from skimage.morphology import convex_hull_image

from uavcrop.canopy.coregister import coregister
from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.geometry import distance_to, opened
from uavcrop.canopy.ground.labels import raised_cells

CLEARLY_LOWER_M = 0.12
"""Two surveys of one field differ by less, even if it was ploughed in between."""
VOID_ERROR_M = 0.05
"""Half of the lowest height limit of the crop paper's farmland rule."""
NARROWEST_M = 1.5
"""A narrower difference is a bank or a riser that two flights place a little apart."""
WORTH_REUSE = 0.005
"""Better ground under a smaller share of a flight is not worth decoding its cloud again."""


@dataclass(frozen=True)
class Ground:
    """What one flight knows of the terrain. All flights' arrays lie on one grid."""

    name: str
    """What the user is told, such as the flight's date."""
    height: np.ndarray
    """Metres where the flight measured or interpolated the ground, and otherwise NaN."""
    seen: np.ndarray
    """True where it measured it."""
    has_gaps: bool = False
    """Whether it could not tell the ground under some of what it flew over."""
    canopy: np.ndarray | None = None
    """For a surface model: all its heights in metres, with the crops."""
    green: np.ndarray | None = None
    """For a surface model: the `green_score` of its cells."""

    @property
    def measured(self) -> np.ndarray:
        """Metres where it was seen, and otherwise NaN."""
        return np.where(self.seen, self.height, np.float32(np.nan))


@dataclass(frozen=True)
class LowestGround:
    """The flights' ground, joined."""

    measured: np.ndarray
    """Metres in the first flight's datum, with NaN where no flight saw the soil."""
    shares: dict[str, float]
    """The share of those cells that each flight gave."""
    unimproved: list[str]
    """The flights whose own ground is as good as this."""
    matched: list[Ground]
    """The flights that share ground with the rest, moved on to this terrain."""


def lowest_ground(grounds: Sequence[Ground], cell_m: float) -> LowestGround:
    """Join the flights' ground. One that shares none with the others is left out.

    Args:
        grounds: At least one. The first gives the datum, and earlier ones are preferred.
        cell_m: The size of a cell in metres.
    """
    first = grounds[0]
    # Across a bank or a hedge, the first flight's own interpolation is as good as another's ground.
    measured = np.where(_wide(~first.seen, cell_m), np.float32(np.nan), first.height)
    sources = np.where(np.isfinite(measured), 0, -1).astype(np.int16)
    matched = {0: first}
    for _ in range(2):  # a later flight may link an earlier one to the rest
        for number, ground in enumerate(grounds):
            if number in matched:
                continue
            is_firm = sources == 0
            if placed := _placed_on(measured, is_firm, ground, cell_m):
                matched[number] = placed
                better = _better_cells(placed, measured, is_firm, cell_m)
                measured[better] = placed.height[better]
                sources[better] = number
    if first.canopy is None:
        is_doubted = _growth_in_gaps(matched, sources, cell_m)
        measured[is_doubted], sources[is_doubted] = np.nan, -1
    counts = np.bincount(sources[sources >= 0], minlength=len(grounds))
    shares = counts / max(counts.sum(), 1)
    unimproved = [
        ground.name
        for number, ground in enumerate(grounds)
        if number not in matched or not _is_improved(matched[number], measured, cell_m)
    ]
    names = [ground.name for ground in grounds]
    share_by_name = dict(zip(names, shares.tolist(), strict=True))
    return LowestGround(measured, share_by_name, unimproved, list(matched.values()))


def crops_in_voids(terrain: np.ndarray, ground: np.ndarray, cell_m: float) -> np.ndarray:
    """True where a flight's ground would fill a gap in a terrain with the top of a crop.

    Args:
        terrain: Heights in metres, with NaN for gaps.
        ground: What the flight took for ground, in metres of the same datum, and otherwise NaN.
        cell_m: The size of a cell in metres.
    """
    is_new = np.isfinite(ground) & _wide(np.isnan(terrain), cell_m)
    if is_new.any():
        is_new &= raised_cells(np.where(is_new, ground, terrain), cell_m)
    return np.asarray(is_new)


def _placed_on(
    terrain: np.ndarray, is_firm: np.ndarray, ground: Ground, cell_m: float
) -> Ground | None:
    """The flight's ground moved sideways and up on to the terrain, if they share any.

    The terrain `is_firm` where the first flight gave it. What hid the rest may have passed for soil
    in a later one, as ripe wheat does.
    """
    shared = ground.seen & np.isfinite(terrain)
    stable = shared & is_firm if 2 * np.sum(shared & is_firm) > shared.sum() else shared
    # The fit takes the flight's lowest level for the soil, since its crops may have passed for it.
    # With its voids filled, the terrain can move far.
    fit = coregister(ground.height, fill_voids(terrain), stable, cell_m)
    if fit is None:
        return None
    bias = fit.bias(terrain.shape, cell_m)
    back = replace(fit, shift_m=(-fit.shift_m[0], -fit.shift_m[1]))
    height = back.shifted(ground.height - bias, cell_m)
    seen = (back.shifted(ground.seen.astype(np.float32), cell_m) > 0.99) & np.isfinite(height)
    canopy = None if ground.canopy is None else back.shifted(ground.canopy - bias, cell_m)
    green = None if ground.green is None else back.shifted(ground.green, cell_m)
    return replace(ground, height=height, seen=seen, canopy=canopy, green=green)


def _better_cells(
    ground: Ground, terrain: np.ndarray, is_firm: np.ndarray, cell_m: float
) -> np.ndarray:
    """Where a co-registered flight saw soil that the terrain lacks, or holds a crop in place of."""
    depth = terrain - ground.measured
    is_lower = depth > CLEARLY_LOWER_M
    # Only a field's worth counts, but with the corners that the opening rounded off.
    is_lower &= distance_to(_wide(is_lower, cell_m)) * cell_m <= NARROWEST_M
    # A pit that was dug later is lower too, but there the terrain is firm and not raised.
    was_crop = is_lower & (raised_cells(terrain, cell_m) | ~is_firm) if is_lower.any() else is_lower

    is_new = ground.seen & _wide(np.isnan(terrain), cell_m)
    is_crop = crops_in_voids(terrain, ground.measured, cell_m)
    return np.asarray(was_crop | (is_new & ~is_crop))


def _growth_in_gaps(matched: dict[int, Ground], sources: np.ndarray, cell_m: float) -> np.ndarray:
    """Where a green surface filled a gap in a laser's ground, with the rim that others left there.

    A crop made the gap, and this may be the next. So it disproves a higher ground, but is none.
    """
    is_growth = np.zeros(sources.shape, bool)
    for number, ground in matched.items():
        if ground.green is not None:
            is_growth |= (sources == number) & (ground.green > 0.5)
    is_growth &= _wide(is_growth, cell_m) & convex_hull_image(matched[0].seen)
    if not is_growth.any():
        return is_growth
    return np.asarray((distance_to(is_growth) * cell_m <= 2 * NARROWEST_M) & (sources > 0))


def _is_improved(ground: Ground, terrain: np.ndarray, cell_m: float) -> bool:
    """Whether a flight filled a void wrongly, or took a crop for soil, where the terrain knows."""
    above = ground.height - terrain
    is_wrong = np.where(ground.seen, above > CLEARLY_LOWER_M, np.abs(above) > VOID_ERROR_M)
    covered = np.isfinite(ground.height)
    untold = ~covered & np.isfinite(terrain) & ground.has_gaps
    return bool(_wide(is_wrong | untold, cell_m).sum() > WORTH_REUSE * covered.sum())


def _wide(cells: np.ndarray, cell_m: float) -> np.ndarray:
    return opened(cells, 2 * max(round(NARROWEST_M / cell_m / 2), 1) + 1)
