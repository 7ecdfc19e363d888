"""A fine mosaic, averaged once on to the working grid.

Its tiles overlap, and each is read for its colours, for its banks and for the parcels' rims. From
the mosaic itself, every pixel would be decoded and averaged about five times.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.scaling import Band
from uavcrop.io.rasters.geotiff import geotiff_writer
from uavcrop.io.rasters.raster import Raster
from uavcrop.parcels.job import Job
from uavcrop.runtime.runner import Runner

MAX_ENLARGEMENT = 0.5
"""A copy with more than a quarter of the mosaic's pixels costs about as much as it saves."""
BLOCK_PX = 512


def with_working_copy(job: Job, scratch: Path, runner: Runner) -> Job:
    """The job, which reads the same values from a copy if that is worth making.

    Args:
        job: The scene.
        scratch: A folder for the copy, which must last as long as the result is used.
        runner: Who reads the mosaic, and who hears of the progress.
    """
    if job.enlargement > MAX_ENLARGEMENT:
        return job
    image = job.image
    grid = job.grid
    path = scratch / "working.tif"
    windows = grid.window.tiles(BLOCK_PX)
    parts = [grid.part(window) for window in windows]
    with geotiff_writer(path, grid, image.names, record={}) as write:
        blocks = runner.map(partial(_all_bands, image), parts, "Averaging")
        for window, values in zip(windows, blocks, strict=True):
            write(window, values)

    bands = {
        name: Band(Raster(path, grid, (number,)), gain=1.0)
        for number, name in enumerate(image.names, start=1)
    }
    copy = Image(bands, grid, image.is_picture)
    return replace(job, picture=replace(job.picture, image=copy))


def _all_bands(image: Image, part: Grid) -> np.ndarray:
    return image.read(part, image.names)
