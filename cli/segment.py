"""`uavcrop segment`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.io.options import ImageOptions
from uavcrop.parcels.options import SegmentOptions
from uavcrop.runtime.options import WorkerOptions
from uavcrop.samples.options import SampleOptions

from . import flags
from .console import finish, open_and_show, running

mask = flags.file(
    "--mask", "A mask or polygons of the farmland. All of it is outlined, and no more."
)


@click.command("segment")
@flags.images
@flags.output("The parcels: .gpkg, .shp, .geojson or .parquet.")
@mask
@flags.file("--boundary", "Polygons of the farm. Only the fields within them are outlined.")
@flags.file(
    "--also",
    "An image or folder of another date, whose boundaries count too. It may be repeated.",
    multiple=True,
)
@flags.options(SegmentOptions, "options")
@flags.file("--samples", "Ground samples. A parcel that holds one of a crop is never left out.")
@flags.options(SampleOptions, "sample_options")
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
    """Outline the fields in an image."""
    from uavcrop.parcels.segment import segment

    image = open_and_show(images, **reading)
    other_dates = [open_and_show([path], **reading) for path in also]
    with running(workers) as runner:
        result = segment(image, also=other_dates, runner=runner, **arguments)
    finish(result, as_json)
