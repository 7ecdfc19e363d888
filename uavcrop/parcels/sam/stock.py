"""The paper's way: `segment-anything`'s own automatic generator, with its results unchanged."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from segment_anything import SamAutomaticMaskGenerator
from segment_anything.modeling import ImageEncoderViT, Sam
from segment_anything.utils.amg import MaskData, rle_to_mask
from segment_anything.utils.transforms import ResizeLongestSide
from torch import Tensor, nn

from uavcrop.parcels.options import SAM_PRESETS, SegmentOptions
from uavcrop.parcels.protocol import Labelling, Memory, Segmenter, TileImage
from uavcrop.parcels.sam.checkpoints import is_sam2, load_sam
from uavcrop.parcels.sam.predictors import locate_weights
from uavcrop.runtime.devices import out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import is_out_of_memory, require

POINTS_PER_BATCH = 32  # each makes three whole masks, so the generator's own 64 take 0.8 GB


@dataclass(frozen=True)
class StockSam(Segmenter):
    """SAM asked everywhere. A parcel's quality is its predicted IoU."""

    options: SegmentOptions
    """The model, the device and the generator's parameters."""

    own_options = tuple(SAM_PRESETS["paper"])
    reads_all_bands = False
    enlarges_small_scenes = True
    uses_all_cores = True

    def check(self) -> None:
        """See `Segmenter.check`."""
        pick_device(self.options.device)
        require(
            not is_sam2(locate_weights(self.options.sam_model)),
            "--preset paper runs the first SAM. Leave out the preset, or the SAM 2 --model.",
        )

    def look(self, tiles: Sequence[TileImage], memory: Memory | None) -> list[Labelling]:
        """See `Segmenter.look`."""
        return [self._masks_drawn(tile, memory) for tile in tiles]

    def label(self, tile: TileImage, seen: Labelling) -> Labelling:
        """See `Segmenter.label`."""
        return seen

    def _masks_drawn(self, tile: TileImage, memory: Memory | None) -> Labelling:
        """Smaller masks are drawn over larger."""
        device = pick_device(self.options.device)
        with out_of_memory_as_error(device):
            sam = _load(self.options.sam_model, device)
            sam.image_encoder.memory = memory
            masks = generate_masks(sam, tile.pixels, self.options.sam_parameters(is_sam2=False))
        masks.sort(key=itemgetter("area"), reverse=True)
        labels = np.zeros(tile.valid.shape, np.int32)
        for label, mask in enumerate(masks, start=1):
            labels[rle_to_mask(mask["segmentation"])] = label
        qualities = [min(mask["predicted_iou"], 1) for mask in masks]
        return Labelling.of_any_land(labels, np.array([0, *qualities]))


def generate_masks(
    sam: Sam, rgb: np.ndarray, parameters: Mapping[str, float]
) -> list[dict[str, Any]]:
    """The generator's masks. Its batch is halved whenever memory runs out.

    Args:
        sam: The network, on its device.
        rgb: uint8 (rows, cols, 3).
        parameters: The generator's, by name.
    """
    batch_size = POINTS_PER_BATCH
    while True:
        generator = _Generator(
            sam, points_per_batch=batch_size, output_mode="uncompressed_rle", **parameters
        )
        try:
            return list(generator.generate(rgb))
        except RuntimeError as error:
            if batch_size == 1 or not is_out_of_memory(error):
                raise
            batch_size //= 2


class _RememberingEncoder(nn.Module):
    """While `memory` is set, each of the generator's crops is encoded only once."""

    def __init__(self, encoder: ImageEncoderViT) -> None:
        super().__init__()
        self.encoder = encoder
        self.img_size = encoder.img_size
        self.memory: Memory | None = None

    def forward(self, pixels: Tensor) -> Tensor:
        embeddings = {} if self.memory is None else self.memory
        key = hashlib.sha256(pixels.cpu().numpy().tobytes()).digest()
        if key not in embeddings:
            embeddings[key] = self.encoder(pixels)
        embedding: Tensor = embeddings[key]
        return embedding


class _Generator(SamAutomaticMaskGenerator):  # type: ignore[misc]  # the package has no types
    """The stock generator, kept from the ways in which it fails on a GPU or on a blank tile."""

    def __init__(self, sam: Sam, **parameters: Any) -> None:
        super().__init__(sam, **parameters)
        self.predictor.transform = _Float32Resize(sam.image_encoder.img_size)

    def _process_batch(self, *arguments: Any) -> MaskData:
        # The generator later suppresses duplicates with categories that lie on the CPU. Past 25,000
        # boxes, which the paper's grid can give, torchvision refuses boxes that lie elsewhere.
        found = super()._process_batch(*arguments)
        for name, values in found.items():
            if isinstance(values, Tensor):
                found[name] = values.cpu()
        return found

    def _process_crop(self, *arguments: Any) -> MaskData:
        found = super()._process_crop(*arguments)
        found["crop_boxes"] = found["crop_boxes"].view(-1, 4).long()  # it has no columns if empty
        return found


class _Float32Resize(ResizeLongestSide):  # type: ignore[misc]  # the package has no types
    """Gives points as float32, because Apple's GPU has no float64."""

    def apply_coords(self, coords: np.ndarray, original_size: tuple[int, ...]) -> np.ndarray:
        return np.asarray(super().apply_coords(coords, original_size), np.float32)


@lru_cache(maxsize=1)
def _load(model: str, device: torch.device) -> Sam:
    sam = load_sam(locate_weights(model)).to(device)
    sam.image_encoder = _RememberingEncoder(sam.image_encoder)
    return sam
