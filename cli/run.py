from pathlib import Path
from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import finish, running, show_accuracy


@click.command("run")
@click.argument("season", type=options.PATH)
@options.output("The folder for the results.")
@options.device
@options.workers
def command(season: Path, as_json: bool, **values: Any) -> None:
    """Map a whole season from its season file.

    Repeating the command resumes it. With --overwrite, steps whose inputs changed are done again.
    """
    from uavcrop.season.run import run

    with running(**options.take(values, "workers", "scheduler")) as runner:
        result = run(season, runner=runner, **given(**values))
    show_accuracy(result.overall_accuracy, result.kappa)
    finish(result, as_json)
