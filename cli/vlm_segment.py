"""`uavcrop vlm-segment`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.farmland.vlm.options import VlmOptions
from uavcrop.io.options import ImageOptions

from . import flags
from .console import finish, log, open_and_show, progress_bar


@click.command("vlm-segment")
@flags.images
@flags.output("The mask: a .tif file of 1 for farmland, 0 for other land and 255 for no data.")
@flags.keywords(VlmOptions, "settings")
@flags.file("--probabilities", "Also write each pixel's probability of being in the mask.")
@flags.file("--polygons", "Also write the mask as polygons.")
@flags.keywords(ImageOptions, "reading")
def command(
    images: tuple[Path, ...],
    reading: dict[str, Any],
    settings: dict[str, Any],
    as_json: bool,
    **arguments: Any,
) -> None:
    """Find farmland or its kinds in an image, with UGFF-VLM."""
    image = open_and_show(images, georeferenced=False, **reading)
    # This import takes seconds, so a mistake in the image is reported first.
    from uavcrop.farmland.vlm.segment import vlm_segment

    with progress_bar() as progress:
        result = vlm_segment(image, progress=progress, **arguments, **settings)
    share = 100 * result.farmland_share
    log.info("Asked for %s, the model marks %.0f%% of the image.", result.understood_as, share)
    finish(result, as_json)
