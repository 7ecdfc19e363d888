"""The ground of a dense cloud, where a 20 cm crop with no gaps must not pass for a terrace.

The ground is the large, smooth patches of lowest layers that are neither raised nor foliage, and
the scattered hits under a canopy that line up with them or with one another.
"""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from uavcrop.canopy.bridge import bridge
from uavcrop.canopy.ground.cover import Cover
from uavcrop.canopy.ground.foliage import Verdict, judge, low_growth
from uavcrop.canopy.ground.hits import find_hits
from uavcrop.canopy.ground.patches import MIN_SURFACE_CELLS
from uavcrop.canopy.ground.platforms import find_platforms
from uavcrop.canopy.ground.protocol import Ground, Search

# These are set by judgement, and checked on the synthetic fields of the tests.
IN_LINE_STEPS = 0.7
ROUNDS = 3
WIDE_GAP_CELLS = 7
TOLERANCE_DEVIATIONS = 3
MIN_TOLERANCE_M = 0.06


def dense_ground(search: Search) -> Ground:
    """The middle of the lowest layer of returns, in the cells where that layer is the soil.

    Args:
        search: The cloud, and the cells to find the ground in.
    """
    cover = search.cover
    assert cover is not None and cover.joined == 1, "the cloud is dense"
    verdict = _judge_beside_raised(cover)
    is_ground = _surfaces(cover, verdict)
    plateaus, undecided = find_platforms(cover, verdict, is_ground)
    undecided |= verdict.undecided & ~cover.raised
    is_ground |= plateaus
    levels = np.where(is_ground, cover.levels, np.nan)

    hits = find_hits(cover, _wide_gaps(cover, is_ground))
    levels[hits] = cover.layers.lowest[hits]
    levels = _with_cells_in_line(cover, verdict, levels)
    levels[undecided] = np.nan
    if np.isfinite(levels).sum() < MIN_SURFACE_CELLS < verdict.foliage.sum():
        levels[:] = np.nan  # so few cells in a canopy may look like soil by chance

    noise_m = cover.layers.noise_on(np.isfinite(levels) & ~hits)
    tolerance_m = max(TOLERANCE_DEVIATIONS * noise_m, MIN_TOLERANCE_M, search.survey.spacing_m / 2)
    return Ground(levels, noise_m, tolerance_m, undecided=undecided)


def _judge_beside_raised(cover: Cover) -> Verdict:
    """Judge the layers while another thread finds the raised patches. Neither is cut into tiles."""
    _ = cover.parts  # both start from these, which are then cached
    with ThreadPoolExecutor(1) as thread:
        raised = thread.submit(lambda: cover.raised)
        verdict = judge(cover)
        raised.result()
    return verdict


def _surfaces(cover: Cover, verdict: Verdict) -> np.ndarray:
    """The large patches that are ground."""
    surfaces = cover.in_large_patch & ~cover.raised & ~verdict.undecided
    soil = surfaces & ~verdict.foliage
    if not soil.any() and verdict.foliage[cover.present].mean() < 0.5:
        # The land is too broken for any patch to be large.
        return np.asarray(cover.present & ~cover.protruding & ~verdict.foliage)
    return np.asarray(soil | low_growth(cover, surfaces & verdict.foliage, soil))


def _wide_gaps(cover: Cover, is_ground: np.ndarray) -> np.ndarray:
    square = np.ones((WIDE_GAP_CELLS, WIDE_GAP_CELLS), np.uint8)
    hidden = np.isfinite(cover.layers.lowest) & ~is_ground
    gaps = cv2.morphologyEx((~is_ground).astype(np.uint8), cv2.MORPH_OPEN, square) > 0
    return np.asarray(gaps & hidden)


def _with_cells_in_line(cover: Cover, verdict: Verdict, levels: np.ndarray) -> np.ndarray:
    """Add the small patches that lie no higher than the ground around them."""
    # Downhill of the last ground a crop's leaves sink to the level of the bridge, and below it.
    in_crop = verdict.foliage & ~cover.under_trees
    beside_ground = ~_wide_gaps(cover, np.isfinite(levels)) & ~cover.in_large_patch
    in_wide_crop = cv2.medianBlur(in_crop.astype(np.uint8), WIDE_GAP_CELLS) > 0
    is_eligible = beside_ground | ~(in_crop | in_wide_crop)
    for _ in range(ROUNDS):
        is_in_line = cover.levels < bridge(levels) + IN_LINE_STEPS * cover.step_m
        added = is_eligible & is_in_line & np.isnan(levels)
        if not added.any():
            break
        levels = np.where(added, cover.levels, levels)
    return levels
