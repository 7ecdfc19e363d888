"""The features of one tile: summed by parcel, kept as pixels, or both."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uavcrop.features.grain import BLURS, GRAIN_HALO, Grain
from uavcrop.features.pixels import Bands, Recipe, shape_of, strip_features, strips
from uavcrop.features.plan import Plan
from uavcrop.features.plants import PlantSplit, blank_black, dark_rows
from uavcrop.features.seen import HEIGHT, HEIGHT_SEEN, SEEN, SPECK_PX, seen_pixels
from uavcrop.features.sums import MEAN_POWERS, SKEW_POWERS, Sums, accumulate
from uavcrop.features.zones import Runs, Tile, pixel_runs
from uavcrop.geo.grid import Window
from uavcrop.io.rasters.measures import Measure
from uavcrop.vocabulary.features import COVER
from uavcrop.vocabulary.indices import vegetation_index


@dataclass(frozen=True)
class TileJob:
    """What is the same for every tile."""

    plan: Plan
    """The image and its features."""
    extras: dict[str, Measure]
    """Other rasters to sum, by name."""
    keep_pixels: bool
    """Whether a stack is being written."""
    split: PlantSplit | None
    """How plants are told from soil, if any feature needs that."""
    device: str
    """Where indices and texture are computed. Each worker looks for its own GPU."""


class TileResult(NamedTuple):
    """What a tile adds to the outputs."""

    means: dict[str, np.ndarray]
    """(zones, MEAN_POWERS) for each layer of which only the mean is wanted."""
    moments: dict[str, np.ndarray]
    """(zones, SKEW_POWERS) for each layer whose spread or skew is wanted."""
    pixels: np.ndarray | None
    """Its part of the stack (features, rows, cols), if one is being written."""


def measure_tile(job: TileJob, tile: Tile) -> TileResult:
    """Read one `tile` with its halo, and compute all that the `job` asks of it."""
    plan = job.plan
    recipe = plan.recipe
    window = tile.window
    runs = pixel_runs(tile)
    halo = max(recipe.halo, GRAIN_HALO, SPECK_PX, job.split.halo if job.split else 0)
    bands = dict(zip(plan.bands, plan.source.read(window.padded(halo), plan.bands), strict=True))
    core = window.within(window.padded(halo))
    means = Sums(len(tile.zones), MEAN_POWERS)
    moments = Sums(len(tile.zones), SKEW_POWERS)

    is_masked = bool(job.split and job.split.is_masked)
    if is_masked:
        blank_black(list(bands.values()))
    plants = _plants(job.split, bands, core) if job.split else None
    _measure_bands(plan, _part(bands, core), plants, runs, moments)
    left_out = None
    if plants is not None and plan.settings.plants_only:
        left_out = plants != 1
    totals = np.zeros((recipe.count, len(tile.zones), MEAN_POWERS))
    pixels = None
    if job.keep_pixels:
        pixels = np.empty((recipe.count, window.height, window.width), np.float32)
    with_halo = _part(bands, core.padded(recipe.halo))
    _measure_pixels(with_halo, recipe, job.device, left_out, runs, totals, pixels)
    means.totals.update(zip(plan.recipe_names, totals, strict=True))

    if len(runs.rows):
        _measure_grain(plan, bands, runs.moved(halo), means)
        first = bands[plan.bands[0]]
        means.add(SEEN, np.ones_like(first) if is_masked else seen_pixels(first), runs.moved(halo))
        if plants is not None:
            means.add(COVER, plants, runs)
        for name, extra in job.extras.items():
            values = extra.read(plan.source.grid.part(window.padded(halo)))
            _sum_extra(name, values, runs.moved(halo), means, moments)
            if left_out is not None:
                on_plants = np.where(left_out, np.float32(np.nan), values[core.slices])
                moments.add(f"extra_{name}_plants", on_plants, runs)
    stack_part = None if pixels is None else _stack_part(plan, pixels, plants)
    return TileResult(means.totals, moments.totals, stack_part)


def measure_map_tile(layers: dict[str, Measure], first: Measure, tile: Tile) -> TileResult:
    """Sum named `layers` in one `tile` of the `first` one's pixels, where there is no image."""
    runs = pixel_runs(tile).moved(SPECK_PX)
    means = Sums(len(tile.zones), MEAN_POWERS)
    moments = Sums(len(tile.zones), SKEW_POWERS)
    for name, layer in layers.items():
        values = layer.read(first.grid.part(tile.window.padded(SPECK_PX)))
        _sum_extra(name, values, runs, means, moments)
        if layer is first:
            means.add(SEEN, seen_pixels(values), runs)
    return TileResult(means.totals, moments.totals, None)


