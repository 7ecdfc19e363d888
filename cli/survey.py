"""`uavcrop survey`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.crops.options import ColumnOptions
from uavcrop.io.options import ImageOptions, TableOptions
from uavcrop.survey.options import SurveyOptions

from . import flags
from .console import finish, log, open_and_show


@click.command("survey")
@click.argument("tables", metavar="[TABLE]...", nargs=-1, type=flags.PATH)
@flags.output("The points: .csv, .gpx, .kml or .gpkg, or an .html page to label them by eye.")
@click.option(
    "--map",
    "crop_map",
    type=flags.PATH,
    help="Check this crop map, by a random sample of its land.",
)
@flags.file("--image", "For the page: the orthomosaics, one for each date.", multiple=True)
@flags.keywords(SurveyOptions, "settings")
@flags.keywords(ColumnOptions, "columns")
@flags.keywords(TableOptions, "reading")
@flags.keywords(ImageOptions, "image_reading")
def command(
    tables: tuple[Path, ...],
    image: tuple[Path, ...],
    image_reading: dict[str, Any],
    settings: dict[str, Any],
    columns: dict[str, Any],
    reading: dict[str, Any],
    as_json: bool,
    **arguments: Any,
) -> None:
    """Choose where to take samples, to train or check a map."""
    from uavcrop.io.tables.files import READABLE_SUFFIXES
    from uavcrop.survey.command import survey

    # The shell turns `--image */bands.tif` into one value and further arguments.
    further = [path for path in tables if image and path.suffix.lower() not in READABLE_SUFFIXES]
    images = [open_and_show([path], **image_reading) for path in (*image, *further)]
    tables = tuple(path for path in tables if path not in further)
    result = survey(tables, images=images, **arguments, **settings, **columns, **reading)
    log.info(
        "%d points in %d parcels, on a walk of %.1f km. Fill in the crop at each.",
        result.points,
        result.parcels,
        result.walk_m / 1000,
    )
    finish(result, as_json)
