"""Parcels as runs of pixels, tile by tile."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from rasterio import features

from uavcrop.geo.crs import same_crs, transformer
from uavcrop.geo.grid import Grid, Window
from uavcrop.geo.polygons import metric_crs_of, transformed
from uavcrop.runtime.compiled import kernel

MIN_KEPT_SHARE = 0.4  # a judgement: with much less, the mean would rest on a sliver of the plot
MAX_HALVINGS = 6  # by then a usual margin is narrower than any pixel
SMALL_PIXELS = 30  # a compact shape this large surely holds a pixel's centre
MIN_SHARED_PIXELS = 0.01  # less is rounding along a common edge


class Runs(NamedTuple):
    """Stretches of one row that lie in one zone, sorted by row."""

    rows: np.ndarray
    """The row of each."""
    starts: np.ndarray
    """Its first column."""
    ends: np.ndarray
    """The column after its last."""
    zones: np.ndarray
    """The number of its zone."""

    def in_rows(self, top: int, bottom: int) -> "Runs":
        """Those from row `top` to just before row `bottom`, with rows counted from `top`."""
        first, last = np.searchsorted(self.rows, [top, bottom])
        part = slice(first, last)
        return Runs(self.rows[part] - top, self.starts[part], self.ends[part], self.zones[part])

    def moved(self, pixels: int) -> "Runs":
        """The same in an array that has a halo of so many `pixels`."""
        return Runs(self.rows + pixels, self.starts + pixels, self.ends + pixels, self.zones)


@dataclass(frozen=True)
class Tile:
    """A core of pixels, and the parcels that reach into it."""

    window: Window
    """Its pixels."""
    parcels: np.ndarray
    """The positions of those parcels in the table."""
    zones: np.ndarray
    """Their measured parts, in pixel coordinates."""
    layers: np.ndarray
    """Their `overlap_layers`."""


def without_margin(parcels: gpd.GeoSeries, margin_m: float) -> gpd.GeoSeries:
    """The part of each of the `parcels` that lies more than `margin_m` metres inside its edge."""
    if not margin_m:
        return parcels
    return _inset(parcels.to_crs(metric_crs_of(parcels)), margin_m)


def parcel_zones(parcels: gpd.GeoSeries, grid: Grid) -> np.ndarray:
    """Each parcel in pixel coordinates. None is left without a pixel.

    Args:
        parcels: Polygons in any CRS.
        grid: The pixels.
    """
    if not same_crs(parcels.crs, grid.crs):
        transformer(parcels.crs, grid.crs)  # says why, if the one cannot be converted to the other
        parcels = parcels.to_crs(grid.crs)
    zones = transformed(parcels.to_numpy(), ~grid.transform)
    zones[~np.isfinite(shapely.bounds(zones)).all(axis=1)] = shapely.Polygon()
    is_thin = shapely.area(zones) < np.maximum(SMALL_PIXELS, shapely.length(zones))
    thin = np.flatnonzero(is_thin & ~shapely.is_empty(zones))
    for index in thin[~_holds_middle_pixel(zones[thin])]:
        zones[index] = _with_a_pixel(zones[index])
    return zones


def make_tiles(grid: Grid, zones: np.ndarray, size: int, *, everywhere: bool) -> list[Tile]:
    """The tiles to measure.

    Args:
        grid: The pixels to divide.
        zones: The parcels, in pixel coordinates.
        size: The side of a tile, in pixels.
        everywhere: Whether tiles without a parcel are wanted too.
    """
    tree = shapely.STRtree(zones)
    layers = overlap_layers(zones, tree)
    tiles = []
    for window in grid.window.tiles(size):
        box = shapely.box(window.col, window.row, window.right, window.bottom)
        inside = np.sort(tree.query(box, predicate="intersects"))
        if everywhere or len(inside):
            tiles.append(Tile(window, inside, zones[inside], layers[inside]))
    return tiles


def overlap_layers(zones: np.ndarray, tree: shapely.STRtree) -> np.ndarray:
    """A layer for each zone. Zones that overlap are drawn apart, so that each keeps its pixels.

    Args:
        zones: Polygons in pixel coordinates.
        tree: An index of those.
    """
    pairs = tree.query(zones, predicate="intersects").T
    pairs = pairs[pairs[:, 0] > pairs[:, 1]]
    pairs = pairs[~shapely.touches(*zones[pairs].T)]  # much cheaper than an intersection
    pairs = pairs[shapely.area(shapely.intersection(*zones[pairs].T)) > MIN_SHARED_PIXELS]
    layers = np.zeros(len(zones), int)
    taken: dict[int, set[int]] = defaultdict(set)
    for later, earlier in pairs.tolist():
        taken[later].add(layers[earlier])
        free = set(range(len(taken[later]) + 1)) - taken[later]
        layers[later] = min(free)
    return layers


def pixel_runs(tile: Tile) -> Runs:
    """The pixels of a `tile` that lie in each of its zones, counted from its corner."""
    window = tile.window
    shape = window.height, window.width
    transform = Affine.translation(window.col, window.row)
    found = [np.empty((0, len(Runs._fields)), np.int64)]
    for layer in np.unique(tile.layers):
        members = np.flatnonzero(tile.layers == layer)
        numbered = _as_geojson(tile.zones[members], numbers=members + 1)
        labels = features.rasterize(numbered, shape, transform=transform, dtype="int32")
        found.append(_runs(labels))
    table = np.concatenate(found)
    by_row = np.argsort(table[:, 0], kind="stable")
    return Runs(*np.ascontiguousarray(table[by_row].T))


def _as_geojson(zones: np.ndarray, numbers: np.ndarray) -> list[tuple[dict[str, Any], int]]:
    """Each polygon with its zone's number. shapely's own conversion takes longer than drawing."""
    polygons, zone_of_polygon = shapely.get_parts(zones, return_index=True)
    rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
    points = shapely.get_coordinates(rings).tolist()
    edges = pairwise([0, *np.cumsum(shapely.get_num_coordinates(rings)).tolist()])
    shapes: list[dict[str, Any]] = [{"type": "Polygon", "coordinates": []} for _ in polygons]
    for polygon, (first, last) in zip(polygon_of_ring.tolist(), edges, strict=True):
        shapes[polygon]["coordinates"].append(points[first:last])
    return list(zip(shapes, numbers[zone_of_polygon].tolist(), strict=True))


def _inset(parcels: gpd.GeoSeries, margin_m: float) -> gpd.GeoSeries:
    """A plot too narrow for the margin gets the largest of its halvings that leaves enough."""
    shapes = parcels.to_numpy()
    result = shapes.copy()
    waiting = np.arange(len(shapes))
    for halving in range(MAX_HALVINGS):
        inner = shapely.buffer(shapes[waiting], -margin_m / 2**halving, join_style="mitre")
        enough = shapely.area(inner) >= MIN_KEPT_SHARE * shapely.area(shapes[waiting])
        result[waiting[enough]] = inner[enough]
        waiting = waiting[~enough]
    return gpd.GeoSeries(result, crs=parcels.crs)


def _holds_middle_pixel(zones: np.ndarray) -> np.ndarray:
    """Whether each holds the centre of the pixel at its middle: a quick test that most pass."""
    bounds = shapely.bounds(zones)
    centres = np.floor((bounds[:, :2] + bounds[:, 2:]) / 2) + 0.5
    return np.asarray(shapely.contains_xy(zones, *centres.T))


def _with_a_pixel(zone: shapely.Geometry) -> shapely.Geometry:
    """The zone itself if it holds a pixel's centre, and otherwise a pixel that it lies in."""
    left, top, right, bottom = np.floor(zone.bounds)
    centres = np.mgrid[left : right + 1, top : bottom + 1] + 0.5
    if shapely.contains_xy(zone, *centres).any():
        return zone
    col, row = np.floor(zone.representative_point().coords[0])
    return shapely.box(col, row, col + 1, row + 1)


