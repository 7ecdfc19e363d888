from pathlib import Path
from typing import Any

import click

from . import options
from .console import finish, running


@click.command("farmland")
@options.images
@options.output("The mask, a .tif of 1, 0 and 255 for no data.")
@click.option("--thermal", type=options.PATH, help="A temperature raster.")
@click.option("--chm", type=options.PATH, help="A canopy height raster.")
@click.option(
    "--preset",
    type=options.choice("april", "may", "june"),
    help="The paper's thresholds for that month.",
)
@click.option("--ndvi", type=float, help="Greener than this is vegetation.")
@click.option(
    "--temperature",
    "temperature_c",
    type=(float, float),
    metavar="LO HI",
    help="Of bare fields, in °C.",
)
@click.option(
    "--height",
    "heights_m",
    type=(float, float),
    multiple=True,
    metavar="LO HI",
    help="Of crops, in metres; may be repeated.",
)
@click.option("--ndvi-only", is_flag=True, help="Use NDVI alone, which drops every bare field.")
@click.option(
    "--min-area", "min_area_m2", type=float, metavar="M2", help="Clean smaller specks and pinholes."
)
@click.option(
    "--thermal-unit",
    type=options.choice(
        "celsius", "kelvin", "centikelvin", "decicelsius", "centicelsius", "fahrenheit"
    ),
)
@click.option("--reasons-out", type=options.PATH, help="Also write which test decided each pixel.")
@click.option(
    "--compare-out", type=options.PATH, help="Also score each set of sensors on --samples, as CSV."
)
@options.z_unit
@options.samples
@options.reading
@options.workers
def command(images: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """A farmland mask from NDVI, temperature and height.

    Name a --preset, give thresholds, or give --samples to fit them to.
    """
    from uavcrop.farmland.mask import FarmlandOptions, farmland

    settings = FarmlandOptions(
        **options.take(values, *values.keys() & FarmlandOptions.__dataclass_fields__)
    )
    image, columns = options.take_image(values, images), options.take_sample_options(values)
    with running(**options.take(values, "workers", "scheduler")) as runner:
        result = farmland(image, options=settings, sample_options=columns, runner=runner, **values)
    finish(result, as_json)
