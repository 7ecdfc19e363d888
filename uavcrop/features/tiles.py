"""The features of one tile: summed by parcel, kept as pixels, or both."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uavcrop.features.grain import BLURS, GRAIN_HALO, details
from uavcrop.features.indices import vegetation_index
from uavcrop.features.plan import Plan
from uavcrop.features.plants import PlantSplit
from uavcrop.features.seen import SEEN, SPECK_PX, seen_pixels
from uavcrop.features.texture import glcm_core, quantise
from uavcrop.features.zones import POWERS, Runs, Tile, accumulate, pixel_runs
from uavcrop.geo.grid import Window
from uavcrop.io.rasters.measures import Measure
from uavcrop.io.tables.schema import COVER, MEASURES

STRIP_PIXELS = 2**15  # a strip's features stay in the processor's cache until they are summed
MIN_STRIP_HALOS = 4  # a thinner strip would spend most of its time on its halo

Names = tuple[str, ...]
Bands = dict[str, np.ndarray]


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


class TileResult(NamedTuple):
    """What a tile adds to the outputs."""

    totals: dict[Names, np.ndarray]
    """Sums of powers (names, zones, POWERS), by the group of names that are computed together."""
    pixels: np.ndarray | None
    """Its part of the stack (features, rows, cols), if one is being written."""


def measure_tile(job: TileJob, tile: Tile) -> TileResult:
    """Read one `tile` with its halo, and compute all that the `job` asks of it."""
    plan = job.plan
    window = tile.window
    runs = pixel_runs(tile)
    halo = max(plan.halo, GRAIN_HALO, SPECK_PX)
    bands = dict(zip(plan.bands, plan.source.read(window.padded(halo), plan.bands), strict=True))
    sums = _Sums(len(tile.zones))
    pixels = None
    if job.keep_pixels:
        pixels = np.empty((len(plan.per_pixel), window.height, window.width), np.float32)
    core = window.within(window.padded(halo))
    _measure_strips(job, bands, core, runs, sums, pixels)
    if len(runs.rows):
        _measure_grain(plan, bands, runs.moved(halo), sums)
        sums.add((SEEN,), seen_pixels(bands[plan.bands[0]])[None], runs.moved(halo))
        for name, extra in job.extras.items():
            values = extra.read(plan.source.grid.part(window))
            sums.add((f"extra_{name}",), values[None], runs)
    return TileResult(sums.totals, pixels)


class _Sums:
    """A tile's totals so far."""

    def __init__(self, zone_count: int) -> None:
        self.zone_count = zone_count
        self.totals: dict[Names, np.ndarray] = {}

    def add(self, names: Names, values: np.ndarray, runs: Runs) -> None:
        if names not in self.totals:
            self.totals[names] = np.zeros((len(names), self.zone_count, POWERS))
        accumulate(values, runs, self.totals[names])


def _measure_strips(
    job: TileJob, bands: Bands, core: Window, runs: Runs, sums: _Sums, pixels: np.ndarray | None
) -> None:
    """Indices and GLCM, a few rows at a time. `core` is where the tile lies within `bands`."""
    plan = job.plan
    greys = _grey_levels(plan, bands, core.padded(plan.halo))
    strip_rows = max(STRIP_PIXELS // core.width, MIN_STRIP_HALOS * plan.halo)
    for top in range(0, core.height, strip_rows):
        bottom = min(top + strip_rows, core.height)
        strip_runs = runs.in_rows(top, bottom)
        if pixels is None and not len(strip_runs.rows):
            continue
        strip = Window(core.row + top, core.col, bottom - top, core.width)
        strip_bands = {band: values[strip.slices] for band, values in bands.items()}
        strip_greys = {band: grey[top : bottom + 2 * plan.halo] for band, grey in greys.items()}
        for names, values in _strip_features(job, strip_bands, strip_greys):
            sums.add(names, values, strip_runs)
            for name, layer in zip(names, values, strict=True):
                if pixels is not None and name in plan.per_pixel:
                    pixels[plan.per_pixel.index(name), top:bottom] = layer


def _grey_levels(plan: Plan, bands: Bands, window: Window) -> Bands:
    greys = {}
    for band, values in bands.items():
        if plan.wants(band, MEASURES):
            low, high = plan.settings.ranges[band]
            levels = quantise(values, float(low), float(high), plan.settings.levels)
            greys[band] = levels[window.slices].copy()  # contiguous, so that the kernels vectorise
    return greys


def _strip_features(job: TileJob, bands: Bands, greys: Bands) -> Iterator[tuple[Names, np.ndarray]]:
    """Groups of names with their values (names, rows, cols). The bands serve skew and grain."""
    plan = job.plan
    positive = {band: np.maximum(values, 0) for band, values in bands.items()}
    for band, values in positive.items():
        yield (band,), values[None]
    indices = {index: vegetation_index(index, positive) for index in plan.indices}
    if job.split:
        plants = job.split.plants(positive, indices[job.split.levels.index])
        yield (COVER,), plants[None]
        if plan.settings.plants_only:
            indices = {name: np.where(plants == 1, indices[name], np.nan) for name in indices}
    for index, values in indices.items():
        yield (index,), values[None]
    settings = plan.settings
    squared = settings.homogeneity == "squared"
    for band, grey in greys.items():
        names = tuple(f"{band}_{measure}" for measure in MEASURES)
        yield names, glcm_core(grey, plan.halo, settings.window, settings.shift, squared)


def _measure_grain(plan: Plan, bands: Bands, runs: Runs, sums: _Sums) -> None:
    endings = [f"grain{scale}" for scale in BLURS]
    for band, values in bands.items():
        if plan.wants(band, endings):
            for scale, detail in details(values):
                sums.add((f"{band}_grain{scale}",), detail[None], runs)
