"""Which terrain each flight of a season stands on, and its heights on that.

Each cloud is first modelled on its own ground. The season's terrain is then the lowest credible
ground of all flights. A cloud is decoded again only if that is better than its own.
"""

import datetime
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from uavcrop.canopy.chm import chm
from uavcrop.canopy.coregister import Coregistration
from uavcrop.canopy.dtm.season import GroundFile
from uavcrop.canopy.from_dsm import chm_from_dsm
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.result import ChmResult, NoGroundError
from uavcrop.drawing.wording import percent
from uavcrop.geo.grid import Window
from uavcrop.io.imagery.image import Image
from uavcrop.io.options import LengthUnit
from uavcrop.io.provenance import record
from uavcrop.io.rasters.geotiff import geotiff_writer
from uavcrop.io.rasters.measures import open_elevations, open_measure
from uavcrop.io.staging import staged
from uavcrop.runtime.runner import Runner

log = logging.getLogger(__name__)

TERRAIN_FILE = "terrain.tif"
SEASON_KEYS = "In a season file, --dtm and --offset are the `dtm` and `offset` of a [[flight]]."


@dataclass(frozen=True)
class HeightSource:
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
class ChosenTerrain:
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
    source: HeightSource, heights: Path, terrain: Path, distance: Path, runner: Runner
) -> dict[str, Any]:
    """Model a cloud on its own ground, and say if it `shows_soil` and what `unknown_share` it has.

    Args:
        source: The flight.
        heights: Where to write its canopy heights.
        terrain: Where to write its ground.
        distance: Where to write how far each cell is from ground that was seen.
        runner: Works on the tiles.
    """
    try:
        with _without_warnings():
            result = chm(
                source.clouds,
                heights,
                source.options,
                image=source.image,
                dtm_out=terrain,
                distance_out=distance,
                overwrite=True,
                runner=runner,
            )
    except NoGroundError:
        log.info("The cloud of %s shows too little soil. It needs other flights'.", source.date)
        # Without its files the step would count as unfinished, and every rerun decode the cloud.
        for path in (heights, terrain, distance):
            _write_empty(path, source.image)
        return {"shows_soil": False, "unknown_share": 1.0}
    return {"shows_soil": True, "unknown_share": result.ground_unknown}


def terrains_at_hand(
    sources: Sequence[HeightSource], supplied: Mapping[datetime.date, Path]
) -> dict[datetime.date, ChosenTerrain]:
    """The terrains of those flights that need none from the season.

    Args:
        sources: Every flight with a cloud or a surface model.
        supplied: The terrains that the user gave.
    """
    chosen = {
        source.date: ChosenTerrain(
            supplied[source.date], "a supplied terrain", source.options.z_unit
        )
        for source in sources
        if source.date in supplied
    }
    others = [source for source in sources if source.date not in chosen]
    if any(source.clouds for source in others):
        return {others[0].date: ChosenTerrain()} if len(sources) == 1 else chosen
    if chosen:  # surface models know the soil no better than the user's terrain
        chosen |= dict.fromkeys([source.date for source in others], next(iter(chosen.values())))
    return chosen


def raster_grounds(
    sources: Sequence[HeightSource], supplied: Mapping[datetime.date, Path]
) -> list[GroundFile]:
    """Each `supplied` terrain, once, and the surface models of the `sources` that have none."""
    files = {}
    for source in sources:
        unit = source.options.z_unit
        if dtm := supplied.get(source.date):
            terrain = open_elevations(dtm, unit, source.image.crs_for(dtm))
            files[dtm] = GroundFile(f"{dtm.name} ({source.date})", terrain)
        elif source.dsm:
            surface = open_elevations(source.dsm, unit, source.options.crs)
            files[source.dsm] = GroundFile(
                str(source.date), surface, is_surface=True, image=source.image
            )
    return list(files.values())


