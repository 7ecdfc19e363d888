"""What covers a cloud's land, the ground that follows from that, and a check on any other."""

from functools import cached_property

import cv2
import numpy as np
from skimage.measure import block_reduce

from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.geometry import count_around, opened
from uavcrop.canopy.ground.gaps import ground_returns
from uavcrop.canopy.ground.labels import GROUND, LIMITS, Label, label_cells
from uavcrop.canopy.ground.layers import SOIL_BAND_M, Layers
from uavcrop.canopy.ground.lidar import lidar_cells

TREE_DEPTH_M = 3.0
"""Even in maize, the mean return lies less far above the lowest."""
# These were set on synthetic farms, and checked on the real tile of `benchmarks/ground.py`.
IN_LINE_STEPS = 0.7
ROUNDS = 3
WIDE_VOID_CELLS = 7
FIELD_CELLS = 5  # hedges and overgrown banks are narrower
FIELD_SHARE = 0.7
VOTING_CELLS = 9
MIN_VOTES = 8  # fewer cells may be stones or tufts


class Cover:
    """It is judged on cells of its own. What it gives is on the terrain's.

    Args:
        layers: The returns in each cell.
        green: The `green_score` of each.
        joined: How many of the terrain's cells lie along the side of one.
        shape: The terrain's rows and columns.
    """

    def __init__(
        self, layers: Layers, green: np.ndarray, joined: int, shape: tuple[int, int]
    ) -> None:
        self.joined = joined
        self._shape = shape
        self._layers = layers
        self._cells = lidar_cells(layers, green)
        self._labels = label_cells(self._cells)
        self._is_tree = layers.mean - layers.level > TREE_DEPTH_M

    @property
    def is_broken(self) -> bool:
        """Whether the land is too rough for any segment, and yet no canopy."""
        labels = self._labels[np.isfinite(self._cells.level)]
        return not np.isin(labels, GROUND).any() and (labels == Label.FRAGMENT).mean() > 0.5

    @property
    def canopy(self) -> np.ndarray:
        """The mean of the returns, in metres above the cloud's origin."""
        return self._enlarged(self._layers.mean)

    @property
    def ground(self) -> np.ndarray:
        """Metres above the cloud's origin, and NaN where the ground was not seen."""
        if self.joined == 1:
            return self._levels
        is_seen = self._enlarged(np.isfinite(self._levels))
        return np.where(is_seen, self._enlarged(fill_voids(self._levels)), np.nan)

    @property
    def noise_m(self) -> float:
        """The standard deviation of returns from the soil."""
        return self._layers.noise_on(self._labels == Label.SOIL)

    def labelled(self, label: Label) -> np.ndarray:
        """The cells that have this `label`."""
        return self._enlarged(self._labels == label)

    def on_crops(self, claimed: np.ndarray) -> np.ndarray:
        """Where another filter's ground, `claimed` in metres or NaN, lies on a field crop."""
        claimed = self._reduced(claimed)
        is_claimed = np.isfinite(claimed)
        has_plants = np.isin(self._labels, (Label.VEGETATION, Label.SWARD))
        has_plants |= np.equal(self._cells.gap_beneath, 1)
        is_wrong = is_claimed & opened(has_plants & ~self._is_tree, FIELD_CELLS, FIELD_SHARE)
        if is_wrong.any():  # only then is our own ground needed
            is_wrong &= ~(claimed - fill_voids(self._levels) <= SOIL_BAND_M)
        votes = count_around(is_wrong, VOTING_CELLS)
        agreed = (votes >= MIN_VOTES) & (2 * votes > count_around(is_claimed, VOTING_CELLS))
        # The vote rounds off a field's corners, and leaves holes in it.
        is_wrong = (is_wrong & agreed.any()) | (count_around(agreed, VOTING_CELLS) > 0)
        return self._enlarged(is_wrong)

    def missed_by(self, claimed: np.ndarray) -> np.ndarray:
        """The wide soil that the ground which SMRF `claimed` lacks. It cuts plateaus away."""
        is_missed = (self._labels == Label.SOIL) & np.isnan(self._reduced(claimed))
        side = round(np.sqrt(LIMITS.smallest_field_m2) / self._layers.cell_m / 2) | 1
        return self._enlarged(opened(is_missed, side))

    @cached_property
    def _levels(self) -> np.ndarray:
        """The soil, the returns that reach it through a canopy, and fragments in line with both."""
        level = self._cells.level
        is_soil = np.isin(self._labels, GROUND)
        is_hidden = opened(~is_soil, WIDE_VOID_CELLS) & np.isfinite(self._layers.lowest)
        reached = ground_returns(self._layers, is_hidden & (self._labels != Label.UNKNOWN))
        levels = np.where(reached, self._layers.lowest, np.where(is_soil, level, np.nan))

        # Downhill of the last ground, a crop's leaves sink to the level of the filled void.
        is_crop = (self._labels != Label.FRAGMENT) & ~self._is_tree
        is_crop |= cv2.medianBlur(is_crop.view(np.uint8), WIDE_VOID_CELLS) > 0
        is_eligible = ~opened(np.isnan(levels), WIDE_VOID_CELLS) | ~is_crop
        for _ in range(ROUNDS):
            is_in_line = level < fill_voids(levels) + IN_LINE_STEPS * self._cells.step_m
            added = is_eligible & is_in_line & np.isnan(levels)
            if not added.any():
                break
            levels = np.where(added, level, levels)
        return levels

    def _reduced(self, values: np.ndarray) -> np.ndarray:
        """The mean of those that are not NaN."""
        sums = block_reduce(np.nan_to_num(values), self.joined, np.sum)
        counts = block_reduce(np.isfinite(values), self.joined, np.sum)
        with np.errstate(invalid="ignore"):
            return np.asarray(sums / counts, np.float32)

    def _enlarged(self, values: np.ndarray) -> np.ndarray:
        """Heights are interpolated, and masks repeated."""
        if self.joined == 1:
            return values
        height, width = self._shape
        if values.dtype == bool:
            return values.repeat(self.joined, axis=0).repeat(self.joined, axis=1)[:height, :width]
        return np.asarray(cv2.resize(values, None, fx=self.joined, fy=self.joined)[:height, :width])
