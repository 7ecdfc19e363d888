"""`uavcrop compare`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.crops.options import ColumnOptions, CompareOptions, ModelOptions
from uavcrop.drawing.options import StyleOptions
from uavcrop.io.options import ImageOptions
from uavcrop.samples.options import SampleOptions

from . import flags
from .console import finish, log, open_and_show, progress_bar


@click.command("compare")
@flags.tables
@flags.output("The folder for the report and its tables.")
@flags.samples
@flags.options(ModelOptions, "options")
@flags.keywords(CompareOptions, "settings")
@flags.keywords(StyleOptions, "style")
@flags.file(
    "--against",
    "A table on other parcels, such as MRS's. It may be repeated.",
    multiple=True,
    metavar="TABLE",
)
@flags.file("--image", "Imagery to lay under the report's map.", multiple=True)
@flags.keywords(ColumnOptions, "columns")
@flags.options(SampleOptions, "sample_options")
@flags.keywords(ImageOptions, "reading")
def command(
    image: tuple[Path, ...],
    reading: dict[str, Any],
    settings: dict[str, Any],
    style: dict[str, Any],
    columns: dict[str, Any],
    as_json: bool,
    **arguments: Any,
) -> None:
    """Find the best and the earliest date for each crop."""
    from uavcrop.products.comparison import compare

    backdrop = open_and_show(image, **reading) if image else None
    with progress_bar() as progress:
        result = compare(
            image=backdrop, progress=progress, **arguments, **settings, **style, **columns
        )
    for crop, best in result.best.items():
        earliest = result.earliest[crop]
        reached = f"reaches an F1 of {result.target:g} on {earliest}"
        missed = f"never reaches an F1 of {result.target:g}"
        log.info(
            "%s %s. Its best date is %s.",
            crop,
            reached if earliest else missed,
            best or "not known",
        )
    finish(result, as_json)
