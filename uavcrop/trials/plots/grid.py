"""`grid`: a trial's corners and field book to a file of plots, and a picture to check it by."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from uavcrop.geo.crs import parse_crs, same_crs
from uavcrop.io.imagery.greenness import shows_greenness
from uavcrop.io.imagery.image import Image, ImageSource, open_image
from uavcrop.io.imagery.vendors import image_files
from uavcrop.io.options import ImageOptions, TableOptions
from uavcrop.io.paths import PathLike, as_path, as_paths, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.rasters.raster import crs_if_missing
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import VECTOR_SUFFIXES, write_table
from uavcrop.runtime.errors import InputError, require
from uavcrop.trials.plots.corners import Corner, Corners, locate, parse_corners
from uavcrop.trials.plots.field_book import read_field_book
from uavcrop.trials.plots.lattice import Lattice, lay_out_plots, walking_order
from uavcrop.trials.plots.nudge import find_nudges
from uavcrop.trials.plots.options import GridOptions
from uavcrop.trials.plots.table import plot_table

log = logging.getLogger(__name__)

PREVIEW_ENDING = ".preview.png"


@dataclass(frozen=True)
class GridResult:
    """What `grid` wrote."""

    path: Path
    """The file of plots."""
    preview: Path
    """The picture of them."""
    plots: int
    """How many there are."""
    plot_size_m: tuple[float, float]
    """That of the median plot, along its row and across it, in metres."""
    unnamed: int
    """How many plots the field book has nothing for. It is 0 without a book."""
    nudged: int
    """How many plots showed the edges of their stand, and were centred between them."""


def grid(
    corners: Sequence[Corner] | str,
    output: PathLike,
    options: GridOptions,
    *,
    like: ImageSource | None = None,
    crs: str | None = None,
    layout: PathLike | None = None,
    preview: PathLike | None = None,
    bands: str | Sequence[str] | None = ImageOptions.bands,
    sensor: str | None = ImageOptions.sensor,
    nodata: float | Literal["none"] | None = ImageOptions.nodata,
    encoding: str | None = TableOptions.encoding,
    layer: str | None = TableOptions.layer,
    overwrite: bool = False,
) -> GridResult:
    """Write a trial's plots, with `parcel_id`, `row`, `column` and the field book's columns.

    Args:
        corners: The trial's four outer corners in order round it, each as x and y or as `X,Y`.
        output: The vector file to write.
        options: The rows and columns, and the size of the plots or of the alleys.
        like: An image of the trial. The plots get its CRS, and the preview shows it.
        crs: The CRS of the corners, if there is no image or they are not in its own.
        layout: The field book: a list of the plots, or a map of their names.
        preview: The PNG to write. By default, the output's name with `.preview.png` after it.
        bands: The names of the image's bands, in the file's order.
        sensor: The camera, for bands that have no names.
        nodata: The image's stored value that marks gaps.
        encoding: The text encoding of the field book.
        layer: Which sheet of the field book to read.
        overwrite: Whether to replace outputs that exist.
    """
    output = as_path(output)
    picture = optional_path(preview) or output.with_name(output.name + PREVIEW_ENDING)
    book_path = optional_path(layout)
    require_suffix(output, VECTOR_SUFFIXES)
    require_suffix(picture, [".png"])
    require(like or crs, "Say what the corners are measured in, with --like IMAGE or --crs CRS.")
    require(like or not options.nudge_m, "--nudge looks at an image, so it needs --like.")

    reading = {"bands": bands, "sensor": sensor, "nodata": nodata}
    located, image = _locate(parse_corners(corners), like, crs, reading)
    metric = located.in_metres()
    lattice = lay_out_plots(metric.points, options)
    book = None
    if book_path:
        book = read_field_book(book_path, options, TableOptions(encoding, layer))

    inputs = [*(image.paths if image else []), book_path]
    made = record("grid", inputs, corners=located.points, options=options)
    with staged([output, picture], inputs, overwrite=overwrite) as staging:
        # matplotlib is slow to import, and a mistake in the input should be told at once.
        from uavcrop.trials.plots.preview import draw_preview

        nudges_m, nudged = _nudge(lattice, metric, image, options.nudge_m)
        plots = plot_table(lattice, metric.crs, options, book, nudges_m)
        plot_crs = image.grid.crs if image else parse_crs(crs)
        is_converted = not same_crs(plot_crs, metric.crs)
        write_table(plots.to_crs(plot_crs) if is_converted else plots, staging[output], made)
        draw_preview(plots, metric, lattice, image, staging[picture], made)

    unnamed = 0 if book is None else int(book[walking_order(options) >= 0].isna().all(axis=1).sum())
    if unnamed:
        log.warning("%s has nothing for %d of the %d plots.", book_path, unnamed, len(plots))
    return GridResult(output, picture, len(plots), lattice.plot_size_m, unnamed, nudged)


def _locate(
    points: np.ndarray, like: ImageSource | None, crs: str | None, reading: dict[str, Any]
) -> tuple[Corners, Image | None]:
    if not like:
        located = locate(points, parse_crs(crs), None)
        assert located
        return located, None

    image = _open(like, crs, reading, overrule=False)
    located = locate(points, parse_crs(crs or image.grid.crs), image.grid)
    if located is None and crs and not isinstance(like, Image):
        # As in the other commands, --crs may be meant to correct the one that the image states.
        with suppress(InputError):
            corrected = _open(like, crs, reading, overrule=True)
            located = locate(points, parse_crs(crs), corrected.grid)
            image = corrected if located else image
    if located is None:
        west, south, east, north = image.grid.bounds
        raise InputError(
            f"The corners do not lie on {image}, whose X runs from {west:.8g} to {east:.8g} and "
            f"whose Y from {south:.8g} to {north:.8g}. Check them, or name their CRS with --crs."
        )
    return located, image


def _open(like: ImageSource, crs: str | None, reading: dict[str, Any], *, overrule: bool) -> Image:
    """Only its place is needed, so an image whose bands have no names is shown in grey."""
    if isinstance(like, Image):
        return like
    first_file = image_files(as_paths(like))[0]
    own_crs = crs if overrule else crs_if_missing(first_file, crs)
    try:
        return open_image(like, crs=own_crs, **reading)
    except InputError:
        if reading["bands"] or reading["sensor"]:
            raise
    image = open_image(first_file, crs=own_crs, bands="red=1", nodata=reading["nodata"])
    log.info("The preview shows the first band of %s. For colour, name them with --bands.", image)
    return image


def _nudge(
    lattice: Lattice, corners: Corners, image: Image | None, reach_m: float
) -> tuple[np.ndarray | None, int]:
    """Each plot's move, if any was asked for, and how many plots showed their own edges."""
    if not (image and reach_m):
        return None, 0
    require(
        shows_greenness(image),
        f"--nudge looks for plants, and so needs nir and red, or red, green and blue, in {image}. "
        "Name its bands with --bands.",
    )
    nudges = find_nudges(lattice, corners.crs, image, reach_m)
    for axis, between in enumerate(["columns", "rows"]):
        if not nudges.is_clear[:, axis].any():
            log.warning(
                "%s shows no clear gaps between the %s, so no plot was moved that way. "
                "Use a flight on which the plots are green and have not grown together.",
                image,
                between,
            )
    return nudges.steps_m, int(nudges.is_clear.any(axis=1).sum())
