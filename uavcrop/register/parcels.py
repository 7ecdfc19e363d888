"""The shift that puts an image on parcels which were drawn elsewhere.

Outlines often lie a little inside their fields or halfway across an alley, so edges would not
match. But parcels explain most of an image's variance where each holds one field and no other.
"""

from collections.abc import Sequence
from functools import partial

import cv2
import geopandas as gpd
import numpy as np
import shapely
from scipy import ndimage

from uavcrop.geo.grid import Grid, Window
from uavcrop.geo.polygons import burn
from uavcrop.io.imagery.image import Image
from uavcrop.register.matching import MATCHING_BANDS, Shift
from uavcrop.runtime.runner import LOCAL, Runner

REACH_M = 3.0  # about the error of a drone's own GNSS receiver
REACH_CELLS = 30
WINDOW_CELLS = 200
WINDOWS = 12  # along the parcels' rim, and as many again among them
LEAST_GAIN = 0.05
"""Of the variance. Plots that include their alleys fit anywhere about as well: in the public wheat
trial, chance gains up to 0.04."""
PLATEAU = 0.98


def shift_on_to(
    image: Image, parcels: gpd.GeoSeries, likely: Sequence[Shift], runner: Runner = LOCAL
) -> Shift:
    """How to move the image. That is the likeliest shift, unless another is clearly better.

    Args:
        image: The orthomosaic.
        parcels: Their outlines.
        likely: Shifts to where each flight lies. The parcels were likeliest drawn on the first.
        runner: Works on the windows.
    """
    reach_m = max([REACH_M, *(1.1 * np.hypot(shift.east_m, shift.north_m) for shift in likely)])
    if image.grid.pixel_m > reach_m / 2:
        return likely[0]
    grid = image.grid.in_metres(max(image.grid.pixel_m, reach_m / REACH_CELLS))
    cell_m = grid.transform.a
    reach = round(reach_m / cell_m)
    shapes = parcels.to_crs(grid.crs).to_numpy()
    windows = _windows(grid, shapes)
    work = partial(_variances, image, shapely.STRtree(shapes), reach)
    between, total = sum(runner.map(work, windows, "Matching"), np.zeros((2, *[2 * reach + 1] * 2)))
    explained = between / np.maximum(total, 1e-9)

    def score(shift: Shift) -> float:
        cell = [[reach + shift.north_m / cell_m], [reach - shift.east_m / cell_m]]
        return float(ndimage.map_coordinates(explained, cell, order=1)[0])

    best = max(likely, key=score)
    plateaus, _ = ndimage.label(explained >= PLATEAU * explained.max())
    cells = np.argwhere(plateaus == plateaus.flat[explained.argmax()]) - reach
    if np.abs(cells).max() < reach and explained.max() > score(best) + LEAST_GAIN:
        down, across = cells.mean(axis=0) * cell_m
        return Shift(-float(across), float(down), cell_m, len(windows))
    return best if score(best) > score(likely[0]) + LEAST_GAIN else likely[0]


def _windows(grid: Grid, shapes: np.ndarray) -> list[Grid]:
    """Around corners of parcels. Only those at the rim tell one repeat of a trial from the next."""
    corners = np.unique(shapely.get_coordinates(shapes), axis=0)
    corners = corners[shapely.intersects_xy(shapely.box(*grid.bounds), *corners.T)]
    rim = shapely.get_coordinates(shapely.convex_hull(shapely.multipoints(corners)))
    chosen = np.vstack([points[:: len(points) // WINDOWS + 1] for points in (rim, corners)])
    cols, rows = np.array(~grid.transform @ tuple(chosen.T), int) - WINDOW_CELLS // 2
    squares = (
        Window(*corner, WINDOW_CELLS, WINDOW_CELLS) for corner in zip(rows, cols, strict=True)
    )
    return [grid.part(square) for square in squares]


def _variances(image: Image, parcels: shapely.STRtree, reach: int, window: Grid) -> np.ndarray:
    """Sums of squares between parcels and in all, for each place at which the image is read."""
    names = [name for name in MATCHING_BANDS if name in image.names] or image.names[:1]
    bands = image.read(window.part(window.window.padded(reach)), names)
    is_known = np.isfinite(bands).all(axis=0)
    sums = np.zeros((2, 2 * reach + 1, 2 * reach + 1))
    if is_known.mean() < 0.1:
        return sums
    known = bands[:, is_known]
    bands = (bands - known.mean(axis=1)[:, None, None]) / (known.std(axis=1)[:, None, None] + 1e-9)
    layers = np.array([is_known, *np.where(is_known, bands, 0)], np.float32)

    def summed(layer: np.ndarray, mask: np.ndarray, box: tuple[slice, ...]) -> np.ndarray:
        around = tuple(slice(side.start, side.stop + 2 * reach) for side in box)
        return np.asarray(cv2.matchTemplate(layer[around], np.float32(mask), cv2.TM_CCORR))

    def squared_mean(mask: np.ndarray, box: tuple[slice, ...]) -> np.ndarray:
        count, *totals = (summed(layer, mask, box) for layer in layers)
        return np.asarray(np.square(totals).sum(axis=0) / np.maximum(count, 1))

    nearby = parcels.geometries[parcels.query(shapely.box(*window.bounds))]
    labels = burn(nearby, window) + 1  # land in no parcel is one class more
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            sums[0] += squared_mean(labels[box] == label, box)
    whole = labels > 0, window.window.slices
    sums[1] = summed(np.square(layers[1:]).sum(axis=0), *whole)
    return np.asarray(sums - squared_mean(*whole))
