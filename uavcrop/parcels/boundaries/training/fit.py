"""The loss of the boundary network, and its training run."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset

from uavcrop.parcels.boundaries.network import BOUNDARY, FARMLAND, BoundaryNetwork
from uavcrop.parcels.boundaries.training.options import ViewOptions
from uavcrop.parcels.boundaries.training.views import LabelledScene, ViewMaker, Views
from uavcrop.runtime.training.history import History
from uavcrop.runtime.training.loop import Trainer
from uavcrop.runtime.training.options import Recipe

# Judgements. Outlines are drawn only round fields, so the lack of one elsewhere says little.
OTHER_LAND_WEIGHT = 0.25
FARMLAND_LOSS_WEIGHT = 0.5
DICE_SMOOTHING_PX = 500  # so that a view with no boundary has a score
VIEWS_PER_PLAN = 50


class _ViewNumbers(Dataset[int]):
    """The loader only counts, since the views are made on the network's device."""

    def __getitem__(self, number: int) -> int:
        return number


class _Objective:
    """Cross-entropy on both outputs, and Dice on the boundary, which is thin."""

    metric = "boundary_dice"

    def __init__(self, maker: ViewMaker, recipe: Recipe) -> None:
        self._maker = maker
        self._batch_size = recipe.batch_size

    def loss(self, network: Any, batch: Tensor) -> Tensor:
        views = self._maker.batch(int(batch[0]), len(batch))
        logits = network(views.rgb)
        boundary = logits[:, BOUNDARY, None]
        target, weights = boundary_target(views)
        is_field = (views.fields > 0).float()
        farmland_loss = functional.binary_cross_entropy_with_logits(
            logits[:, FARMLAND, None], is_field, views.is_known.float()
        )
        boundary_loss = functional.binary_cross_entropy_with_logits(boundary, target, weights)
        dice_loss = 1 - _dice(boundary.sigmoid(), target, weights)
        return 2 * boundary_loss + dice_loss + FARMLAND_LOSS_WEIGHT * farmland_loss

    def score(self, network: Any) -> float:
        """How well it fits views like those it learns from. That is no validation."""
        views = self._maker.batch(0, self._batch_size)
        boundary = network(views.rgb)[:, BOUNDARY, None].sigmoid()
        return float(_dice(boundary, *boundary_target(views)))


def fit(
    network: BoundaryNetwork,
    scenes: Sequence[LabelledScene],
    trainer: Trainer,
    recipe: Recipe,
    options: ViewOptions,
) -> History:
    """Train a network in place.

    Args:
        network: New or already trained.
        scenes: What it learns from, beside made-up land.
        trainer: The run, which has begun.
        recipe: The trainer's recipe.
        options: The size and the mix of the views.
    """
    plans = recipe.steps * recipe.batch_size // VIEWS_PER_PLAN + 1
    maker = ViewMaker(scenes, options, plans, recipe.seed, trainer.device)
    network.to(memory_format=torch.channels_last)
    return trainer.fit(network, _ViewNumbers(), _Objective(maker, recipe))


def boundary_target(views: Views) -> tuple[Tensor, Tensor]:
    """1 within two pixels of a field's edge and 0 elsewhere; and how much each pixel counts.

    Args:
        views: A batch.
    """
    highest = _highest_nearby(views.fields)
    lowest = -_highest_nearby(-views.fields)
    is_near_unknown = _highest_nearby((~views.is_known).float()) > 0
    weights = torch.where(highest > 0, 1, OTHER_LAND_WEIGHT) * ~is_near_unknown
    return (highest != lowest).float(), weights


def _highest_nearby(values: Tensor) -> Tensor:
    """The maximum over a disc of two pixels' radius, as a square followed by a cross."""
    square = functional.max_pool2d(values, 3, stride=1, padding=1)
    upright = functional.max_pool2d(square, (3, 1), stride=1, padding=(1, 0))
    level = functional.max_pool2d(square, (1, 3), stride=1, padding=(0, 1))
    return torch.maximum(upright, level)


def _dice(predicted: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """The mean over views, so that one of large fields counts as much as one of many plots."""
    shared = (predicted * target * weights).sum(dim=(1, 2, 3))
    total = ((predicted + target) * weights).sum(dim=(1, 2, 3))
    return ((2 * shared + DICE_SMOOTHING_PX) / (total + DICE_SMOOTHING_PX)).mean()
