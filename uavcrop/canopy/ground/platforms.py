"""Wide, hard surfaces with sheer drops all round: a plateau, or else a roof or a smooth crop."""

import cv2
import numpy as np
from scipy import ndimage

from uavcrop.canopy.bridge import bridge
from uavcrop.canopy.ground.cover import DROP_SHARE_SOFT, Cover
from uavcrop.canopy.ground.foliage import Verdict
from uavcrop.canopy.ground.patches import means_by_patch, share_of
from uavcrop.canopy.terrain import NEIGHBOURS

MIN_AREA_M2 = 100.0
"""No field is smaller. Stacks, trailers and sheds are."""
MIN_HEIGHT_M = 0.5
"""A lower crop has too little depth to be rougher than soil, and is far likelier than a plateau."""
MIN_BUILDING_M = 2.5
"""The height of one storey."""
MAX_BUILDING_M2 = 2500.0
MAX_BUILDING_SHARE = 0.2
"""Few farm buildings are larger than the one, or fill so much of a survey as the other."""
SAME_COLOUR = 0.08
"""In green scores, which is 0.05 of NDVI. It is a judgement."""
DITCH_CELLS = 7
"""Lower land that is narrower than this may be a ditch, which makes no field a platform."""
MAX_ONE_SIDEDNESS = 0.55
"""The drops of a terrace, straight or diagonal, add up to 0.71 of their length or more."""
MIN_BLOCK_M2 = 20.0
"""What the cloud's edge leaves of a plot may be small. Less than this holds no plot's height."""
MAX_BLOCK_SHARE = 0.05
"""Larger raised land at the edge is likelier a hill's top terrace. It is a judgement."""
MIN_BRINK_M = 0.3
"""Well over the steps between patches of soil, and well under `MIN_HEIGHT_M`."""
MIN_CORNER_SPREAD = 0.12
"""How far drops spread across their line, over how far along it. A corner whose sides are as one
to four has 0.15, and a riser that bends by 40 degrees has 0.09."""
# A closed crop is rougher than the soil by more than these. They were chosen by trial on the
# synthetic crops of the tests and of the simulator.
ROUGHER_WITHIN_CELLS = 1.15
ROUGHER_BETWEEN_CELLS = 1.4


