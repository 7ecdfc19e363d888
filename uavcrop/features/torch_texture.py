"""The GLCM's measures in torch, for a GPU. `texture.py` defines them.

Sums are taken in whole numbers. They then come out alike in any tile, and need no float64, which
Apple's GPUs lack. No shape depends on the values, so the GPU is never waited for.
"""

import numpy as np
import torch
from torch import Tensor

from uavcrop.features.options import MAX_LEVELS
from uavcrop.features.orderliness import LOG_UNIT, NO_PAIR
from uavcrop.features.pixels import Recipe
from uavcrop.features.texture import HOMOGENEITY_UNIT, LEVEL_NUDGE, NO_LEVEL

MOST_COMPARED = 49  # comparing a window's pairs costs their number squared, so more are sorted
PAIRS_AT_ONCE = 2**24  # of all the windows in work: it holds a tile of 3 by 3 ones, in about 0.5 GB


def quantise(values: Tensor, low: float, high: float, levels: int) -> Tensor:
    """int32 grey levels from 0, in equal steps; NO_LEVEL for NaN.

    Args:
        values: float32 (rows, cols).
        low: The value at which the first level starts.
        high: The value at which the last level ends.
        levels: How many levels there are.
    """
    level = (values - low) * (levels / (high - low)) + LEVEL_NUDGE
    return level.clamp(0, levels - 1).nan_to_num(NO_LEVEL).int()


def glcm_core(grey: Tensor, recipe: Recipe) -> Tensor:
    """The eight measures, as float32 (8, rows, cols).

    Args:
        grey: From `quantise`, with the recipe's halo all round.
        recipe: Gives the window, the shift and the kind of homogeneity.
    """
    first, second = _paired(grey, recipe)
    is_pair = (first >= 0) & (second >= 0)
    first = first * is_pair
    second = second * is_pair
    gap = (first - second).abs()
    distance = gap * gap if recipe.squared else gap
    closeness = (HOMOGENEITY_UNIT / (1 + distance.float()) + 0.5).int() * is_pair

    def summed(term: Tensor) -> Tensor:
        return _window_sums(term, recipe.window)

    pairs = summed(is_pair)
    firsts = summed(first)
    seconds = summed(second)
    # Each spread is the number of pairs squared times a variance.
    first_spread = (pairs * summed(first * first) - firsts * firsts).float()
    second_spread = (pairs * summed(second * second) - seconds * seconds).float()
    joint_spread = (pairs * summed(first * second) - firsts * seconds).float()
    both_spreads = first_spread * second_spread
    codes = torch.where(is_pair, first * MAX_LEVELS + second, NO_PAIR)
    entropy_sums, equal_sums = _orderliness(codes, pairs, recipe.window)

    count = pairs.float()
    measures = [
        firsts / count,
        first_spread / (count * count),
        summed(closeness) / (count * HOMOGENEITY_UNIT),
        summed(gap * gap) / count,
        summed(gap) / count,
        entropy_sums / (count * LOG_UNIT),
        equal_sums / (count * count),
        torch.where(both_spreads > 0, joint_spread / both_spreads.sqrt(), 1.0),
    ]
    rows, cols = pairs.shape
    centres = grey.narrow(0, recipe.halo, rows).narrow(1, recipe.halo, cols)
    has_data = (pairs > 0) & (centres >= 0)
    return torch.where(has_data, torch.stack(measures), torch.nan)


def _paired(grey: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """The levels that any window covers, and their partners."""
    window_rows, window_cols = recipe.window
    shift_cols, shift_rows = recipe.shift
    top = recipe.halo - window_rows // 2
    left = recipe.halo - window_cols // 2
    rows = grey.shape[0] - 2 * top
    cols = grey.shape[1] - 2 * left
    first = grey.narrow(0, top, rows).narrow(1, left, cols)
    second = grey.narrow(0, top + shift_rows, rows).narrow(1, left + shift_cols, cols)
    return first, second


def _window_sums(term: Tensor, window: tuple[int, int]) -> Tensor:
    """int64, for every place at which the whole window fits."""
    rows, cols = window
    down = term.unfold(0, rows, 1).sum(-1, dtype=torch.int32)
    return down.unfold(1, cols, 1).sum(-1, dtype=torch.int64)


def _orderliness(codes: Tensor, pairs: Tensor, window: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """With c the number of pairs equal to each of a window's n: Σ ln(n/c) in LOG_UNITs, and Σc."""
    rows, cols = window
    size = rows * cols
    scaled_logs = np.rint(np.log(np.arange(size + 1).clip(1)) * LOG_UNIT).astype(np.int64)
    logs = torch.from_numpy(scaled_logs).to(codes.device)
    windows = codes.unfold(0, rows, 1).unfold(1, cols, 1)
    rows_at_once = max(PAIRS_AT_ONCE // (size * windows.shape[1]), 1)
    log_sums = []
    equal_sums = []
    for part in windows.split(rows_at_once):
        equal = _equal_counts(part.flatten(2))
        log_sums.append(_looked_up(logs, equal).sum(0))
        equal_sums.append(equal.sum(0))
    return pairs * _looked_up(logs, pairs) - torch.cat(log_sums), torch.cat(equal_sums)


def _equal_counts(windows: Tensor) -> Tensor:
    """For windows (rows, cols, pairs), how often each pair recurs: int64 (pairs, rows, cols)."""
    if windows.shape[-1] > MOST_COMPARED:
        ordered = windows.sort().values
        up_to = torch.searchsorted(ordered, ordered, right=True)
        before = torch.searchsorted(ordered, ordered)
        return ((up_to - before) * (ordered > NO_PAIR)).movedim(-1, 0)
    codes = windows.movedim(-1, 0).clone(memory_format=torch.contiguous_format)
    equal = torch.zeros_like(codes, dtype=torch.uint8)
    for other in codes.unbind():
        equal += codes == other
    return (equal * (codes > NO_PAIR)).long()


def _looked_up(table: Tensor, places: Tensor) -> Tensor:
    return table.index_select(0, places.flatten()).view(places.shape)
