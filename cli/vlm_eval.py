"""`uavcrop vlm-eval`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.farmland.vlm.options import EvaluationOptions
from uavcrop.io.options import ImageOptions, TableOptions

from . import flags
from .console import open_and_show, progress_bar, show_facts, to_json


@click.command("vlm-eval")
@click.argument("dataset", type=flags.PATH)
@flags.file("--polygons", "All the farmland, when DATASET is an orthomosaic.")
@flags.keywords(EvaluationOptions, "settings")
@flags.keywords(TableOptions, "polygon_reading")
@flags.keywords(ImageOptions, "reading")
@flags.as_json
def command(
    dataset: Path,
    polygons: Path | None,
    settings: dict[str, Any],
    polygon_reading: dict[str, Any],
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Score UGFF-VLM on labelled scenes, kind by kind."""
    from uavcrop.farmland.vlm.evaluate import vlm_eval
    from uavcrop.io.provenance import plain

    source = open_and_show([dataset], **reading) if polygons else dataset
    with progress_bar() as progress:
        result = vlm_eval(
            source, polygons=polygons, progress=progress, **settings, **polygon_reading
        )
    if as_json:
        click.echo(to_json(result))
    else:
        show_facts(plain(result))
