"""`uavcrop register`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.io.options import ImageOptions, UnitOptions

from . import flags
from .console import finish, running


@click.command("register")
@click.argument("moving", type=flags.PATH)
@flags.file("--to", "The cloud or the image to align it to.", required=True)
@flags.output("The aligned copy: .las or .laz for a cloud, and .tif for an image.")
@flags.keywords(ImageOptions, "reading")
@flags.keywords(UnitOptions, "units", only=["z_unit"])
def command(
    moving: Path,
    to: Path,
    output: Path,
    reading: dict[str, Any],
    units: dict[str, Any],
    overwrite: bool,
    as_json: bool,
) -> None:
    """Align an image, a cloud, thermal or heights to another."""
    from uavcrop.api import register_cloud, register_image
    from uavcrop.io.points.cloud import CLOUD_SUFFIXES
    from uavcrop.register.images import open_layer

    if any(path.suffix.lower() in CLOUD_SUFFIXES for path in (moving, output)):
        with running() as runner:
            result = register_cloud(
                moving,
                to,
                output,
                crs=reading.get("crs"),
                overwrite=overwrite,
                runner=runner,
                **units,
            )
    else:
        image = open_layer(moving, **reading)
        reference = open_layer(to, **reading)
        result = register_image(image, reference, output, overwrite=overwrite)
    finish(result, as_json)
