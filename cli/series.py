"""`uavcrop series`."""

from typing import Any

import click

from uavcrop.io.options import TableOptions
from uavcrop.trials.series.options import SeriesOptions

from . import flags
from .console import finish, log


@click.command("series")
@flags.tables
@flags.output("The table: .csv, .xlsx or .parquet.")
@flags.file(
    "--join", "A table whose columns are added to the parcels, such as yields or a crop map."
)
@flags.file("--picture", "The .png file for the curves, if not the one beside the table.")
@flags.options(SeriesOptions, "options")
@flags.keywords(TableOptions, "reading")
def command(reading: dict[str, Any], as_json: bool, **arguments: Any) -> None:
    """Merge several dates' tables, and draw each plot's curve."""
    from uavcrop.trials.series.series import series

    result = series(**arguments, **reading)
    log.info(
        "%d parcels were followed from %s to %s. Their curves are in %s.",
        result.parcels,
        result.dates[0],
        result.dates[-1],
        result.picture,
    )
    finish(result, as_json)