@kernel
def _runs(labels: np.ndarray) -> np.ndarray:
    """One row for each run of a label above 0, with the fields of `Runs` as its columns."""
    runs = []
    for row in range(labels.shape[0]):
        line = labels[row]
        start = 0
        for col in range(1, len(line) + 1):
            if col == len(line) or line[col] != line[start]:
                if line[start]:
                    runs.append((row, start, col, line[start] - 1))
                start = col
    result = np.empty((len(runs), 4), np.int64)
    for index, run in enumerate(runs):
        result[index] = run
    return result


class Layout(NamedTuple):
    """Where the parcels lie in an image."""

    shapes: gpd.GeoSeries
    """Their measured parts."""
    zones: np.ndarray
    """The same in pixel coordinates."""
    tiles: list[Tile]
    tile_px: int

    @classmethod
    def of(
        cls, parcels: gpd.GeoSeries, margin_m: float, grid: Grid, tile_px: int, *, everywhere: bool
    ) -> "Layout":
        """The `parcels`, less their `margin_m`, on a `grid` that is cut into tiles of `tile_px`.

        Tiles without a parcel are kept only with `everywhere`.
        """
        zones = np.empty(0, object)
        if len(parcels):
            parcels = without_margin(parcels, margin_m)
            zones = parcel_zones(parcels, grid)
        return cls(parcels, zones, make_tiles(grid, zones, tile_px, everywhere=everywhere), tile_px)
