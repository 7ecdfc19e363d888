"""Cut the lowest surface into smooth segments, and describe each (Sithole and Vosselman 2005)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.geometry import count_around, rises
from uavcrop.runtime.compiled import kernel

MIN_SEGMENT_M2 = 4.0  # less may be a puddle, a blunder or a few leaves at one height
MIN_SEGMENT_CELLS = 4
NEARBY_CELLS = 7  # a side; in a cloud, that square's 800 returns fix a skewness to about 0.1
MIN_SMOOTH_CELLS = 40  # fewer may be smooth by chance
ROUGH_RATIO = 4 / 3  # to the roughness of smooth land; the margin keeps its noise from cutting it
SLOPE_ALLOWANCE = 0.3  # a level depends on where in its cell it was measured, by 0.29 of the side
WIDEST_BANK_M = 2.5  # segments border on each other across a strip of fragments this wide
HOLE_SHARE = 0.9  # of its rim, which a hole shares with the one segment around it
WIDEST_ALLEY_M = 8.0  # between an orchard's crowns
LOWEST_ROW_M = 0.2
LEAST_ROUGHNESS_M = 0.001  # heights are rounded to this


class Roughness(NamedTuple):
    """What a sensor's `Cells.roughness` means, in metres."""

    soil_m: float
    """Smooth soil has less."""
    sward_m: float
    """So has mown grass or rough soil."""
    canopy_m: float
    """More than this is a canopy."""


@dataclass(frozen=True)
class Cells:
    """The lowest surface that a flight saw in each cell. NaN stands where it cannot tell."""

    cell_m: float
    level: np.ndarray
    """Its height in metres."""
    step_m: float
    """The least jump between neighbours that is neither slope nor noise."""
    roughness: np.ndarray
    """In metres."""
    limits: Roughness
    green: np.ndarray
    """From `green_score`: above 1 where the image shows plants."""
    gap_beneath: np.ndarray | float = np.nan
    """1 where it is a hard floor that a laser saw through plants, and otherwise 0."""
    skewness: np.ndarray | float = np.nan
    """Of a laser's returns. Those from leaves thin out downward, which makes it negative."""
    nugget_share: np.ndarray | float = 1.0
    """The share of their variance that close neighbours have too. Furrows have little."""


