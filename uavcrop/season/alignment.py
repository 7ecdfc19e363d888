"""The steps that move every flight on to the parcels.

Each image is matched to that of the parcels' flight, and all are then moved together if the user's
parcels lie elsewhere. Thermal images and heights are matched to the image of their own date, which
shows the same crops.
"""

import datetime
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from uavcrop.io.imagery.image import Image
from uavcrop.io.rasters.measures import Measure
from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.register.matching import Layer, Moved, Shift, UntrustedMatch, measure_shift, shifted
from uavcrop.register.parcels import shift_on_to
from uavcrop.runtime.runner import LOCAL, Runner
from uavcrop.season.checks import Inputs
from uavcrop.season.step import Later, Step

MIN_SHIFT_PX = 0.3
"""Less than this is within the measurement's own error."""
MIN_LAYER_SHIFT_M = 0.2
"""Shadows move a plot's edge in an image. In the public wheat trial, DSMs seem up to 0.17 m off
the images that were made with them."""
AGREEING_M = 0.5
"""Flights that lie this near one another share a good georeference."""
MIN_LAYER_RESIDUALS = 2
"""A layer is moved only if its shift is this many times what the matches differ by."""


@dataclass(frozen=True)
class Aligned:
    """Layers as later steps take them. Each is an opened file, or a `Later` that gives one."""

    steps: list[Step]
    """The steps that measure their offsets."""
    images: dict[datetime.date, Any]
    """Each flight's image."""
    thermals: dict[datetime.date, Any]
    """The thermal images, of the flights that have one."""
    image_shifts: dict[datetime.date, Later]
    """How far each image is moved in all, as a `Shift` or None."""


@dataclass(frozen=True)
class Offset:
    """What was found of one raster's place."""

    shift: Shift | None
    """None if the georeference stands."""
    notes: list[str]
    """What the user is told."""
    warnings: list[str] = field(default_factory=list)
    """Those of the notes that need action."""


def align_flights(inputs: Inputs) -> Aligned:
    """The steps for the images and the thermal images, unless the season file turns them off.

    Args:
        inputs: The season's opened files.
    """
    images: dict[datetime.date, Any] = dict(inputs.images)
    thermals: dict[datetime.date, Any] = dict(inputs.thermals)
    if not inputs.season.register_dates:
        return Aligned([], images, thermals, {})
    steps = []
    offsets: dict[datetime.date, list[Step]] = {}
    groups: dict[datetime.date, list[datetime.date]] = {}  # flights that meet, by the first of them
    for date, anchor in inputs.coverage.anchors(inputs.parcel_date).items():
        offsets[date] = []
        if anchor:
            subject = f"offset of {date} to {anchor}"
            step, images[date] = _moved_on_to(
                images[anchor], images[date], f"Offset {date}", subject
            )
            steps.append(step)
            offsets[date].append(step)
        first = next((first for first, dates in groups.items() if anchor in dates), date)
        groups.setdefault(first, []).append(date)

    for first, dates in groups.items() if inputs.own_parcels else ():
        step = Step(
            f"Offset to the parcels {first}",
            offset_to_parcels,
            image=inputs.images[first],
            parcels=inputs.own_parcels,
            reading=inputs.parcel_reading,
            drawn_on=inputs.drawn_on and str(inputs.drawn_on),
            flights=Later(dict, [(str(date), Later(shift_in, *offsets[date])) for date in dates]),
        )
        steps.append(step)
        for date in dates:
            images[date] = Later(_corrected, images[date], inputs.images[first], step)
            offsets[date].append(step)
    for date, thermal in inputs.thermals.items():
        step, thermals[date] = align_layer(thermal, images[date], "thermal image", date)
        steps.append(step)
    shifts = {date: Later(shift_in, *own) for date, own in offsets.items()}
    return Aligned(steps, images, thermals, shifts)


def align_layer(layer: Measure, image: Any, what: str, date: datetime.date) -> tuple[Step, Later]:
    """The step that matches a user's file to its date's image, and the file as it is then moved.

    Args:
        layer: A thermal image, or canopy heights.
        image: The aligned image of its date, or a `Later` that gives it.
        what: What the layer is called in notes.
        date: The day of the flight.
    """
    return _moved_on_to(image, layer, f"Offset of the {what} {date}", layer_subject(what, date))


