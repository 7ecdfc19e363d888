"""A checkpoint: one safetensors file of what a network has learnt, and its description.

Frozen parts are left out, since they come from a pretrained model. Loading runs no code.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from uavcrop.runtime.errors import InputError, require
from uavcrop.runtime.options import OptionError, Options

FORMAT_VERSION = 3  # earlier formats lack the options that a network has gained since
FILE_NAME = "model.safetensors"
METADATA_KEY = "uavcrop"

Config = TypeVar("Config", bound=Options)


def file_of(checkpoint: Path) -> Path:
    """The file of a checkpoint.

    Args:
        checkpoint: That file, or the folder that holds it.
    """
    return checkpoint if checkpoint.is_file() else checkpoint / FILE_NAME


def learnt_state(network: nn.Module) -> dict[str, Tensor]:
    """What training changes: the trainable parameters, and the statistics of batch norms.

    Args:
        network: Any network.
    """
    parameters = network.named_parameters()
    state = {name: value.detach() for name, value in parameters if value.requires_grad}
    for name, module in network.named_modules():
        if getattr(module, "track_running_stats", False):
            state.update(module.named_buffers(prefix=name))
    return state


def save_learnt_state(
    network: nn.Module, path: Path, metadata: dict[str, str] | None = None
) -> None:
    """Write the network's learnt tensors.

    Args:
        network: Any network.
        path: The safetensors file to write.
        metadata: Text to store beside the tensors.
    """
    tensors = {name: value.cpu().contiguous() for name, value in learnt_state(network).items()}
    path.write_bytes(save(tensors, metadata))


def save_checkpoint(
    network: nn.Module, path: Path, config: Options, training: Mapping[str, Any]
) -> None:
    """Write the network's learnt tensors with all that is needed to build it again.

    Args:
        network: Any network.
        path: The safetensors file to write.
        config: The options that it was built from.
        training: A record of how it was trained, in JSON's types.
    """
    description = {"format": FORMAT_VERSION, "config": asdict(config), "training": training}
    save_learnt_state(network, path, {METADATA_KEY: json.dumps(description)})


def read_description(
    checkpoint: Path, config_type: type[Config], if_absent: Mapping[str, Any] | None = None
) -> tuple[Config, dict[str, Any]]:
    """The options that a checkpoint's network is built from, and the record of its training.

    Args:
        checkpoint: Its folder or its file.
        config_type: The class of those options.
        if_absent: The values of options that an earlier format lacks, if not their defaults.
    """
    path = file_of(checkpoint)
    require(path.is_file(), f"{path} does not exist. Name the folder of a finished training run.")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        description = json.loads(metadata[METADATA_KEY])
        require(
            description["format"] <= FORMAT_VERSION,
            f"{path} is in checkpoint format {description['format']}. Upgrade uavcrop to read it.",
        )
        values = {**(if_absent or {}), **description["config"]}
        return config_type(**values), description["training"]
    except (SafetensorError, OptionError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is cut short, or is no checkpoint of this network. "
            "Copy it again, or name another."
        ) from error


def load_learnt_state(network: nn.Module, checkpoint: Path) -> None:
    """Put a checkpoint's tensors into a network. They must be exactly those that it learns.

    Args:
        network: Built from the checkpoint's description.
        checkpoint: Its folder or its file.
    """
    path = file_of(checkpoint)
    put_learnt_state(network, load_file(path), path)


def put_learnt_state(network: nn.Module, stored: Mapping[str, Tensor], path: Path) -> None:
    """Put tensors into a network. They must be exactly those that it learns.

    Args:
        network: Any network.
        stored: The tensors by name.
        path: The file that they came from, for the message.
    """
    wanted = learnt_state(network)
    on_one_side = stored.keys() ^ wanted.keys()
    on_both_sides = stored.keys() & wanted.keys()
    misshapen = {name for name in on_both_sides if stored[name].shape != wanted[name].shape}
    wrong = sorted(on_one_side | misshapen)
    require(
        not wrong,
        f"{path} does not fit the model: {len(wrong)} tensors differ ({', '.join(wrong[:2])}). "
        "Use the backbones and switches that it was trained with.",
    )
    network.load_state_dict(stored, strict=False)
