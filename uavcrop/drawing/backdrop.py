"""The ground that a map shows, and its imagery in colour."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
from affine import Affine
from pyproj import CRS

from uavcrop.geo.grid import Bounds, Grid, require_one_site
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.picture import CLIPPED_PERCENT, preview_grid
from uavcrop.vocabulary.bands import RGB


class Sharpness(NamedTuple):
    """Pixels to the inch."""

    page_dpi: int
    imagery_dpi: int


FOR_PRINT = Sharpness(page_dpi=300, imagery_dpi=300)
FOR_SCREEN = Sharpness(page_dpi=125, imagery_dpi=70)
"""`run` draws many pictures, and the parcels hide most of their imagery."""

BACKDROP_SIDE = 1600  # about as many pixels as a screen shows
STRETCH_PIXELS = 100_000  # plenty for a percentile
GAMMA = 0.6  # reflectance is linear, and looks far too dark as it is; chosen by eye
WHITE = 255

TITLE_PT = 15
TITLE_GAP_IN = 0.12
RIM_SHARE = 0.04  # of the site's longer side: the ground that is shown around the parcels
THINNEST = 0.3  # a frame's shorter side over its longer: any thinner has no room for a scale bar
BAR_SHARE = 0.4  # of the frame's width, at most
OUTLINE_ON_IMAGERY = "#ffff00"  # shows on both soil and leaves


def backdrop(image: Image, side: int = BACKDROP_SIDE) -> tuple[np.ndarray, Grid]:
    """The whole image as uint8 RGB, white in gaps, and its north-up grid in metres.

    Args:
        image: The image to show.
        side: The most pixels along its longer side.
    """
    grid = preview_grid(image, side)
    return _in_colour(image, grid), grid


def round_length(metres: float) -> float:
    """The longest of 1, 2, 5, 10, 20 and so on that is no longer than so many `metres`."""
    decade = 10 ** np.floor(np.log10(metres))
    return float(max(step * decade for step in (1, 2, 5) if step * decade <= metres))


def ground_shown(parcels: gpd.GeoDataFrame) -> Bounds:
    """The `parcels` and a rim, but not those of a wider register that no flight has seen."""
    if "seen_share" in parcels and (parcels["seen_share"] != 0).any():
        parcels = parcels[parcels["seen_share"] != 0]
    west, south, east, north = parcels.total_bounds
    size = np.array([east - west, north - south])
    framed = size + 2 * RIM_SHARE * size.max()
    framed = np.maximum(framed, THINNEST * framed.max())
    rim_x, rim_y = (framed - size) / 2
    return west - rim_x, south - rim_y, east + rim_x, north + rim_y


def imagery(image: Image, crs: CRS, bounds: Bounds, pixel_m: float) -> np.ndarray:
    """The image over exactly these bounds, as uint8 (rows, cols, 3).

    Args:
        image: The image to show.
        crs: The coordinate system of the bounds.
        bounds: The ground to show, in metres.
        pixel_m: The finest pixel that is wanted, in metres. None is finer than the image's own.
    """
    west, south, east, north = bounds
    pixel_m = max(pixel_m, image.grid.pixel_m)
    columns = int(np.ceil((east - west) / pixel_m))
    rows = int(np.ceil((north - south) / pixel_m))
    transform = Affine((east - west) / columns, 0, west, 0, (south - north) / rows, north)
    grid = Grid(crs, transform, rows, columns)
    require_one_site(image.grid.overlaps(grid), image, "the parcels")
    return _in_colour(image, grid)


def _in_colour(image: Image, grid: Grid) -> np.ndarray:
    """uint8 (rows, cols, 3), white in gaps. The stretch is taken from the same single read."""
    values = image.preview(grid, image.colours)
    has_data = np.isfinite(values).all(axis=0)
    if not image.is_picture and has_data.any():
        known = values[:, has_data]
        sample = known[:, :: known.shape[1] // STRETCH_PIXELS + 1]
        limits = np.percentile(sample, [CLIPPED_PERCENT, 100 - CLIPPED_PERCENT], axis=1)
        if image.colours == RGB and all(image.bands[name].gain for name in RGB):
            limits[:] = [[0], [limits.max()]]  # a range for each would turn soil blue
        low, high = limits.astype(np.float32)[..., None, None]
        values = ((values - low) / np.where(high > low, high - low, 1)).clip(0, 1) ** GAMMA
    rgb = np.where(has_data, WHITE * values.clip(0, 1), WHITE).round()
    return np.ascontiguousarray(np.moveaxis(rgb, 0, -1), np.uint8)
