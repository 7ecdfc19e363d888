"""The steps that give every flight its canopy heights, on the season's terrain.

Each cloud is first modelled on its own ground. The season's terrain is then the lowest credible
ground of all flights. A cloud is decoded again only if that is better than its own.
"""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uavcrop.canopy.dtm.season import GroundFile, season_terrain
from uavcrop.io.rasters.measures import open_elevations, open_heights, open_measure
from uavcrop.season.alignment import Aligned, align_layer, shift_in
from uavcrop.season.checks import Inputs
from uavcrop.season.flight_heights import Footing, OwnGround, Survey, canopy_height, own_ground
from uavcrop.season.options import Flight
from uavcrop.season.step import Later, Output, Step

TERRAIN_FILE = "terrain.tif"


@dataclass(frozen=True)
class Heights:
    """Canopy heights as later steps take them."""

    steps: list[Step]
    """The steps that make and align them."""
    layers: dict[datetime.date, Any]
    """For each flight that has heights: a `Measure` in metres, or a `Later` that gives one."""


def measure_heights(inputs: Inputs, aligned: Aligned, folder: Path) -> Heights:
    """The steps for every flight with a cloud, a surface model or heights of its own.

    Args:
        inputs: The season's opened files.
        aligned: Its images as they are moved.
        folder: The run's output folder.
    """
    surveyed = [flight for flight in inputs.season.flights if flight.cloud or flight.dsm]
    steps, footings = _footings(inputs, surveyed, folder)
    layers: dict[datetime.date, Any] = {}
    for flight in surveyed:
        output = folder / str(flight.date) / "chm.tif"
        # A surface model comes from the same photographs as the bands, and is misplaced with them.
        bands_offset = aligned.image_offsets.get(flight.date) if flight.dsm else None
        step = Step(
            f"Canopy height {flight.date}",
            canopy_height,
            survey=_survey(inputs, flight),
            footing=footings[flight.date],
            output=Output(output),
            align_to=aligned.images[flight.date] if inputs.season.register_dates else None,
            fallback=Later(shift_in, bands_offset),
        )
        steps.append(step)
        layers[flight.date] = Later(open_heights, output)
    for flight in inputs.season.flights:
        if flight.chm:
            crs = inputs.images[flight.date].crs_for(flight.chm)
            heights = open_heights(flight.chm, flight.z_unit, crs)
            layers[flight.date] = heights
            if inputs.season.register_dates:
                image = aligned.images[flight.date]
                step, layers[flight.date] = align_layer(heights, image, "heights", flight.date)
                steps.append(step)
    return Heights(steps, layers)


def _footings(
    inputs: Inputs, surveyed: list[Flight], folder: Path
) -> tuple[list[Step], dict[datetime.date, Any]]:
    """The steps that find the terrain, and each flight's `Footing` or a `Later` that gives it."""
    footings: dict[datetime.date, Any] = {
        flight.date: Footing(flight.dtm, "a supplied terrain", flight.z_unit)
        for flight in surveyed
        if flight.dtm
    }
    without_terrain = [flight for flight in surveyed if not flight.dtm]
    clouds = [flight for flight in without_terrain if flight.cloud]
    if not without_terrain:
        return [], footings
    if clouds and len(surveyed) == 1:
        return [], {clouds[0].date: Footing()}
    if footings and not clouds:  # surface models know the soil no better than the user's terrain
        supplied = next(iter(footings.values()))
        return [], footings | {flight.date: supplied for flight in without_terrain}

    grounds = {flight.date: _ground_step(inputs, flight, folder) for flight in clouds}
    files = Later(_with_clouds, _raster_files(inputs, surveyed), grounds, folder)
    output = Output(folder / TERRAIN_FILE)
    terrain = Step("Terrain", season_terrain, files=files, output=output)
    for flight in without_terrain:
        ground = grounds.get(flight.date)
        footings[flight.date] = Later(_on_season_terrain, flight.date, ground, folder, terrain)
    return [*grounds.values(), terrain], footings


def _survey(inputs: Inputs, flight: Flight) -> Survey:
    options = replace(
        inputs.season.chm_options, offset_m=flight.offset_m, crs=flight.crs, z_unit=flight.z_unit
    )
    # The image is the unmoved one, since it is likelier to share its own flight's error.
    image = inputs.images[flight.date]
    return Survey(flight.date, inputs.clouds.get(flight.date, []), flight.dsm, image, options)


def _ground_step(inputs: Inputs, flight: Flight, folder: Path) -> Step:
    own = OwnGround.of(folder, flight.date)
    return Step(
        f"Ground {flight.date}",
        own_ground,
        # An offset is from a terrain, so giving one must not have this step done again.
        survey=_survey(inputs, replace(flight, offset_m=None)),
        heights=Output(own.heights),
        terrain=Output(own.terrain),
        distance=Output(own.distance),
    )


def _raster_files(inputs: Inputs, surveyed: list[Flight]) -> list[GroundFile]:
    """Each supplied terrain, once, and the surface models that have none."""
    files = {}
    for flight in surveyed:
        image = inputs.images[flight.date]
        if flight.dtm:
            terrain = open_elevations(flight.dtm, flight.z_unit, image.crs_for(flight.dtm))
            files[flight.dtm] = GroundFile(f"{flight.dtm.name} ({flight.date})", terrain)
        elif flight.dsm:
            surface = open_elevations(flight.dsm, flight.z_unit, flight.crs)
            files[flight.dsm] = GroundFile(str(flight.date), surface, is_surface=True, image=image)
    return list(files.values())


def _with_clouds(
    files: list[GroundFile], grounds: dict[datetime.date, dict[str, Any]], folder: Path
) -> list[GroundFile]:
    clouds = []
    for date, result in grounds.items():
        if result["shows_soil"]:
            own = OwnGround.of(folder, date)
            terrain = open_measure(own.terrain)
            distance = open_measure(own.distance)
            has_gaps = result["unknown_share"] > 0
            clouds.append(GroundFile(str(date), terrain, distance, has_gaps=has_gaps))
    return clouds + files


def _on_season_terrain(
    date: datetime.date, ground: dict[str, Any] | None, folder: Path, terrain: dict[str, Any]
) -> Footing:
    if ground and str(date) in terrain["unimproved"]:
        return Footing(
            finished=OwnGround.of(folder, date).heights, unknown_share=ground["unknown_share"]
        )
    sources = ", ".join(terrain["sources"])
    return Footing(folder / TERRAIN_FILE, f"the terrain of {sources}")
