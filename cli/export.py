from typing import Any

import click

from . import options
from .console import finish


@click.command("export")
@click.argument("parcels", type=options.PATH)
@options.output("A .shp, .gpkg, .geojson or .parquet file.")
@click.option("--crs", help="Reproject to this CRS.")
@click.option("--fiboa", is_flag=True, help="Write GeoParquet that follows fiboa.")
@options.encoding
def command(as_json: bool, **values: Any) -> None:
    """Write a map for others, with its areas and QGIS style."""
    from uavcrop.export.export import export

    finish(export(**values), as_json)
