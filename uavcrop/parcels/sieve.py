"""The sieve: what is too small or too narrow is no parcel of its own."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import label as connected_parts

from uavcrop.parcels.protocol import Labelling

SEAM_PX = 8  # SAM draws on cells of 4 pixels, so two masks leave a seam up to this wide

# These were chosen by trial on the NAIP training scenes.
MIN_LEFTOVER_WIDTH_PX = 13
LEFTOVER_AREAS = 4  # what no parcel claims must be this many minimum areas to be one
MIN_MEAN_WIDTH_SHARE = 0.8  # of the minimum width; a short shape's ends lower its mean depth


def sieve(raw: Labelling, valid: np.ndarray, min_area_px: float, min_width_px: float) -> Labelling:
    """Pool what is too small or narrow. A wide pool is a parcel, and the rest joins its neighbours.

    Narrow strips that lie side by side thus become one parcel, of quality 0.

    Args:
        raw: The segmenter's labels.
        valid: bool (rows, cols): where parcels may lie.
        min_area_px: The area of the smallest parcel, in pixels.
        min_width_px: The width of the narrowest, in pixels.
    """
    raw_labels = np.where(valid, raw.labels, 0)
    labels = _sound_parts(raw_labels, min_area_px, min_width_px)
    first_leftover = labels.max() + 1

    wide = _where_disc_fits((labels == 0) & valid, max(min_width_px, MIN_LEFTOVER_WIDTH_PX))
    _, pools, stats, _ = cv2.connectedComponentsWithStats(wide.view(np.uint8), connectivity=4)
    is_leftover = wide & (stats[:, cv2.CC_STAT_AREA] >= LEFTOVER_AREAS * min_area_px)[pools]
    labels[is_leftover] = pools[is_leftover] + first_leftover

    sizes = np.bincount(labels.ravel()).clip(min=1)
    quality, farmland = (
        np.bincount(labels.ravel(), rating[raw_labels].ravel()) / sizes
        for rating in (raw.quality, raw.farmland)
    )
    quality[first_leftover:] = 0
    is_other_land = (raw.farmland < 0.5)[raw_labels]  # banks and narrow tracks stay open
    return Labelling(_grown(labels, valid & ~is_other_land), quality, farmland)


def _sound_parts(labels: np.ndarray, min_area_px: float, min_width_px: float) -> np.ndarray:
    """A label for each connected part that is large and wide enough."""
    parts = connected_parts(labels, connectivity=1).astype(np.int32)
    is_kept = np.bincount(parts.ravel()) >= min_area_px
    for part, box in enumerate(ndimage.find_objects(parts), start=1):
        is_kept[part] = is_kept[part] and not _is_narrow(parts[box] == part, min_width_px)
    return np.where(is_kept[parts], parts, 0)


def _is_narrow(shape: np.ndarray, min_width_px: float) -> bool:
    """Whether a shape is a narrow strip, or a network of them."""
    distance = cv2.distanceTransform(np.pad(shape, 1).view(np.uint8), cv2.DIST_L2, 3)
    depths = distance[distance > 0] - 0.5  # from a pixel's centre to the edge
    greatest_width = 2 * depths.max() + 1
    # The mean depth of a strip is a quarter of its width, whatever its junctions measure.
    mean_width = 4 * depths.mean()
    is_narrow_on_average = mean_width < MIN_MEAN_WIDTH_SHARE * min_width_px - 1
    return bool(greatest_width < min_width_px or is_narrow_on_average)


def _grown(labels: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Unclaimed land that is open goes to the nearest parcel, as far as a seam reaches."""
    unclaimed = labels == 0
    if unclaimed.all() or not (unclaimed & is_open).any():
        return labels
    distance, nearest = cv2.distanceTransformWithLabels(
        unclaimed.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the claimed pixels from 1, row by row.
    return np.where(is_open & (distance <= SEAM_PX), labels[~unclaimed][nearest - 1], labels)


def _where_disc_fits(mask: np.ndarray, diameter_px: float) -> np.ndarray:
    """A morphological opening by distance transforms, whose cost is the same for any diameter."""
    radius_px = diameter_px / 2
    centres = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5) > radius_px
    to_centre = cv2.distanceTransform((~centres).view(np.uint8), cv2.DIST_L2, 5)
    return np.asarray(mask & (to_centre <= radius_px))
