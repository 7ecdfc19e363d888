from pathlib import Path
from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import show_facts, to_json


@click.command("info")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=options.PATH)
@options.reading
@options.z_unit
@options.encoding
@options.as_json
def command(paths: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """Show what uavcrop makes of a file or folder."""
    from uavcrop.season.info import info

    found = [facts for path in paths for facts in info(path, **given(**values))]
    if as_json:
        click.echo(to_json({"inputs": found}))
        return
    for facts in found:
        click.echo(facts.pop("path"))
        show_facts(facts, "  ")
