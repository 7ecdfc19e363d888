"""SAM and SAM 2.1 behind one interface: embed a tile once, then answer point prompts."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from segment_anything.modeling import Sam
from torch import Tensor

from uavcrop.parcels.sam.checkpoints import PIXEL_MEAN, PIXEL_STD, is_sam2, load_sam, load_sam2
from uavcrop.parcels.sam.decoder import Embedding, as_tokens, decode, encode_points, prepare
from uavcrop.parcels.sam.encoder import encode
from uavcrop.parcels.sam.sam2 import Sam2
from uavcrop.runtime.devices import Batches, fast_dtype, out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import require
from uavcrop.runtime.weights import model_folder

FILE_SUFFIXES = (".pth", ".pt", ".safetensors")

# A processor gains nothing from batches.
# A GPU's batches are judgements, and are halved if they do not fit.
TILES_AT_ONCE = {"cpu": 1, "cuda": 4, "mps": 1}
PROMPTS_AT_ONCE = {"cpu": 2, "cuda": 64, "mps": 16}


class Predictor:
    """SAM or SAM 2.1, run through our own encoders and decoder.

    Args:
        sam: The network. It is moved and converted in place.
        device: Where it is to run.
        dtype: The number type of the encoder's products: float32 or bfloat16.

    Attributes:
        device: Where it runs.
        is_sam2: Whether it is SAM 2.1.
        prompts_at_once: How many points `answer` is best given at once, if memory allows.
    """

    def __init__(self, sam: Sam | Sam2, device: torch.device, dtype: torch.dtype) -> None:
        self.device = device
        self.is_sam2 = isinstance(sam, Sam2)
        self.prompts_at_once = PROMPTS_AT_ONCE[device.type]
        self._is_mixed = dtype == torch.bfloat16
        # A GPU picks its kernels by the number of prompts, and in bfloat16 that shows in the masks.
        # It has the time for float32.
        self._decoder_dtype = dtype if device.type == "cpu" else torch.float32
        sam.mask_decoder.to(self._decoder_dtype)
        self._sam = sam.to(device)
        self._tile_batches = Batches(TILES_AT_ONCE[device.type], device)
        self._pixel_mean = torch.tensor(PIXEL_MEAN, device=device)
        self._pixel_std = torch.tensor(PIXEL_STD, device=device)
        self._positions = as_tokens(sam.prompt_encoder.get_dense_pe()).to(self._decoder_dtype)

    @property
    def tiles_at_once(self) -> int:
        """How many tiles are embedded in one pass. It shrinks if memory runs out."""
        return self._tile_batches.size

    def embed_all(self, tiles: Sequence[np.ndarray]) -> list[Embedding]:
        """The embeddings of any number of `tiles`, each uint8 (1024, 1024, 3)."""
        return self._tile_batches.map(self._embed_batch, tiles)

    @torch.no_grad()
    def answer(self, embedding: Embedding, points: Tensor) -> tuple[Tensor, Tensor]:
        """Three masks for each point: logits (points, 3, 256, 256) and predicted IoU (points, 3).

        Args:
            embedding: One tile's.
            points: (points, 2): x and y, in pixels.
        """
        prompts = encode_points(self._sam.prompt_encoder, points).to(self._decoder_dtype)
        return decode(self._sam, embedding, self._positions, prompts)

    @torch.no_grad()
    def _embed_batch(self, tiles: Sequence[np.ndarray]) -> list[Embedding]:
        sam = self._sam
        colours = torch.from_numpy(np.stack(tiles)).to(self.device)  # bytes travel fastest
        pixels = ((colours - self._pixel_mean) / self._pixel_std).permute(0, 3, 1, 2)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._is_mixed):
            maps = sam(pixels) if self.is_sam2 else [encode(sam.image_encoder, pixels)]
        # No prompt here is a mask, so the embedding that says so is added once.
        maps[0] = maps[0] + sam.prompt_encoder.no_mask_embed.weight[:, :, None, None]
        parts = [as_tokens(each, step).to(self._decoder_dtype) for step, each in enumerate(maps)]
        return prepare(sam.mask_decoder, parts, self._positions)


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


@lru_cache(maxsize=1)
def load_predictor(model: str, device: str) -> Predictor:
    """The network. It is cached, so that a worker loads it once and tasks carry only its name.

    Args:
        model: A weights file, a folder, or a name on Hugging Face.
        device: `auto`, `cpu`, `cuda` or `mps`.
    """
    torch_device = pick_device(device)
    weights = locate_weights(model)
    sam = load_sam2(weights) if is_sam2(weights) else load_sam(weights)
    with out_of_memory_as_error(torch_device):
        return Predictor(sam, torch_device, fast_dtype(torch_device))
