from pathlib import Path
from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import finish, log, progress_bar


@click.command("compare")
@options.tables
@options.output("The folder for the tables and report.html.")
@options.samples
@options.ignore
@options.classifier
@click.option("--target", type=float, help="The F1 that a crop must reach, as a fraction.")
@click.option(
    "--classifiers",
    metavar="NAME,...",
    callback=options.comma_list,
    help="Those to test against --model.",
)
@click.option(
    "--against",
    type=options.PATH,
    multiple=True,
    metavar="TABLE",
    help="A table on other parcels, such as MRS's; may be repeated.",
)
@click.option(
    "--image", type=options.PATH, multiple=True, help="Imagery to lay under the report's map."
)
@click.option("--title", help="The report's heading.")
@options.reading
def command(
    image: tuple[Path, ...], classifiers: tuple[str, ...], as_json: bool, **values: Any
) -> None:
    """Find the best and the earliest date for each crop."""
    from uavcrop.crops.model import ModelOptions
    from uavcrop.season.compare import compare

    settings, columns = (
        ModelOptions(**options.take(values, *ModelOptions.__dataclass_fields__)),
        options.take_sample_options(values),
    )
    reading = {name: values.pop(name) for name in options.READING}
    backdrop = options.take_image(reading, image) if image else None
    with progress_bar() as progress:
        result = compare(
            options=settings,
            sample_options=columns,
            image=backdrop,
            progress=progress,
            **given(classifiers=classifiers or None, **values),
        )
    for crop, best in result.best.items():
        log.info(
            "%s: best on %s; F1 of %g from %s.",
            crop,
            best or "no date",
            result.target,
            result.earliest[crop] or "no date",
        )
    finish(result, as_json)