def _part(bands: Bands, window: Window) -> Bands:
    return {name: band[window.slices] for name, band in bands.items()}


def _sum_extra(name: str, values: np.ndarray, runs: Runs, means: Sums, moments: Sums) -> None:
    moments.add(f"extra_{name}", values, runs)
    if name == HEIGHT:
        means.add(HEIGHT_SEEN, seen_pixels(values), runs)


def _plants(split: PlantSplit, bands: Bands, core: Window) -> np.ndarray:
    """For the `core` of bands that have a halo, what `PlantSplit.plants` gives."""
    inner = _part(bands, core)
    plants = np.empty((core.height, core.width), np.float32)
    for top, bottom in strips(core.height, core.width, halo=0):
        plants[top:bottom] = split.plants(_positive(inner, top, bottom))
    if split.row_px:
        plants[dark_rows(bands, split.row_px)[core.slices]] = 1
    return plants


def _positive(bands: Bands, top: int, bottom: int) -> Bands:
    return {name: band[top:bottom].clip(0, np.inf) for name, band in bands.items()}


def _measure_bands(
    plan: Plan, bands: Bands, plants: np.ndarray | None, runs: Runs, moments: Sums
) -> None:
    """Sum the powers of the bands, and of any index whose spread is wanted."""
    spread_indices = plan.spread_indices
    for top, bottom in strips(*shape_of(bands), halo=0):
        strip_runs = runs.in_rows(top, bottom)
        positive = _positive(bands, top, bottom)
        for name, values in positive.items():
            moments.add(name, values, strip_runs)
        for index in spread_indices:
            values = vegetation_index(index, positive)
            if plants is not None and plan.settings.plants_only:
                values[plants[top:bottom] != 1] = np.nan
            moments.add(index, values, strip_runs)


def _measure_pixels(
    bands: Bands,
    recipe: Recipe,
    device: str,
    left_out: np.ndarray | None,
    runs: Runs,
    totals: np.ndarray,
    pixels: np.ndarray | None,
) -> None:
    """Indices and GLCM. The arguments are those of `measure_on_gpu`."""
    if device != "cpu":  # only then is torch imported, which takes seconds
        from uavcrop.features import on_gpu

        gpu = on_gpu.gpu_for(device)
        if gpu is not None:
            on_gpu.measure_on_gpu(bands, recipe, gpu, left_out, runs, totals, pixels)
            return

    rows, cols = (side - 2 * recipe.halo for side in shape_of(bands))
    for top, bottom in strips(rows, cols, recipe.halo):
        strip_runs = runs.in_rows(top, bottom)
        if pixels is None and not len(strip_runs.rows):
            continue
        for first, values in strip_features(bands, recipe, top, bottom):
            group = slice(first, first + len(values))
            is_index = first < len(recipe.indices)
            if is_index and left_out is not None:
                values[:, left_out[top:bottom]] = np.nan
            accumulate(values, strip_runs, totals[group])
            if pixels is not None:
                pixels[group, top:bottom] = values


def _measure_grain(plan: Plan, bands: Bands, runs: Runs, means: Sums) -> None:
    endings = [f"grain{scale}" for scale in BLURS]
    grain = Grain(shape_of(bands))
    for band, values in bands.items():
        if plan.wants(band, endings):
            for scale, detail in grain.details(values):
                means.add(f"{band}_grain{scale}", detail, runs)


def _stack_part(plan: Plan, pixels: np.ndarray, plants: np.ndarray | None) -> np.ndarray:
    """The stack's bands, from the features of the recipe and the plants."""
    if plan.per_pixel == plan.recipe_names:
        return pixels
    layers = dict(zip(plan.recipe_names, pixels, strict=True))
    if plants is not None:
        layers[COVER] = plants
    return np.stack([layers[name] for name in plan.per_pixel])
