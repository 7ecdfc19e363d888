"""Fine mosaics and masks, brought on to the working grid once.

Tiles overlap, so from the mosaic itself most pixels would be decoded and averaged several times.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.picture import Picture
from uavcrop.io.imagery.scaling import Band
from uavcrop.io.rasters.datasets import close_datasets
from uavcrop.io.rasters.geotiff import geotiff_writer
from uavcrop.io.rasters.raster import Raster
from uavcrop.parcels.areas import Area, in_all
from uavcrop.parcels.job import Job
from uavcrop.runtime.memory import reusing_memory
from uavcrop.runtime.runner import Runner

COPY_UP_TO_ENLARGEMENT = 0.5
"""A copy with more than a quarter of the mosaic's pixels costs about as much as it saves."""
BLOCK_PX = 512


def with_working_copies(job: Job, scratch: Path, runner: Runner) -> Job:
    """The job, which reads the same values from copies if those are worth making.

    Args:
        job: The scene.
        scratch: A folder for the copies, which must last as long as the result is used.
        runner: Who reads the originals, and who hears of the progress.
    """
    if job.enlargement > COPY_UP_TO_ENLARGEMENT:
        return job
    copier = _Copier(job.grid, scratch, runner)
    with reusing_memory():
        picture = copier.picture("image", job.picture)
        other_dates = tuple(
            copier.picture(f"date-{number}", other) for number, other in enumerate(job.other_dates)
        )
        areas = (copier.mask(job.areas),) if job.areas else ()
        close_datasets()  # the originals' decoded blocks are then given back with the rest
    return replace(job, picture=picture, other_dates=other_dates, areas=areas, copies=scratch)


@dataclass(frozen=True)
class _Copier:
    """Writes rasters on one grid into one folder."""

    grid: Grid
    folder: Path
    runner: Runner

    def picture(self, stem: str, picture: Picture) -> Picture:
        image = picture.image
        names = picture.names
        raster = self._written(stem, partial(image.read, names=names), names, "float32")
        bands = {name: Band(raster.bands(number), 1.0) for number, name in enumerate(names, 1)}
        return replace(picture, image=Image(bands, self.grid, image.is_picture))

    def mask(self, areas: Sequence[Area]) -> Raster:
        return self._written("mask", partial(in_all, areas), ["farmland"], "uint8")

    def _written(
        self, stem: str, read: Callable[[Grid], np.ndarray], names: Sequence[str], dtype: str
    ) -> Raster:
        path = self.folder / f"{stem}.tif"
        windows = self.grid.window.tiles(BLOCK_PX)
        blocks = self.runner.map(read, [self.grid.part(window) for window in windows], "Averaging")
        with geotiff_writer(path, self.grid, names, record={}, dtype=dtype) as write:
            for window, values in zip(windows, blocks, strict=True):
                write(window, values)
        return Raster(path, self.grid, tuple(range(1, len(names) + 1)))
