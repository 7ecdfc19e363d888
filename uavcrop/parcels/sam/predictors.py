"""SAM and SAM 2.1 behind one interface: embed a tile once, then answer point prompts."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from segment_anything.modeling import Sam
from torch import Tensor, nn

from uavcrop.parcels.sam.checkpoints import PIXEL_MEAN, PIXEL_STD, load_sam
from uavcrop.parcels.sam.decoder import decode, encode_points
from uavcrop.parcels.sam.encoder import encode
from uavcrop.parcels.sam.int8 import convert_to_int8, has_int8_kernels
from uavcrop.runtime.devices import Batches, fast_dtype, out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import require
from uavcrop.runtime.weights import load_pretrained, model_folder

FILE_SUFFIXES = (".pth", ".pt", ".safetensors")

# A processor gains nothing from batches, and `Int8Linear` must see one tile at a time.
# A GPU's batches are judgements, and are halved if they do not fit.
TILES_AT_ONCE = {"cpu": 1, "cuda": 4, "mps": 1}
PROMPTS_AT_ONCE = {"cpu": 2, "cuda": 64, "mps": 16}


class Predictor(Protocol):
    """A network of SAM's family."""

    device: torch.device
    """Where it runs."""
    prompts_at_once: int
    """How many points `answer` is best given at once, if memory allows."""

    @property
    def tiles_at_once(self) -> int:
        """How many tiles are embedded in one pass. It shrinks if memory runs out."""

    def embed_all(self, tiles: Sequence[np.ndarray]) -> list[Any]:
        """Whatever `answer` needs to know of each tile. This is the slow part.

        Args:
            tiles: Any number of them, each uint8 (1024, 1024, 3).
        """

    def answer(self, embedding: Any, points: Tensor) -> tuple[Tensor, Tensor]:
        """Three masks for each point: logits (points, 3, 256, 256) and predicted IoU (points, 3).

        Args:
            embedding: One tile's, from `embed_all`.
            points: (points, 2): x and y, in pixels.
        """


class _BatchingPredictor(ABC):
    """What both kinds of SAM do alike."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device = device
        self._encoder_dtype = dtype
        # A GPU picks its kernels by the number of prompts, and in bfloat16 that shows in the masks.
        # It has the time for float32.
        is_decoder_mixed = dtype == torch.bfloat16 and device.type == "cpu"
        self._decoder_dtype = torch.bfloat16 if is_decoder_mixed else torch.float32
        self.prompts_at_once = PROMPTS_AT_ONCE[device.type]
        self._tile_batches = Batches(TILES_AT_ONCE[device.type], device)
        self._pixel_mean = torch.tensor(PIXEL_MEAN, device=device)
        self._pixel_std = torch.tensor(PIXEL_STD, device=device)

    @property
    def tiles_at_once(self) -> int:
        """See `Predictor.tiles_at_once`."""
        return self._tile_batches.size

    def embed_all(self, tiles: Sequence[np.ndarray]) -> list[Any]:
        """See `Predictor.embed_all`."""
        return self._tile_batches.map(self._embed_batch, tiles)

    @torch.no_grad()
    def _embed_batch(self, tiles: Sequence[np.ndarray]) -> list[Any]:
        colours = torch.from_numpy(np.stack(tiles)).to(self.device)  # bytes travel fastest
        pixels = (colours - self._pixel_mean) / self._pixel_std
        return self._embed_pixels(pixels.permute(0, 3, 1, 2))

    def _autocast(self, dtype: torch.dtype) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)

    @abstractmethod
    def _embed_pixels(self, pixels: Tensor) -> list[Any]:
        """The embedding of each of the normalised tiles (tiles, 3, rows, cols)."""


class SamPredictor(_BatchingPredictor):
    """The first SAM as a `Predictor`, run through our own encoder and decoder.

    Args:
        sam: The network. It is moved and converted in place.
        device: Where it is to run.
        dtype: The number type of the encoder's products: float32, bfloat16, or on a processor int8.
    """

    def __init__(self, sam: Sam, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(device, dtype)
        sam.mask_decoder.to(self._decoder_dtype)
        if dtype == torch.int8:
            convert_to_int8(sam.image_encoder)
        for module in sam.image_encoder.modules():
            if isinstance(module, nn.Linear):  # norms and positions stay float32
                module.to(dtype)
        self._sam = sam.to(device)
        self._positions = self._as_tokens(sam.prompt_encoder.get_dense_pe())

    @torch.no_grad()
    def answer(self, embedding: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """See `Predictor.answer`."""
        prompts = encode_points(self._sam.prompt_encoder, points).to(self._decoder_dtype)
        return decode(self._sam.mask_decoder, embedding, self._positions, prompts)

    def _embed_pixels(self, pixels: Tensor) -> list[Tensor]:
        with self._autocast(self._encoder_dtype):
            embeddings = encode(self._sam.image_encoder, pixels)
        # No prompt here is a mask, so the embedding that says so is added once.
        no_mask = self._sam.prompt_encoder.no_mask_embed.weight[:, :, None, None]
        return list(self._as_tokens(embeddings + no_mask).split(1))

    def _as_tokens(self, feature_maps: Tensor) -> Tensor:
        """(tiles, channels, rows, cols) as the decoder's (tiles, rows × cols, channels)."""
        return feature_maps.flatten(2).mT.to(self._decoder_dtype).contiguous()


