"""UGFF-VLM's checkpoints. Wherever one is asked for, None is the one shipped with the package."""

from pathlib import Path
from typing import Any

import torch

from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.runtime.devices import fast_dtype
from uavcrop.runtime.training import checkpoints

SHIPPED = Path(__file__).parent / "small"
FORMAT_1_OPTIONS = {
    "drone_share": 0.0,
    "true_colour": False,
    "refine_edges": False,
    "language_px": None,
}
"""How the models of checkpoint format 1 work, which their files do not state."""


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
