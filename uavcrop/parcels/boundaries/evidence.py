"""Ask the boundary network about a tile, at the scales that suit its pixels."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uavcrop.learning.checkpoints import file_of
from uavcrop.parcels.boundaries.network import (
    BOUNDARY,
    FARMLAND,
    SHIPPED,
    STRIDE,
    BoundaryNetwork,
    from_checkpoint,
)
from uavcrop.parcels.protocol import DateImage, Memory, TileImage
from uavcrop.runtime.devices import device_of, mixed_precision, out_of_memory_as_error, pick_device
from uavcrop.runtime.options import Device

DETAIL_M = 0.5  # the pixel size of the finest look at drone imagery
LOOKS = (1, 2, 4)
"""How many times coarser than the finest each look is. Plots show in a fine one, and large patchy
fields in a coarse one."""

LEAST_CHANCE = 1e-4  # keeps logarithms finite, and one look from outvoting the rest
COLLAR_REACH_PX = 24  # in the finest look's pixels: it may take the edge of the data for a field's


class Evidence(NamedTuple):
    """What the network makes of a tile, from 0 to 1, as float32."""

    boundary: np.ndarray
    """(rows, cols): how surely a field ends there."""
    farmland: np.ndarray
    """(looks, rows, cols): how surely it is a field."""
    other_boundaries: np.ndarray
    """(other dates, rows, cols): their boundaries, with NaN where they did not see."""


def load_network(checkpoint: Path | None, device: Device) -> BoundaryNetwork:
    """The network, ready to answer. It is cached, so that a worker loads it once.

    Args:
        checkpoint: Its folder or its file. None is the shipped one.
        device: Where it is to run.
    """
    file = file_of(checkpoint or SHIPPED).absolute()
    changed_ns = file.stat().st_mtime_ns if file.is_file() else 0
    return _load(file, changed_ns, device)


def shrinkage(pixel_m: float, enlargement: float) -> float:
    """How many working pixels make one of the network's, in its finest look.

    Args:
        pixel_m: The working pixel size, in metres.
        enlargement: How many working pixels lie along one of the image's own.
    """
    return max(min(DETAIL_M / pixel_m, 2), enlargement / 2, 1)


def evidence_for(tile: TileImage, network: BoundaryNetwork) -> Evidence:
    """The network's answers for a tile.

    Args:
        tile: Its pixels.
        network: From `load_network`.
    """
    finest = shrinkage(tile.pixel_m, tile.enlargement)
    own, *others = tile.dates
    reach = np.ones((2 * round(COLLAR_REACH_PX * finest) + 1,) * 2, np.uint8)
    other_boundaries = np.empty((len(others), *tile.valid.shape), np.float32)
    with out_of_memory_as_error(device_of(network)):
        looks = answers(network, own, finest).cpu().numpy()
        for boundary, other in zip(other_boundaries, others, strict=True):
            boundary[:] = _in_all_looks(answers(network, other, finest)[BOUNDARY].cpu().numpy())
            boundary[cv2.erode(other.has_data.view(np.uint8), reach) == 0] = np.nan
    return Evidence(_in_all_looks(looks[BOUNDARY]), looks[FARMLAND], other_boundaries)


@torch.no_grad()
def answers(network: BoundaryNetwork, image: DateImage, finest: float) -> Tensor:
    """(outputs, looks, rows, cols), from 0 to 1, on the network's device.

    Args:
        network: From `load_network`.
        image: One date of a tile.
        finest: Its `shrinkage`.
    """
    device = device_of(network)
    pixels = with_gaps_filled(*image)
    side_px = len(pixels)
    looks = []
    for coarser in LOOKS:
        seen_px = max(round(side_px / (finest * coarser) / STRIDE), 1) * STRIDE
        shrunk = cv2.resize(pixels, (seen_px, seen_px), interpolation=cv2.INTER_AREA)
        rgb = torch.from_numpy(shrunk).to(device).permute(2, 0, 1)[None] / 255
        with mixed_precision(device):
            chances = network(rgb).sigmoid().clamp(min=LEAST_CHANCE).contiguous()
        looks.append(functional.interpolate(chances, (side_px, side_px), mode="bilinear")[0])
    return torch.stack(looks, dim=1)


def remembered_evidence(
    tile: TileImage, network: BoundaryNetwork, memory: Memory | None
) -> Evidence:
    """Like `evidence_for`, but the network is asked once in all the trials of a sweep.

    Args:
        tile: Its pixels.
        network: From `load_network`.
        memory: Where the answers are kept, or None if there will be no other trial.
    """
    kept = {} if memory is None else memory
    key = (Evidence, tile.key)
    if key not in kept:
        kept[key] = evidence_for(tile, network)
    evidence: Evidence = kept[key]
    return evidence


@lru_cache(maxsize=1)
def _load(file: Path, changed_ns: int, device: Device) -> BoundaryNetwork:
    """The file's time is part of the cache's key, since a program may train it again."""
    network = from_checkpoint(file).eval().requires_grad_(False)
    return network.to(pick_device(device))


def with_gaps_filled(pixels: np.ndarray, has_data: np.ndarray) -> np.ndarray:
    """The `pixels`, with their mean colour where not `has_data`. Black would blind the network."""
    if has_data.all():
        return pixels
    filled = pixels.copy()
    filled[~has_data] = cv2.mean(pixels, has_data.view(np.uint8))[:3]
    return filled


def _in_all_looks(looks: np.ndarray) -> np.ndarray:
    """The geometric mean of the `looks`, which is high only where all of them are.

    A coarse look thus rules out the patches within a field. Among small plots it sees boundaries
    everywhere, and leaves it to the fine look to say where they are.
    """
    return np.asarray(looks.prod(axis=0) ** (1 / len(looks)))
