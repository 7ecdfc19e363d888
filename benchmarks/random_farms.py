"""`chm` on synthetic farms of every kind that we could think of: how many plots come out right.

The land, the layout, each crop's leaves and the sensor are all drawn at random. The rules of
`canopy/` were set on seeds below `FIRST_SEED`.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from scipy import ndimage

from benchmarks.measure import row
from tests.builders import NORTH, WEST, write_cloud, write_raster
from uavcrop import api

FIRST_SEED = 1000
FARMS = 150
RIGHT_WITHIN_M = 0.1
CELL_M = 0.25
SOURCES = ("cloud", "DSM on a terrain", "DSM alone")
OUTCOMES = ("right", "no height", "wrong")


@dataclass(frozen=True)
class Farm:
    """Rasters of `CELL_M`."""

    soil: np.ndarray
    crop: np.ndarray
    """The height of the canopy's top."""
    plots: np.ndarray
    """Numbered from 1. Tracks are 0."""
    is_green: np.ndarray

    def write(self, path: Path, values: np.ndarray, names: tuple[str, ...] | None = None) -> Path:
        """Write `values` on the farm's cells to a `path`, with the bands' `names`."""
        placed = Affine(CELL_M, 0, WEST, 0, -CELL_M, NORTH)
        return write_raster(path, np.float32(values), names, transform=placed)


def run(folder: Path) -> None:
    """Print the shares of the plots for each source of heights. Files go in `folder`."""
    row("Source", "Plots", *OUTCOMES)
    for source in SOURCES:
        counts: Counter[str] = Counter()
        for seed in range(FIRST_SEED, FIRST_SEED + FARMS):
            counts.update(outcomes(source, seed, folder))
        row(source, counts.total(), *(f"{counts[name] / counts.total():.1%}" for name in OUTCOMES))


def outcomes(source: str, seed: int, folder: Path) -> list[str]:
    """One of `OUTCOMES` for each plot of a `seed`'s farm, seen by a `source`, in a `folder`."""
    random = np.random.default_rng(seed)
    farm = random_farm(random)
    image = None
    if source == "DSM alone" or random.random() < 0.6:
        ndvi = np.where(farm.is_green, 0.8, np.where(farm.crop > 0, 0.33, 0.15))
        image = farm.write(folder / "image.tif", np.array([1 - ndvi, 1 + ndvi]) / 4, ("red", "nir"))
    output = folder / "chm.tif"
    truth = None
    try:
        if source == "cloud":
            cloud = _scanned(farm, random, folder / "cloud.las")
            terrain = folder / "found.tif"
            api.chm(cloud, output, image=image, dtm_out=terrain, overwrite=True)
            output, truth = terrain, farm.soil
        else:
            truth = _photographed(farm, random)
            dsm = farm.write(folder / "dsm.tif", farm.soil + truth + _warp(farm, random))
            dtm = None if source == "DSM alone" else farm.write(folder / "dtm.tif", farm.soil)
            api.chm_from_dsm(dsm, dtm, output, image=image, overwrite=True)
    except api.InputError:
        return ["no height"] * farm.plots.max()
    errors = _on_cells(output, truth.shape) - truth
    inner = ndimage.minimum_filter(farm.plots, 9) == ndimage.maximum_filter(farm.plots, 9)
    return [_outcome(errors[inner & (farm.plots == plot + 1)]) for plot in range(farm.plots.max())]


