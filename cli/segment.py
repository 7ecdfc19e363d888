"""`uavcrop segment`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.io.options import ImageOptions
from uavcrop.parcels.options import SegmentOptions
from uavcrop.runtime.options import WorkerOptions

from . import flags
from .console import finish, open_and_show, running

mask = flags.file("--mask", "Outline parcels only on the farmland of this mask.")


@click.command("segment")
@flags.images
@flags.output("The parcels: .gpkg, .shp, .geojson or .parquet.")
@mask
@flags.file(
    "--also",
    "An image or folder of another date, whose boundaries count too. It may be repeated.",
    multiple=True,
)
@flags.options(SegmentOptions, "options")
@flags.keywords(ImageOptions, "reading")
@flags.options(WorkerOptions, "workers")
def command(
    images: tuple[Path, ...],
    also: tuple[Path, ...],
    reading: dict[str, Any],
    workers: WorkerOptions,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Outline the parcels in an image."""
    from uavcrop.parcels.segment import segment

    image = open_and_show(images, **reading)
    other_dates = [open_and_show([path], **reading) for path in also]
    with running(workers) as runner:
        result = segment(image, also=other_dates, runner=runner, **arguments)
    finish(result, as_json)
