"""A planned job to parcel polygons: label each tile, join the tiles, outline and trim."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np

from uavcrop.geo.overlapping import tiles_with_cores
from uavcrop.geo.polygons import outline, true_areas
from uavcrop.parcels.absorb import absorb
from uavcrop.parcels.job import Job
from uavcrop.parcels.options import TILE_PX
from uavcrop.parcels.protocol import Labelling
from uavcrop.parcels.stitch import Stitcher
from uavcrop.parcels.tiles import label_tiles
from uavcrop.parcels.trim import trim
from uavcrop.runtime.runner import Runner

MIN_OVERLAP_PX = 256  # a judgement: 64 m at the usual resolution, for 1.8 times the tiles


class Delineation(NamedTuple):
    """The parcels of a scene."""

    parcels: gpd.GeoDataFrame
    """`parcel_id`, `area_m2`, `quality` and a polygon in the image's CRS."""
    farmland_m2: float
    """The land that could have held parcels, whether it does or not, in square metres."""


def delineate(job: Job, runner: Runner) -> Delineation:
    """Outline the parcels of a scene.

    Args:
        job: The scene and the settings.
        runner: Who works on the tiles, and who hears of the progress.
    """
    patches, farmland_px = _outline_tiles(job, runner)
    parcels = _as_parcels(trim(patches, job, runner), job)
    return Delineation(parcels, farmland_px * job.grid.pixel_m**2)


def _outline_tiles(job: Job, runner: Runner) -> tuple[gpd.GeoDataFrame, int]:
    """The patches, each with its `quality`, and how many pixels are farmland."""
    scene = job.grid.window
    tiles = tiles_with_cores(scene, TILE_PX, MIN_OVERLAP_PX, job.options.tile_offset_px)
    stitcher = Stitcher(scene)
    farmland_px = 0
    for result in label_tiles(job, tiles, runner):
        stitcher.add(result.tile, result.labelling)
        farmland_px += result.farmland_px
    return _patches(stitcher.finish(), job), farmland_px


def _patches(labelling: Labelling, job: Job) -> gpd.GeoDataFrame:
    patches = outline(labelling.labels, job.grid)
    # A user who names a minimum area wants every larger patch kept. The boundary network passes
    # over wet spots by itself, and what it does outline in a field is a yard or a copse.
    blemishes = job.options.min_area_m2 is None and not job.options.uses_network
    patches = absorb(patches, job.min_area_m2, job.grid.pixel_m, blemishes=blemishes)
    return patches.assign(quality=labelling.quality[patches["label"]])


def _as_parcels(patches: gpd.GeoDataFrame, job: Job) -> gpd.GeoDataFrame:
    columns = {
        "parcel_id": np.arange(1, len(patches) + 1),
        "area_m2": true_areas(patches.geometry),
        "quality": patches["quality"].to_numpy().round(3),
    }
    crs = job.image.grid.crs
    return gpd.GeoDataFrame(columns, geometry=patches.geometry.to_crs(crs).to_numpy(), crs=crs)
