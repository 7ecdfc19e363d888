from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import progress_bar, show_facts, to_json


@click.command("vlm-eval")
@click.argument("dataset", type=options.PATH)
@options.checkpoint
@click.option(
    "--split",
    type=options.choice("train", "val", "test"),
    help="test unless given, or val if there is none.",
)
@options.device
@options.as_json
def command(as_json: bool, **values: Any) -> None:
    """Score UGFF-VLM on labelled scenes."""
    from uavcrop.geo.provenance import plain
    from uavcrop.vlm.evaluate import vlm_eval

    with progress_bar() as progress:
        result = vlm_eval(progress=progress, **given(**values))
    if as_json:
        click.echo(to_json(result))
    else:
        show_facts(plain(result))
