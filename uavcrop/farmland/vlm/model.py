"""The whole network. Checkpoints store its parts under the names of its attributes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavcrop.farmland.vlm.decoder import STRIDES, DptDecoder
from uavcrop.farmland.vlm.dense import DenseEncoder, normalised
from uavcrop.farmland.vlm.fusion import Fecf, Ugaa
from uavcrop.farmland.vlm.kinds import Kinds
from uavcrop.farmland.vlm.language import LanguageBranch
from uavcrop.farmland.vlm.meaning import Meaning
from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.runtime.errors import require

FEATURE_DROPOUT = 0.15  # not in the paper: set by hand, against overfitting to few scenes
# These two bring the product of text and image near 1 at the start of training.
PRODUCT_GAIN = 8
MATCH_GAIN = 2


class Prediction(NamedTuple):
    """The network's answer for a batch of tiles."""

    logits: Tensor
    """(batch, rows, cols). Above 0 is what was asked for."""
    language_loss: Tensor
    """The cross-entropy of the language model's reply, or 0 without one."""
    confidence: Tensor | None
    """(batch,): UGAA's trust in each text, from 0 to 1. None without UGAA."""
    land_logits: Tensor | None = None
    """(batch, classes, rows, cols) by patch: other land, each kind, the rest. For training."""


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
            _projection(self.dense.channels, channels, config.rectified) for _ in STRIDES
        )
        self.decoder = DptDecoder(channels, config.decoder_channels)
        if config.language:
            if config.fecf:
                self.fecf = nn.ModuleList(Fecf(channels) for _ in STRIDES)
            self.language = LanguageBranch(config, frozen_dtype)
            text_channels = self.language.channels
            if config.kinds:
                kinds = Kinds(config.kinds)
                self.meaning = Meaning(text_channels, kinds)
                text_channels = self.meaning.out_features
                self.tutor = nn.Conv2d(len(STRIDES) * channels, 1 + len(kinds.bits_with_rest), 1)
            self.ugaa = Ugaa(text_channels, channels, guided=config.ugaa)

    def train(self, mode: bool = True) -> Self:
        """Switch between training and evaluation, in all but the frozen parts.

        Args:
            mode: True for training.
        """
        super().train(mode)
        # Frozen, DINOv3 would still jitter its positions, and the decoder's norms would drift.
        for part in self.children():
            if not any(parameter.requires_grad for parameter in part.parameters()):
                part.eval()
        return self

    @property
    def mask_parts(self) -> list[nn.Module]:
        """Those that a model without language has too."""
        return [self.projections, self.decoder]

    @property
    def reading_parts(self) -> list[nn.Module]:
        """Those of a model with kinds that learn from words alone."""
        return [self.language, self.meaning]

    @torch.no_grad()
    def frozen_features(self, pixels: Tensor) -> dict[str, Tensor]:
        """All that training cannot change: `pixels`, `taps` and, with language, `image_tokens`.

        Args:
            pixels: uint8 tiles (batch, 3, rows, cols).
        """
        features = {"pixels": pixels, "taps": self.dense(pixels)}
        if self.config.language_sees_image:
            features["image_tokens"] = self.language.image_tokens(pixels)
        return features

    def forward(self, features: dict[str, Tensor], prompts: Sequence[str]) -> Prediction:
        """Find what the prompts ask for in a batch of tiles.

        Args:
            features: The result of `frozen_features`, or only its `pixels`. With `text`, the
                result of `read`, the language model is not run.
            prompts: One for each tile.
        """
        if "taps" not in features:
            features = {**features, **self.frozen_features(features["pixels"])}
        frozen_taps = features["taps"].float().unbind(dim=1)
        taps = [project(tap) for project, tap in zip(self.projections, frozen_taps, strict=True)]

        pixels = normalised(features["pixels"])
        language_loss = torch.zeros((), device=pixels.device)
        if not self.config.language:
            return Prediction(self.decoder(taps, pixels), language_loss, None)

        embedding = features.get("text")
        if embedding is None:
            embedding, language_loss = self.read(prompts, features.get("image_tokens"))
        text, confidence = self.ugaa(embedding)
        fused = self._fused(taps, text)
        if not self.config.kinds:
            return Prediction(self.decoder(fused, pixels), language_loss, confidence)

        # FECF only adds the text, from which a decoder is slow to learn which kind to keep.
        products = [PRODUCT_GAIN * tap * text[..., None, None] for tap in fused]
        match = MATCH_GAIN * torch.stack(products).sum(dim=0).mean(dim=1, keepdim=True)
        match = functional.interpolate(match.float(), pixels.shape[2:], mode="bilinear")
        logits = self.decoder(products, pixels) + match.squeeze(1)
        land_logits = self.tutor(torch.cat(taps, dim=1)) if self.training else None
        return Prediction(logits, language_loss, confidence, land_logits)

    def read(
        self, prompts: Sequence[str], image_tokens: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The text embedding (batch, channels) that UGAA takes, and the language model's loss.

        Args:
            prompts: Any number.
            image_tokens: Those of a tile for each, if the language model sees the image.
        """
        state, loss = self.language(prompts, image_tokens)
        return self.meaning(state).float().tanh() if self.config.kinds else state, loss

    def _fused(self, taps: list[Tensor], text: Tensor) -> list[Tensor]:
        if self.config.fecf:
            return [fuse(tap, text) for fuse, tap in zip(self.fecf, taps, strict=True)]
        return [tap + text[..., None, None] for tap in taps]


@contextmanager
def frozen(parts: Sequence[nn.Module]) -> Iterator[None]:
    """Keep some `parts` of a model from learning for a while."""
    learning = [each for part in parts for each in part.parameters() if each.requires_grad]
    for parameter in learning:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in learning:
            parameter.requires_grad_(True)


def _projection(inputs: int, outputs: int, rectified: bool) -> nn.Sequential:
    last = nn.ReLU() if rectified else nn.Identity()
    return nn.Sequential(nn.Dropout2d(FEATURE_DROPOUT), nn.Conv2d(inputs, outputs, 1), last)
