"""Every pixel's indices and GLCM measures in torch, against the numba kernels on one core."""

from functools import partial

import numpy as np
import torch

from benchmarks.gpu.timing import CPU, time_on
from benchmarks.measure import row
from uavcrop.features import pixels, torch_pixels
from uavcrop.features.pixels import Bands, Recipe
from uavcrop.vocabulary.indices import PAPER_INDICES, VISIBLE_INDICES

BANDS = ("blue", "green", "red", "rededge", "nir")
REFLECTANCE = (0.02, 0.6)
GAP_SHARE = 0.01
TILE_PX = 1024
WINDOWS = ((3, 3), (7, 7))


def compare_features(gpu: torch.device) -> None:
    """One tile of five bands, on the processor and on the `gpu`."""
    row("GLCM window", "numba", "torch", "Left on the GPU", "Largest difference", "Same gaps")
    bands = _random_bands(TILE_PX)
    for window in WINDOWS:
        recipe = Recipe(
            (*PAPER_INDICES, *VISIBLE_INDICES), dict.fromkeys(BANDS, REFLECTANCE), window=window
        )
        pixels.pixel_features(_random_bands(16), recipe)  # compiles the kernels
        kernels = time_on(CPU, partial(pixels.pixel_features, bands, recipe))
        copied = time_on(gpu, partial(torch_pixels.pixel_features, bands, recipe, gpu))
        left = time_on(gpu, partial(_compute_on, gpu, bands, recipe))
        errors = np.abs(copied.result - kernels.result) / np.maximum(np.abs(kernels.result), 1)
        row(
            "{}×{}".format(*window),
            *(f"{timed.seconds * 1000:.0f} ms" for timed in (kernels, copied, left)),
            f"{np.nanmax(errors):.1e}",
            np.array_equal(np.isnan(copied.result), np.isnan(kernels.result)),
        )


def _compute_on(gpu: torch.device, bands: Bands, recipe: Recipe) -> None:
    """As for a table, whose pixels are not copied back."""
    padded = pixels.with_empty_halo(bands, recipe.halo)
    list(torch_pixels.tile_features(padded, recipe, gpu))


def _random_bands(side_px: int) -> Bands:
    random = np.random.default_rng(0)
    values = random.uniform(*REFLECTANCE, (len(BANDS), side_px, side_px)).astype(np.float32)
    values[:, random.random((side_px, side_px)) < GAP_SHARE] = np.nan
    return dict(zip(BANDS, values, strict=True))
