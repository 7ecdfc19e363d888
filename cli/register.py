from pathlib import Path
from typing import Any

import click

from . import options
from .console import finish, running


@click.command("register")
@click.argument("moving", type=options.PATH)
@click.option(
    "--to", "reference", type=options.PATH, required=True, help="The cloud or image to align to."
)
@options.output("The aligned copy: .las or .laz for a cloud, .tif for an image.")
@options.reading
@options.z_unit
def command(
    moving: Path, reference: Path, output: Path, overwrite: bool, as_json: bool, **values: Any
) -> None:
    """Align a cloud or an image to a reference."""
    from uavcrop.geo.cloud import CLOUD_SUFFIXES
    from uavcrop.season.register import register_cloud, register_image

    if {moving.suffix.lower(), output.suffix.lower()} & set(CLOUD_SUFFIXES):
        with running() as runner:
            result = register_cloud(
                moving,
                reference,
                output,
                overwrite=overwrite,
                runner=runner,
                **options.take(values, "crs", "z_unit"),
            )
    else:
        first, second = (options.take_image(dict(values), [path]) for path in (moving, reference))
        result = register_image(first, second, output, overwrite=overwrite)
    finish(result, as_json)
