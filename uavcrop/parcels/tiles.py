"""Read, label and sieve a scene's tiles, so that neither the processor nor the networks wait."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from uavcrop.geo.overlapping import Tile
from uavcrop.parcels.areas import in_all
from uavcrop.parcels.job import Job
from uavcrop.parcels.protocol import DateImage, Labelling, TileImage
from uavcrop.parcels.segmenters import segmenter_for
from uavcrop.parcels.sieve import sieve
from uavcrop.runtime.open_files import release
from uavcrop.runtime.runner import Runner
from uavcrop.runtime.threads import default_workers

STEP = "Parcels"


class LabelledTile(NamedTuple):
    """A tile that holds farmland."""

    tile: Tile
    """Its place."""
    labelling: Labelling
    """Its parcels."""
    land_px: int
    """How many pixels of its core could have been in a parcel."""


def label_tiles(job: Job, tiles: Sequence[Tile], runner: Runner) -> Iterator[LabelledTile]:
    """The tiles that hold farmland, in the order given.

    Args:
        job: The scene and the settings.
        tiles: Places on its working grid.
        runner: Who works on them, and who hears of the progress.
    """
    if segmenter_for(job.options).uses_all_cores and not runner.executor:
        return _taking_turns(job, tiles, runner)
    return filter(None, runner.map(partial(_all_steps, job), tiles, STEP))


def read_tile(job: Job, tile: Tile) -> TileImage | None:
    """What the segmenter is given of a tile, or None if its core has no farmland with data.

    Args:
        job: The scene.
        tile: Its place on the working grid.
    """
    grid = job.grid.part(tile.window)
    core = tile.core.within(tile.window).slices
    farmland = in_all(job.areas, grid)
    if not farmland[core].any():
        return None  # without reading the image, which costs far more than the mask
    own = DateImage(*job.picture.read(grid))
    valid = own.has_data & farmland
    if not valid[core].any():
        return None
    others = [DateImage(*picture.read(grid)) for picture in job.other_dates]
    others = [other for other in others if other.has_data[valid].any()]
    return TileImage(tile, (own, *others), valid, grid.pixel_m, job.enlargement)


def _all_steps(job: Job, tile: Tile) -> LabelledTile | None:
    image = read_tile(job, tile)
    if image is None:
        return None
    (seen,) = segmenter_for(job.options).look([image], job.memory)
    return _labelled(job, tile, image, seen)


def _taking_turns(job: Job, tiles: Sequence[Tile], runner: Runner) -> Iterator[LabelledTile]:
    """The networks run in this thread, where Ctrl-C reaches them. Others read ahead and label."""
    segmenter = segmenter_for(job.options)
    workers = runner.workers or default_workers()
    images = runner.map(partial(read_tile, job), tiles, STEP)
    waiting = ((tile, image) for tile, image in zip(tiles, images, strict=True) if image)
    labelling: deque[Future[LabelledTile]] = deque()
    with ThreadPoolExecutor(workers) as threads:
        while batch := list(islice(waiting, segmenter.tiles_at_once())):
            sights = segmenter.look([image for _, image in batch], job.memory)
            for (tile, image), seen in zip(batch, sights, strict=True):
                labelling.append(threads.submit(_labelled, job, tile, image, seen))
            while len(labelling) > max(workers, len(batch)):
                yield labelling.popleft().result()
        for future in labelling:
            yield future.result()


def _labelled(job: Job, tile: Tile, image: TileImage, seen: Any) -> LabelledTile:
    raw = segmenter_for(job.options).label(image, seen)
    min_area_px = job.min_area_m2 / image.pixel_m**2
    min_width_px = job.options.min_width_m / image.pixel_m
    labelling = sieve(raw, image.valid, min_area_px, min_width_px)
    if job.copies:
        release(job.copies)  # they decode quickly, and the networks need the memory of their blocks
    core = tile.core.within(tile.window).slices
    return LabelledTile(tile, labelling, int(image.valid[core].sum()))