def random_farm(random: np.random.Generator) -> Farm:
    """A few plots, with or without tracks and a rim, from a `random` generator."""
    rows, cols = random.integers(1, 4), random.integers(2, 4)
    deep, wide = random.uniform(8, 48 / rows), random.uniform(8, 60 / cols)
    track, rim = random.choice([0, 1.2, 2, 3]), random.choice([0, 2, 4])
    y, x = np.mgrid[
        0 : rows * (deep + track) - track + 2 * rim : CELL_M,
        0 : cols * (wide + track) - track + 2 * rim : CELL_M,
    ]
    row_of, down = np.divmod(y - rim, deep + track)
    col_of, across = np.divmod(x - rim, wide + track)
    in_plot = (down < deep) & (across < wide) & (row_of < rows) & (col_of < cols)
    plots = np.where(in_plot & (y >= rim) & (x >= rim), row_of * cols + col_of + 1, 0).astype(int)

    count = rows * cols + 1
    heights = np.exp(random.uniform(np.log(0.2), np.log(2.8), count))
    heights *= random.random(count) > random.choice([0, 0.3, 0.7])
    heights[0] = 0
    crop = heights[plots] * (1 + random.uniform(0, 0.05) * _lumps(x.shape, 12, random))
    is_green = (crop > 0) & (random.random(count) < 0.75)[plots]
    if random.random() < 0.15:  # vines or trees, often over mown grass
        is_vine = across % 2.5 < 0.7
        is_tree = np.hypot(across % 5 - 2.5, down % 5 - 2.5) < 1.4
        crop = (plots > 0) * (2.0 * is_vine if random.random() < 0.5 else 3.0 * is_tree)
        is_green = (crop > 0) | (random.random() < 0.7)

    soil = 300 + random.normal(0, 0.03) * x + random.normal(0, 0.03) * y
    relief = random.choice(["even", "rolling", "terraces"], p=[0.45, 0.3, 0.25])
    if relief == "rolling":
        soil += random.uniform(0.05, 0.4) * _lumps(x.shape, 45, random)
    elif relief == "terraces":
        benches = np.clip((x - rim + track / 2) // (wide + track), 0, cols - 1)
        bank_cells = random.choice([1, 4, 7])
        soil += random.uniform(0.4, 1.8) * ndimage.uniform_filter(benches, bank_cells)
    return Farm(soil, crop, plots, is_green)


def _scanned(farm: Farm, random: np.random.Generator, path: Path) -> Path:
    count = int(random.choice([3, 6, 12, 25, 70, 120]) * farm.soil.size * CELL_M**2)
    places = random.random((2, count)) * np.reshape(farm.soil.shape, (2, 1))
    cells = tuple(places.astype(int))
    z = ndimage.map_coordinates(farm.soil, places - 0.5, order=1, mode="nearest")
    depths: list[Callable[[int], np.ndarray]] = [
        lambda size: random.exponential(size=size),
        lambda size: random.uniform(0, 2, size),
        lambda size: random.normal(1, 0.5, size),
        lambda size: random.gamma(3, 1 / 3, size),
    ]
    above = np.zeros(count)
    for plot in range(1, farm.plots.max() + 1):
        gaps = random.choice([0, 0, 0.02, 0.1, 0.3])
        stopped = (farm.plots[cells] == plot) & (random.random(count) >= gaps)
        depth = np.exp(random.uniform(np.log(0.02), np.log(0.25)))
        drawn = depths[random.integers(len(depths))](stopped.sum())
        above[stopped] = (farm.crop[cells][stopped] * (1 - depth * drawn)).clip(min=0)
    z += above + random.normal(0, random.uniform(0.01, 0.035), count)
    # A producer's filter takes low crops for ground.
    classes = np.where(above < 0.35, 2, 1) if random.random() < 0.15 else None
    return write_cloud(path, places[1] * CELL_M, 100 - places[0] * CELL_M, z, classes)


def _photographed(farm: Farm, random: np.random.Generator) -> np.ndarray:
    """Heights above the soil, with lumpy canopies and blurred edges."""
    lumpiness = random.uniform(0.03, 0.08, farm.plots.max() + 1)[farm.plots]
    canopy = farm.crop + np.minimum(farm.crop / 6, lumpiness) * _lumps(farm.crop.shape, 1, random)
    noise = random.uniform(0.004, 0.02) * _lumps(farm.crop.shape, 1, random)
    return np.asarray(ndimage.gaussian_filter(canopy, random.uniform(0, 0.6)) + noise)


def _warp(farm: Farm, random: np.random.Generator) -> np.ndarray:
    """Half of the flights have no ground control."""
    y, x = (np.linspace(-1, 1, side) for side in farm.soil.shape)
    offset, east, south, dome = random.normal(0, [2, 0.2, 0.2, 0.08]) * (random.random() < 0.5)
    return np.asarray(offset + east * x + south * y[:, None] + dome * (x**2 + y[:, None] ** 2))


def _lumps(shape: tuple[int, ...], cells: float, random: np.random.Generator) -> np.ndarray:
    lumps = ndimage.gaussian_filter(random.normal(size=shape), cells, mode="wrap")
    return np.asarray((lumps - lumps.mean()) / lumps.std())


def _on_cells(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    down, across = (np.indices(shape) + 0.5) * CELL_M
    with rasterio.open(path) as file:
        cols, rows = ~file.transform @ (WEST + across, NORTH - down)
        return ndimage.map_coordinates(file.read(1), [rows - 0.5, cols - 0.5], order=0)


def _outcome(errors: np.ndarray) -> str:
    """A plot is wrong if a quarter of it is."""
    if np.mean(np.abs(errors) > RIGHT_WITHIN_M) > 0.25:
        return "wrong"
    return "no height" if np.isnan(errors).mean() > 0.5 else "right"
