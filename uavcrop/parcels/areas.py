"""The land that parcels are limited to: a mask's farmland, or the inside of some polygons."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from uavcrop.geo.grid import Grid, require_one_site
from uavcrop.geo.polygons import burn
from uavcrop.io.imagery.image import Image
from uavcrop.io.rasters.measures import open_mask, read_mask
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.tables.files import READABLE_SUFFIXES
from uavcrop.io.tables.parcels import read_parcels

Area = Raster | np.ndarray
"""A mask, or polygons in the CRS of the working grid."""


def open_area(path: Path, image: Image) -> Area:
    """The area in a raster or a vector file, checked to lie on an image.

    Args:
        path: The file.
        image: The orthomosaic.
    """
    if path.suffix.lower() not in READABLE_SUFFIXES:
        mask = open_mask(path, image.crs_for(path))
        mask.require_overlap(image.grid, image)
        return mask
    crs = image.grid.metric_crs
    shapes = read_parcels(path).geometry.to_crs(crs)
    shapes = shapes[shapes.intersects(shapely.box(*image.grid.bounds_in(crs)))]
    require_one_site(len(shapes), path, image)
    return np.asarray(shapes.to_numpy())


def in_all(areas: Sequence[Area], grid: Grid) -> np.ndarray:
    """bool (rows, cols): the pixels of a part of the working `grid` that lie in all the `areas`."""
    inside = np.ones(grid.shape, bool)
    for area in areas:
        inside &= read_mask(area, grid) if isinstance(area, Raster) else burn(area, grid) > 0
    return inside
