"""A planned job to polygons of all its land: label each tile, join the tiles, and outline."""

import math
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio import features

from uavcrop.geo.grid import Grid
from uavcrop.geo.outlines import outline
from uavcrop.geo.overlapping import tiles_with_cores
from uavcrop.geo.polygons import true_areas
from uavcrop.parcels.job import Job
from uavcrop.parcels.options import TILE_PX
from uavcrop.parcels.other_land import is_other_land
from uavcrop.parcels.protocol import Labelling
from uavcrop.parcels.stitch import Stitcher
from uavcrop.parcels.tiles import label_tiles
from uavcrop.runtime.runner import Runner

MIN_OVERLAP_PX = 256  # a judgement: 64 m at the usual resolution, for 1.8 times the tiles


class Delineation(NamedTuple):
    """The parcels of a scene, with those that are no fields."""

    parcels: gpd.GeoDataFrame
    """`parcel_id`, `area_m2`, `quality`, `farmland` and a polygon in the image's CRS."""
    land_m2: float
    """The land that could have held parcels, whether it does or not, in square metres."""


def delineate(job: Job, runner: Runner) -> Delineation:
    """Outline all the land of a scene. The fields are numbered before the other land.

    Args:
        job: The scene and the settings.
        runner: Who works on the tiles, and who hears of the progress.
    """
    scene = job.grid.window
    tiles = tiles_with_cores(scene, TILE_PX, MIN_OVERLAP_PX, job.options.tile_offset_px)
    stitcher = Stitcher(scene)
    land_px = 0
    for result in label_tiles(job, tiles, runner):
        stitcher.add(result.tile, result.labelling)
        land_px += result.land_px
    return Delineation(_outlined(stitcher.finish(), job), land_px * job.grid.pixel_m**2)


def _outlined(labelling: Labelling, job: Job) -> gpd.GeoDataFrame:
    labels, quality, farmland = labelling
    min_area_px = min(math.ceil(job.min_area_m2 / job.grid.pixel_m**2), labels.size - 1)
    if min_area_px > 1:  # slivers at the tiles' seams join their largest neighbour
        labels = features.sieve(labels, min_area_px, mask=labels > 0)
    patches = _fields_and_other_land(labels, is_other_land(farmland), job.grid)
    patches = patches[patches.area >= max(job.min_area_m2, job.grid.pixel_m**2)]
    columns = {
        "parcel_id": np.arange(1, len(patches) + 1),
        "area_m2": true_areas(patches.geometry),
        "quality": quality[patches["label"]].round(3),
        "farmland": farmland[patches["label"]].round(3),
    }
    crs = job.image.grid.crs
    return gpd.GeoDataFrame(columns, geometry=patches.geometry.to_crs(crs).to_numpy(), crs=crs)


def _fields_and_other_land(
    labels: np.ndarray, is_other: np.ndarray, grid: Grid
) -> gpd.GeoDataFrame:
    """A field's side runs on past the woods and yards beside it, which give way by a pixel."""
    for row in labels:  # row by row, to spare a second raster
        row[is_other[row]] *= -1
    fields = outline(labels, grid)
    others = outline(np.negative(labels, out=labels), grid)
    if others.empty:
        return fields
    shapes = others.geometry.to_numpy().copy()
    taken = fields.buffer(grid.pixel_m, join_style="mitre").to_numpy()
    for other, field in shapely.STRtree(taken).query(shapes, predicate="intersects").T:
        shapes[other] = shapes[other].difference(taken[field])
    others = others.set_geometry(shapely.coverage_clean(shapes), crs=grid.crs).explode()
    return pd.concat([fields, others], ignore_index=True)