class Sam2Predictor(_BatchingPredictor):
    """SAM 2.1 as a `Predictor`, run by transformers.

    Args:
        model: transformers' `Sam2Model`, in float32. It is moved in place.
        device: Where it is to run.
        dtype: The number type of the encoder's products: float32 or bfloat16.
    """

    def __init__(self, model: Any, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(device, dtype)
        self._model = model.to(device).eval()

    @torch.no_grad()
    def answer(self, embedding: list[Tensor], points: Tensor) -> tuple[Tensor, Tensor]:
        """See `Predictor.answer`."""
        # transformers takes one image, with a prompt of one point for each of ours.
        prompts = points[None, :, None]
        is_foreground = torch.ones(prompts.shape[:3], dtype=torch.long, device=self.device)
        with self._autocast(self._decoder_dtype):
            output = self._model(
                image_embeddings=embedding, input_points=prompts, input_labels=is_foreground
            )
        return output.pred_masks[0], output.iou_scores[0]

    def _embed_pixels(self, pixels: Tensor) -> list[list[Tensor]]:
        with self._autocast(self._encoder_dtype):
            scales = self._model.get_image_embeddings(pixels)
        scales = [scale.to(self._decoder_dtype) for scale in scales]
        return [[scale[tile, None] for scale in scales] for tile in range(len(pixels))]


def best_dtype(device: torch.device) -> torch.dtype:
    """The number type in which the first SAM's encoder is fastest.

    Args:
        device: Where it runs.
    """
    dtype = fast_dtype(device)
    if device.type == "cpu" and dtype == torch.float32 and has_int8_kernels():
        return torch.int8
    return dtype


def locate_weights(model: str) -> Path:
    """The file or folder of a model's weights, which are downloaded if need be.

    Args:
        model: A weights file, a folder, or a name on Hugging Face.
    """
    path = Path(model)
    if path.suffix.lower() not in FILE_SUFFIXES:
        return model_folder(model)
    require(
        path.is_file(),
        f"{model} does not exist. Give --model a SAM weights file or a model's name.",
    )
    return path


def is_sam2(weights: Path) -> bool:
    """Whether the weights are SAM 2's.

    Args:
        weights: The result of `locate_weights`.
    """
    config_file = weights / "config.json"
    if not config_file.is_file():
        return False
    config = json.loads(config_file.read_bytes())
    return "sam2" in config.get("model_type", "")


@lru_cache(maxsize=1)
def load_predictor(model: str, device: str) -> Predictor:
    """The network. It is cached, so that a worker loads it once and tasks carry only its name.

    Args:
        model: A weights file, a folder, or a name on Hugging Face.
        device: `auto`, `cpu`, `cuda` or `mps`.
    """
    torch_device = pick_device(device)
    weights = locate_weights(model)
    with out_of_memory_as_error(torch_device):
        if is_sam2(weights):
            from transformers import Sam2Model

            sam2 = load_pretrained(Sam2Model, model, dtype=torch.float32)
            return Sam2Predictor(sam2, torch_device, fast_dtype(torch_device))
        return SamPredictor(load_sam(weights), torch_device, best_dtype(torch_device))
