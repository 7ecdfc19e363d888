"""What the boundary network is trained for."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.utils.data import default_collate

from uavcrop.parcels.boundaries.examples import Examples
from uavcrop.parcels.boundaries.network import BOUNDARY, FARMLAND
from uavcrop.runtime.devices import device_of

# Judgements.
BOUNDARY_LOSS_WEIGHT = 2
EDGE_WEIGHT = 4  # how much more the farmland counts near an edge, where it decides a field's area
DICE_SMOOTHING_PX = 500  # so that a view with no boundary has a score
SCORED_VIEWS = 16


@dataclass(frozen=True)
class FindFields:
    """An `Objective`: cross-entropy on both outputs, and Dice on the boundary, which is thin."""

    examples: Examples
    """What is learnt from."""
    metric: str = "fit"

    def loss(self, network: Any, batch: dict[str, Tensor]) -> Tensor:
        """See `Objective.loss`."""
        logits = network(batch["rgb"])
        boundary = logits[:, BOUNDARY]
        target = batch["boundary"]
        weights = batch["boundary_weights"]
        farmland_weights = batch["is_known"] * (1 + EDGE_WEIGHT * target)
        return (
            BOUNDARY_LOSS_WEIGHT * cross_entropy(boundary, target, weights)
            + (1 - _dice(boundary.sigmoid(), target, weights))
            + cross_entropy(logits[:, FARMLAND], batch["farmland"], farmland_weights) / 2
        )

    def score(self, network: Any) -> float:
        """How well it fits views like those it learns from. That is no validation."""
        batch = default_collate([self.examples[number] for number in range(SCORED_VIEWS)])
        device = device_of(network)
        return -float(self.loss(network, {name: layer.to(device) for name, layer in batch.items()}))


def _dice(predicted: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """The mean over views, so that one of large fields counts as much as one of many plots."""
    shared = (predicted * target * weights).sum(dim=(1, 2))
    total = ((predicted + target) * weights).sum(dim=(1, 2))
    return ((2 * shared + DICE_SMOOTHING_PX) / (total + DICE_SMOOTHING_PX)).mean()
