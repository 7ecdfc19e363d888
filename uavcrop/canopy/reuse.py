"""Stand a cloud on the terrain of another flight."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from uavcrop.canopy.bridge import bridge
from uavcrop.canopy.lowest_ground import crops_in_gaps
from uavcrop.canopy.result import NoGroundError
from uavcrop.canopy.terrain import Terrain
from uavcrop.canopy.tie.fit import Tie
from uavcrop.canopy.tie.measure import tie_ground
from uavcrop.canopy.tie.overlay import Overlay
from uavcrop.canopy.tie.slide import slid
from uavcrop.io.points.cloud import Cloud
from uavcrop.io.rasters.measures import Measure
from uavcrop.runtime.errors import require

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Footing:
    """The terrain that a cloud's heights are measured from."""

    terrain: Terrain
    """At the cloud's own height, with its gaps bridged."""
    known: np.ndarray
    """The cells whose ground this flight or another measured."""
    fit: dict[str, Any]
    """The fields of the result that tell how another flight's terrain was tied."""


def reuse_terrain(
    own: Terrain, reference: Measure, cloud: Cloud, offset_m: float | None
) -> Footing:
    """The other terrain at this flight's height, and this flight's own where the other ends.

    Args:
        own: The ground that this flight saw.
        reference: The other flight's terrain, in metres.
        cloud: This flight.
        offset_m: How far this flight lies above the terrain. With None, it is measured.
    """
    grid = cloud.placed(own.grid)
    reference.raster.require_overlap(grid, cloud)
    heights = reference.read(grid) - np.float32(own.origin[2])
    require(
        (np.isfinite(heights) & own.covered).any(),
        f"{reference} shares no ground with {cloud}. Check that both show one site.",
    )
    own_levels = np.where(own.seen, own.height, np.nan)
    fit = {"offset_m": offset_m}
    if offset_m is None:
        # A terrain that lies half a metre aside would turn every riser into a hedge.
        _, slide = slid(Overlay.of_ground(own_levels, heights, own.cell_m))
        if slide.length_m:
            log.info("%s is moved %.1f m sideways to fit.", reference, slide.length_m)
        heights = slide.applied_to(heights, own.cell_m)
        tie = _measured_tie(tie_ground(own_levels, heights, own.cell_m), reference, cloud)
        fit = {
            "offset_m": tie.offset_m,
            "tilt_m": tie.tilt_m,
            "dome_m": tie.dome_m,
            "residual_m": tie.residual_m,
            "sideways_m": slide.length_m,
        }
    else:
        tie = Tie.level(offset_m)

    has_height = np.isfinite(heights)
    lifted = heights + tie.on(heights.shape, own.cell_m)
    # A gap is often a field whose crop was closed then, and it may be closed still.
    own_levels[crops_in_gaps(lifted, own_levels, own.cell_m)] = np.nan
    levels = np.where(has_height, lifted, own_levels)
    terrain = replace(own, height=bridge(levels), unknown=own.unknown & ~has_height)
    return Footing(terrain, np.isfinite(levels), fit)


def _measured_tie(tie: Tie | None, reference: Measure, cloud: Cloud) -> Tie:
    if tie is None:
        raise NoGroundError(
            f"{cloud} shows no bare ground to tie it to {reference}, as under a closed canopy. "
            "Give how far it lies above that terrain with --offset (0 if they share a datum)."
        )
    log.info(
        "%s is tied to %s on the ground that both show, by %s. The residual is %.3f m.",
        cloud,
        reference,
        tie,
        tie.residual_m,
    )
    return tie
