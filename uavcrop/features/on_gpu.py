"""A tile's indices and GLCM on a GPU. Importing this imports torch."""

import threading

import numpy as np
import torch

from uavcrop.features.pixels import Bands, Recipe
from uavcrop.features.torch_pixels import SUM_UNIT, copy_out, run_sums, tile_features
from uavcrop.features.zones import Runs
from uavcrop.runtime.devices import out_of_memory_as_error, pick_device

# Workers take turns, so the GPU's memory need hold only one tile. They read and sum meanwhile.
_gpu_lock = threading.Lock()


def gpu_for(name: str) -> torch.device | None:
    """The GPU that `--device` with this `name` stands for, or None if it is the processor."""
    device = pick_device(name)
    return None if device.type == "cpu" else device


def measure_on_gpu(
    bands: Bands,
    recipe: Recipe,
    device: torch.device,
    left_out: np.ndarray | None,
    runs: Runs,
    totals: np.ndarray,
    pixels: np.ndarray | None,
) -> None:
    """Compute a tile's features, and add them up by zone.

    Args:
        bands: The tile's, with the recipe's halo all round.
        recipe: What to compute.
        device: Where to compute it.
        left_out: True for the pixels that get no indices.
        runs: Where the zones lie.
        totals: (features, zones, 2), to which the counts and the sums are added.
        pixels: Receives every pixel's features (features, rows, cols), if they are wanted.
    """
    sums = np.zeros((recipe.count, len(runs.rows), 2), np.int64)
    with _gpu_lock, out_of_memory_as_error(device):
        for first, values in tile_features(bands, recipe, device, left_out):
            group = slice(first, first + len(values))
            if len(runs.rows):
                copy_out(run_sums(values, runs.rows, runs.starts, runs.ends), sums[group])
            if pixels is not None:
                copy_out(values, pixels[group])
    zone_count = totals.shape[1]
    for feature_totals, feature_sums in zip(totals, sums, strict=True):
        counts, steps = feature_sums.T
        feature_totals[:, 0] += np.bincount(runs.zones, counts, zone_count)
        feature_totals[:, 1] += np.bincount(runs.zones, steps, zone_count) / SUM_UNIT
