"""Coarse views of a large raster, which all come from one reduced copy in memory.

A run looks at a whole mosaic for its stretch, for the report and for each picture.
"""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np

from uavcrop.geo.grid import Grid, Window
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.rasters.resampling import resample
from uavcrop.io.remote import fingerprint
from uavcrop.runtime.runner import LOCAL

OVERVIEW_SIDE = 1600
"""A copy is at least this many pixels long, which fills a screen. Three bands take 30 to 70 MB."""
KEPT_OVERVIEWS = 6
"""One for each flight of a usual season."""
STRIP_ROWS = 128
PIXEL_ROUNDING = 0.99


def read_preview(raster: Raster, grid: Grid) -> np.ndarray:
    """Like `Raster.read`, but the values may be averaged twice. They serve to be looked at.

    Args:
        raster: The bands to read.
        grid: A grid over much of the raster.
    """
    factor = max(raster.grid.shape) // OVERVIEW_SIDE
    if factor < 2 or grid.pixel_m < PIXEL_ROUNDING * factor * raster.grid.pixel_m:
        return raster.read(grid)
    overview = _overview(raster, factor, tuple(map(fingerprint, raster.paths)))
    coarse = raster.grid.coarser(factor)

    def read_window(window: Window) -> np.ndarray:
        part = np.full((len(overview), window.height, window.width), np.nan, np.float32)
        inside = window.intersection(coarse.window)
        if not inside.is_empty:
            part[:, *inside.within(window).slices] = overview[:, *inside.slices]
        return part

    values = np.full((len(overview), *grid.shape), np.nan, np.float32)
    resample(read_window, coarse, grid, values, nearest=False)
    return values


@lru_cache(maxsize=KEPT_OVERVIEWS)
def _overview(raster: Raster, factor: int, version: Hashable) -> np.ndarray:
    """`version` is part of the cache's key, so that a file which has changed is read afresh."""
    coarse = raster.grid.coarser(factor)
    strips = [
        coarse.part(Window(row, 0, min(STRIP_ROWS, coarse.height - row), coarse.width))
        for row in range(0, coarse.height, STRIP_ROWS)
    ]
    return np.concatenate(list(LOCAL.map(raster.read, strips, "Overview")), axis=1)
