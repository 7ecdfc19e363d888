"""`uavcrop select`."""

from typing import Any

import click

from uavcrop.crops.options import ColumnOptions, SelectOptions
from uavcrop.samples.options import SampleOptions

from . import flags
from .console import finish, log


@click.command("select")
@flags.tables
@flags.output("The ranking and the selection: a .json file.")
@flags.samples
@flags.keywords(SelectOptions, "settings")
@flags.keywords(ColumnOptions, "columns")
@flags.options(SampleOptions, "sample_options")
def command(
    settings: dict[str, Any], columns: dict[str, Any], as_json: bool, **arguments: Any
) -> None:
    """Rank the features by how well they tell crops apart."""
    from uavcrop.crops.selection import select

    result = select(**arguments, **settings, **columns)
    log.info("%s hold %.0f%% of the importance.", ", ".join(result.selected), 100 * result.share)
    finish(result, as_json)
