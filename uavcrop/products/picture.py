"""A map as a picture, with its title, legend, scale bar and north arrow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
from affine import Affine
from pyproj import CRS

from uavcrop.geo.grid import Bounds, Grid, require_one_site
from uavcrop.geo.polygons import metric_crs_of
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.picture import CLIPPED_PERCENT, preview_grid
from uavcrop.io.provenance import record
from uavcrop.io.staging import staged
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.products.coloured_map import ColouredMap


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


def draw_map(crops: Path, image: Image, title: str, output: Path) -> None:
    """Draw a crop map for the screen, as `run` does for each date.

    Args:
        crops: The map.
        image: The imagery to show around its parcels.
        title: The picture's title.
        output: The PNG to write, in place of any that exists.
    """
    coloured = ColouredMap.of(read_parcels(crops))
    with staged([output], overwrite=True) as staging:
        write_picture(coloured, staging[output], record("run", [crops]), title, image, FOR_SCREEN)


def write_picture(
    coloured: ColouredMap,
    path: Path,
    made: Mapping[str, Any],
    title: str,
    image: Image | None,
    sharpness: Sharpness = FOR_PRINT,
) -> None:
    """Write a PNG on which the parcels have exactly the legend's colours.

    Args:
        coloured: The map.
        path: The file to write.
        made: The record of how it was made.
        title: The picture's title.
        image: The imagery to show around the parcels, if any.
        sharpness: Its pixels to the inch.
    """
    # matplotlib is slow to import, and most formats have no use for it.
    from uavcrop.products.drawing.frame import Frame
    from uavcrop.products.drawing.layout import MARGIN, lay_out
    from uavcrop.products.drawing.legend import Legend
    from uavcrop.products.drawing.lettering import Lettering
    from uavcrop.products.drawing.page import INK, Page, line_height

    parcels = coloured.parcels.to_crs(metric_crs_of(coloured.parcels.geometry))
    bounds = ground_shown(parcels)
    west, south, east, north = bounds

    areas = coloured.areas
    names = [] if areas is None else areas["crop"].tolist()
    lettering = Lettering([title, parcels.crs.name, *names])
    legend = None if areas is None else Legend(areas, coloured.colours, lettering)
    layout = lay_out((east - west) / (north - south), legend)
    title_lines = lettering.lines(title, TITLE_PT, layout.width - 2 * MARGIN)
    top = MARGIN + len(title_lines) * line_height(TITLE_PT) + TITLE_GAP_IN

    page = Page(layout.width, top + layout.height, sharpness.page_dpi, lettering)
    page.text(MARGIN, MARGIN, title_lines, TITLE_PT)
    if legend:
        legend.draw(page, layout.legend.left, top + layout.legend.top, layout.legend_columns)

    frame = Frame(page, layout.map._replace(top=top), bounds, parcels.crs)
    if image:
        pixel_m = 1 / (frame.inches_per_metre * sharpness.imagery_dpi)
        page.underlay(imagery(image, parcels.crs, bounds, pixel_m), frame.box)
    order = coloured.painting_order
    shapes = parcels.geometry.to_numpy()[order]
    if coloured.classes is None:
        frame.draw_parcels(shapes, ["none"], OUTLINE_ON_IMAGERY if image else INK)
    else:
        frame.draw_parcels(shapes, [coloured.colours[crop] for crop in coloured.classes[order]])
    frame.draw_scale_bar(round_length(BAR_SHARE * (east - west)))
    frame.draw_north_arrow()
    page.save(path, made)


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
        low, high = limits.astype(np.float32)[..., None, None]
        values = ((values - low) / np.where(high > low, high - low, 1)).clip(0, 1) ** GAMMA
    rgb = np.where(has_data, WHITE * values.clip(0, 1), WHITE).round()
    return np.ascontiguousarray(np.moveaxis(rgb, 0, -1), np.uint8)
