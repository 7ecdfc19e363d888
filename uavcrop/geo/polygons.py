"""Polygons and pixels: each from the other, and true areas."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from pyproj import CRS
from rasterio import features

from uavcrop.geo.crs import equal_area_crs, metric_crs
from uavcrop.geo.grid import Grid, apply

STAIRCASE_PIXELS = 3.0  # also straightens the steps of a mask with pixels twice as large


def true_areas(shapes: gpd.GeoSeries) -> np.ndarray:
    """Square metres on the ground, in any CRS."""
    if not len(shapes):
        return np.zeros(0)
    return np.asarray(shapes.to_crs(equal_area_crs(shapes.crs, *_centre(shapes))).area)


def metric_crs_of(shapes: gpd.GeoSeries) -> CRS:
    return metric_crs(shapes.crs, *_centre(shapes))


def burn(shapes: Sequence[shapely.Geometry] | np.ndarray, grid: Grid) -> np.ndarray:
    """int32 labels: 0 outside, and i + 1 where the pixel's centre lies in shape i."""
    labels = np.zeros(grid.shape, np.int32)
    numbered = [(shape, number) for number, shape in enumerate(shapes, 1) if not shape.is_empty]
    if numbered:
        features.rasterize(numbered, out=labels, transform=grid.transform)
    return labels


def outline(labels: np.ndarray, grid: Grid) -> gpd.GeoDataFrame:
    """One polygon, with its `label`, per connected patch above 0. Neighbours share one smooth
    edge."""
    patches = list(features.shapes(labels, labels > 0, connectivity=4))
    shapes = np.array([shapely.geometry.shape(shape) for shape, _ in patches], dtype=object)
    if patches:
        # A coverage needs the same vertices on both sides of an edge: put one on every pixel
        # corner.
        shapes = shapely.transform(shapely.segmentize(only_polygons(shapes), 1 + 1e-9), np.round)
        shapes = transformed(shapely.coverage_simplify(shapes, STAIRCASE_PIXELS), grid.transform)
    numbers = np.array([label for _, label in patches], np.int64)
    return gpd.GeoDataFrame({"label": numbers}, geometry=only_polygons(shapes), crs=grid.crs)


def transformed(shapes: np.ndarray, transform: Affine) -> np.ndarray:
    return np.asarray(
        shapely.transform(shapes, lambda xy: np.column_stack(apply(transform, *xy.T)))
    )


def only_polygons(shapes: np.ndarray) -> np.ndarray:
    """The shapes, with invalid ones repaired and any collapsed parts dropped."""
    shapes, broken = shapes.copy(), ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes


def _centre(shapes: gpd.GeoSeries) -> tuple[float, float]:
    x, y = np.nanmedian(shapes.bounds.to_numpy()[:, :2], axis=0)
    return float(x), float(y)
