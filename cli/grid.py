"""`uavcrop grid`."""

from typing import Any

import click

from uavcrop.io.options import ImageOptions, TableOptions
from uavcrop.trials.plots.options import GridOptions

from . import flags
from .console import finish, log


@click.command("grid")
@click.option(
    "--corners",
    nargs=4,
    required=True,
    metavar="X,Y X,Y X,Y X,Y",
    help="The trial's outer corners, in order round it.",
)
@flags.output("The plots: .gpkg, .shp, .geojson or .parquet.")
@flags.file("--like", "An image of the trial. The plots get its CRS, and the preview shows it.")
@click.option(
    "--crs",
    metavar="CRS",
    help="The corners' coordinate system, such as EPSG:4326, if it is not that of --like.",
)
@flags.file("--layout", "The field book: a list of the plots, or a map of their names.")
@flags.file("--preview", "The .png file to check the plots in, if not the one beside them.")
@flags.options(GridOptions, "options")
@flags.keywords(TableOptions, "book_reading")
@flags.keywords(ImageOptions, "reading", only=("bands", "sensor", "nodata"))
def command(
    reading: dict[str, Any], book_reading: dict[str, Any], as_json: bool, **arguments: Any
) -> None:
    """Lay out the plots of a trial from its corners."""
    from uavcrop.trials.plots.grid import grid

    result = grid(**arguments, **reading, **book_reading)
    log.info(
        "%d plots of %.2f by %.2f m were laid out. Check them in %s.",
        result.plots,
        *result.plot_size_m,
        result.preview,
    )
    finish(result, as_json)
