"""A surface model's lowest surface, which is the model itself, with its roughness and colour.

It is judged on cells of about a quarter of a metre. Of a large DSM only one cell in several is
kept, so memory does not follow its size.
"""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from affine import Affine

from uavcrop.canopy.green import green_score
from uavcrop.canopy.ground.labels import GROUND, label_cells
from uavcrop.canopy.ground.segments import Cells, Roughness
from uavcrop.geo.grid import Grid, Window
from uavcrop.io.imagery.image import Image
from uavcrop.io.rasters.measures import Measure
from uavcrop.runtime.runner import Runner

CELL_M = 0.25
"""Larger than a clod, smaller than a plant's crown, and a quarter of the narrowest alley."""
SMOOTH_M = 0.011
"""In the public wheat trial the alleys have a roughness of 0.004 to 0.011 m."""
NOISY_SOIL_M = 0.018
"""Its green wheat has 0.016 to 0.026 m, and its ripening wheat 0.021 m."""
NOISY_QUANTILE = 0.25
"""Where even the smoothest quarter of what the image shows bare is rougher, the model is noisy."""
STEP_M = 0.1
STEEPEST_RISE = 0.2
"""Beyond the land's own slope. On wide cells a rounded hill bends by less."""

TILE = 512
SLOPE_WINDOW = 5
HALO = SLOPE_WINDOW + 1
NEIGHBOURS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


def dsm_cells(
    surface: Measure,
    image: Image | None,
    grid: Grid,
    runner: Runner,
    terrain: Measure | None = None,
) -> tuple[Cells, np.ndarray]:
    """A DSM at the middle of each cell of a grid, and any terrain at the same places.

    Args:
        surface: The DSM.
        image: The orthomosaic of its date.
        grid: The cells.
        runner: Works on the tiles.
        terrain: The ridges and furrows that this has too are no canopy.
    """
    step = max(int(grid.pixel_m / judged_cell_m(surface) + 0.01), 1)
    fine = grid.coarser(1 / step)
    if step % 2 == 0:  # so that a fine cell lies at the middle of each kept one
        fine = replace(fine, transform=fine.transform @ Affine.translation(-0.5, -0.5))
    windows = grid.window.tiles(max(TILE // step, 1))
    work = partial(_read_tile, surface, terrain, image, fine, step)
    layers = np.empty((4, *grid.shape), np.float32)
    for window, tile in zip(windows, runner.map(work, windows, "Bare ground"), strict=True):
        layers[:, *window.slices] = tile
    level, ground, roughness, green = layers

    soil_m = _roughest_soil(roughness[np.isfinite(roughness) & (green <= 1)])
    limits = Roughness(soil_m, NOISY_SOIL_M, soil_m)
    step_m = max(STEP_M, STEEPEST_RISE * grid.pixel_m)
    return Cells(grid.pixel_m, level, step_m, roughness, limits, green), ground


def judged_cell_m(surface: Measure) -> float:
    """The side of the cells on which a `surface` is judged: a whole number of its own pixels."""
    pixel_m = surface.grid.pixel_m
    return pixel_m * max(round(CELL_M / pixel_m), 1)


def soil_cells(cells: Cells) -> np.ndarray:
    """Which of a DSM's `cells` are soil, less those into which a crop's edge is blurred."""
    return np.asarray(np.isin(label_cells(cells), GROUND) & (cells.roughness <= 2 * NOISY_SOIL_M))


def _roughest_soil(roughness: np.ndarray) -> float:
    smoothest = float(np.quantile(roughness, NOISY_QUANTILE)) if roughness.size else 0
    if smoothest > (SMOOTH_M + NOISY_SOIL_M) / 2:  # too rough for noise: a ripe crop
        return SMOOTH_M
    return float(np.clip(1.5 * smoothest, SMOOTH_M, NOISY_SOIL_M))


def _read_tile(
    surface: Measure,
    terrain: Measure | None,
    image: Image | None,
    fine: Grid,
    step: int,
    window: Window,
) -> np.ndarray:
    """The surface, terrain, roughness and green score of a window of the kept cells."""
    core = Window(step * window.row, step * window.col, step * window.height, step * window.width)
    grid = fine.part(core.padded(HALO))
    level = surface.read(grid)
    roughness = _roughness_of(level)
    ground = np.zeros_like(level)
    if terrain:
        ground = terrain.read(grid)
        roughness = np.fmin(roughness, _roughness_of(level - ground))
    layers = np.stack([level, ground, roughness, green_score(image, grid)])
    kept = slice(HALO + step // 2, -HALO, step)
    return layers[:, kept, kept].copy()


def _roughness_of(heights: np.ndarray) -> np.ndarray:
    """The median difference in metres between each cell and its neighbours, less the slope.

    A median leaves the cells at a track's edge as smooth as those in its middle.
    """
    padded = np.pad(heights, 1, constant_values=np.nan)
    rows, cols = heights.shape
    rises = {
        (down, right): padded[1 + down : 1 + down + rows, 1 + right : 1 + right + cols] - heights
        for down, right in NEIGHBOURS
    }
    slope_down = _typical(rises[1, 0])
    slope_right = _typical(rises[0, 1])
    departures = [
        np.abs(rise - down * slope_down - right * slope_right)
        for (down, right), rise in rises.items()
    ]
    # Gaps sort last, so a cell needs half of its neighbours.
    return np.asarray(np.sort(np.stack(departures, axis=-1))[..., len(NEIGHBOURS) // 2 - 1])


def _typical(rises: np.ndarray) -> np.ndarray:
    """The rise per cell of the land around, which a step does not disturb."""
    medians = cv2.medianBlur(np.nan_to_num(rises), SLOPE_WINDOW)
    return np.asarray(cv2.blur(medians, (SLOPE_WINDOW, SLOPE_WINDOW)))
