"""UGFF-VLM's checkpoints. Wherever one is asked for, None is the one shipped with the package."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from uavcrop.farmland.vlm.meaning import WANTED
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.learning import checkpoints
from uavcrop.runtime.devices import fast_dtype

SHIPPED = Path(__file__).parent / "small"
EARLIER_OPTIONS = {
    "drone_share": 0.0,
    "true_colour": False,
    "refine_edges": False,
    "language_px": None,
    "enlargement": 1.0,
    "lora_targets": ("q_proj", "v_proj"),
    "language_layers": None,
    "rectified": False,
    "crop_px": None,
}
"""How the models of earlier checkpoint formats work, where their files do not state it."""
LANGUAGE_PARTS = ("language.", "ugaa.", "fecf.", "meaning.", "tutor.")
"""How the names begin of the tensors that a model without language lacks."""
KIND_SPREAD = 0.4  # of a new kind's first weights. Kinds that begin alike are slow to part
KIND_PARTS = ("meaning.", "tutor.")
"""Likewise, of those that have a row for each kind."""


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
    return checkpoints.read_description(checkpoint or SHIPPED, ModelConfig, EARLIER_OPTIONS)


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


def fitted_to(config: ModelConfig, checkpoint: Path | None) -> ModelConfig:
    """A model's definition, changed where a checkpoint's weights would mean something else in it.

    Args:
        config: The model that is to go on from the checkpoint.
        checkpoint: Its folder or its file.
    """
    earlier, _ = read_description(checkpoint)
    names = ["rectified", "kinds"]
    if earlier.language:
        names += ["template", "lora_targets", "language_layers"]
    return replace(config, **{name: getattr(earlier, name) for name in names})


def take_over(model: UgffVlm, checkpoint: Path) -> None:
    """Give a model a checkpoint's weights, even if their kinds differ, or only one has language.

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
    elif model.config.kinds and model.config.kinds != config.kinds:
        stored |= _for_other_kinds(checkpoints.learnt_state(model), stored, bool(config.kinds))
    checkpoints.put_learnt_state(model, stored, checkpoint_file(checkpoint))


def _for_other_kinds(
    fresh: dict[str, Tensor], stored: dict[str, Tensor], had_kinds: bool
) -> dict[str, Tensor]:
    """New tensors where the kinds set the size. Asked for all farmland, UGAA answers as before."""
    changed = {name: value for name, value in fresh.items() if name.startswith(KIND_PARTS)}
    for name, value in fresh.items():
        if name.startswith("ugaa.") and name.endswith(".0.weight"):
            changed[name] = _with_new_columns(stored[name], value.shape[1]) if had_kinds else value
    return changed


def _with_new_columns(weight: Tensor, channels: int) -> Tensor:
    """The kinds' columns keep their sum, since a request for all farmland is 1 in each."""
    before, of_kinds, of_rest = weight.float().tensor_split([WANTED.start, -1], dim=1)
    count = channels - WANTED.start - 1
    columns = KIND_SPREAD * torch.randn(len(weight), count)
    columns += (of_kinds.sum(dim=1, keepdim=True) - columns.sum(dim=1, keepdim=True)) / count
    return torch.cat([before, columns, of_rest], dim=1)


def _without_language(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    kept = {name: value for name, value in stored.items() if not name.startswith(LANGUAGE_PARTS)}
    for name, value in kept.items():
        part, tap, *_ = name.split(".")
        if part == "projections":
            value *= 1 + stored.get(f"fecf.{tap}.magnitude_gain", 0)
    return kept
