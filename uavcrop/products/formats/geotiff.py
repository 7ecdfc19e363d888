"""A map as a GeoTIFF: of numbers as they are, or of classes with their colours and names."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

from uavcrop.drawing.backdrop import round_length
from uavcrop.drawing.colours import NEUTRALS, channels
from uavcrop.geo.crs import same_crs
from uavcrop.geo.grid import Grid
from uavcrop.geo.polygons import burn, metric_crs_of
from uavcrop.io.rasters.geotiff import MASK_NODATA, TileWriter, check_whole, geotiff_writer
from uavcrop.io.xml_text import xml_text
from uavcrop.products.coloured_map import ColouredMap
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import COARSEN
from uavcrop.vocabulary.features import unit_of

log = logging.getLogger(__name__)

TILE_SIDE = 2048  # a multiple of the file's blocks, and 16 MB of labels
PIXELS_ACROSS = 10  # then a parcel's edge is never further off than a twentieth of its width
NARROW_PERCENTILE = 10  # so that a few slivers do not set the pixel size
COARSEST_USUAL_M = 1.0  # any coarser, and a track between two fields would vanish
MOST_USUAL_PIXELS = 250_000_000  # a GIS still shows that many without overviews
OPAQUE = 255

# The columns of a raster attribute table, with the numbers of GDAL's GDALRATFieldType and
# GDALRATFieldUsage. QGIS makes its legend from them.
INTEGER = 0
TEXT = 2
TABLE_COLUMNS = {
    "Value": (INTEGER, 5),
    "Class": (TEXT, 2),
    "Red": (INTEGER, 6),
    "Green": (INTEGER, 7),
    "Blue": (INTEGER, 8),
}


def write_geotiff(
    coloured: ColouredMap, path: Path, record: Mapping[str, Any], res_m: float | None
) -> None:
    """Write the raster. Classes get an `.aux.xml` file beside it, in which GDAL keeps their names.

    Args:
        coloured: A map with classes, in the CRS to write in.
        path: The file to write.
        record: How it was made.
        res_m: The pixel size in metres, or None for one that suits the parcels.
    """
    assert coloured.classes is not None
    shapes = coloured.parcels.geometry
    res_m = res_m or _usual_res_m(shapes)
    grid = _grid_over(shapes, res_m)
    grid.check_size(f"{path.name}, in pixels of {res_m:g} m,", remedy=COARSEN)

    cells = coloured.parcels[coloured.column]
    record = {**record, "res_m": res_m}
    codes = {}
    if coloured.column != "crop" and pd.api.types.is_any_real_numeric_dtype(cells):
        values = cells.to_numpy(np.float32 if cells.dtype == np.float32 else float, na_value=np.nan)
    else:
        codes = record["classes"] = _class_values(coloured)
        values = np.array([codes[name] for name in coloured.classes], np.uint8)
    order = coloured.painting_order
    names, unit = [coloured.column], unit_of(coloured.column) or None
    with geotiff_writer(path, grid, names, record, values.dtype.name, unit=unit) as write:
        has_pixel = _paint(shapes.to_numpy()[order], values[order], grid, write)
    require(
        has_pixel.any(),
        f"No parcel is as large as a pixel of {res_m:g} m. Use a smaller --res.",
    )
    if not has_pixel.all():
        log.warning(
            "%d of %d parcels get no pixel of %g m, since they are too narrow or lie under others. "
            "A smaller --res shows narrow ones.",
            (~has_pixel).sum(),
            len(has_pixel),
            res_m,
        )

    if codes:
        _add_colour_table(path, codes, coloured.colours)
        path.with_name(f"{path.name}.aux.xml").write_text(_names(codes, coloured.colours), "utf-8")


def _usual_res_m(shapes: gpd.GeoSeries) -> float:
    in_metres = shapes.to_crs(metric_crs_of(shapes))
    widths_m = (2 * in_metres.area / in_metres.length).fillna(0)  # exact for a long strip
    narrow_m = np.percentile(widths_m, NARROW_PERCENTILE)
    wanted_m = min(narrow_m / PIXELS_ACROSS, COARSEST_USUAL_M)

    west, south, east, north = in_metres.total_bounds
    finest_m = math.sqrt((east - west) * (north - south) / MOST_USUAL_PIXELS)
    widest_step = 2.5  # from 2 to 5: rounding down from this far above stays above
    return round_length(max(wanted_m, widest_step * finest_m))


def _grid_over(shapes: gpd.GeoSeries, res_m: float) -> Grid:
    """Pixels of `res_m` on the ground, whatever the unit and the scale of the shapes' CRS."""
    west, south, east, north = shapes.total_bounds
    bounds = (west, south, east, north)
    if same_crs(shapes.crs, metric_crs_of(shapes)):
        return Grid.covering(shapes.crs, bounds, res_m)
    trial_cell = (east - west) / 1000
    metres_per_unit = Grid.covering(shapes.crs, bounds, trial_cell).pixel_m / trial_cell
    return Grid.covering(shapes.crs, bounds, res_m / metres_per_unit)


