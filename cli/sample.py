from pathlib import Path
from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import finish, log, running


@click.command("sample")
@click.argument("folder", metavar="DIR", type=options.PATH)
@click.option("--hectares", type=float, help="The site's area.")
@click.option("--res", "res_m", type=float, metavar="M", help="The imagery's pixel size.")
@click.option("--density", type=float, help="LiDAR points per m².")
@click.option(
    "--month",
    "months",
    type=click.IntRange(4, 9),
    multiple=True,
    help="Fly only in this month; may be repeated.",
)
@options.seed
@options.overwrite
@options.as_json
def command(
    folder: Path, overwrite: bool, as_json: bool, months: tuple[int, ...], **values: Any
) -> None:
    """Write a synthetic season with known truth."""
    from uavcrop.simulate.sample import SampleSeason, sample

    with running() as runner:
        result = sample(
            folder,
            SampleSeason(**given(months=months or None, **values)),
            overwrite=overwrite,
            runner=runner,
        )
    log.info(
        "A synthetic season of %d parcels. Map it with: uavcrop run %s -o out",
        result.parcels,
        result.season,
    )
    finish(result, as_json)
