import re
from pathlib import Path
from typing import Any

import click

from . import options
from .console import finish, running


def parse_window(
    ctx: click.Context, param: click.Parameter, value: str | None
) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"(\d+)(?:[xX×](\d+))?", value.strip())
    if not match:
        raise click.BadParameter("Give N or ROWSxCOLS, such as 3 or 5x7.")
    return int(match[1]), int(match[2] or match[1])


def parse_extras(
    ctx: click.Context, param: click.Parameter, items: tuple[str, ...]
) -> dict[str, Path]:
    extras = {name: Path(path) for name, _, path in (item.partition("=") for item in items) if path}
    if len(extras) != len(items):
        raise click.BadParameter("Give each raster its own name, as in height=chm.tif.")
    return extras


@click.command("features")
@options.images
@click.option("--parcels", type=options.PATH, help="The polygons to summarise.")
@options.output("The table: .parquet, .gpkg or .csv.", required=False)
@click.option("--stack", type=options.PATH, help="Write the features of every pixel to this .tif.")
@click.option("--date", help="The flight's date; taken from the image's name unless given.")
@click.option("--levels", type=int, help="Grey levels of the texture.")
@click.option(
    "--range",
    "grey_range",
    type=(float, float),
    metavar="LO HI",
    help="The values cut into those levels, after scaling.",
)
@click.option(
    "--like",
    type=options.PATH,
    metavar="TABLE|MODEL",
    help="Copy the texture settings of this file.",
)
@click.option("--window", metavar="N|ROWSxCOLS", callback=parse_window, help="The texture window.")
@click.option(
    "--shift", type=(int, int), metavar="COLS ROWS", help="The step between paired pixels."
)
@click.option(
    "--homogeneity",
    type=options.choice("squared", "absolute"),
    help="ENVI's 1/(1+d²), or the paper's 1/(1+|d|).",
)
@click.option(
    "--only",
    metavar="NAME,...",
    callback=options.comma_list,
    help="Only these features, or paper, indices or texture.",
)
@click.option(
    "--margin",
    "margin_m",
    type=float,
    metavar="M",
    help="Leave out this much along each parcel's edge.",
)
@click.option(
    "--extra",
    "extras",
    multiple=True,
    metavar="NAME=FILE",
    callback=parse_extras,
    help="Add a raster's mean and spread; may be repeated.",
)
@click.option(
    "--tile-size",
    "tile_px",
    type=click.IntRange(1),
    metavar="PX",
    help="Changes memory and speed, never results.",
)
@options.encoding
@options.reading
@options.workers
def command(images: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """Vegetation indices and GLCM texture, by parcel or pixel."""
    from uavcrop.features.extract import features
    from uavcrop.features.plan import FeatureOptions

    settings = FeatureOptions(**options.take(values, *FeatureOptions.__dataclass_fields__))
    image = options.take_image(values, images)
    with running(**options.take(values, "workers", "scheduler")) as runner:
        result = features(image, options=settings, runner=runner, **values)
    finish(result, as_json)
