"""The indices and the GLCM's measures of every pixel in torch, for a GPU.

`pixels.py` gives the same on the processor. Both take and return arrays, and import no GDAL.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from uavcrop.features.pixels import Bands, Recipe, shape_of, with_empty_halo
from uavcrop.features.torch_texture import glcm_core, quantise
from uavcrop.vocabulary.indices import vegetation_index

# Values are summed as whole numbers of these steps, so that the order makes no difference and no
# float64 is needed. The largest contrast, 255², can be summed along 8 million pixels.
SUM_UNIT = 2**24


def pixel_features(bands: Bands, recipe: Recipe, device: torch.device) -> np.ndarray:
    """Every feature of every pixel, as float32 (features, rows, cols).

    Args:
        bands: float32 reflectance (rows, cols) by band name, with NaN in gaps.
        recipe: What to compute.
        device: Where to compute it.
    """
    features = np.empty((recipe.count, *shape_of(bands)), np.float32)
    for first, values in tile_features(with_empty_halo(bands, recipe.halo), recipe, device):
        copy_out(values, features[first : first + len(values)])
    return features


def tile_features(
    bands: Bands, recipe: Recipe, device: torch.device, left_out: np.ndarray | None = None
) -> Iterator[tuple[int, Tensor]]:
    """A few features at a time: the number of the first, and float32 (features, rows, cols).

    Args:
        bands: As for `pixel_features`, with the recipe's halo all round.
        recipe: What to compute.
        device: Where to compute it. The features stay there.
        left_out: True for the pixels (rows, cols) that get no indices.
    """
    tensors = {name: copy_in(band, device) for name, band in bands.items()}
    if recipe.indices:
        positive = {name: _core(band, recipe.halo).clamp(min=0) for name, band in tensors.items()}
        indices = torch.stack([vegetation_index(index, positive) for index in recipe.indices])
        if left_out is not None:
            indices = indices.masked_fill(copy_in(left_out, device), torch.nan)
        yield 0, indices
    first = len(recipe.indices)
    for name, (low, high) in recipe.grey_ranges.items():
        measures = glcm_core(quantise(tensors[name], low, high, recipe.levels), recipe)
        yield first, measures
        first += len(measures)


def run_sums(values: Tensor, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Tensor:
    """Sum stretches of rows on the device, so that a table's pixels need not be copied back.

    Args:
        values: (features, rows, cols).
        rows: The row of each stretch.
        starts: Its first column.
        ends: The column after its last.

    Returns:
        int64 (features, stretches, 2): how many values are known, and their sum in 1/SUM_UNIT.
    """
    width = values.shape[-1] + 1
    start_places = copy_in(rows * width + starts, values.device)
    end_places = copy_in(rows * width + ends, values.device)
    is_known = values.isfinite()
    steps = (values.nan_to_num(0) * SUM_UNIT).round()
    sums = []
    for term in (is_known, steps):
        running = torch.nn.functional.pad(term.long(), (1, 0)).cumsum(-1).flatten(1)
        sums.append(running.index_select(1, end_places) - running.index_select(1, start_places))
    return torch.stack(sums, -1)


def copy_in(values: np.ndarray, device: torch.device) -> Tensor:
    """The array `values` as a tensor on the `device`."""
    return torch.from_numpy(np.ascontiguousarray(values)).to(device)


def copy_out(values: Tensor, target: np.ndarray) -> None:
    """Write the tensor `values` into the array `target`, which has its shape."""
    torch.from_numpy(target).copy_(values)


def _core(band: Tensor, halo: int) -> Tensor:
    rows, cols = band.shape
    return band.narrow(0, halo, rows - 2 * halo).narrow(1, halo, cols - 2 * halo)
