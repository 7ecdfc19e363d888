"""Seeded stand-ins for weights and imagery."""

import copy
from functools import cache

import numpy as np
import torch
from segment_anything import sam_model_registry
from segment_anything.modeling import MaskDecoder, Sam

from uavcrop.parcels.options import TILE_PX
from uavcrop.parcels.sam.sam2 import Sam2

FIELDS_PER_SIDE = 8
NOISE = 12  # in grey levels
POSITION_SPREAD = 0.02  # the usual start of a transformer's weights
# With these, random masks are sure and well rated enough to count in the default method.
LOGIT_GAIN = 200
PREDICTED_IOU = 0.9
HIERA_TINY = {
    "blocks_per_stage": [1, 2, 7, 2],
    "embed_dim_per_stage": [96, 192, 384, 768],
    "num_attention_heads_per_stage": [1, 2, 4, 8],
    "window_size_per_stage": [8, 4, 14, 7],
    "global_attention_blocks": [5, 7, 9],
    "window_positional_embedding_background_size": [7, 7],
}


def random_sam() -> Sam:
    """A ViT-B SAM of the caller's own, on the CPU. Its weights are the same every time."""
    return copy.deepcopy(_seeded_sam())


def random_sam2() -> Sam2:
    """Likewise, a SAM 2.1 of the default's size."""
    torch.manual_seed(0)
    sam = Sam2(HIERA_TINY).eval().requires_grad_(False)
    _make_sure(sam.mask_decoder)
    return sam


def grid_points(per_side: int) -> torch.Tensor:
    """Evenly spread prompts (points, 2), in pixels, with so many `per_side` of a tile."""
    lines = (torch.arange(per_side) + 0.5) * TILE_PX / per_side
    return torch.cartesian_prod(lines, lines)


def random_tiles(count: int) -> list[np.ndarray]:
    """uint8 (1024, 1024, 3): square fields of random colours, with noise.

    Args:
        count: How many. A longer list starts with the same tiles.
    """
    random = np.random.default_rng(0)
    field_px = TILE_PX // FIELDS_PER_SIDE
    tiles = []
    for _ in range(count):
        colours = random.integers(256 - NOISE, size=(FIELDS_PER_SIDE, FIELDS_PER_SIDE, 3))
        fields = colours.repeat(field_px, axis=0).repeat(field_px, axis=1)
        tiles.append((fields + random.integers(NOISE, size=fields.shape)).astype(np.uint8))
    return tiles


@cache
def _seeded_sam() -> Sam:
    torch.manual_seed(0)
    sam = sam_model_registry["vit_b"]().eval().requires_grad_(False)
    for name, parameter in sam.image_encoder.named_parameters():
        if "pos" in name:  # these start as zeros, which would hide a mistake
            parameter.normal_(std=POSITION_SPREAD)
    _make_sure(sam.mask_decoder)
    return sam


def _make_sure(decoder: MaskDecoder) -> None:
    for network in decoder.output_hypernetworks_mlps:
        for parameter in network.layers[-1].parameters():
            parameter *= LOGIT_GAIN
    decoder.iou_prediction_head.layers[-1].bias.fill_(PREDICTED_IOU)