def with_cloud_grounds(
    files: list[GroundFile], grounds: Mapping[datetime.date, dict[str, Any]], folder: Path
) -> list[GroundFile]:
    """The `files`, after the clouds' `grounds` that `own_ground` found in a run's `folder`."""
    clouds = []
    for date, result in grounds.items():
        if result["shows_soil"]:
            own = OwnGround.of(folder, date)
            layers = open_measure(own.terrain), open_measure(own.distance)
            clouds.append(GroundFile(str(date), *layers, has_gaps=result["unknown_share"] > 0))
    return clouds + files


def own_or_seasons(
    date: datetime.date, ground: dict[str, Any] | None, folder: Path, terrain: dict[str, Any]
) -> ChosenTerrain:
    """The better terrain for the flight of a `date`.

    Args:
        date: The day of the flight.
        ground: What `own_ground` returned, if the flight has a cloud.
        folder: The run's output folder.
        terrain: The fields of the `SeasonTerrain`.
    """
    if ground and str(date) in terrain["unimproved"]:
        heights = OwnGround.of(folder, date).heights
        return ChosenTerrain(finished=heights, unknown_share=ground["unknown_share"])
    return ChosenTerrain(folder / TERRAIN_FILE, f"the terrain of {', '.join(terrain['sources'])}")


def write_heights(
    source: HeightSource, chosen: ChosenTerrain, output: Path, runner: Runner
) -> dict[str, list[str]]:
    """Write one flight's heights, and return notes on their terrain.

    Args:
        source: The flight.
        chosen: What its heights stand on.
        output: The GeoTIFF to write.
        runner: Works on the tiles.
    """
    notes = []
    unknown_share = chosen.unknown_share
    if chosen.finished:
        shutil.copyfile(chosen.finished, output)
    else:
        with _without_warnings():
            result = _measured(source, chosen, output, runner)
        notes += _terrain_notes(source.date, chosen, result)
        unknown_share = result.ground_unknown or 0.0
    warnings = []
    if unknown_share:
        warnings.append(
            f"No flight shows the ground under {percent(unknown_share)} of the cloud of "
            f"{source.date}, so that land has no height. A `dtm` from a flight over bare soil "
            "would give it one."
        )
        log.warning("%s", *warnings)
    return {"notes": notes + warnings, "warnings": warnings}


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Silence `chm`'s warning of unknown ground, which another flight may yet show."""

    def is_no_warning(entry: logging.LogRecord) -> bool:
        return entry.levelno != logging.WARNING

    logger = logging.getLogger(chm.__module__)
    logger.addFilter(is_no_warning)
    try:
        yield
    finally:
        logger.removeFilter(is_no_warning)


def _measured(
    source: HeightSource, chosen: ChosenTerrain, output: Path, runner: Runner
) -> ChmResult:
    options = replace(source.options, dtm_unit=chosen.unit)
    shared: dict[str, Any] = {"image": source.image, "runner": runner}
    try:
        if source.dsm and chosen.terrain:
            return chm_from_dsm(source.dsm, chosen.terrain, output, options, **shared)
        return chm(source.clouds, output, options, dtm=chosen.terrain, **shared)
    except NoGroundError as error:
        raise NoGroundError(f"{error} {SEASON_KEYS}") from error


def _terrain_notes(date: datetime.date, chosen: ChosenTerrain, result: ChmResult) -> list[str]:
    if result.offset_m is None:
        return []
    fit = Coregistration(result.offset_m, result.tilt_m or 0.0, result.dome_m or 0.0)
    note = f"Heights of {date} stand on {chosen.description}, less {fit}"
    if result.residual_m is not None:
        note += f"; bare ground then fits to {result.residual_m:.2f} m"
    return [f"{note}."]


def _write_empty(path: Path, image: Image) -> None:
    """A raster of one cell, which holds no data."""
    grid = image.grid.part(Window(0, 0, 1, 1))
    with (
        staged([path], overwrite=True) as staging,
        geotiff_writer(staging[path], grid, [path.stem], record("chm", [])) as write,
    ):
        write(grid.window, np.full(grid.shape, np.nan))
