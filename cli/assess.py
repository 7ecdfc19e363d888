from typing import Any

import click

from . import options
from .console import show_facts, to_json


@click.command("assess")
@click.argument("result", type=options.PATH)
@click.option(
    "--truth",
    type=options.PATH,
    required=True,
    help="Independent samples, polygons, a mask or plant heights.",
)
@click.option(
    "--kind",
    type=options.choice("crops", "parcels", "mask", "chm"),
    help="What RESULT is; worked out unless given.",
)
@click.option("--date", help="Score a crop map on the samples valid on this date.")
@options.sample_columns
@options.as_json
def command(as_json: bool, **values: Any) -> None:
    """Score a crop map, parcels, a mask or a CHM."""
    from uavcrop.season.assess import assess

    columns = options.take_sample_options(values)
    result = assess(options=columns, **values)
    facts = {"kind": result.kind, **result.scores}
    if as_json:
        click.echo(to_json(facts))
    else:
        show_facts(
            {
                name: value
                for name, value in facts.items()
                if name not in ("classes", "areas", "matrix", "labels")
            }
        )
