"""SAM's encoder in int8 against float32, with real weights: processor time, and the masks."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from benchmarks.masks import grid_points, mask_ious
from benchmarks.measure import public_data, row
from uavcrop.parcels.options import TILE_PX, SegmentOptions
from uavcrop.parcels.sam.checkpoints import load_sam
from uavcrop.parcels.sam.predictors import SamPredictor, locate_weights
from uavcrop.runtime.threads import one_torch_thread

SCENES = (
    "naip-fields/train/img/train01.jpg",
    "naip-fields/train/img/train10.jpg",
    "naip-fields/train/img/train19.jpg",
    "drone-fields/img/frame0626.jpg",
)
POINTS_PER_SIDE = 6


class Outcome(NamedTuple):
    """What one predictor made of one scene."""

    seconds: float
    """The processor time of the encoder."""
    logits: Tensor
    """(points, 3, 256, 256)."""


def run(folder: Path) -> None:
    """Print a row for each scene.

    Args:
        folder: Not used.
    """
    aerial = public_data("naip-fields")
    drone = public_data("drone-fields")
    if not (aerial and drone):
        return
    weights = locate_weights(SegmentOptions.model)
    exact = SamPredictor(load_sam(weights), torch.device("cpu"), torch.float32)
    rounded = SamPredictor(load_sam(weights), torch.device("cpu"), torch.int8)
    row("Scene", "float32", "int8", "Mean IoU of the masks", "Median", "Share above 0.9")
    for scene in SCENES:
        with Image.open(drone.parent / scene) as image:
            tile = np.asarray(image.resize((TILE_PX, TILE_PX)))
        reference = _outcome(exact, tile)
        found = _outcome(rounded, tile)
        ious = mask_ious(found.logits, reference.logits)
        row(
            Path(scene).stem,
            f"{reference.seconds:.1f} s",
            f"{found.seconds:.1f} s",
            f"{ious.mean():.3f}",
            f"{ious.median():.3f}",
            f"{(ious > 0.9).float().mean():.3f}",
        )


def _outcome(predictor: SamPredictor, tile: np.ndarray) -> Outcome:
    with one_torch_thread():
        start = time.process_time()
        [embedding] = predictor.embed_all([tile])
        seconds = time.process_time() - start
    batches = grid_points(POINTS_PER_SIDE).split(predictor.prompts_at_once)
    logits = [predictor.answer(embedding, points)[0] for points in batches]
    return Outcome(seconds, torch.cat(logits))
