"""A cloud's lowest surface: each cell's lowest layer of returns, and what lies above it.

Soil stops every pulse at one level. Under a crop with gaps, that level lies clear of the leaves
and lines up from cell to cell. A closed canopy has no such floor.
"""

import math

import cv2
import numpy as np

from uavcrop.canopy.dtm.interpolation import from_other_cells
from uavcrop.canopy.geometry import pits
from uavcrop.canopy.ground.gaps import EMPTY_SHARE
from uavcrop.canopy.ground.layers import MIN_NOISE_M, SOIL_BAND_M, Layers
from uavcrop.canopy.ground.segments import Cells, Roughness

MIN_STEP_M = 0.09
"""Between cells of `STEP_CELL_M`. It is just under the 10 cm that parts bare fields from crops in
the crop mapping paper."""
STEP_CELL_M = 0.5
SWARD_M = 0.05
CANOPY_M = 0.09
"""No soil scatters so much between close neighbours. Ploughing leaves clods of about 5 cm."""
FLOOR_DEPTHS = 8
"""A floor lines up with its neighbours to within its depth below the mean return, over this."""
MIN_COVER_M = 0.05
"""A floor that lies less deep may be the noise of bare soil."""

# These were set on synthetic farms.
STEP_DEVIATIONS = 2
SMOOTHEST_PERCENTILE = 2
SMOOTH_RATIO = 1.5  # of soil's scatter to that of the smoothest land
PIT_STEPS = 1.5
PIT_REACH = 3
PEAK_RATIO = 0.8
CLEAR_MISFITS = 3


def lidar_cells(layers: Layers, green: np.ndarray) -> Cells:
    """The lowest surface of a cloud.

    Args:
        layers: Its returns in each cell.
        green: The `green_score` of the same cells.
    """
    scatter = cv2.medianBlur(np.nan_to_num(layers.scatter, nan=np.inf), 3)
    smoothest_m = float(np.percentile(scatter, SMOOTHEST_PERCENTILE, method="lower"))
    # Where a canopy fills most of the scene, its roughness passes for the ranging noise.
    step_m = max(MIN_STEP_M, STEP_DEVIATIONS * min(layers.noise_m, smoothest_m))
    step_m *= math.sqrt(max(layers.cell_m / STEP_CELL_M, 1))
    level = np.where(pits(layers.level, PIT_STEPS * step_m, PIT_REACH), np.nan, layers.level)

    has_floor = _has_floor(layers, np.abs(level - from_other_cells(level)))
    with np.errstate(invalid="ignore", divide="ignore"):
        nugget_share = np.minimum((layers.nugget / layers.scatter) ** 2, 2)
    return Cells(
        cell_m=layers.cell_m,
        level=level,
        step_m=step_m,
        roughness=np.where(has_floor, np.nan, layers.scatter),
        limits=Roughness(SMOOTH_RATIO * max(smoothest_m, MIN_NOISE_M), SWARD_M, CANOPY_M),
        green=green,
        gap_beneath=np.where(np.isfinite(level), has_floor, np.float32(np.nan)),
        skewness=np.where(has_floor, np.nan, layers.skewness),
        nugget_share=np.where(has_floor, np.nan, nugget_share),
    )


def _has_floor(layers: Layers, misfits: np.ndarray) -> np.ndarray:
    depth = layers.mean - layers.level
    lines_up = (depth > MIN_COVER_M) & (depth > FLOOR_DEPTHS * misfits)
    # A canopy with a level underside lines up too, but its returns neither peak nor pause there.
    is_peak = layers.above_layer < PEAK_RATIO * layers.in_layer
    is_clear = layers.over_lowest > SOIL_BAND_M + CLEAR_MISFITS * misfits
    is_clear &= layers.over_lowest > EMPTY_SHARE * depth
    return np.asarray(lines_up & (is_peak | is_clear))
