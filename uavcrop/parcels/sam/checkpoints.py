"""Load SAM from Meta's files or Hugging Face's, and SAM 2.1 from Hugging Face's."""

import json
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from segment_anything import sam_model_registry
from segment_anything.modeling import Sam

from uavcrop.parcels.sam.sam2 import Sam2
from uavcrop.runtime.errors import InputError

WEIGHTS_FILE = "model.safetensors"
CONFIG_FILE = "config.json"
VARIANT_BY_WIDTH = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}
"""SAM's three sizes, by the width of their image encoder."""

# ImageNet's red, green and blue from 0 to 255, as in `segment_anything.build_sam`.
PIXEL_MEAN = (123.675, 116.28, 103.53)
PIXEL_STD = (58.395, 57.12, 57.375)

# From Hugging Face's names of the tensors to Meta's. The patterns are applied in order.
RENAMES = [
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"mask_embed\.conv1", "mask_downscaling.0"),
    (r"mask_embed\.layer_norm1", "mask_downscaling.1"),
    (r"mask_embed\.conv2", "mask_downscaling.3"),
    (r"mask_embed\.layer_norm2", "mask_downscaling.4"),
    (r"mask_embed\.conv3", "mask_downscaling.6"),
    (r"\.point_embed\.", ".point_embeddings."),
    (
        r"^(shared_image_embedding|prompt_encoder\.shared_embedding)\.positional_embedding",
        "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    ),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"(head|mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"(head|mlps\.\d)\.proj_in", r"\1.layers.0"),
    (r"(head|mlps\.\d)\.proj_out", r"\1.layers.2"),
    (r"layer_norm", "norm"),
]
SAM2_RENAMES = [
    (r"^vision_encoder\.|^mask_decoder\.(?=conv_s|obj_score_token)", ""),
    (r"neck\.convs", "neck"),
    (r"\.projection", ""),
    (r"attn\.qkv", "qkv"),
    (r"attn\.proj|o_proj", "out_proj"),
    (r"mlp\.proj_in", "mlp.lin1"),
    (r"mlp\.proj_out", "mlp.lin2"),
    (r"(blocks\.\d+)\.mlp", r"\1"),
    *RENAMES,
]

# What a missing, cut or foreign file raises, from reading it to filling the network.
BAD_FILE_ERRORS = (
    OSError,
    EOFError,
    SafetensorError,
    pickle.UnpicklingError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
)


def load_sam(path: Path) -> Sam:
    """SAM on the CPU, frozen. No code in the file is run.

    Args:
        path: A Hugging Face folder, a safetensors file, or one of Meta's `.pth` files.
    """
    file = path / WEIGHTS_FILE if path.is_dir() else path
    with _whole_or_refused(path):
        if file.suffix.lower() == ".safetensors":
            tensors = _renamed(file, RENAMES)
        else:
            tensors = torch.load(file, map_location="cpu", weights_only=True)
        width = tensors["image_encoder.pos_embed"].shape[-1]
        build = sam_model_registry[VARIANT_BY_WIDTH[width]]
        with torch.device("meta"):  # skips a random initialisation that takes seconds
            sam = build()
        sam.load_state_dict(tensors, assign=True)
    # These two are in no file, so they have no values yet.
    sam.pixel_mean = torch.tensor(PIXEL_MEAN).view(3, 1, 1)
    sam.pixel_std = torch.tensor(PIXEL_STD).view(3, 1, 1)
    return sam.eval().requires_grad_(False)


def is_sam2(weights: Path) -> bool:
    """Whether the file or folder of `weights` is SAM 2's."""
    config = weights / CONFIG_FILE
    with _whole_or_refused(weights):
        return config.is_file() and "sam2" in json.loads(config.read_bytes()).get("model_type", "")


def load_sam2(folder: Path) -> Sam2:
    """SAM 2.1 from a Hugging Face `folder`, on the CPU and frozen. What videos need is left out."""
    with _whole_or_refused(folder):
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        with torch.device("meta"):
            sam = Sam2(config["vision_config"]["backbone_config"])
        tensors = _renamed(folder / WEIGHTS_FILE, SAM2_RENAMES)
        for kind, row in enumerate(tensors["prompt_encoder.point_embeddings.weight"]):
            tensors[f"prompt_encoder.point_embeddings.{kind}.weight"] = row[None]
        sam.load_state_dict({name: tensors[name].float() for name in sam.state_dict()}, assign=True)
    return sam.eval().requires_grad_(False)


@contextmanager
def _whole_or_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except BAD_FILE_ERRORS as error:
        raise InputError(
            f"{path} does not hold a whole set of SAM weights ({type(error).__name__}). "
            "Download it again, or name a model such as facebook/sam2.1-hiera-tiny."
        ) from error


def _renamed(file: Path, renames: list[tuple[str, str]]) -> dict[str, torch.Tensor]:
    tensors = load_file(file)
    for pattern, replacement in renames:
        tensors = {re.sub(pattern, replacement, name): each for name, each in tensors.items()}
    return tensors
