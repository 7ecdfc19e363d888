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


def outline(labels: np.ndarray, grid: Grid) -> gpd.GeoDataFrame:
    """One polygon, with its `label`, per connected patch. Neighbours share one smooth edge.

    Args:
        labels: int32 (rows, cols). 0 is left out.
        grid: Where those pixels lie.
    """
    patches = list(features.shapes(labels, labels > 0, connectivity=4))
    shapes = np.array([shapely.geometry.shape(shape) for shape, _ in patches], dtype=object)
    numbers = np.array([label for _, label in patches], np.int64)
    if patches:
        shapes = transformed(_without_staircases(shapes), grid.transform)
    return gpd.GeoDataFrame({"label": numbers}, geometry=only_polygons(shapes), crs=grid.crs)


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


def _without_staircases(shapes: np.ndarray) -> np.ndarray:
    """Simplify shapes in pixel coordinates as a coverage, so that no gap opens between them."""
    coverage = _with_neighbours_corners(only_polygons(shapes))
    return np.asarray(shapely.coverage_simplify(coverage, STAIRCASE_PIXELS))


def _with_neighbours_corners(shapes: np.ndarray) -> np.ndarray:
    """A coverage needs the same vertices on both sides of an edge. All lie on pixels' corners."""
    dense = shapely.segmentize(shapes, 1 + 1e-9)
    kind, points, (ring_starts, *other_starts) = shapely.to_ragged_array(dense)
    points = points.round()
    # Most of these points are no shape's corner, and simplifying is slow for each one.
    as_one_number = [1, points[:, 0].max() + 1]
    corners = shapely.get_coordinates(shapes) @ as_one_number
    is_corner = np.isin((points @ as_one_number).astype(int), corners.astype(int))
    kept_before = np.append(0, np.cumsum(is_corner))
    starts = (kept_before[ring_starts], *other_starts)
    return np.asarray(shapely.from_ragged_array(kind, points[is_corner], starts))


def _centre(shapes: gpd.GeoSeries) -> tuple[float, float]:
    """A place among the shapes that a stray one cannot move."""
    x, y = np.nanmedian(shapes.bounds[["minx", "miny"]], axis=0)
    return float(x), float(y)
