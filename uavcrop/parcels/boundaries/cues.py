"""What speaks for a border between two regions, and for a region being a field.

The network, SAM and the regions' shapes each speak for themselves. How much each is believed is
fitted, in `scorers.py`. These are the cues that helped on regions which the fit had not seen.
"""

import cv2
import numpy as np

from uavcrop.parcels.boundaries.evidence import LOOKS, Evidence
from uavcrop.parcels.boundaries.regions import Regions, on_cells

Cues = dict[str, np.ndarray]
"""By name, a number for each border or for each region."""

LEAST_SHARE = 0.01  # keeps the odds of a share finite
GRAIN_PX = 3  # what is finer than this is texture
MOSTLY = 0.7  # a mask holds a region if it covers this much of it


def rims_of(masks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """float32 of a tile's `shape`, from 0 to 1: higher where more of SAM's `masks` end."""
    square = np.ones((3, 3), np.uint8)
    ends = np.zeros(masks.shape[1:], np.float32)
    for mask in masks:
        ends += cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, square)
    return np.asarray(cv2.resize(1 - np.exp(-ends), shape[::-1], interpolation=cv2.INTER_LINEAR))


def measured(
    labels: np.ndarray, pixels: np.ndarray, evidence: Evidence, masks: np.ndarray, rims: np.ndarray
) -> Regions:
    """A tile's regions, with all the sums that the cues are made from.

    Args:
        labels: int32 (rows, cols).
        pixels: uint8 (rows, cols, 3).
        evidence: The network's.
        masks: SAM's, as bool (masks, cells, cells). There may be none.
        rims: Theirs, from `rims_of`.
    """
    green = np.ascontiguousarray(pixels[..., 1])
    grain = cv2.absdiff(green, cv2.GaussianBlur(green, (0, 0), GRAIN_PX)).astype(np.float32)
    cells = {
        "farmland": on_cells(evidence.farmland),
        "boundary": on_cells(evidence.boundary[None]),
        "grain": on_cells(grain[None]),
        "colour": on_cells(np.moveaxis(pixels, -1, 0).astype(np.float32)),
        "masks": masks,
    }
    is_seen = np.isfinite(evidence.other_boundaries)
    lines = {
        "boundary": evidence.boundary[None],
        "farmland": evidence.farmland[:1],
        "rims": rims[None],
        "other dates": np.where(is_seen, evidence.other_boundaries, 0),
        "seen on other dates": is_seen,
    }
    return Regions.of(labels, cells, lines)


def border_cues(regions: Regions) -> Cues:
    """For each border of the `regions`, what says whether a field ends there."""
    areas = regions.areas
    by_size = np.take_along_axis(regions.pairs, areas[regions.pairs].argsort(axis=1), axis=1)
    smaller, larger = by_size.T
    lengths = regions.along["pixels"]
    farmland = regions.mean_inside("farmland").mean(axis=1)[by_size]
    grain = np.log1p(regions.mean_inside("grain")[by_size, 0])
    in_smaller, in_larger = regions.mean_inside("masks")[by_size.T]
    return {
        "boundary": _odds(regions.mean_along("boundary")[:, 0]),
        "boundary inside the smaller": _odds(regions.mean_inside("boundary")[smaller, 0]),
        "farmland on it": _odds(regions.mean_along("farmland")[:, 0]),
        "farmland of the surer": _odds(farmland.max(axis=1)),
        "farmland differs": np.ptp(farmland, axis=1),
        "grain differs": np.ptp(grain, axis=1),
        "area of the smaller": np.log(areas[smaller]),
        "area of the larger": np.log(areas[larger]),
        "share of the smaller's rim": lengths / regions.perimeters[smaller],
        "length": np.log(lengths),
        "crookedness": _crookedness(regions),
        "SAM: rims": regions.mean_along("rims")[:, 0],
        "SAM: masks that part them": _how_many(np.abs(in_smaller - in_larger) > MOSTLY),
        "SAM: masks that hold both": _how_many(np.minimum(in_smaller, in_larger) > MOSTLY),
        "SAM: both fit a mask": _best_mask_iou(regions)[by_size].prod(axis=1),
    }


def region_cues(regions: Regions) -> Cues:
    """For each of the `regions`, what says whether it is a field, and a whole one."""
    areas = regions.areas
    inner = regions.pairs[:, 0] > 0  # nothing shows where the image ends

    def around(name: str) -> np.ndarray:
        ends = regions.pairs[inner].ravel()
        totals, lengths = (
            np.bincount(ends, regions.along[each][inner].ravel().repeat(2), len(regions))
            for each in (name, "pixels")
        )
        return np.asarray((totals + 1) / (lengths + 2))

    farmland = zip(LOOKS, _odds(regions.mean_inside("farmland")).T, strict=True)
    return {
        **{f"farmland in look {coarser}": odds for coarser, odds in farmland},
        "boundary inside": _odds(regions.mean_inside("boundary")[:, 0]),
        "boundary around": _odds(around("boundary")),
        "area": np.log(areas),
        "compactness": np.log(areas / regions.perimeters**2),
        "SAM: rims": around("rims"),
        "SAM: it fits a mask": _best_mask_iou(regions),
    }


def _odds(shares: np.ndarray) -> np.ndarray:
    """Their logarithm."""
    return np.asarray(np.log((shares + LEAST_SHARE) / (1 - shares + LEAST_SHARE)))


def _how_many(masks: np.ndarray) -> np.ndarray:
    """The logarithm of one more than the count in each row."""
    return np.asarray(np.log1p(masks.sum(axis=1)))


def _best_mask_iou(regions: Regions) -> np.ndarray:
    shared = regions.inside["masks"]
    unions = regions.areas[:, None] + shared[1:].sum(axis=0) - shared
    return np.asarray((shared / unions.clip(min=1)).max(axis=1, initial=0))


def _crookedness(regions: Regions) -> np.ndarray:
    """The logarithm of how far each border strays from a straight line, in pixels."""
    x, y, xx, yy, xy = regions.mean_along("moments").T
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    across = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    return np.asarray(np.log1p(np.sqrt(across.clip(min=0))))