def _class_values(coloured: ColouredMap) -> dict[str, int]:
    """The pixel value of each class on the map. It is the same on every map of a season."""
    of_season = sorted(coloured.legend)
    numbered = list(dict.fromkeys([*NEUTRALS, *of_season, *coloured.shown]))
    if len(numbered) >= MASK_NODATA:
        numbered = list(coloured.shown)
    shown = coloured.shown
    return {crop: value for value, crop in enumerate(numbered, 1) if crop in shown}


def _paint(shapes: np.ndarray, values: np.ndarray, grid: Grid, write: TileWriter) -> np.ndarray:
    """Write each tile that holds a parcel, and return which of the parcels got a pixel."""
    tree = shapely.STRtree(shapes)
    has_pixel = np.zeros(len(shapes), bool)
    gap = MASK_NODATA if values.dtype == np.uint8 else np.nan
    for window in grid.window.tiles(TILE_SIDE):
        tile = grid.part(window)
        near = np.sort(tree.query(shapely.box(*tile.bounds)))
        if not near.size:
            continue
        labels = burn(shapes[near], tile)
        write(window, np.insert(values[near], 0, gap)[labels])
        pixels = np.bincount(labels.ravel(), minlength=len(near) + 1)
        has_pixel[near] |= pixels[1:] > 0
    return has_pixel


def _add_colour_table(path: Path, values: dict[str, int], colours: dict[str, str]) -> None:
    table = {value: (*channels(colours[crop]), OPAQUE) for crop, value in values.items()}
    # A viewer that knows nothing of gaps shows them as a white page.
    table[MASK_NODATA] = (255, 255, 255, 0)
    with rasterio.open(path, "r+") as target:
        target.write_colormap(1, table)
        # These keep the names with a copy that has lost its .aux.xml file.
        target.update_tags(1, **{f"CLASS_{value}": crop for crop, value in values.items()})
    check_whole(path)


def _names(values: dict[str, int], colours: dict[str, str]) -> str:
    """The classes as GDAL's category names, and as its raster attribute table."""
    root = Element("PAMDataset")
    band = SubElement(root, "PAMRasterBand", band="1")
    categories = SubElement(band, "CategoryNames")
    names = {value: crop for crop, value in values.items()}
    for value in range(max(names) + 1):
        SubElement(categories, "Category").text = names.get(value)

    table = SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, (name, (kind, usage)) in enumerate(TABLE_COLUMNS.items()):
        column = SubElement(table, "FieldDefn", index=str(index))
        SubElement(column, "Name").text = name
        SubElement(column, "Type").text = str(kind)
        SubElement(column, "Usage").text = str(usage)
    for index, (crop, value) in enumerate(values.items()):
        row = SubElement(table, "Row", index=str(index))
        for cell in (value, crop, *channels(colours[crop])):
            SubElement(row, "F").text = str(cell)
    return xml_text(root)
