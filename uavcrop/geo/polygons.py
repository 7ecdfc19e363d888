"""Polygons: their true areas, and the pixels that they cover."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from pyproj import CRS
from rasterio import features

from uavcrop.geo.crs import equal_area_crs, metric_crs
from uavcrop.geo.grid import Grid, apply

M2_PER_HECTARE = 10_000


def true_areas(shapes: gpd.GeoSeries) -> np.ndarray:
    """The area of each of the `shapes` in square metres on the ground, whatever their CRS."""
    if not len(shapes):
        return np.zeros(0)
    crs = equal_area_crs(shapes.crs, *_centre(shapes))
    return np.asarray(shapes.to_crs(crs).area)


def metric_crs_of(shapes: gpd.GeoSeries) -> CRS:
    """A CRS in true metres where the `shapes` lie: their own, if that is one."""
    return metric_crs(shapes.crs, *_centre(shapes))


def burn(shapes: Sequence[shapely.Geometry] | np.ndarray, grid: Grid) -> np.ndarray:
    """int32 labels: 0 outside, and i + 1 where the pixel's centre lies in shape i.

    Args:
        shapes: Polygons in the grid's CRS.
        grid: The pixels to label.
    """
    labels = np.zeros(grid.shape, np.int32)
    numbered = [(shape, number) for number, shape in enumerate(shapes, 1) if not shape.is_empty]
    if numbered:
        features.rasterize(numbered, out=labels, transform=grid.transform)
    return labels


def transformed(shapes: np.ndarray, transform: Affine) -> np.ndarray:
    """The `shapes`, with `transform` applied to every vertex."""

    def move(points: np.ndarray) -> np.ndarray:
        return np.column_stack(apply(transform, points[:, 0], points[:, 1]))

    return np.asarray(shapely.transform(shapes, move))


def only_polygons(shapes: np.ndarray) -> np.ndarray:
    """The `shapes`, with invalid ones repaired and any collapsed parts dropped."""
    shapes = shapes.copy()
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes


def _centre(shapes: gpd.GeoSeries) -> tuple[float, float]:
    """A place among the shapes that a stray one cannot move."""
    x, y = np.nanmedian(shapes.bounds[["minx", "miny"]], axis=0)
    return float(x), float(y)
