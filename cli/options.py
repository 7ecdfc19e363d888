"""Options that several commands share. Left unset, they take the library's defaults."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .console import log

if TYPE_CHECKING:
    from uavcrop.geo.image import Image
    from uavcrop.samples.read import SampleOptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)
READING = ("bands", "sensor", "scale", "crs")
LENGTH_UNIT = click.Choice(["m", "ft", "us-ft"], case_sensitive=False)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def comma_list(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[str, ...]:
    return tuple(item.strip() for item in (value or "").split(",") if item.strip())


def top_count(ctx: click.Context, param: click.Parameter, value: str | None) -> int | str | None:
    return int(value) if value and value.isdecimal() else value and value.lower()


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON summary.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace existing outputs.")
seed = click.option("--seed", type=click.IntRange(0), help="Seed of every random choice.")
device = click.option(
    "--device",
    type=choice("auto", "cpu", "cuda"),
    help="Where torch runs; auto is CUDA when present.",
)
crs = click.option(
    "--crs", help="The input's CRS, such as EPSG:32648, when it states none or a wrong one."
)
z_unit = click.option("--z-unit", type=LENGTH_UNIT, help="The unit of the input's heights.")
encoding = click.option(
    "--encoding", help="Text encoding of a CSV or shapefile that is not UTF-8, such as gbk."
)
images = click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH)
tables = click.argument("tables", metavar="TABLE...", nargs=-1, required=True, type=PATH)
checkpoint = click.option(
    "--checkpoint", type=PATH, help="A folder from vlm-train, in place of the shipped model."
)
ignore = click.option(
    "--ignore", metavar="COL,...", callback=comma_list, help="Numeric columns that are no features."
)

workers = together(
    click.option("--workers", type=click.IntRange(1), help="Tiles worked on at once."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the tiles on this Dask cluster."),
)
reading = together(
    click.option(
        "--bands",
        metavar="NAME,...",
        help="Band names in file order, such as blue,green,red,rededge,nir.",
    ),
    click.option("--sensor", help="Name unnamed bands in this camera's order, such as ms600."),
    click.option("--scale", type=float, help="The stored value of reflectance 1."),
    crs,
)
sample_columns = together(
    click.option("--label", metavar="COL", help="The column with the crop."),
    click.option(
        "--group", metavar="COL", help="Keep rows with one value here on one side of every split."
    ),
    click.option("--xy", nargs=2, metavar="EAST NORTH", help="The samples' coordinate columns."),
    click.option("--samples-crs", help="The samples' CRS."),
    encoding,
)
samples = together(
    click.option("--samples", type=PATH, help="Ground samples: a sheet or a vector file."),
    sample_columns,
)
classifier = together(
    click.option(
        "--model", "kind", type=choice("rf", "svm", "cnn"), help="The classifier; rf unless given."
    ),
    click.option(
        "--top",
        metavar="N|all|auto",
        callback=top_count,
        help="Features to keep; auto unless given.",
    ),
    click.option(
        "--unknown/--no-unknown",
        "allow_unknown",
        default=None,
        help="Mark parcels unlike any sample as unknown.",
    ),
    seed,
    device,
)


def output(what: str, *, required: bool = True) -> Decorator:
    return together(
        click.option("-o", "--output", type=PATH, required=required, help=what), overwrite, as_json
    )


def take(values: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove these options, and return those that were set."""
    taken = {name: values.pop(name) for name in names}
    return {name: value for name, value in taken.items() if value not in (None, ())}


def take_image(
    values: dict[str, Any], paths: Sequence[Path], *, georeferenced: bool = True
) -> Image:
    from uavcrop.geo.image import open_image

    image = open_image(paths, georeferenced=georeferenced, **take(values, *READING))
    log.info("%s: %s", image, image.mapping)
    return image


def take_sample_options(values: dict[str, Any]) -> SampleOptions:
    from uavcrop.samples.read import SampleOptions

    return SampleOptions(
        crs=values.pop("samples_crs"), **take(values, "label", "group", "xy", "encoding")
    )
