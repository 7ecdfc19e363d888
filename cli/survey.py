"""`uavcrop survey`."""

from typing import Any

import click

from uavcrop.crops.options import ColumnOptions
from uavcrop.io.options import TableOptions
from uavcrop.survey.options import SurveyOptions

from . import flags
from .console import finish, log


@click.command("survey")
@click.argument("tables", metavar="[TABLE]...", nargs=-1, type=flags.PATH)
@flags.output("The points: .csv, .gpx, .kml or .gpkg.")
@click.option(
    "--map",
    "crop_map",
    type=flags.PATH,
    help="Check this crop map, by a random sample of its land.",
)
@flags.keywords(SurveyOptions, "settings")
@flags.keywords(ColumnOptions, "columns")
@flags.keywords(TableOptions, "reading")
def command(
    settings: dict[str, Any],
    columns: dict[str, Any],
    reading: dict[str, Any],
    as_json: bool,
    **arguments: Any,
) -> None:
    """Choose where to take samples, to train or check a map."""
    from uavcrop.survey.command import survey

    result = survey(**arguments, **settings, **columns, **reading)
    log.info(
        "%d points in %d parcels, on a walk of %.1f km. Fill in the crop at each.",
        result.points,
        result.parcels,
        result.walk_m / 1000,
    )
    finish(result, as_json)
