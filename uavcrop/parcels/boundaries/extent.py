"""How far each field reaches. Banks, tracks and verges belong to no parcel."""

import cv2
import numpy as np
from scipy import ndimage

BANK_DROP = 0.5
"""A bank is this much less like farmland than its region's mean. So doubtful land has none."""
THIN_BANK_PX = 21
THIN_BANK_DROP = 0.24
"""The network blurs a thin bank, which therefore never drops as far."""
LEAST_BANK_PX = 300  # less is a pocket between fields that abut
NOTCH_PX = 4.0  # the spread of the blur that takes out notches and tails
LONE_FEATURE_M2 = 100  # a smaller tree or pylon stays in its field, as in the EU's parcel registers


def without_banks(
    labels: np.ndarray, farmland: np.ndarray, is_field: np.ndarray, pixel_m: float
) -> np.ndarray:
    """The labels, with 0 where a region's own land ends.

    Args:
        labels: int32 (rows, cols), with 0 where no parcel may lie.
        farmland: float32 (rows, cols): the network's, in its finest look.
        is_field: bool, by label.
        pixel_m: The side of a pixel, in metres.
    """
    sizes = np.bincount(labels.ravel()).clip(min=1)
    means = np.bincount(labels.ravel(), farmland.ravel()) / sizes
    drop = means.astype(np.float32)[labels] - farmland
    narrow = cv2.morphologyEx(farmland, cv2.MORPH_BLACKHAT, np.ones((THIN_BANK_PX,) * 2, np.uint8))
    is_bank = ((drop > BANK_DROP) | (np.minimum(drop, narrow) > THIN_BANK_DROP)) & (labels > 0)
    trimmed = np.where(is_bank, 0, labels)

    is_free = (is_bank | ~is_field[labels]) & (labels > 0)
    is_near_free = _blurred(is_free) > 0.1  # elsewhere fields abut, and must leave no gap
    drawn = np.where(is_near_free & is_field[labels], 0, trimmed)
    margin_px = round(2 * NOTCH_PX)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box and is_field[label]:
            box = tuple(
                slice(max(span.start - margin_px, 0), span.stop + margin_px) for span in box
            )
            field = _blurred(trimmed[box] == label) > 0.5
            field |= _pinholes(field, LONE_FEATURE_M2 / pixel_m**2) & is_free[box]
            drawn[box][field & (labels[box] > 0)] = label
    return np.where(_small_parts((drawn == 0) & (labels > 0), LEAST_BANK_PX), labels, drawn)


def _blurred(shape: np.ndarray) -> np.ndarray:
    """Cut at one half, this leaves a straight edge where it is, even that of a thin bank."""
    return np.asarray(cv2.GaussianBlur(shape.astype(np.float32), (0, 0), NOTCH_PX))


def _pinholes(field: np.ndarray, max_area_px: float) -> np.ndarray:
    outside = np.pad(~field, 1, constant_values=True).view(np.uint8)
    cv2.floodFill(outside, None, (0, 0), 0)
    return _small_parts(outside[1:-1, 1:-1] > 0, max_area_px)


def _small_parts(shape: np.ndarray, max_area_px: float) -> np.ndarray:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(shape.view(np.uint8), connectivity=4)
    return np.asarray(shape & (stats[:, cv2.CC_STAT_AREA] < max_area_px)[parts])
