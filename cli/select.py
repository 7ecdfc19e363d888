from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import finish, log


@click.command("select")
@options.tables
@options.output("The ranking and the selection, a .json.")
@options.samples
@options.ignore
@click.option("--top", type=int, help="How many features to keep.")
@click.option("--trees", type=int, help="The size of the forest.")
@options.seed
def command(as_json: bool, **values: Any) -> None:
    """Rank features by out-of-bag permutation importance."""
    from uavcrop.crops.selection import select

    columns = options.take_sample_options(values)
    result = select(sample_options=columns, **given(**values))
    log.info("%s hold %.0f%% of the importance.", ", ".join(result.selected), 100 * result.share)
    finish(result, as_json)
