"""Sums over zones, from which their means, spreads and skews follow."""

import numpy as np

from uavcrop.features.zones import Runs
from uavcrop.runtime.compiled import kernel, reordering_kernel

# A zone's totals are the sums of its values' powers from 0 up: their count, their sum, and so on.
MEAN_POWERS = 2
SKEW_POWERS = 4


class Sums:
    """The totals of named layers in the zones of one tile.

    Args:
        zone_count: How many zones the tile has.
        powers: MEAN_POWERS or SKEW_POWERS.

    Attributes:
        totals: (zones, powers) by the name of the layer.
    """

    def __init__(self, zone_count: int, powers: int) -> None:
        self._shape = zone_count, powers
        self.totals: dict[str, np.ndarray] = {}

    def add(self, name: str, values: np.ndarray, runs: Runs) -> None:
        """Add those `values` (rows, cols) that lie in the `runs` to the layer of this `name`."""
        if name not in self.totals:
            self.totals[name] = np.zeros(self._shape)
        accumulate(values[None], runs, self.totals[name][None])


@kernel
def accumulate(values: np.ndarray, runs: Runs, totals: np.ndarray) -> None:
    """Add the powers of the values in each zone to its totals. NaN is left out.

    Args:
        values: (layers, rows, cols).
        runs: Where the zones lie in those rows and columns.
        totals: (layers, zones, MEAN_POWERS or SKEW_POWERS).
    """
    for layer in range(len(values)):
        for run in range(len(runs.rows)):
            pixels = values[layer, runs.rows[run], runs.starts[run] : runs.ends[run]]
            zone = runs.zones[run]
            if totals.shape[2] == MEAN_POWERS:
                total = _plain_sum(pixels)
                if not np.isnan(total):  # most runs have no gap, and need no counting
                    totals[layer, zone, 0] += len(pixels)
                    totals[layer, zone, 1] += total
                    continue
            sums = _power_sums(pixels)
            for power in range(totals.shape[2]):
                totals[layer, zone, power] += sums[power]


@reordering_kernel
def _plain_sum(values: np.ndarray) -> float:
    total = 0.0
    for x in range(len(values)):
        total += values[x]
    return total


@reordering_kernel
def _power_sums(values: np.ndarray) -> tuple[float, float, float, float]:
    count = total = squares = cubes = 0.0
    for x in range(len(values)):
        known = values[x] == values[x]  # false for NaN, in a form that vectorises
        value = np.float64(values[x]) if known else 0.0
        count += 1.0 if known else 0.0
        total += value
        squares += value * value
        cubes += value * value * value
    return count, total, squares, cubes
