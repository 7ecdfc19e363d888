"""Rank SAM's masks by the network's boundaries, and let their rims vote on where fields end.

All of it is sums over masks, on SAM's device. Neither their order nor the size of a batch matters.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

SURE_LOGIT = 1  # as in SAM's own stability score

# These were chosen by trial on six NAIP scenes that the network had not learnt from, the first
# site of the drone frames, and a synthetic season.
EDGE_SHARPNESS = 2  # the logits are multiplied by this
ON_BOUNDARY_POWER = 2
INNER_BOUNDARY_COST = 2
BEST_OF_THREE_POWER = 4
HALF_TRUSTED_RANK = 0.1  # where the masks' ranks add up to this, SAM gets half of its say
SAM_SAY = 0.5

TINY = 1e-12


class Thresholds(NamedTuple):
    """Which of SAM's masks may vote."""

    predicted_iou: float
    """SAM must rate a mask at least this high."""
    stability: float
    """The cells that it is sure of must be at least this share of those that it thinks possible."""


class Votes(NamedTuple):
    """Sums over masks, for each cell. A mask counts with its rank."""

    rims: Tensor
    """Of the masks that end there."""
    reach: Tensor
    """Of the masks that cover the cell or end there."""


class Jury:
    """Judges the masks of one tile.

    Args:
        boundary: (cells, cells): the network's boundaries, from 0 to 1.
        valid: bool (cells, cells): where parcels may lie.
        thresholds: Which masks may vote.
    """

    def __init__(self, boundary: Tensor, valid: Tensor, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        # A mask may well end a cell from the boundary, or where the farmland ends.
        self._good_ends = _grown(torch.where(valid, boundary, 1))
        self._firm_boundary = (boundary * valid) ** 2

    def votes(self, logits: Tensor, predicted_ious: Tensor) -> Votes:
        """The votes of some prompts' masks.

        Args:
            logits: (prompts, 3, cells, cells).
            predicted_ious: (prompts, 3): SAM's own rating of each mask.
        """
        logits = logits.float()
        masks = torch.sigmoid(EDGE_SHARPNESS * logits)
        reach = _grown(masks)
        cores = _shrunk(masks)
        rims = reach - cores
        ranks = self._own_ranks(logits, predicted_ious.float()) * self._fit(rims, _shrunk(cores))
        weights = _shared_by_best(ranks)[..., None, None]
        return Votes((weights * rims).sum(dim=(0, 1)), (weights * reach).sum(dim=(0, 1)))

    def _own_ranks(self, logits: Tensor, predicted_ious: Tensor) -> Tensor:
        """What SAM itself thinks of each mask, or 0 below the thresholds."""
        sure = (logits > SURE_LOGIT).sum(dim=(2, 3))
        possible = (logits > -SURE_LOGIT).sum(dim=(2, 3))
        stability = sure / possible.clamp(min=1)
        is_kept = stability >= self._thresholds.stability
        is_kept &= predicted_ious >= self._thresholds.predicted_iou
        return predicted_ious.clamp(0, 1) * stability * is_kept

    def _fit(self, rims: Tensor, insides: Tensor) -> Tensor:
        """From 0 to 1: a field's rim lies on a boundary, and no boundary runs through it."""
        rim_cells = rims.sum(dim=(2, 3)) + 1
        on_boundary = (rims * self._good_ends).sum(dim=(2, 3)) / rim_cells
        crossed = (insides * self._firm_boundary).sum(dim=(2, 3)) / rim_cells
        return on_boundary**ON_BOUNDARY_POWER * torch.exp(-INNER_BOUNDARY_COST * crossed)


def with_votes(boundary: Tensor, votes: Votes) -> Tensor:
    """The network's boundary, strengthened where good masks end and weakened where they run on.

    Args:
        boundary: (rows, cols), from 0 to 1.
        votes: Those of all the tile's masks.
    """
    ending = votes.rims / (votes.reach + TINY)
    say = SAM_SAY * votes.reach / (votes.reach + HALF_TRUSTED_RANK)
    on_cells = torch.stack([ending, say])[None]
    ending, say = functional.interpolate(on_cells, boundary.shape, mode="bilinear")[0]
    return torch.lerp(boundary, ending, say)


def _shared_by_best(ranks: Tensor) -> Tensor:
    """A prompt has one vote, worth its best mask's rank. The best masks get nearly all of it."""
    powers = ranks**BEST_OF_THREE_POWER
    return ranks.amax(dim=1, keepdim=True) * powers / (powers.sum(dim=1, keepdim=True) + TINY)


def _grown(values: Tensor) -> Tensor:
    """The maximum of each 3×3 cells. On a processor, `max_pool2d` takes several times as long."""
    for axis in (-1, -2):
        steps = values.shape[axis] - 1
        pairs = torch.maximum(values.narrow(axis, 0, steps), values.narrow(axis, 1, steps))
        before = torch.cat([pairs.narrow(axis, 0, 1), pairs], dim=axis)
        after = torch.cat([pairs, pairs.narrow(axis, -1, 1)], dim=axis)
        values = torch.maximum(before, after)
    return values


def _shrunk(values: Tensor) -> Tensor:
    return -_grown(-values)
