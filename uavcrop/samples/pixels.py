"""A raster's values at the samples."""

from collections.abc import Callable

import geopandas as gpd
import numpy as np

from uavcrop.geo.grid import Grid, Window
from uavcrop.geo.polygons import burn, metric_crs_of

QUADRAT_M = 1.0
MAX_SIDE = 512


def values_at(
    samples: gpd.GeoSeries, grid: Grid, read: Callable[[Grid], np.ndarray]
) -> list[np.ndarray]:
    """For each sample, the values (..., n) of its pixels. A point stands for a square quadrat."""
    metric = samples.to_crs(metric_crs_of(samples))
    shapes = metric.where(metric.area > 0, metric.buffer(QUADRAT_M / 2, cap_style="square")).to_crs(
        grid.crs
    )
    values, nothing = [], read(grid.part(Window(0, 0, 1, 1)))[..., 0, :0]
    for shape in shapes:
        west, south, east, north = np.nan_to_num(shape.bounds, posinf=0, neginf=0)
        around = Grid.covering(
            grid.crs, (west, south, east, north), max(east - west, north - south, 1e-9) / 64
        )
        window = grid.window_of(around).intersection(grid.window)
        if window.is_empty:
            values.append(nothing)
            continue
        part = grid.part(window).coarser(max(max(window.height, window.width) / MAX_SIDE, 1))
        inside = burn([shape], part) > 0
        if not inside.any():  # smaller than a pixel
            inside = burn([shape.centroid], part) > 0
        values.append(read(part)[..., inside])
    return values
