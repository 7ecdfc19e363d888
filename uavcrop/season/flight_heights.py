"""The work on one flight's heights: its own ground, its canopy, and their place on its image."""

import datetime
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from uavcrop.canopy.chm import chm
from uavcrop.canopy.coregister import Coregistration
from uavcrop.canopy.from_dsm import chm_from_dsm
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.result import ChmResult, NoGroundError
from uavcrop.drawing.wording import percent
from uavcrop.geo.grid import Window
from uavcrop.io.imagery.image import Image
from uavcrop.io.options import LengthUnit
from uavcrop.io.provenance import record
from uavcrop.io.rasters.datasets import close_datasets
from uavcrop.io.rasters.geotiff import geotiff_writer
from uavcrop.io.rasters.measures import open_measure
from uavcrop.io.staging import staged
from uavcrop.register.images import move_in_place
from uavcrop.register.matching import Shift
from uavcrop.runtime.runner import Runner
from uavcrop.season.alignment import layer_subject, measure_offset

log = logging.getLogger(__name__)

SEASON_KEYS = "In a season file, --dtm and --offset are the `dtm` and `offset` of a [[flight]]."


@dataclass(frozen=True)
class Survey:
    """One flight's source of heights."""

    date: datetime.date
    """The day of the flight."""
    clouds: list[Path]
    """The files of its cloud, if it has one."""
    dsm: Path | None
    """Or else its surface model."""
    image: Image
    """Its imagery, which helps to tell soil from plants."""
    options: ChmOptions
    """How its heights are read and measured."""


@dataclass(frozen=True)
class Footing:
    """What one flight's heights stand on. By default, that is a cloud's own ground."""

    terrain: Path | None = None
    """The terrain's file."""
    description: str = ""
    """What notes call it."""
    unit: LengthUnit | None = None
    """The unit of its heights, if the season file names one."""
    finished: Path | None = None
    """Heights on the flight's own ground, if those are made and no other terrain is better."""
    unknown_share: float = 0.0
    """The share of those finished heights that is missing, because no ground could be told."""


class OwnGround(NamedTuple):
    """The files of a cloud that is modelled on its own ground."""

    heights: Path
    terrain: Path
    distance: Path

    @classmethod
    def of(cls, folder: Path, date: datetime.date) -> Self:
        """Where they lie, in the output `folder` of a run, for the flight of that `date`."""
        own = folder / str(date) / "own_ground"
        return cls(own / "chm.tif", own / "dtm.tif", own / "distance.tif")


def own_ground(
    survey: Survey, heights: Path, terrain: Path, distance: Path, runner: Runner
) -> dict[str, Any]:
    """Model a cloud on its own ground, and say if it `shows_soil` and what `unknown_share` it has.

    Args:
        survey: The flight.
        heights: Where to write its canopy heights.
        terrain: Where to write its ground.
        distance: Where to write how far each cell is from ground that was seen.
        runner: Works on the tiles.
    """
    try:
        with _without_warnings():
            result = chm(
                survey.clouds,
                heights,
                survey.options,
                image=survey.image,
                dtm_out=terrain,
                distance_out=distance,
                overwrite=True,
                runner=runner,
            )
    except NoGroundError:
        log.info("The cloud of %s shows too little soil. It needs other flights'.", survey.date)
        # Without its files the step would count as unfinished, and every rerun decode the cloud.
        for path in (heights, terrain, distance):
            _write_empty(path, survey.image)
        return {"shows_soil": False, "unknown_share": 1.0}
    return {"shows_soil": True, "unknown_share": result.ground_unknown}


def canopy_height(
    survey: Survey,
    footing: Footing,
    output: Path,
    align_to: Image | None,
    fallback: Shift | None,
    runner: Runner,
) -> dict[str, list[str]]:
    """Write one flight's heights, and return notes on their terrain and their place.

    Args:
        survey: The flight.
        footing: What its heights stand on.
        output: The GeoTIFF to write.
        align_to: The image that they should lie on, or None to trust their georeference.
        fallback: How to move them if they cannot be matched to that image.
        runner: Works on the tiles.
    """
    notes = []
    with staged([output], overwrite=True) as staging:
        path = staging[output]
        if footing.finished:
            shutil.copyfile(footing.finished, path)
            unknown_share = footing.unknown_share
        else:
            with _without_warnings():
                result = _measured(survey, footing, path, runner)
            notes += _terrain_notes(survey.date, footing, result)
            unknown_share = result.ground_unknown or 0.0
        if unknown_share:
            notes.append(
                f"No flight shows the ground under {percent(unknown_share)} of the cloud of "
                f"{survey.date}, so that land has no height. A `dtm` from a flight over bare soil "
                "would give it one."
            )
            log.warning("%s", notes[-1])
        if align_to:
            notes += _aligned(path, survey.date, align_to, fallback, runner)
    return {"notes": notes}


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Silence `chm`'s warning of unknown ground, which another flight may yet show."""

    def is_no_warning(entry: logging.LogRecord) -> bool:
        return entry.levelno != logging.WARNING

    source = logging.getLogger(chm.__module__)
    source.addFilter(is_no_warning)
    try:
        yield
    finally:
        source.removeFilter(is_no_warning)


def _measured(survey: Survey, footing: Footing, output: Path, runner: Runner) -> ChmResult:
    options = replace(survey.options, dtm_unit=footing.unit)
    shared: dict[str, Any] = {"image": survey.image, "runner": runner}
    try:
        if survey.dsm and footing.terrain:
            return chm_from_dsm(survey.dsm, footing.terrain, output, options, **shared)
        return chm(survey.clouds, output, options, dtm=footing.terrain, **shared)
    except NoGroundError as error:
        raise NoGroundError(f"{error} {SEASON_KEYS}") from error


def _terrain_notes(date: datetime.date, footing: Footing, result: ChmResult) -> list[str]:
    if result.offset_m is None:
        return []
    fit = Coregistration(result.offset_m, result.tilt_m or 0.0, result.dome_m or 0.0)
    note = f"Heights of {date} stand on {footing.description}, less {fit}"
    if result.residual_m is not None:
        note += f"; bare ground then fits to {result.residual_m:.2f} m"
    return [f"{note}."]


def _aligned(
    path: Path, date: datetime.date, image: Image, fallback: Shift | None, runner: Runner
) -> list[str]:
    """Move the file on to the image, and return the note on that."""
    heights = open_measure(path)
    offset = measure_offset(heights, image, layer_subject("heights", date), fallback, runner)
    if offset.shift:
        move_in_place(heights, offset.shift, image)
    close_datasets()  # the file is about to be renamed
    return offset.notes


def _write_empty(path: Path, image: Image) -> None:
    """A raster of one cell, which holds no data."""
    grid = image.grid.part(Window(0, 0, 1, 1))
    with (
        staged([path], overwrite=True) as staging,
        geotiff_writer(staging[path], grid, [path.stem], record("chm", [])) as write,
    ):
        write(grid.window, np.full(grid.shape, np.nan))
