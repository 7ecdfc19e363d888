"""`uavcrop features`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.features.options import FeatureOptions
from uavcrop.io.options import ImageOptions, TableOptions, UnitOptions
from uavcrop.io.paths import as_path
from uavcrop.runtime.options import WorkerOptions

from . import flags
from .console import finish, open_and_show, running


def _named_files(
    ctx: click.Context, param: click.Parameter, items: tuple[str, ...]
) -> dict[str, Path]:
    files = {}
    for item in items:
        name, _, path = item.partition("=")
        if not path or name in files:
            raise click.BadParameter("Give each raster its own name, as in height=chm.tif.")
        files[name] = as_path(path)
    return files


@click.command("features")
@flags.images
@flags.file("--parcels", "The parcels to measure.")
@flags.output("The table: .parquet, .gpkg or .csv.", required=False)
@flags.file("--stack", "Write the features of every pixel to this .tif file.")
@click.option(
    "--date",
    metavar="DATE",
    help="The flight's date, if the image's name or folder does not give it.",
)
@click.option(
    "--extra",
    "extras",
    multiple=True,
    metavar="NAME=FILE",
    callback=_named_files,
    help="Add the mean, spread and percentiles of a raster such as height. It may be repeated.",
)
@flags.options(FeatureOptions, "options")
@flags.keywords(TableOptions, "parcel_reading")
@flags.keywords(ImageOptions, "reading")
@flags.keywords(UnitOptions, "units", only=("thermal_unit",))
@flags.options(WorkerOptions, "workers")
def command(
    images: tuple[Path, ...],
    reading: dict[str, Any],
    parcel_reading: dict[str, Any],
    units: dict[str, Any],
    workers: WorkerOptions,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Measure indices, cover and texture, by parcel or pixel."""
    from uavcrop.features.extract import features
    from uavcrop.io.imagery.value_map import open_value_map

    value_map = open_value_map(images, ImageOptions(**reading), **units)
    image = value_map or open_and_show(images, **reading)
    with running(workers) as runner:
        result = features(image, runner=runner, **arguments, **parcel_reading, **units)
    finish(result, as_json)
