"""`uavcrop export`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.drawing.options import StyleOptions
from uavcrop.io.options import ImageOptions, TableOptions
from uavcrop.products.options import ExportOptions

from . import flags
from .console import finish, open_and_show


@click.command("export")
@click.argument("parcels", type=flags.PATH)
@flags.output("A .shp, .gpkg, .geojson, .parquet, .tif, .png, .kmz or .xlsx file.")
@flags.keywords(ExportOptions, "settings")
@flags.keywords(StyleOptions, "style")
@flags.file(
    "--image",
    "The imagery to show around the parcels in a PNG. It may be repeated, for blocks or bands.",
    multiple=True,
)
@flags.keywords(ImageOptions, "image_reading", only=["bands", "sensor", "scale", "nodata"])
@flags.keywords(TableOptions, "reading")
def command(
    settings: dict[str, Any],
    style: dict[str, Any],
    image: tuple[Path, ...],
    image_reading: dict[str, Any],
    reading: dict[str, Any],
    as_json: bool,
    **arguments: Any,
) -> None:
    """Write a map for a GIS, print, Google Earth or Excel."""
    from uavcrop.products.export import export

    opened = open_and_show(image, **image_reading) if image else None
    finish(export(image=opened, **arguments, **settings, **style, **reading), as_json)
