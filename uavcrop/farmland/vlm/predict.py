"""The probability of what each prompt asks for, over a grid of any size, from overlapping tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import PLAIN_PROMPT
from uavcrop.farmland.vlm.words import embedded
from uavcrop.geo.grid import Grid
from uavcrop.geo.overlapping import Blend
from uavcrop.io.imagery.picture import Picture
from uavcrop.learning.views import read_tile
from uavcrop.runtime.devices import device_of, mixed_precision
from uavcrop.runtime.progress import Progress, silent, tracked


@dataclass(frozen=True)
class Probabilities:
    """What the model makes of a whole scene."""

    values: np.ndarray
    """float32 (prompts, rows, cols) from 0 to 1. It is 0 where no tile had data."""
    confidence: float | None
    """UGAA's, averaged over the tiles and prompts. None for a model without UGAA."""


def channels_first(rgb: np.ndarray) -> Tensor:
    """A tile as the tensor (3, rows, cols).

    Args:
        rgb: uint8 (rows, cols, 3).
    """
    return torch.from_numpy(rgb).permute(2, 0, 1)


@torch.no_grad()
def predict(
    model: UgffVlm,
    picture: Picture,
    grid: Grid,
    prompts: Sequence[str] = (PLAIN_PROMPT,),
    progress: Progress = silent,
) -> Probabilities:
    """Run the model on every tile that has data, and blend the answers.

    Args:
        model: In evaluation mode.
        picture: The image.
        grid: The ground to cover, at the model's resolution.
        prompts: Each is all that the language model is to read for one answer.
        progress: Who hears of the progress.
    """
    device = device_of(model)
    config = model.config
    texts: list[dict[str, Tensor]] = [{}] * len(prompts)
    if config.language and not config.language_sees_image:
        texts = [{"text": embedding[None]} for embedding in embedded(model, prompts)]

    blend = Blend(grid.window, config.tile_px, len(prompts))
    confidences: list[float] = []
    for window in tracked(blend.windows, "Farmland", progress):
        rgb, has_data = read_tile(picture, grid.part(window))
        if not has_data.any():
            continue
        with mixed_precision(device):
            features = model.frozen_features(channels_first(rgb)[None].to(device))
            answers = [
                model(features | text, [prompt])
                for text, prompt in zip(texts, prompts, strict=True)
            ]
        blend.add(window, torch.cat([each.logits for each in answers]).sigmoid().cpu().numpy())
        confidences += [float(each.confidence) for each in answers if each.confidence is not None]
    confidence = float(np.mean(confidences)) if confidences else None
    return Probabilities(blend.finish(), confidence)
