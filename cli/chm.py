"""`uavcrop chm`."""

from pathlib import Path
from typing import Any

import click

from uavcrop.canopy.options import ChmOptions
from uavcrop.io.options import ImageOptions
from uavcrop.runtime.options import WorkerOptions

from . import flags
from .console import finish, open_and_show, running


@click.command("chm")
@click.argument("clouds", metavar="[CLOUD]...", nargs=-1, type=flags.PATH)
@flags.output("The canopy height model: a .tif file in metres.")
@flags.file("--dsm", "A surface model, in place of a cloud.")
@flags.file("--dtm", "The terrain, from a flight over bare soil.")
@flags.file(
    "--image", "An orthomosaic of the same date. What is green in it is not taken for soil."
)
@flags.keywords(ImageOptions, "reading", only=["bands", "sensor", "scale", "nodata"])
@flags.options(ChmOptions, "options")
@flags.file("--dtm-out", "Also write the terrain.")
@flags.file("--dsm-out", "Also write the surface.")
@flags.file("--distance-out", "Also write the distance to the nearest ground that was seen.")
@flags.file("--ground-out", "Also write every point with its class.")
@flags.options(WorkerOptions, "workers")
def command(
    clouds: tuple[Path, ...],
    dsm: Path | None,
    image: Path | None,
    reading: dict[str, Any],
    workers: WorkerOptions,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Measure canopy height from LiDAR, or from a surface model."""
    if bool(clouds) == bool(dsm):
        raise click.UsageError("Give either CLOUD... or --dsm.")
    if reading and not image:
        raise click.UsageError(f"--{next(iter(reading))} describes --image, which was not given.")
    if image:
        from uavcrop.io.rasters.raster import crs_if_missing

        crs = crs_if_missing(image, arguments["options"].crs) if image.is_file() else None
        arguments["image"] = open_and_show([image], crs=crs, **reading)
    with running(workers) as runner:
        if dsm:
            from uavcrop.canopy.from_dsm import chm_from_dsm

            result = chm_from_dsm(dsm, runner=runner, **_for_a_dsm(arguments))
        else:
            from uavcrop.canopy.chm import chm

            result = chm(clouds, runner=runner, **arguments)
    finish(result, as_json)


def _for_a_dsm(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, after checking that none needs a cloud."""
    outputs = [name for name in arguments if name.endswith("_out")]
    given = [name for name in outputs if arguments[name]]
    for name in ("ground", "surface"):
        if getattr(arguments["options"], name) != getattr(ChmOptions, name):
            given.append(name)
    if given:
        raise click.UsageError(f"--{given[0].replace('_', '-')} needs a cloud, not --dsm.")
    return {name: value for name, value in arguments.items() if name not in outputs}
