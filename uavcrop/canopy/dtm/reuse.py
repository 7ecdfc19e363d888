"""Stand a cloud on the terrain of another flight."""

from dataclasses import replace

import numpy as np

from uavcrop.canopy.coregister import Coregistration, coregister
from uavcrop.canopy.dtm.composite import crops_in_voids
from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.dtm.terrain import Terrain
from uavcrop.canopy.result import NoGroundError, reported
from uavcrop.io.points.cloud import Cloud
from uavcrop.io.rasters.measures import Measure
from uavcrop.runtime.errors import require


def reuse_terrain(
    own: Terrain, reference: Measure, cloud: Cloud, offset_m: float | None
) -> tuple[Terrain, dict[str, float]]:
    """The other terrain at this flight's height, and the fields of the result that tell of the fit.

    Where the other terrain ends, the flight's own is used. What either measured counts as seen.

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
    if offset_m is not None:
        fit, summary = Coregistration(offset_m), {"offset_m": offset_m}
    elif measured := coregister(own_levels, heights, own.seen, own.cell_m):
        fit, summary = measured, reported(measured, cloud, reference)
    else:
        raise NoGroundError(
            f"{cloud} shows no bare ground to match it to {reference}, as under a closed canopy. "
            "Give how far it lies above that terrain with --offset (0 if they share a datum)."
        )

    heights = fit.shifted(heights, own.cell_m) + fit.bias(heights.shape, own.cell_m)
    # A void is often a field whose crop was closed then, and it may be closed still.
    own_levels[crops_in_voids(heights, own_levels, own.cell_m)] = np.nan
    levels = np.where(np.isfinite(heights), heights, own_levels)
    unknown = own.unknown & np.isnan(heights)
    terrain = replace(own, height=fill_voids(levels), seen=np.isfinite(levels), unknown=unknown)
    return terrain, summary
