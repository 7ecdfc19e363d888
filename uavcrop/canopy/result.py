"""What `chm` reports."""

import logging
from dataclasses import dataclass
from pathlib import Path

from uavcrop.canopy.coregister import Coregistration
from uavcrop.runtime.errors import InputError

log = logging.getLogger(__name__)

GIVE_A_TERRAIN = "Give a terrain from a flight over bare soil with --dtm."


class NoGroundError(InputError):
    """Nothing in a flight shows where the soil is, so its heights need a terrain from elsewhere."""


@dataclass(frozen=True)
class ChmResult:
    """The summary of a canopy height model. What does not apply to its source is None."""

    path: Path
    """The file written."""
    res_m: float
    """The side of its cells."""
    offset_m: float | None
    """Removed between the flight and a reused DTM."""
    ground: str | None = None
    """How a cloud's ground was known: `find`, `classified`, `corrected` or `pdal`."""
    ground_seen: float | None = None
    """The share of the cloud's area where this flight measured the ground."""
    points: int | None = None
    """The number of points in the cloud."""
    strays: int | None = None
    """How many of them were left out as noise."""
    density: float | None = None
    """Points per m² where there are points."""
    noise_m: float | None = None
    """The standard deviation of returns from bare ground."""
    ground_unknown: float | None = None
    """The share of the cloud's area that has no height, because its ground cannot be told."""
    tilt_m: float | None = None
    """How far the flight leant across the scene against a reused DTM. That is removed too."""
    dome_m: float | None = None
    """How far it bulged beyond that lean, which is also removed. A bowl is negative."""
    residual_m: float | None = None
    """The standard deviation of the bare ground about the DTM, once the two are co-registered."""
    sideways_m: float | None = None
    """How far the DTM was moved sideways to fit the flight."""


def reported(fit: Coregistration, flight: object, terrain: object) -> dict[str, float]:
    """Tell the user of the `fit` of a `flight` to a `terrain`, and return its summary."""
    if fit.sideways_m:
        log.info("%s is moved %.1f m sideways to fit.", terrain, fit.sideways_m)
    log.info(
        "%s is matched to %s on bare ground, by %s. The residual is %.3f m.",
        flight,
        terrain,
        fit,
        fit.residual_m,
    )
    return fit.summary