def find_platforms(
    cover: Cover, verdict: Verdict, is_ground: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The raised cells that are ground after all, and those of which that cannot be told.

    Args:
        cover: The land's cover.
        verdict: What the lowest layers of its large patches are.
        is_ground: The cells that are known to be ground.
    """
    patches = cover.patches
    ground = bridge(np.where(is_ground, cover.levels, np.nan))
    height_m = means_by_patch(patches, cover.levels - ground)
    is_platform = (cover.areas_m2 >= MIN_AREA_M2) & (height_m >= MIN_HEIGHT_M)
    is_platform &= share_of(patches, is_ground | verdict.foliage) < 0.5
    # The cloud's edge or a riser may cut a platform off, so that it has passed for a terrace.
    is_spur = _drops_on_opposite_sides(cover) & (cover.areas_m2 >= MIN_AREA_M2)
    is_spur &= share_of(patches, is_ground & ~verdict.under_plants) > 0.5
    # Crops grow on no roof.
    is_planted = is_platform & (share_of(patches, verdict.under_plants) > 0.5)
    bare = is_ground & cover.in_large_patch & ~verdict.under_plants & ~is_spur[patches]
    is_platform &= _is_as_smooth_as(cover, verdict, bare)

    is_low = height_m < MIN_BUILDING_M
    is_bare = _has_colour_of(cover, bare)
    is_plateau = is_planted | (is_platform & is_low & is_bare)
    surveyed_m2 = cover.present.sum() * cover.layers.cell_m**2
    is_wide = cover.areas_m2 > min(MAX_BUILDING_M2, MAX_BUILDING_SHARE * surveyed_m2)
    is_undecided = is_platform & (is_low | is_wide) & ~is_plateau
    is_undecided |= is_spur & ~is_bare
    is_soil = is_ground & ~verdict.foliage
    is_block = _is_cut_off_block(cover, is_soil) & ~is_bare & ~is_plateau
    is_block &= share_of(patches, verdict.under_plants) < 0.5
    undecided = is_undecided[patches] | (is_block[patches] & is_soil)
    return is_plateau[patches] & ~verdict.foliage, undecided


def _is_cut_off_block(cover: Cover, is_ground: np.ndarray) -> np.ndarray:
    """For each patch, whether it is a small one that mostly drops, and does so round a corner.

    A plot that the cloud's edge cuts is such a patch. A terrace there drops along one line.
    """
    count = len(cover.areas_m2)
    surveyed_m2 = cover.present.sum() * cover.layers.cell_m**2
    is_block = (cover.areas_m2 >= MIN_BLOCK_M2) & (cover.areas_m2 <= MAX_BLOCK_SHARE * surveyed_m2)
    has_returns = np.isfinite(cover.layers.level).astype(np.uint8)
    at_edge = cv2.erode(has_returns, NEIGHBOURS, borderValue=0) == 0
    is_block &= share_of(cover.patches, at_edge) > 0
    is_block &= share_of(cover.patches, is_ground) > 0
    if not is_block.any():
        return np.asarray(is_block)

    # The crop next door would hide the drop, so the ground is carried on beneath it.
    distances, nearest = ndimage.distance_transform_edt(~is_ground, return_indices=True)
    patches = cover.patches[*nearest]
    surface = _without_ditches(cover.surface[*nearest])
    at_border = ~_inner_cells(patches) & (distances <= DITCH_CELLS / 2)
    brinks = at_border & (surface - cv2.erode(surface, NEIGHBOURS) > MIN_BRINK_M)
    feet = at_border & (cv2.dilate(surface, NEIGHBOURS) - surface > MIN_BRINK_M)
    drops = np.bincount(patches[brinks], minlength=count)
    climbs = np.bincount(patches[feet], minlength=count)
    is_block &= drops > DROP_SHARE_SOFT * (drops + climbs)
    is_block &= drops > np.sqrt(cover.areas_m2) / cover.layers.cell_m
    places = np.argwhere(brinks)
    owners = patches[brinks]
    for patch in np.flatnonzero(is_block):
        across, along = np.linalg.eigvalsh(np.cov(places[owners == patch].T))
        is_block[patch] = across > MIN_CORNER_SPREAD**2 * along
    return np.asarray(is_block)


def _without_ditches(surface: np.ndarray) -> np.ndarray:
    square = np.ones((DITCH_CELLS, DITCH_CELLS), np.uint8)
    return np.asarray(cv2.morphologyEx(surface, cv2.MORPH_CLOSE, square))


def _inner_cells(patches: np.ndarray) -> np.ndarray:
    """The cells whose neighbours all lie in their own patch."""
    numbers = patches.astype(np.float64)  # OpenCV's morphology takes no 32-bit integers
    return np.asarray(cv2.erode(numbers, NEIGHBOURS) == cv2.dilate(numbers, NEIGHBOURS))


def _drops_on_opposite_sides(cover: Cover) -> np.ndarray:
    """For each patch, whether it juts out over lower land. A terrace drops on one side only."""
    surface = _without_ditches(cover.surface)
    count = len(cover.areas_m2)
    net_drops = []
    drops = np.zeros(count)
    climbs = np.zeros(count)
    for heights, patches in ((surface, cover.patches), (surface.T, cover.patches.T)):
        rises = np.diff(heights, axis=0)
        falls = rises < -MIN_HEIGHT_M
        ascents = rises > MIN_HEIGHT_M
        forward = np.bincount(patches[:-1][falls], minlength=count)
        backward = np.bincount(patches[1:][ascents], minlength=count)
        net_drops.append(forward - backward)
        drops += forward + backward
        climbs += np.bincount(patches[1:][falls], minlength=count)
        climbs += np.bincount(patches[:-1][ascents], minlength=count)
    # A square's side is the root of its area, and more than one side must drop.
    is_long = drops > np.sqrt(cover.areas_m2) / cover.layers.cell_m
    is_two_sided = np.hypot(*net_drops) < MAX_ONE_SIDEDNESS * drops
    return np.asarray(is_long & is_two_sided & (drops > 2 * climbs))


def _has_colour_of(cover: Cover, bare: np.ndarray) -> np.ndarray:
    """A ripe crop is not green either, so a patch has to match the soil around it."""
    soil_scores = cover.green_score[bare & (cover.green_score < 1)]
    if not soil_scores.size:
        return np.zeros(len(cover.areas_m2), bool)
    differences = means_by_patch(cover.patches, cover.green_score) - np.median(soil_scores)
    return np.asarray(np.abs(differences) < SAME_COLOUR)


def _is_as_smooth_as(cover: Cover, verdict: Verdict, bare: np.ndarray) -> np.ndarray:
    is_smooth = np.full(len(cover.areas_m2), bare.any())
    if not bare.any():
        return is_smooth
    # At its edge, any patch is out of line with its neighbours.
    inner = _inner_cells(cover.patches)
    measures = {ROUGHER_WITHIN_CELLS: cover.layers.scatter, ROUGHER_BETWEEN_CELLS: verdict.misfits}
    for allowance, roughness in measures.items():
        # Half of the soil's cells are smoother than its median, and so are half of its like.
        smoother = roughness <= allowance * np.median(np.nan_to_num(roughness[bare]))
        is_smooth &= means_by_patch(cover.patches, np.where(inner, smoother, np.nan)) > 0.45
    return is_smooth
