"""What is settled for a whole image before its tiles are measured."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from uavcrop.features.plan import Plan
from uavcrop.features.plants import ROW_PIXELS_M, WIDEST_ROW_M, PlantSplit, bands_for, blank_black
from uavcrop.geo.grid import Window

# Enough pixels for a smooth histogram, from few enough blocks to cost little of the decoding.
PATCHES_A_SIDE = 8
PATCH_SIDE = 64
MIN_PIXELS = 4 * PATCH_SIDE**2  # with fewer, the image is mostly gaps, and more patches are read
MORE_PATCHES_A_SIDE = 32

# An image was masked if it is full of holes, and next to no soil is left. Set by judgement.
MASKED_HOLES = 0.03
MASKED_SOIL = 0.15


def plant_split(plan: Plan) -> PlantSplit | None:
    """The split for the whole image of the `plan`, whatever the parcels. None if none is needed."""
    if plan.plant_levels is None:
        return None
    names = bands_for(plan.plant_levels, plan.source.image.names)
    patches = _patches(plan, names, PATCHES_A_SIDE)
    has_read_all = max(plan.source.grid.shape) <= PATCHES_A_SIDE * PATCH_SIDE
    if _pixels(patches).shape[1] < MIN_PIXELS and not has_read_all:
        patches = _patches(plan, names, MORE_PATCHES_A_SIDE)
    sample = dict(zip(names, _pixels(patches), strict=True))

    given = plan.settings.plant_threshold
    if given is None:
        split = replace(PlantSplit.of_scene(plan.plant_levels, sample), row_px=_row_px(plan))
    else:
        split = PlantSplit(plan.plant_levels, given, is_given=True)
    is_masked = _holes(patches) > MASKED_HOLES and (split.plants(sample) == 0).mean() < MASKED_SOIL
    return replace(split, is_masked=True, row_px=0) if is_masked else split


def _row_px(plan: Plan) -> int:
    finest_m, coarsest_m = ROW_PIXELS_M
    pixel_m = plan.source.grid.pixel_m
    is_mixed = plan.source.image.is_picture and finest_m <= pixel_m <= coarsest_m
    return round(WIDEST_ROW_M / pixel_m) if is_mixed else 0


def _patches(plan: Plan, names: list[str], patches_a_side: int) -> list[np.ndarray]:
    """(bands, rows, cols) each, spread evenly over the image, with black as a gap."""
    grid = plan.source.grid
    patches = []
    for row, height in _stretches(grid.height, patches_a_side):
        for col, width in _stretches(grid.width, patches_a_side):
            patches.append(plan.source.read(Window(row, col, height, width), names))
            blank_black(list(patches[-1]))
    return patches


def _pixels(patches: list[np.ndarray]) -> np.ndarray:
    """(bands, pixels) with data."""
    pixels = np.hstack([patch.reshape(len(patch), -1) for patch in patches])
    return np.asarray(np.maximum(pixels[:, np.isfinite(pixels).all(axis=0)], 0))


def _holes(patches: list[np.ndarray]) -> float:
    """The gaps that have data on both sides, as a share of the data. A collar has none."""
    holes = data = 0
    for patch in patches:
        has_data = np.isfinite(patch).any(axis=0)
        is_between = np.zeros_like(has_data)
        for axis in (0, 1):
            count = has_data.cumsum(axis)
            is_between |= (count > 0) & (count < count.max(axis, keepdims=True))
        holes += (is_between & ~has_data).sum()
        data += has_data.sum()
    return holes / max(data, 1)


def _stretches(side: int, count: int) -> list[tuple[int, int]]:
    """The start and length of each patch along one side. A short side is taken whole."""
    if side <= count * PATCH_SIDE:
        return [(0, side)]
    edges = np.linspace(0, side, count + 1)
    return [(int(start + end - PATCH_SIDE) // 2, PATCH_SIDE) for start, end in pairwise(edges)]
