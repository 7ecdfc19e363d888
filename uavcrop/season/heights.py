"""The steps that give every flight its canopy heights, and move them on to its image."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uavcrop.canopy import flights
from uavcrop.canopy.dtm.season import season_terrain
from uavcrop.canopy.flights import TERRAIN_FILE, ChosenTerrain, HeightSource, OwnGround
from uavcrop.io.imagery.image import Image
from uavcrop.io.rasters.datasets import close_datasets
from uavcrop.io.rasters.measures import open_heights, open_measure
from uavcrop.io.staging import staged
from uavcrop.register.images import move_in_place
from uavcrop.register.matching import Shift
from uavcrop.runtime.runner import Runner
from uavcrop.season.alignment import Aligned, align_layer, layer_subject, measure_offset, shift_in
from uavcrop.season.checks import Inputs
from uavcrop.season.options import Flight
from uavcrop.season.step import Later, Output, Step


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
    steps, terrains = _terrain_steps(inputs, surveyed, folder)
    layers: dict[datetime.date, Any] = {}
    for flight in surveyed:
        output = folder / str(flight.date) / "chm.tif"
        # A surface model comes from the same photographs as the bands, and is misplaced with them.
        bands_shift = aligned.image_shifts.get(flight.date) if flight.dsm else None
        step = Step(
            f"Canopy height {flight.date}",
            canopy_height,
            source=_source(inputs, flight),
            chosen=terrains[flight.date],
            output=Output(output),
            align_to=aligned.images[flight.date] if inputs.season.register_dates else None,
            fallback=bands_shift or Later(shift_in),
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


def canopy_height(
    source: HeightSource,
    chosen: ChosenTerrain,
    output: Path,
    align_to: Image | None,
    fallback: Shift | None,
    runner: Runner,
) -> dict[str, list[str]]:
    """Write one flight's heights, and return notes on their terrain and their place.

    Args:
        source: The flight.
        chosen: What its heights stand on.
        output: The GeoTIFF to write.
        align_to: The image that they should lie on, or None to trust their georeference.
        fallback: How to move them if they cannot be matched to that image.
        runner: Works on the tiles.
    """
    with staged([output], overwrite=True) as staging:
        told = flights.write_heights(source, chosen, staging[output], runner)
        if align_to:
            heights = open_measure(staging[output])
            subject = layer_subject("heights", source.date)
            offset = measure_offset(heights, align_to, subject, fallback, runner)
            if offset.shift:
                move_in_place(heights, offset.shift, align_to)
            close_datasets()  # the file is about to be renamed
            told["notes"] += offset.notes
    return told


def _terrain_steps(
    inputs: Inputs, surveyed: list[Flight], folder: Path
) -> tuple[list[Step], dict[datetime.date, Any]]:
    """The steps that find the terrain, and each flight's `ChosenTerrain` or a `Later` for it."""
    sources = [_source(inputs, flight) for flight in surveyed]
    supplied = {flight.date: flight.dtm for flight in surveyed if flight.dtm}
    chosen: dict[datetime.date, Any] = flights.terrains_at_hand(sources, supplied)
    waiting = [source for source in sources if source.date not in chosen]
    if not waiting:
        return [], chosen

    grounds = {source.date: _ground_step(source, folder) for source in waiting if source.clouds}
    rasters = flights.raster_grounds(sources, supplied)
    files = Later(flights.with_cloud_grounds, rasters, grounds, folder)
    terrain = Step("Terrain", season_terrain, files=files, output=Output(folder / TERRAIN_FILE))
    for source in waiting:
        ground = grounds.get(source.date)
        chosen[source.date] = Later(flights.own_or_seasons, source.date, ground, folder, terrain)
    return [*grounds.values(), terrain], chosen


def _source(inputs: Inputs, flight: Flight) -> HeightSource:
    options = replace(
        inputs.season.chm_options, offset_m=flight.offset_m, crs=flight.crs, z_unit=flight.z_unit
    )
    # The image is the unmoved one, since it is likelier to share its own flight's error.
    image = inputs.images[flight.date]
    return HeightSource(flight.date, inputs.clouds.get(flight.date, []), flight.dsm, image, options)


def _ground_step(source: HeightSource, folder: Path) -> Step:
    own = OwnGround.of(folder, source.date)
    return Step(
        f"Ground {source.date}",
        flights.own_ground,
        # An offset is from a terrain, so giving one must not have this step done again.
        source=replace(source, options=replace(source.options, offset_m=None)),
        heights=Output(own.heights),
        terrain=Output(own.terrain),
        distance=Output(own.distance),
    )
