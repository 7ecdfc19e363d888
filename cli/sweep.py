from pathlib import Path
from typing import Any

import click

from . import options
from .console import finish, log, progress_bar
from .segment import segment_options, take_segment_options


def parse_variations(
    ctx: click.Context, param: click.Parameter, items: tuple[str, ...]
) -> dict[str, list[Any]]:
    """Names and values as the options of `segment` take them."""
    known = {flag.lstrip("-"): option for option in ctx.command.params for flag in option.opts}
    variations = {}
    for item in items:
        name, _, values = item.partition("=")
        option = known.get(name.strip().replace("_", "-"))
        if option is None or not values:
            raise click.BadParameter(f"{item!r} is not like pred-iou-thresh=0.8,0.9.")
        variations[str(option.name)] = [
            option.type.convert(value, option, ctx) for value in values.split(",")
        ]
    return variations


@click.command("sweep")
@options.images
@click.option("--truth", type=options.PATH, required=True, help="Reference parcels.")
@click.option(
    "--vary",
    multiple=True,
    required=True,
    metavar="NAME=A,B,...",
    callback=parse_variations,
    help="An option and the values to try; may be repeated.",
)
@options.output("The scores, a .csv.")
@segment_options
def command(
    images: tuple[Path, ...], vary: dict[str, list[Any]], as_json: bool, **values: Any
) -> None:
    """Try segmentation parameters against reference parcels."""
    from uavcrop.parcels.sweep import sweep

    settings, image = take_segment_options(values), options.take_image(values, images)
    with progress_bar() as progress:
        result = sweep(image, values=vary, options=settings, progress=progress, **values)
    log.info(
        "Best F1 %.3f, with %s.",
        result.best["f1"],
        ", ".join(f"{name} {result.best[name]}" for name in vary),
    )
    finish(result, as_json)
