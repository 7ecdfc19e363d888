"""Percentiles of another raster within each parcel, without keeping its pixels.

Values are rounded, and each parcel keeps only how often each rounded value occurs. Such tallies
add up exactly, so the tiles make no difference. A tally is dropped after its parcel's last tile.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from uavcrop.features.zones import Runs, Tile, pixel_runs
from uavcrop.geo.grid import Grid
from uavcrop.io.rasters.measures import Measure
from uavcrop.runtime.compiled import kernel
from uavcrop.runtime.runner import Runner

PERCENTILES = (50, 90)
COARSEST_CELL_M = 0.25  # a larger cell is divided, so that a plot gets its share of those it cuts

# Rounding keeps some of the bits after a float32's leading one.
FLOAT_BITS = 23
LEAST_BITS = 10  # three digits, for values on any small scale
FRACTION_BITS = 7  # steps of at most 1/128, so that a height in metres is off by 4 mm at most
LARGE_EXPONENT = 14  # from 16,384 on, a value is no height in metres,
LARGE_BITS = 15  # and these bits hold any 16-bit whole number


class Tally(NamedTuple):
    """How often each value occurs."""

    values: np.ndarray
    """float32, rounded, in ascending order."""
    counts: np.ndarray
    """How many cells have each."""


def cells_of(extra: Measure, image_grid: Grid) -> Grid:
    """The raster's own cells under the image. Interpolating would blunt its highs and lows.

    Args:
        extra: The raster.
        image_grid: The pixels of the image.
    """
    under_image = extra.grid.window_of(image_grid).intersection(extra.grid.window)
    cells = extra.grid.part(under_image)
    parts = round(cells.pixel_m / max(image_grid.pixel_m, COARSEST_CELL_M))
    return cells.coarser(1 / parts) if parts > 1 else cells


def parcel_percentiles(
    extra: Measure, cells: Grid, tiles: list[Tile], parcel_count: int, runner: Runner
) -> np.ndarray:
    """(parcels, PERCENTILES), interpolated between ranks as numpy does. NaN where there is no data.

    Args:
        extra: The raster.
        cells: From `cells_of`.
        tiles: The tiles of those cells.
        parcel_count: How many rows the table has.
        runner: Who works on the tiles.
    """
    tiles_left = np.zeros(parcel_count, int)
    for tile in tiles:
        tiles_left[tile.parcels] += 1
    found = np.full((parcel_count, len(PERCENTILES)), np.nan)
    unfinished: dict[int, Tally] = {}
    results = runner.map(partial(_tally_tile, extra, cells), tiles, "Percentiles")
    for tile, tallies in zip(tiles, results, strict=True):
        tiles_left[tile.parcels] -= 1
        for parcel, tally in zip(tile.parcels.tolist(), tallies, strict=True):
            if parcel in unfinished:
                tally = _added(unfinished.pop(parcel), tally)
            if tiles_left[parcel]:
                unfinished[parcel] = tally
            elif len(tally.values):
                _read_off(tally.values, tally.counts, found[parcel])
    return found


def _tally_tile(extra: Measure, cells: Grid, tile: Tile) -> list[Tally]:
    """A tally for each of the tile's parcels."""
    stored = extra.raster.read(cells.part(tile.window), nearest=True)[0]
    values = stored * np.float32(extra.gain) + np.float32(extra.offset)
    _round(values.reshape(-1).view(np.int32))
    runs = pixel_runs(tile)
    by_zone = np.argsort(runs.zones, kind="stable")
    runs = Runs(*(field[by_zone] for field in runs))
    firsts = np.searchsorted(runs.zones, np.arange(len(tile.parcels) + 1))
    tallies = []
    for zone in range(len(tile.parcels)):
        inside = _values_in(values, *runs[:3], firsts[zone], firsts[zone + 1])
        inside.sort()  # numpy's is many times as fast as numba's
        tallies.append(Tally(*_counted(inside)))
    return tallies


def _added(first: Tally, second: Tally) -> Tally:
    values, places = np.unique(np.r_[first.values, second.values], return_inverse=True)
    counts = np.bincount(places, np.r_[first.counts, second.counts])
    return Tally(values, counts.astype(np.int64))


@kernel
def _round(bits: np.ndarray) -> None:
    """Round float32 values in place, through their bits."""
    for x in range(len(bits)):
        exponent = ((bits[x] >> FLOAT_BITS) & 0xFF) - 127
        kept = max(exponent + FRACTION_BITS, LEAST_BITS)
        if exponent >= LARGE_EXPONENT:
            kept = LARGE_BITS
        step = 1 << (FLOAT_BITS - kept)
        if exponent < 127:  # NaN stays as it is
            bits[x] = (bits[x] + step // 2) & -step


@kernel
def _values_in(
    values: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    first: int,
    last: int,
) -> np.ndarray:
    """The finite values in the runs from `first` to just before `last`."""
    inside = np.empty((ends[first:last] - starts[first:last]).sum(), np.float32)
    count = 0
    for run in range(first, last):
        for value in values[rows[run], starts[run] : ends[run]]:
            inside[count] = value
            count += np.isfinite(value)
    return inside[:count]


@kernel
def _counted(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = np.empty_like(ordered)
    counts = np.zeros(len(ordered), np.int64)
    size = 0
    for value in ordered:
        if size == 0 or value != values[size - 1]:
            values[size] = value
            size += 1
        counts[size - 1] += 1
    return values[:size].copy(), counts[:size].copy()


@kernel
def _read_off(values: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    up_to = np.cumsum(counts)
    for number, percentile in enumerate(PERCENTILES):
        rank = (up_to[-1] - 1) * percentile / 100
        below = np.float64(values[np.searchsorted(up_to, np.floor(rank), side="right")])
        above = np.float64(values[np.searchsorted(up_to, np.ceil(rank), side="right")])
        out[number] = below + (above - below) * (rank % 1)
