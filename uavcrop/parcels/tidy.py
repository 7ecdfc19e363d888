"""Turn a tile's raw labels into a partition worth calling parcels."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import label as connected_parts

SEAM_PX = 8  # SAM draws on a grid of 4 pixels, so it leaves seams up to this wide
MIN_LEFTOVER_PX = 13
LEFTOVER_AREAS = 4  # what no mask claims must be this many minimum areas to be a parcel
STRIP_SHARE = 0.8


def is_narrow(shape: np.ndarray, min_width: float) -> bool:
    """Whether the shape, in pixels, is a strip or a network of strips narrower than `min_width`."""
    depth = cv2.distanceTransform(np.pad(shape, 1).view(np.uint8), cv2.DIST_L2, 3)
    inside = depth[depth > 0] - 0.5
    # The mean depth of a strip is a quarter of its width, whatever its junctions measure.
    return bool(2 * inside.max() + 1 < min_width or 4 * inside.mean() < STRIP_SHARE * min_width - 1)


def tidy(
    labels: np.ndarray,
    quality: np.ndarray,
    valid: np.ndarray,
    min_area_px: float,
    min_width_px: float,
) -> tuple[np.ndarray, np.ndarray]:
    """New labels and their quality. Strips too narrow to stand alone, and land that no mask
    claimed, become parcels of quality 0 where together they are wide enough."""
    parts = connected_parts(np.where(valid, labels, 0), connectivity=1).astype(np.int32)
    kept = np.bincount(parts.ravel()) >= min_area_px
    part_quality = np.zeros(len(kept))
    for part, box in enumerate(ndimage.find_objects(parts), 1):
        if kept[part]:
            shape = parts[box] == part
            kept[part], part_quality[part] = (
                not is_narrow(shape, min_width_px),
                quality[labels[box][shape][0]],
            )
    parts[~kept[parts]] = 0
    wide = _opened((parts == 0) & valid, max(min_width_px, MIN_LEFTOVER_PX))
    count, leftovers, stats, _ = cv2.connectedComponentsWithStats(
        wide.view(np.uint8), connectivity=4
    )
    large = wide & (stats[:, cv2.CC_STAT_AREA] >= LEFTOVER_AREAS * min_area_px)[leftovers]
    parts[large] = leftovers[large] + len(kept)
    return _grown(parts, valid, LEFTOVER_AREAS * min_area_px), np.r_[part_quality, np.zeros(count)]


def _opened(mask: np.ndarray, width: float) -> np.ndarray:
    """Where a disc of this width fits."""
    centres = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5) > width / 2
    return np.asarray(
        mask & (cv2.distanceTransform((~centres).view(np.uint8), cv2.DIST_L2, 5) <= width / 2)
    )


def _grown(labels: np.ndarray, valid: np.ndarray, pocket_px: float) -> np.ndarray:
    """Seams and small pockets go to the nearest parcel. Tracks keep their whole width."""
    if not labels.any():
        return labels
    distance, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    wide = valid & _opened((labels == 0) & valid, SEAM_PX)
    _, gaps, stats, _ = cv2.connectedComponentsWithStats(wide.view(np.uint8), connectivity=8)
    open_land = wide & (stats[:, cv2.CC_STAT_AREA] >= pocket_px)[gaps]
    too_far = distance > np.where(wide, pocket_px**0.5 / 2, SEAM_PX)
    return np.where(valid & ~open_land & ~too_far, labels[*nearest], 0)
