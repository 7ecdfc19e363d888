"""The whole network. Checkpoints store its parts under the names of its attributes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from uavcrop.farmland.vlm.decoder import STRIDES, DptDecoder
from uavcrop.farmland.vlm.dense import DenseEncoder, normalised
from uavcrop.farmland.vlm.fusion import Fecf, Ugaa
from uavcrop.farmland.vlm.language import LanguageBranch
from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.runtime.errors import require

FEATURE_DROPOUT = 0.15  # not in the paper: set by hand, against overfitting to few scenes


class Prediction(NamedTuple):
    """The network's answer for a batch of tiles."""

    logits: Tensor
    """(batch, rows, cols). Above 0 is farmland."""
    language_loss: Tensor
    """The cross-entropy of the language model's reply, or 0 without one."""
    confidence: Tensor | None
    """(batch,): UGAA's trust in each text, from 0 to 1. None without UGAA."""


class UgffVlm(nn.Module):
    """Dense image features, fused with a language model's embedding and decoded to a mask.

    Args:
        config: The backbones, the sizes, and which parts to use.
        frozen_dtype: The number type of the pretrained weights. Trained ones are float32.
    """

    def __init__(self, config: ModelConfig, frozen_dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.config = config
        self.dense = DenseEncoder(config.dense_model, frozen_dtype)
        patch_px = self.dense.patch_px
        require(
            config.tile_px % patch_px == 0 and config.tile_px % max(STRIDES) == 0,
            f"The tile must be a multiple of {patch_px} and of {max(STRIDES)} pixels, "
            f"not {config.tile_px}. Change --tile-size.",
        )
        channels = config.fusion_channels
        self.projections = nn.ModuleList(
            _projection(self.dense.channels, channels) for _ in STRIDES
        )
        self.decoder = DptDecoder(channels, config.decoder_channels)
        if config.language:
            if config.fecf:
                self.fecf = nn.ModuleList(Fecf(channels) for _ in STRIDES)
            self.language = LanguageBranch(config, frozen_dtype)
            self.ugaa = Ugaa(self.language.channels, channels, guided=config.ugaa)

    def train(self, mode: bool = True) -> Self:
        """Switch between training and evaluation, in all but the frozen parts.

        Args:
            mode: True for training.
        """
        super().train(mode)
        self.dense.eval()  # DINOv3 jitters its positions in training mode
        for part in self._mask_parts:
            if not next(part.parameters()).requires_grad:
                part.eval()
        return self

    def learn_mask_parts(self, learn: bool) -> None:
        """Free or freeze the parts that a model without language has too.

        Args:
            learn: False to train only the language branch and the fusion.
        """
        for part in self._mask_parts:
            part.requires_grad_(learn)

    @property
    def _mask_parts(self) -> tuple[nn.Module, ...]:
        return self.projections, self.decoder

    @torch.no_grad()
    def frozen_features(self, pixels: Tensor) -> dict[str, Tensor]:
        """All that training cannot change: `pixels`, `taps` and, with language, `image_tokens`.

        Args:
            pixels: uint8 tiles (batch, 3, rows, cols).
        """
        features = {"pixels": pixels, "taps": self.dense(pixels)}
        if self.config.language:
            features["image_tokens"] = self.language.image_tokens(pixels)
        return features

    def forward(self, features: dict[str, Tensor], prompts: Sequence[str]) -> Prediction:
        """Find the farmland in a batch of tiles.

        Args:
            features: The result of `frozen_features`, or only its `pixels`.
            prompts: One for each tile.
        """
        if "taps" not in features:
            features = self.frozen_features(features["pixels"])
        frozen_taps = features["taps"].float().unbind(dim=1)
        taps = [project(tap) for project, tap in zip(self.projections, frozen_taps, strict=True)]

        language_loss = torch.zeros((), device=taps[0].device)
        confidence = None
        if self.config.language:
            embedding, language_loss = self.language(features["image_tokens"], prompts)
            text, confidence = self.ugaa(embedding)
            taps = self._fused(taps, text)

        logits = self.decoder(taps, normalised(features["pixels"]))
        return Prediction(logits, language_loss, confidence)

    def _fused(self, taps: list[Tensor], text: Tensor) -> list[Tensor]:
        if self.config.fecf:
            return [fuse(tap, text) for fuse, tap in zip(self.fecf, taps, strict=True)]
        return [tap + text[..., None, None] for tap in taps]


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Dropout2d(FEATURE_DROPOUT), nn.Conv2d(inputs, outputs, 1))
