from pathlib import Path
from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import finish, running


@click.command("chm")
@click.argument("clouds", metavar="[CLOUD]...", nargs=-1, type=options.PATH)
@options.output("The canopy height model, a .tif in metres.")
@click.option(
    "--res",
    "res_m",
    type=float,
    metavar="M",
    help="Cell size; follows the point density unless given.",
)
@click.option("--dsm", type=options.PATH, help="A surface raster, in place of a cloud.")
@click.option("--dtm", type=options.PATH, help="The terrain of a bare-soil flight.")
@click.option(
    "--offset",
    "offset_m",
    type=float,
    metavar="M",
    help="Height of the flight above --dtm; measured unless given.",
)
@click.option(
    "--ground",
    type=options.choice("auto", "find", "classified", "pdal"),
    help="Where the ground class comes from.",
)
@click.option("--pipeline", type=options.PATH, help="A PDAL pipeline for --ground pdal.")
@click.option(
    "--surface",
    type=options.choice("highest", "tin"),
    help="Highest return per cell, or the paper's TIN.",
)
@click.option("--dtm-out", type=options.PATH, help="Also write the terrain.")
@click.option("--dsm-out", type=options.PATH, help="Also write the surface.")
@click.option(
    "--distance-out", type=options.PATH, help="Also write the distance to ground that was seen."
)
@click.option("--ground-out", type=options.PATH, help="Also write every point with its class.")
@options.crs
@options.z_unit
@click.option("--dtm-unit", type=options.LENGTH_UNIT, help="The unit of --dtm's heights.")
@options.workers
def command(clouds: tuple[Path, ...], dsm: Path | None, as_json: bool, **values: Any) -> None:
    """Canopy height from LiDAR, or from a DSM and a DTM."""
    from uavcrop.lidar.options import ChmOptions

    cloud_only = (
        "ground",
        "pipeline",
        "surface",
        "dtm_out",
        "dsm_out",
        "distance_out",
        "ground_out",
    )
    if bool(clouds) == bool(dsm) or (dsm and not values["dtm"]):
        raise click.UsageError("Give either CLOUD..., or --dsm with --dtm.")
    if dsm and (unused := [name for name in cloud_only if values[name]]):
        raise click.UsageError(f"--{unused[0].replace('_', '-')} needs a cloud, not --dsm.")
    settings = ChmOptions(**options.take(values, *ChmOptions.__dataclass_fields__))
    with running(**options.take(values, "workers", "scheduler")) as runner:
        if dsm:
            from uavcrop.lidar.difference import chm_from_dsm

            result = chm_from_dsm(dsm, options=settings, runner=runner, **given(**values))
        else:
            from uavcrop.lidar.chm import chm

            result = chm(clouds, options=settings, runner=runner, **given(**values))
    finish(result, as_json)
