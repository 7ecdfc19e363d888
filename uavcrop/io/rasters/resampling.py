"""Carry pixels from one grid to another: averaged if they are finer, and interpolated.

GDAL's warper is slower at this, and as a VRT it could not see the gaps that no tag declares.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from uavcrop.geo.crs import same_crs
from uavcrop.geo.grid import Grid, Window

READ_SIDE = 1024  # source pixels at a time, which bounds the memory of a coarse view
KNOT_STEP = 64  # a change of CRS is linear to far below a pixel over this many
ROUND_UP_FROM = 0.7  # a step of 1.7 pixels averages two: a little blur is better than aliasing
SUBPIXELS = 32  # OpenCV interpolates at these fractions of a pixel
TIE_BREAK = 1e-5  # in pixels: above float64's rounding, so that a tie falls alike in every tile

WindowReader = Callable[[Window], np.ndarray]


class _Positions(NamedTuple):
    """Where each target pixel's centre lies in the source, counted from its first centre.

    Both are (rows, cols). If the two grids run parallel, they hold one row and one column.
    """

    cols: np.ndarray
    rows: np.ndarray

    def rounded(self, steps: int) -> "_Positions":
        """To so many steps a pixel. float32 holds those exactly, wherever the tile starts."""
        half = 0.5 + TIE_BREAK * steps
        cols = np.floor(self.cols * steps + half).astype(np.float32) / steps
        rows = np.floor(self.rows * steps + half).astype(np.float32) / steps
        return _Positions(cols, rows)

    def values_in(self, band: np.ndarray) -> np.ndarray:
        """The band's values here, interpolated. Beyond its edge, the edge's values go on."""
        if self.cols.ndim == 2:
            return np.asarray(
                cv2.remap(band, *self, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            )
        return _along(_along(band, self.cols, axis=1), self.rows, axis=0)


class _Squares(NamedTuple):
    """A band, averaged over squares of its pixels."""

    means: np.ndarray
    """With gaps counted as 0."""
    shares: np.ndarray | None
    """How much of each square has data. None if there is no gap, which spares most of the work."""


def resample(
    read: WindowReader, source: Grid, target: Grid, out: np.ndarray, *, nearest: bool
) -> None:
    """Fill an array with a raster's values on another grid. Gaps do not spread.

    Args:
        read: Gives float32 (bands, rows, cols) for any window of `source`, NaN in gaps.
        source: The raster's own grid.
        target: The grid wanted.
        out: float32 (bands, rows, cols) on `target`, all NaN.
        nearest: Whether to take the nearest pixel as it is, as classes need.
    """
    cols, rows = source.pixels_of(target, np.array([0, 1, 0]), np.array([0, 0, 1]))
    if not np.isfinite([cols, rows]).all():
        return
    step = min(np.hypot(cols[1:] - cols[0], rows[1:] - rows[0]))  # source pixels per target pixel
    factor = 1 if nearest else max(math.floor(step + 1 - ROUND_UP_FROM), 1)
    coarse = source.coarser(factor)
    tile_side = max(int(READ_SIDE / max(step, 1)), 1)
    for tile in target.window.tiles(tile_side):
        part = target.part(tile)
        window = coarse.window_of(part).padded(1).intersection(coarse.window.padded(1))
        if window.is_empty:
            continue
        positions = _positions(coarse.part(window), part)
        closest = positions.rounded(1)
        between = closest if nearest else positions.rounded(SUBPIXELS)
        for band, layer in zip(read(_finer(window, factor)), out, strict=True):
            layer[tile.slices] = _interpolated(_averaged(band, factor), closest, between)


def _finer(window: Window, factor: int) -> Window:
    row = window.row * factor
    col = window.col * factor
    return Window(row, col, window.height * factor, window.width * factor)


def _averaged(band: np.ndarray, factor: int) -> _Squares:
    means = _square_means(band, factor)
    if np.isfinite(means).all():
        return _Squares(means, None)
    valid = np.isfinite(band)
    filled = np.where(valid, band, np.float32(0))
    return _Squares(_square_means(filled, factor), _square_means(valid.astype(np.float32), factor))


def _square_means(band: np.ndarray, factor: int) -> np.ndarray:
    """Whole rows are added first, which vector instructions do far faster than OpenCV's resize."""
    if factor == 1:
        return band
    row_sums = band.reshape(-1, factor, band.shape[1]).sum(axis=1)
    sums = row_sums[:, ::factor].copy()
    for col in range(1, factor):
        sums += row_sums[:, col::factor]
    return np.asarray(sums / np.float32(factor**2))


def _interpolated(squares: _Squares, closest: _Positions, between: _Positions) -> np.ndarray:
    """A pixel has data if the nearest averaged square mostly does."""
    values = between.values_in(squares.means)
    if squares.shares is None:
        return values
    with np.errstate(invalid="ignore", divide="ignore"):
        values /= between.values_in(squares.shares)
    values[closest.values_in(squares.shares) < 0.5] = np.nan
    return values


def _along(band: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    """Linear interpolation at fractional rows or columns."""
    whole = np.floor(places)
    fractions = np.expand_dims(places - whole, 1 - axis)
    before = whole.astype(np.intp)
    values = band.take(before, axis, mode="clip")
    if fractions.any():
        rises = band.take(before + 1, axis, mode="clip")
        rises -= values
        rises *= fractions
        values += rises
    return np.asarray(values)


def _positions(source: Grid, target: Grid) -> _Positions:
    are_upright = source.transform.b == source.transform.d == 0
    are_upright &= target.transform.b == target.transform.d == 0
    if are_upright and same_crs(source.crs, target.crs):
        cols, _ = source.pixels_of(target, np.arange(target.width) + 0.5, np.zeros(1))
        _, rows = source.pixels_of(target, np.zeros(1), np.arange(target.height) + 0.5)
        return _Positions(cols - 0.5, rows - 0.5)
    knot_cols, across = _knots(target.width)
    knot_rows, down = _knots(target.height)
    cols, rows = source.pixels_of(target, *np.meshgrid(knot_cols + 0.5, knot_rows + 0.5))
    cols = down @ (cols - 0.5) @ across.T
    rows = down @ (rows - 0.5) @ across.T
    return _Positions(cols, rows)


def _knots(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that are projected exactly, and each pixel's linear weights on them."""
    knots = np.arange(0, side + KNOT_STEP, KNOT_STEP)
    distances = np.abs(np.arange(side)[:, None] - knots)
    return knots, np.maximum(1 - distances / KNOT_STEP, 0)
