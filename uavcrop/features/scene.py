"""What is settled for a whole image before its tiles are measured."""

from itertools import pairwise

import numpy as np

from uavcrop.features.plan import Plan
from uavcrop.features.plants import PlantSplit, bands_for
from uavcrop.geo.grid import Window

# Enough pixels for a smooth histogram, from few enough blocks to cost little of the decoding.
PATCHES_A_SIDE = 8
PATCH_SIDE = 64
MIN_PIXELS = 4 * PATCH_SIDE**2  # with fewer, the image is mostly gaps, and more patches are read
MORE_PATCHES_A_SIDE = 32


def plant_split(plan: Plan) -> PlantSplit | None:
    """The split for the whole image of the `plan`, whatever the parcels. None if none is needed."""
    if plan.plant_levels is None:
        return None
    given = plan.settings.plant_threshold
    if given is not None:
        return PlantSplit(plan.plant_levels, given, is_given=True)
    names = bands_for(plan.plant_levels, plan.source.image.names)
    pixels = _sample(plan, names, PATCHES_A_SIDE)
    has_read_all = max(plan.source.grid.shape) <= PATCHES_A_SIDE * PATCH_SIDE
    if pixels.shape[1] < MIN_PIXELS and not has_read_all:
        pixels = _sample(plan, names, MORE_PATCHES_A_SIDE)
    return PlantSplit.of_scene(plan.plant_levels, dict(zip(names, pixels, strict=True)))


def _sample(plan: Plan, names: list[str], patches_a_side: int) -> np.ndarray:
    """(bands, pixels) with data, from patches that are spread evenly over the image."""
    grid = plan.source.grid
    patches = []
    for row, height in _stretches(grid.height, patches_a_side):
        for col, width in _stretches(grid.width, patches_a_side):
            patch = plan.source.read(Window(row, col, height, width), names)
            patches.append(patch.reshape(len(names), -1))
    pixels = np.hstack(patches)
    return np.asarray(np.maximum(pixels[:, np.isfinite(pixels).all(axis=0)], 0))


def _stretches(side: int, count: int) -> list[tuple[int, int]]:
    """The start and length of each patch along one side. A short side is taken whole."""
    if side <= count * PATCH_SIDE:
        return [(0, side)]
    edges = np.linspace(0, side, count + 1)
    return [(int(start + end - PATCH_SIDE) // 2, PATCH_SIDE) for start, end in pairwise(edges)]
