from pathlib import Path
from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import finish, log, progress_bar


@click.command("vlm-segment")
@options.images
@options.output("The mask, a .tif of 1, 0 and 255 for no data.")
@click.option("--prompt", help="A description of the farmland in the image.")
@options.checkpoint
@click.option(
    "--probabilities", type=options.PATH, help="Also write each pixel's probability, a .tif."
)
@click.option("--polygons", type=options.PATH, help="Also write the farmland as polygons.")
@click.option(
    "--pixel-size", "pixel_m", type=float, metavar="M", help="Of a picture with no georeference."
)
@options.device
@options.reading
def command(images: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """A farmland mask from colour imagery, by UGFF-VLM."""
    image = options.take_image(values, images, georeferenced=False)
    from uavcrop.vlm.segment import vlm_segment

    with progress_bar() as progress:
        result = vlm_segment(image, progress=progress, **given(**values))
    log.info("%.0f%% of the image is farmland.", 100 * result.farmland_share)
    finish(result, as_json)