def layer_subject(what: str, date: datetime.date) -> str:
    """How notes name the offset of a flight's layer.

    Args:
        what: What the layer is called.
        date: The day of the flight.
    """
    return f"sideways offset of the {what} of {date} to its bands"


def measure_offset(
    moving: Layer,
    reference: Image,
    subject: str,
    fallback: Shift | None = None,
    runner: Runner = LOCAL,
) -> Offset:
    """The shift that puts a raster on an image, if it can be trusted and is worth making.

    Args:
        moving: The raster whose place is in doubt.
        reference: The image that it should lie on.
        subject: How the note names this offset.
        fallback: How its flight's bands were moved, if it was made from the same photographs.
        runner: Works on the patches that are matched.
    """
    try:
        shift = measure_shift(moving, reference, runner)
    except UntrustedMatch:
        outcome = "the bands' own was used" if fallback else "its georeference was trusted"
        notes = [f"The {subject} could not be measured, so {outcome}."]
        # A flight's other layers mostly lie on its bands, and bare land gives nothing to match.
        return Offset(fallback, notes, notes if isinstance(moving, Image) else [])
    measured = f"{subject.capitalize()}: {shift.east_m:+z.2f} m east, {shift.north_m:+z.2f} m north"
    if math.hypot(shift.east_m, shift.north_m) < _least_shift_m(moving, reference, shift):
        return Offset(None, [f"{measured}; too small to correct."])
    return Offset(shift, [f"{measured}; corrected."])


def offset_to_parcels(
    image: Image,
    parcels: Path,
    reading: dict[str, str | None],
    drawn_on: str | None,
    flights: dict[str, Shift | None],
    runner: Runner,
) -> Offset:
    """The shift that puts an image, and the flights that were matched to it, on the parcels.

    Args:
        image: The orthomosaic.
        parcels: Those that the user gave or edited.
        reading: How to read them.
        drawn_on: The date of the flight that they were drawn on, if that is known.
        flights: By date, how each flight was moved on to the image.
        runner: Works on the patches that are matched.
    """
    back = {date: _reversed(flights[date]) for date in sorted(flights)}
    # Otherwise the earliest of the flights that most others agree with is likeliest to lie right.
    places = np.array([(shift.east_m, shift.north_m) for shift in back.values()])
    agreeing = (cdist(places, places) <= AGREEING_M).sum(axis=1)
    likeliest = back.get(drawn_on or "") or list(back.values())[agreeing.argmax()]
    outlines = read_parcels(parcels, **reading).geometry
    shift = shift_on_to(image, outlines, [likeliest, *back.values()], runner)
    if not (shift.east_m or shift.north_m):
        return Offset(None, [])
    note = (
        f"The flights of {listed(list(flights))} were then moved {shift.east_m:+z.2f} m east and "
        f"{shift.north_m:+z.2f} m north, on to the parcels of {parcels.name}."
    )
    return Offset(shift, [note])


def shift_in(*offsets: dict[str, Any]) -> Shift | None:
    """The sum of the shifts of some `offsets`, from the plain data that the journal keeps."""
    shifts = [Shift(**offset["shift"]) for offset in offsets if offset["shift"]]
    if not shifts:
        return None
    east_m = sum(shift.east_m for shift in shifts)
    return replace(shifts[0], east_m=east_m, north_m=sum(shift.north_m for shift in shifts))


def _reversed(shift: Shift | None) -> Shift:
    shift = shift or Shift(0, 0, 0, 0)
    return replace(shift, east_m=-shift.east_m, north_m=-shift.north_m)


def _least_shift_m(moving: Layer, reference: Image, shift: Shift) -> float:
    if isinstance(moving, Image):
        return MIN_SHIFT_PX * moving.grid.pixel_m
    pixel_m = max(moving.grid.pixel_m, reference.grid.pixel_m)
    return max(MIN_SHIFT_PX * pixel_m, MIN_LAYER_SHIFT_M, MIN_LAYER_RESIDUALS * shift.residual_m)


def _moved_on_to(reference: Any, moving: Layer, name: str, subject: str) -> tuple[Step, Later]:
    step = Step(name, measure_offset, moving=moving, reference=reference, subject=subject)
    return step, Later(_corrected, moving, reference, step)


def _corrected(moving: Moved, reference: Image, offset: dict[str, Any]) -> Moved:
    shift = shift_in(offset)
    return shifted(moving, shift, reference) if shift else moving
