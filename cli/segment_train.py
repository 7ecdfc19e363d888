"""`uavcrop segment-train`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.io.options import ImageOptions, TableOptions
from uavcrop.parcels.options import TeachingOptions

from . import flags
from .console import finish, open_and_show, progress_bar


@click.command("segment-train")
@flags.images
@flags.file("--parcels", "The parcels that you have corrected or drawn.", required=True)
@flags.output("The folder for the checkpoint.")
@flags.options(TeachingOptions, "options")
@flags.keywords(TableOptions, "parcel_reading")
@flags.keywords(ImageOptions, "reading")
def command(
    images: tuple[Path, ...],
    reading: dict[str, Any],
    parcel_reading: dict[str, Any],
    as_json: bool,
    **arguments: Any,
) -> None:
    """Teach `segment` with your own parcels.

    Give the checkpoint to `segment --network`. Repeating the command resumes it.
    """
    from uavcrop.parcels.teach import segment_train

    image = open_and_show(images, **reading)
    with progress_bar() as progress:
        result = segment_train(image, progress=progress, **arguments, **parcel_reading)
    finish(result, as_json)
