"""The few returns that reach the soil through an almost closed canopy.

They are too scattered to form a segment. They differ from the lowest leaves in that they lie on one
surface with an empty space above it, where leaves would only grow more numerous upward.
"""

import numpy as np
from scipy import ndimage

from uavcrop.canopy.dtm.interpolation import from_other_cells
from uavcrop.canopy.geometry import count_around
from uavcrop.canopy.ground.layers import SOIL_BAND_M, Layers

ROUNDS = 6
"""Each drops about half of the leaves, so this many find the soil in a few cells of a hundred."""

# These were chosen by trial on synthetic crops with and without gaps, as in the tests.
BAND_OF_DEPTH = 1 / 15
"""Under a tall crop, the band that holds the soil may be this share of its depth either way."""
MIN_DEPTH_BANDS = 3
EMPTY_SHARE = 0.25
"""Above the soil, this share of the depth holds hardly a return."""
WINDOW_CELLS = 21
MIN_RETURNS = 6
RETURNS_PER_LEAF = 1.5


def ground_returns(layers: Layers, hidden: np.ndarray) -> np.ndarray:
    """The cells whose lowest return is from the soil.

    Args:
        layers: The returns in each cell.
        hidden: The cells to look in.
    """
    depth = layers.mean - layers.lowest
    band = np.maximum(SOIL_BAND_M, BAND_OF_DEPTH * depth)
    empty = np.maximum(2 * SOIL_BAND_M, EMPTY_SHARE * depth)
    is_clear = (layers.over_lowest > empty) & (depth > MIN_DEPTH_BANDS * band)

    # Each hidden area is searched in its own box, so that a few cost little.
    reached = np.zeros_like(hidden)
    areas, _ = ndimage.label(hidden)
    for number, box in enumerate(ndimage.find_objects(areas), start=1):
        inside = areas[box] == number
        if np.count_nonzero(inside & is_clear[box]) >= MIN_RETURNS:
            lowest = np.where(inside, layers.lowest[box], np.nan)
            reached[box] |= _soil_among(lowest, is_clear[box], band[box], empty[box])
    return reached


def _soil_among(
    lowest: np.ndarray, is_clear: np.ndarray, band: np.ndarray, empty: np.ndarray
) -> np.ndarray:
    # Peel the higher cells away, until the lower envelope is left.
    on_envelope = is_clear.copy()
    for _ in range(ROUNDS):
        heights = lowest - from_other_cells(np.where(on_envelope, lowest, np.nan))
        on_envelope &= heights < band

    is_soil = is_clear & (np.abs(heights) < band)
    is_leaf = ~is_soil & (heights < band + empty)
    enough = MIN_RETURNS + RETURNS_PER_LEAF * count_around(is_leaf, WINDOW_CELLS)
    return np.asarray(is_soil & (count_around(is_soil, WINDOW_CELLS) >= enough))
