"""The steps that move every flight on to the one that the parcels come from.

Each image is matched to that flight's image. Thermal images and heights are then matched to the
image of their own date, which shows the same crops.
"""

import datetime
import math
from dataclasses import dataclass
from typing import Any

from uavcrop.io.imagery.image import Image
from uavcrop.io.rasters.measures import Measure
from uavcrop.register.matching import Layer, Moved, Shift, UntrustedMatch, measure_shift, shifted
from uavcrop.runtime.runner import LOCAL, Runner
from uavcrop.season.checks import Inputs
from uavcrop.season.step import Later, Step

MIN_SHIFT_PX = 0.3
"""Less than this is within the measurement's own error."""
MIN_LAYER_SHIFT_M = 0.2
"""Shadows move a plot's edge in an image. In the public wheat trial, DSMs seem up to 0.17 m off
the images that were made with them."""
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
    image_offsets: dict[datetime.date, Step]
    """The step that measured each image's `Offset`, if one did."""


@dataclass(frozen=True)
class Offset:
    """What was found of one raster's place."""

    shift: Shift | None
    """None if the georeference stands."""
    notes: list[str]
    """What the user is told."""


def align_flights(inputs: Inputs) -> Aligned:
    """The steps for the images and the thermal images, unless the season file turns them off.

    Args:
        inputs: The season's opened files.
    """
    images: dict[datetime.date, Any] = dict(inputs.images)
    thermals: dict[datetime.date, Any] = dict(inputs.thermals)
    if not inputs.season.register_dates:
        return Aligned([], images, thermals, {})
    reference = inputs.images[inputs.parcel_date]
    offsets = {}
    for date, image in inputs.images.items():
        if date != inputs.parcel_date:
            subject = f"offset of {date} to {inputs.parcel_date}"
            offsets[date], images[date] = _moved_on_to(reference, image, f"Offset {date}", subject)
    steps = list(offsets.values())
    for date, thermal in inputs.thermals.items():
        step, thermals[date] = align_layer(thermal, images[date], "thermal image", date)
        steps.append(step)
    return Aligned(steps, images, thermals, offsets)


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
        return Offset(fallback, [f"The {subject} could not be measured, so {outcome}."])
    measured = f"{subject.capitalize()}: {shift.east_m:+z.2f} m east, {shift.north_m:+z.2f} m north"
    if math.hypot(shift.east_m, shift.north_m) < _least_shift_m(moving, reference, shift):
        return Offset(None, [f"{measured}; too small to correct."])
    return Offset(shift, [f"{measured}; corrected."])


def shift_in(offset: dict[str, Any] | None) -> Shift | None:
    """The shift of an `Offset`, from the plain data that the journal keeps of it.

    Args:
        offset: That step's result, or None if there was no such step.
    """
    return Shift(**offset["shift"]) if offset and offset["shift"] else None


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
