"""Parts of a terrain that stand above the land around them, as a crop taken for ground does."""

import cv2
import numpy as np

from uavcrop.canopy.bridge import bridge
from uavcrop.canopy.geometry import distance_to, plane_through

RIM_M = 2.0
"""How far into a field a terrain can be bridged from its edge to within a few centimetres."""
MOST = 0.6
"""Clearly over half. A terrace stands above the land on half of its rim, and a plateau on all."""
LEAST_SPREAD = 0.1
"""Ground that is ten times as long as it is wide, like one track, shows no slope across itself."""


def plateaus(
    terrain: np.ndarray, suspects: np.ndarray, rise_m: np.ndarray | float, cell_m: float
) -> np.ndarray:
    """Those patches of `suspects` that stand above the terrain bridged across them.

    Args:
        terrain: Heights in metres, with NaN for gaps.
        suspects: True for the cells to judge.
        rise_m: How high a patch would stand. It must reach most of that, along most of its rim.
        cell_m: The size of a cell in metres.
    """
    # The cells beside a patch may be partly in it.
    widened = cv2.dilate(suspects.astype(np.uint8), np.ones((3, 3), np.uint8))
    around = np.where(widened, np.nan, terrain)
    if not suspects.any() or np.isnan(around).all():
        return np.zeros_like(suspects)
    stands_up = terrain - bridge_along_slope(around) > MOST * rise_m
    rim = suspects & (distance_to(np.isfinite(around)) <= max(RIM_M / cell_m, 3))
    count, patches = cv2.connectedComponents(suspects.astype(np.uint8))
    standing = np.bincount(patches[rim & stands_up], minlength=count)
    judged = np.bincount(patches[rim], minlength=count)
    return np.asarray((standing > MOST * judged)[patches])


def bridge_along_slope(heights: np.ndarray) -> np.ndarray:
    """The heights with their gaps filled. The land's general slope goes on beyond the last.

    Args:
        heights: Metres, with NaN for gaps. At least one cell has a height.
    """
    plane = plane_through(heights, np.isfinite(heights), LEAST_SPREAD)
    return np.asarray(bridge(heights - plane) + plane, np.float32)