class Segments:
    """Cells of one kind that no step parts. Those too few for a segment are pooled as fragments.

    Args:
        cells: The lowest surface.
    """

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self._filled = fill_voids(cells.level)
        self._rises = rises(self._filled)
        self._steps_m = cells.step_m + SLOPE_ALLOWANCE * np.abs(self._rises).sum(axis=0)
        jumps = [np.diff(cells.level, axis=axis, append=np.float32(np.nan)) for axis in (0, 1)]
        self._is_joined = np.abs(jumps - self._rises) < self._steps_m

        patches = _connected(self._is_joined, self._kinds())
        least_cells = max(MIN_SEGMENT_M2 / cells.cell_m**2, MIN_SEGMENT_CELLS)
        is_large = np.bincount(patches.ravel()) >= least_cells
        rows, cols = np.ogrid[: patches.shape[0], : patches.shape[1]]
        squares = rows // NEARBY_CELLS * (cols.max() // NEARBY_CELLS + 1) + cols // NEARBY_CELLS
        self._whole = int(is_large.sum())
        self.numbers = np.where(
            is_large[patches], (is_large.cumsum() - 1)[patches], self._whole + squares
        )
        """Each cell's row in the `table`."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each segment, and then for the fragments of each small square."""
        cells = self.cells
        counts = np.bincount(self.numbers.ravel(), np.isfinite(cells.level).ravel())
        layers = {
            "roughness_m": np.log(np.maximum(cells.roughness, LEAST_ROUGHNESS_M)),
            "green": np.heaviside(cells.green - 1, np.nan),
            "colour": cells.green,
            "gap_beneath": cells.gap_beneath,
            "skewness": cells.skewness,
            "nugget_share": cells.nugget_share,
        }
        table = pd.DataFrame({name: _means(self.numbers, each) for name, each in layers.items()})
        return table.assign(
            roughness_m=np.exp(table["roughness_m"]),  # so that a few cells on an edge sway little
            cells=counts,
            area_m2=counts * cells.cell_m**2,
            is_fragment=table.index >= self._whole,
        )

    @cached_property
    def borders(self) -> pd.DataFrame:
        """A row for each place where a `segment` ends, along the rows and the columns.

        `neighbour` is the segment beyond, or -1 if none is near. `side` is 1 where the land drops
        to it by `drop_m`, -1 where it climbs, and 0 where it is level. `outward` is a complex
        number of length 1. At a `sheer` border no cell lies between the two.
        """
        numbers, level, steps_m = self.numbers, self.cells.level, self._steps_m
        eastward = self._borders_along(numbers, level, steps_m, self._rises[1], 1)
        southward = self._borders_along(numbers.T, level.T, steps_m.T, self._rises[0].T, 1j)
        borders = pd.concat([*eastward, *southward], ignore_index=True)
        # A pit does not raise the field that it lies in.
        shared = borders.groupby(["segment", "neighbour"])["side"].transform("size")
        rims = np.append(np.bincount(borders["segment"]), np.inf)
        is_hole = (shared > HOLE_SHARE * rims[borders["neighbour"]]) & (borders["side"] > 0)
        return borders[~is_hole]

    def along_borders(self, values: pd.Series | np.ndarray | float) -> np.ndarray:
        """For each row of the `table`, the sum of the `values` that its `borders` have."""
        owners = self.borders["segment"]
        return np.bincount(owners, np.broadcast_to(values, len(owners)), len(self.table))

    def borders_on(self, chosen: pd.Series | np.ndarray) -> np.ndarray:
        """For each of the `borders`, whether the neighbour is one of the `chosen` rows."""
        return np.asarray(np.append(chosen, False)[self.borders["neighbour"]])

    def beyond_borders(self, column: pd.Series) -> np.ndarray:
        """For each of the `borders`, the neighbour's value in a `column` of the table, or NaN."""
        return np.asarray(np.append(column, np.nan)[self.borders["neighbour"]])

    @cached_property
    def in_alleys(self) -> np.ndarray:
        """For each row, the share that lies between taller things, such as rows of vines."""
        side = 2 * round(WIDEST_ALLEY_M / self.cells.cell_m / 2) + 1
        padded = np.pad(self._filled, side, mode="edge")  # or a slope would end in a hollow
        closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
        depth_m = closed[side:-side, side:-side] - self.cells.level
        return _means(self.numbers, np.heaviside(depth_m - LOWEST_ROW_M, 0))

    def _kinds(self) -> np.ndarray:
        """Smooth land, rough or green land, and floors. A low crop may meet soil with no step."""
        cells = self.cells
        roughness = cv2.medianBlur(np.nan_to_num(cells.roughness, nan=np.inf), 3)
        is_rough = (roughness > ROUGH_RATIO * cells.limits.soil_m) | (cells.green > 1)
        # A crop near that limit falls into many pieces, none of them large and truly smooth.
        pieces = _connected(self._is_joined, is_rough.view(np.uint8))
        is_smooth = _means(pieces, roughness) <= cells.limits.soil_m
        is_smooth &= np.bincount(pieces.ravel()) >= MIN_SMOOTH_CELLS
        is_rough = _wide_groups(is_rough | ~is_smooth[pieces])
        if np.ndim(cells.gap_beneath) == 0:
            return is_rough.view(np.uint8)
        floors, others = (
            count_around(np.equal(cells.gap_beneath, value), NEARBY_CELLS) for value in (1, 0)
        )
        return np.where(_wide_groups(floors > others), np.uint8(2), is_rough)

    def _borders_along(
        self,
        numbers: np.ndarray,
        level: np.ndarray,
        steps_m: np.ndarray,
        rise: np.ndarray,
        outward: complex,
    ) -> list[pd.DataFrame]:
        """Those along the rows of these arrays: the far ends of the segments, and the near ones."""
        rows, cols = np.nonzero(numbers < self._whole)
        owners = numbers[rows, cols]
        apart = np.where(rows == np.roll(rows, -1), np.roll(cols, -1) - cols, -1)
        is_near = (apart > 0) & (apart <= 1 + WIDEST_BANK_M / self.cells.cell_m)
        before = np.flatnonzero(~is_near | (owners != np.roll(owners, -1)))
        after = (before + 1) % max(len(owners), 1)
        apart = np.where(is_near, apart, np.nan)[before]
        # The outermost cells are often part crop and part soil, so the next ones are compared.
        goes_on = (owners == np.roll(owners, -1)) & is_near
        first = before - goes_on[before - 1]
        second = after + goes_on[after]
        one, other = (rows[first], cols[first]), (rows[second], cols[second])
        slope_m = (other[1] - one[1]) * (rise[one] + rise[other]) / 2
        drop_m = np.where(np.isnan(apart), np.nan, level[one] - level[other] + slope_m)
        side = np.sign(drop_m) * (np.abs(drop_m) > np.sqrt(apart) * steps_m[one])
        return [
            pd.DataFrame(
                {
                    "segment": owners[own],
                    "neighbour": np.where(is_near[before], owners[beyond], -1),
                    "side": sign * side,
                    "drop_m": sign * drop_m,
                    "outward": sign * complex(outward),
                    "sheer": apart == 1,
                }
            )
            for own, beyond, sign in ((before, after, 1), (after, before, -1))
        ]


def _means(groups: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """For each group, the mean of its values that are not NaN, or NaN if it has none."""
    count = groups.max() + 1
    if not isinstance(values, np.ndarray):
        return np.full(count, values)
    known = np.isfinite(values)
    members = groups[known]
    with np.errstate(invalid="ignore"):
        return np.bincount(members, values[known], count) / np.bincount(members, minlength=count)


def _wide_groups(cells: np.ndarray) -> np.ndarray:
    _, groups = cv2.connectedComponents(cells.view(np.uint8))
    return np.asarray(cells & (np.bincount(groups.ravel()) >= MIN_SMOOTH_CELLS)[groups])


@kernel
def _connected(is_joined: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Number the groups of cells of one kind, given which join their south and their east."""
    height, width = kinds.shape
    patches = np.full((height, width), -1, np.int32)
    stack = np.empty(height * width, np.int32)
    number = 0
    for seed in range(height * width):
        if patches.flat[seed] >= 0:
            continue
        patches.flat[seed] = number
        stack[0] = seed
        waiting = 1
        while waiting:
            waiting -= 1
            row, col = divmod(stack[waiting], width)
            for down, across in ((1, 0), (0, 1), (-1, 0), (0, -1)):
                near_row = row + down
                near_col = col + across
                inside = 0 <= near_row < height and 0 <= near_col < width
                if not inside or patches[near_row, near_col] >= 0:
                    continue
                joins = is_joined[abs(across), min(row, near_row), min(col, near_col)]
                if joins and kinds[near_row, near_col] == kinds[row, col]:
                    patches[near_row, near_col] = number
                    stack[waiting] = near_row * width + near_col
                    waiting += 1
        number += 1
    return patches
