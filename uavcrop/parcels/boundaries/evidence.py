"""Ask the boundary network about a tile, at the scales that suit its pixels."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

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
from uavcrop.runtime.training.checkpoints import file_of

# Chosen by trial, as the model card says.
DETAIL_M = 0.5
SCALE_WEIGHTS = {1: 0.4, 2: 0.4, 4: 0.2}
"""By how many times coarser than the finest a look is."""

LEAST_CHANCE = 1e-4  # keeps logarithms finite, and one look from outvoting the rest
COLLAR_REACH_PX = 6  # in the network's pixels: it may take the edge of the data for a field's


class Evidence(NamedTuple):
    """What the network makes of a tile, from 0 to 1, on the network's device."""

    boundaries: Tensor
    """(dates, rows, cols): how surely a field ends there. The tile's own date is the first."""
    farmland: Tensor
    """(rows, cols): how surely it is a field, on any date."""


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


@torch.no_grad()
def evidence_for(tile: TileImage, network: BoundaryNetwork) -> Evidence:
    """The network's answers for each date, each from looks at several scales.

    Args:
        tile: Its pixels.
        network: From `load_network`.
    """
    finest = shrinkage(tile.pixel_m, tile.enlargement)
    device = device_of(network)
    own, *others = tile.dates
    with out_of_memory_as_error(device):
        answers = [_answer(network, _filled(own), finest)]
        for other in others:
            reach_px = round(COLLAR_REACH_PX * finest * max(SCALE_WEIGHTS))
            square = np.ones((2 * reach_px + 1, 2 * reach_px + 1), np.uint8)
            is_well_seen = cv2.erode(other.has_data.view(np.uint8), square)
            answer = _answer(network, _filled(other), finest)
            answers.append(answer * torch.from_numpy(is_well_seen).to(device))
        by_date = torch.stack(answers)
        return Evidence(by_date[:, BOUNDARY], by_date[:, FARMLAND].amax(dim=0))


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
    return network.to(pick_device(device)).to(memory_format=torch.channels_last)


def _filled(image: DateImage) -> np.ndarray:
    """Gaps get the mean colour. A wide black collar blinds the network to the fields beside it."""
    pixels, has_data = image
    if has_data.all():
        return pixels
    mean_colour = pixels[has_data].mean(axis=0).astype(np.uint8)
    return np.where(has_data[..., None], pixels, mean_colour)


def _answer(network: BoundaryNetwork, pixels: np.ndarray, finest: float) -> Tensor:
    """The geometric mean of the looks, so that a boundary must show in all of them.

    A coarse look thus rules out the patches within a field. Among small plots it sees boundaries
    everywhere, and leaves it to the fine look to say where they are.
    """
    device = device_of(network)
    side_px = len(pixels)
    logarithms = torch.zeros(2, side_px, side_px, device=device)
    for scale, weight in SCALE_WEIGHTS.items():
        seen_px = max(round(side_px / (finest * scale) / STRIDE), 1) * STRIDE
        shrunk = cv2.resize(pixels, (seen_px, seen_px), interpolation=cv2.INTER_AREA)
        rgb = torch.from_numpy(shrunk).to(device).permute(2, 0, 1)[None] / 255
        with mixed_precision(device):
            chances = network(rgb).sigmoid()
        chances = functional.interpolate(chances, (side_px, side_px), mode="bilinear")[0]
        logarithms += weight * chances.clamp(min=LEAST_CHANCE).log()
    return logarithms.exp()
