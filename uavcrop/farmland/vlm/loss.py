"""What training lowers: the language model's loss, and two losses of the mask."""

import torch
from torch import Tensor
from torch.nn import functional

from uavcrop.farmland.vlm.kinds import IGNORE, OTHER_LAND, UNLABELLED, Kinds
from uavcrop.farmland.vlm.meaning import IS_UNDERSTOOD
from uavcrop.farmland.vlm.model import Prediction

# From section 4.2 of the paper.
LANGUAGE_WEIGHT = 1.0
BCE_WEIGHT = 2.0
DICE_WEIGHT = 0.5

DICE_SMOOTHING = 1  # in pixels, so that a batch with no farmland has a loss too
LEAST_CHANCE = 1e-6  # keeps a logarithm finite


def training_loss(prediction: Prediction, target: Tensor) -> Tensor:
    """The weighted sum, over the labelled pixels of a batch.

    Args:
        prediction: The model's answer.
        target: (batch, rows, cols): 1 for what was asked for, 0 for the rest, or IGNORE.
    """
    is_labelled = (target != IGNORE).float()
    truth = (target == 1).float()
    logits = prediction.logits.float()

    bce_sum = functional.binary_cross_entropy_with_logits(
        logits, truth, weight=is_labelled, reduction="sum"
    )
    bce = bce_sum / is_labelled.sum().clamp(min=1)

    probability = logits.sigmoid() * is_labelled
    overlap = (probability * truth).sum()
    both_areas = probability.sum() + truth.sum()
    dice = 1 - (2 * overlap + DICE_SMOOTHING) / (both_areas + DICE_SMOOTHING)

    return LANGUAGE_WEIGHT * prediction.language_loss + BCE_WEIGHT * bce + DICE_WEIGHT * dice


def kinds_loss(prediction: Prediction, land: Tensor, text: Tensor, kinds: Kinds) -> Tensor:
    """What a model with kinds lowers too: its errors in each patch's kind and in its confidence.

    A mask teaches one kind at a time, and this teaches the image's features all of them at once.

    Args:
        prediction: The model's answer.
        land: (batch, rows, cols): what each pixel may be.
        text: (batch, channels): the text embeddings.
        kinds: The model's.
    """
    assert prediction.land_logits is not None
    patch_px = land.shape[-1] // prediction.land_logits.shape[-1]
    land = land[:, patch_px // 2 :: patch_px, patch_px // 2 :: patch_px]
    may_be = [land == OTHER_LAND, *((land & bit) != 0 for bit in kinds.bits_with_rest)]
    chances = prediction.land_logits.float().log_softmax(dim=1)
    of_label = chances.masked_fill(~torch.stack(may_be, dim=1), -torch.inf).logsumexp(dim=1)
    is_labelled = land != UNLABELLED
    loss = -(of_label * is_labelled).sum() / is_labelled.sum().clamp(min=1)
    if prediction.confidence is None:
        return loss
    is_understood = (text[:, IS_UNDERSTOOD] > 0).float()
    trust = prediction.confidence.float().logit(LEAST_CHANCE)
    return loss + functional.binary_cross_entropy_with_logits(trust, is_understood)
