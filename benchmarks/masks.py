"""How alike two networks' masks are."""

import torch
from torch import Tensor


def grid_points(per_side: int, tile_px: int = 1024) -> Tensor:
    """Evenly spread prompts (points, 2), in pixels.

    Args:
        per_side: How many points lie along a side of the tile.
        tile_px: The side of the tile, in pixels.
    """
    lines = (torch.arange(per_side) + 0.5) * tile_px / per_side
    return torch.cartesian_prod(lines, lines)


def mask_ious(logits: Tensor, reference: Tensor) -> Tensor:
    """The IoU of each mask with its counterpart. Two empty masks agree fully.

    Args:
        logits: (..., rows, cols), above zero within a mask.
        reference: The same, from another network.
    """
    inside = logits.cpu() > 0
    inside_reference = reference.cpu() > 0
    shared = (inside & inside_reference).sum(dim=(-2, -1))
    either = (inside | inside_reference).sum(dim=(-2, -1))
    return torch.where(either > 0, shared / either, 1.0)
