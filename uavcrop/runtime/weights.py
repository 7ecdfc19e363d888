"""Pretrained weights: from a folder the user supplies, or downloaded once from Hugging Face."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from safetensors import SafetensorError

from uavcrop.runtime.errors import SetupError

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "UAVCROP_WEIGHTS"
"""The environment variable that names a folder of models, for work without a network."""
FILE_PATTERNS = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
"""What is downloaded of a model. Pickled weights are not, since loading them can run code."""
REVISIONS = {
    "facebook/sam-vit-base": "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "HuggingFaceTB/SmolVLM-256M-Instruct": "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
"""The commit of each model that uavcrop was tested with. Any other model comes at its latest."""


def model_folder(name: str) -> Path:
    """The local folder of a model, which is downloaded if it is nowhere on this computer.

    Args:
        name: A folder, or a name on Hugging Face such as `facebook/sam-vit-base`.
    """
    places = [Path(name)]
    root = os.environ.get(FOLDER_VARIABLE)
    if root:
        places.append(Path(root, name))
        places.append(Path(root, Path(name).name))
    for place in places:
        if place.is_dir():
            return place
    return _cached(name) or _download(name)


def load_pretrained(loader: Any, name: str, *, dtype: Any) -> Any:
    """A transformers model. It is whole or an error, never partly random.

    Args:
        loader: Its class, or one of the `AutoModel` classes.
        name: Its folder or its name.
        dtype: The torch number type to hold its weights in.
    """
    with _loading(name) as folder:
        model, report = loader.from_pretrained(folder, output_loading_info=True, dtype=dtype)
        if report["missing_keys"]:
            raise ValueError(f"{len(report['missing_keys'])} tensors are missing")
    return model


def load_tokenizer(name: str) -> Any:
    """A language model's tokenizer.

    Args:
        name: The model's folder or its name.
    """
    from transformers import AutoTokenizer

    with _loading(name) as folder:
        return AutoTokenizer.from_pretrained(folder)


@contextmanager
def _loading(name: str) -> Iterator[Path]:
    """The model's folder. transformers is kept quiet, and its errors become one with a remedy."""
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    folder = model_folder(name)
    try:
        yield folder
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause, _, _ = str(error).partition("\n")
        raise SetupError(
            f"{folder} does not hold the whole of {name}: {cause}. "
            "Delete the folder and download the model again."
        ) from error


def _cached(name: str) -> Path | None:
    try:
        folder = _snapshot(name, local_files_only=True)
    except (OSError, ValueError):
        return None
    return folder if _has_weights(folder) else None


def _download(name: str) -> Path:
    log.info("Downloading %s from Hugging Face. This happens once.", name)
    try:
        folder = _snapshot(name, local_files_only=False)
        if not _has_weights(folder):
            raise FileNotFoundError("no safetensors file")
    except Exception as error:  # the hub's HTTP errors share no base class across its releases
        pin = f" --revision {REVISIONS[name]}" if name in REVISIONS else ""
        raise SetupError(
            f"The weights of {name} are not on this computer and could not be downloaded "
            f"({type(error).__name__}). Check the name and the network. To work offline, run "
            f"`hf download {name}{pin} --local-dir weights/{Path(name).name}` on another "
            f"computer, copy the folder here and set {FOLDER_VARIABLE}=weights. For SAM, --model "
            "also takes one of Meta's .pth files."
        ) from error
    return folder


def _snapshot(name: str, *, local_files_only: bool) -> Path:
    folder = snapshot_download(
        name,
        revision=REVISIONS.get(name),
        allow_patterns=FILE_PATTERNS,
        local_files_only=local_files_only,
    )
    return Path(folder)


def _has_weights(folder: Path) -> bool:
    return any(folder.glob("*.safetensors"))
