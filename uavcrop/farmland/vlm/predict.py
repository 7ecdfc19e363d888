"""The probability of farmland over a grid of any size, from overlapping tiles."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import PLAIN_PROMPT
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
    """float32 (rows, cols) from 0 to 1. It is 0 where no tile had data."""
    confidence: float | None
    """UGAA's, averaged over the tiles. None for a model without UGAA."""


def full_prompt(description: str | None) -> str:
    """The description, followed by the request that the model was trained on.

    Args:
        description: The user's words or a scene's caption, if any.
    """
    description = (description or "").strip()
    if description.endswith(PLAIN_PROMPT):
        return description
    return f"{description} {PLAIN_PROMPT}".strip()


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
    prompt: str = PLAIN_PROMPT,
    progress: Progress = silent,
) -> Probabilities:
    """Run the model on every tile that has data, and blend the answers.

    Args:
        model: In evaluation mode.
        picture: The image.
        grid: The ground to cover, at the model's resolution.
        prompt: All that the language model is to read.
        progress: Who hears of the progress.
    """
    device = device_of(model)
    blend = Blend(grid.window, model.config.tile_px)
    confidences = []
    for window in tracked(blend.windows, "Farmland", progress):
        rgb, has_data = read_tile(picture, grid.part(window))
        if not has_data.any():
            continue
        pixels = channels_first(rgb)[None].to(device)
        with mixed_precision(device):
            prediction = model({"pixels": pixels}, [prompt])
        blend.add(window, prediction.logits.sigmoid().cpu().numpy())
        if prediction.confidence is not None:
            confidences.append(float(prediction.confidence))
    confidence = float(np.mean(confidences)) if confidences else None
    return Probabilities(blend.finish()[0], confidence)
