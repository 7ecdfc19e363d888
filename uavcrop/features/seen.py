"""How much of each parcel a flight saw."""

import cv2
import numpy as np
import shapely

from uavcrop.geo.grid import Grid

SEEN = "seen"
"""The name of the layer that is 1 where the image shows the land, and 0 where it does not."""
HEIGHT = "height"
"""The name of the extra raster that holds canopy heights."""
HEIGHT_SEEN = "height_seen"
"""The name of the same kind of layer for that raster."""
SPECK_PX = 9  # a narrower gap is a shadow or a glint that was stored as no data, within a field
SPECK = np.ones((SPECK_PX, SPECK_PX), np.uint8)


def seen_pixels(band: np.ndarray) -> np.ndarray:
    """The layer SEEN for a `band` that has NaN in its gaps, and a halo of SPECK_PX or more."""
    is_seen = np.isfinite(band).view(np.uint8)
    if not is_seen.all():
        is_seen = cv2.morphologyEx(is_seen, cv2.MORPH_CLOSE, SPECK)
    return np.asarray(is_seen, np.float32)


def shares_within(zones: np.ndarray, grid: Grid) -> np.ndarray:
    """The part of each of the `zones`, in pixel coordinates, that lies on the `grid` at all."""
    frame = shapely.box(0, 0, grid.width, grid.height)
    shares = np.ones(len(zones))
    reaches_out = ~shapely.covers(frame, zones) & ~shapely.is_empty(zones)
    outer = shapely.make_valid(zones[reaches_out])
    shares[reaches_out] = shapely.area(shapely.intersection(outer, frame)) / shapely.area(outer)
    return shares
