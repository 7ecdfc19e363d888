"""UGFF-VLM's checkpoints. Wherever one is asked for, None is the one shipped with the package."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.learning import checkpoints
from uavcrop.runtime.devices import fast_dtype

SHIPPED = Path(__file__).parent / "small"
FORMAT_1_OPTIONS = {
    "drone_share": 0.0,
    "true_colour": False,
    "refine_edges": False,
    "language_px": None,
}
"""How the models of checkpoint format 1 work, which their files do not state."""
LANGUAGE_PARTS = ("language.", "ugaa.", "fecf.")
"""How the names begin of the tensors that a model without language lacks."""


def checkpoint_file(checkpoint: Path | None) -> Path:
    """The file that holds a checkpoint's tensors.

    Args:
        checkpoint: Its folder or its file.
    """
    return checkpoints.file_of(checkpoint or SHIPPED)


def read_description(checkpoint: Path | None) -> tuple[ModelConfig, dict[str, Any]]:
    """The model's definition and the record of its training.

    Args:
        checkpoint: Its folder or its file.
    """
    return checkpoints.read_description(checkpoint or SHIPPED, ModelConfig, FORMAT_1_OPTIONS)


def load_checkpoint(checkpoint: Path | None, device: torch.device) -> UgffVlm:
    """The trained model, ready to predict.

    Args:
        checkpoint: Its folder or its file.
        device: Where it is to run.
    """
    config, _ = read_description(checkpoint)
    model = UgffVlm(config, fast_dtype(device))
    checkpoints.load_learnt_state(model, checkpoint_file(checkpoint))
    return model.to(device).eval()


def take_over(model: UgffVlm, checkpoint: Path) -> None:
    """Give a model a checkpoint's weights, even if only one of the two has a language branch.

    FECF multiplies the image's features by 1 plus its magnitude gain. That is allowed for, so
    that the model begins with nearly the checkpoint's answers.

    Args:
        model: Its other parts must have the checkpoint's sizes.
        checkpoint: Its folder or its file.
    """
    config, _ = read_description(checkpoint)
    stored = load_file(checkpoint_file(checkpoint))
    if config.language and not model.config.language:
        stored = _without_language(stored)
    if model.config.language and not config.language:
        for name, value in checkpoints.learnt_state(model).items():
            if name.startswith(LANGUAGE_PARTS):
                stored[name] = torch.zeros_like(value) if "magnitude_gain" in name else value
    checkpoints.put_learnt_state(model, stored, checkpoint_file(checkpoint))


def _without_language(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    kept = {name: value for name, value in stored.items() if not name.startswith(LANGUAGE_PARTS)}
    for name, value in kept.items():
        part, tap, *_ = name.split(".")
        if part == "projections":
            value *= 1 + stored.get(f"fecf.{tap}.magnitude_gain", 0)
    return kept
