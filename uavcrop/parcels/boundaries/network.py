"""A U-Net on the first layers of ResNet-18, with two outputs: boundary and farmland."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavcrop.learning.checkpoints import load_learnt_state, read_description
from uavcrop.runtime.options import Options, option

SHIPPED = Path(__file__).parent / "shipped"
"""The checkpoint that comes with uavcrop."""

STRIDE = 64
"""The sides of the network's input are multiples of this many pixels."""
BOUNDARY = 0
FARMLAND = 1
"""The order of the outputs."""

# ImageNet's red, green and blue, which the encoder was pretrained on.
PIXEL_MEAN = (0.485, 0.456, 0.406)
PIXEL_STD = (0.229, 0.224, 0.225)
SHARPENING_WIDTH = 16
ENCODER_WIDTHS = (64, 64, 128, 256, 512)  # at strides of 2, 4, 8, 16 and 32 pixels


@dataclass(frozen=True)
class NetworkConfig(Options):
    """What a checkpoint's network is built from."""

    decoder_width: int = option(128, "How many channels the decoder starts with.", at_least=16)
    sharp_edges: bool = option(True, "Whether it answers for each pixel, and not for each 2×2.")


class _Residual(nn.Module):
    """ResNet's basic block. torchvision has one, but importing it takes longer than a scene."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            projection = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn1(self.conv1(features)).relu_()
        change = self.bn2(self.conv2(change))
        return torch.relu_(change + self.downsample(features))


class _Encoder(nn.Module):
    """ResNet-18 under its usual names, less its last block, which holds 40% of its weights."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_Residual(64, 64), _Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128, stride=2), _Residual(128, 128))
        self.layer3 = nn.Sequential(_Residual(128, 256, stride=2), _Residual(256, 256))
        self.layer4 = nn.Sequential(_Residual(256, 512, stride=2))

    def forward(self, pixels: Tensor) -> list[Tensor]:
        levels = [self.bn1(self.conv1(pixels)).relu_()]
        features = functional.max_pool2d(levels[0], 3, stride=2, padding=1)
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            features = layer(features)
            levels.append(features)
        return levels


class _Doubling(nn.Module):
    """One step of the decoder: coarse features are enlarged, and joined by the encoder's."""

    def __init__(self, coarse: int, skipped: int, outputs: int) -> None:
        super().__init__()
        # Both are narrowed before they meet, since the fine levels take most of the time.
        self.from_coarse = nn.Conv2d(coarse, outputs, 1, bias=False)
        self.from_skipped = _convolution(skipped, outputs, size=1)
        self.mix = _convolution(outputs, outputs, size=3)

    def forward(self, coarse: Tensor, skipped: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.from_coarse(coarse), scale_factor=2)
        mixed: Tensor = self.mix(enlarged + self.from_skipped(skipped))
        return mixed


class _Sharpening(nn.Module):
    """Corrects each of the 2×2 pixels of the decoder's cells. A bank may be one pixel wide."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.from_pixels = nn.Conv2d(3, SHARPENING_WIDTH, 4, stride=2, padding=1, bias=False)
        self.mix = _convolution(inputs + SHARPENING_WIDTH, SHARPENING_WIDTH, size=3)
        self.head = nn.Conv2d(SHARPENING_WIDTH, 2 * 4, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, features: Tensor, pixels: Tensor) -> Tensor:
        both = torch.cat([features, self.from_pixels(pixels).relu_()], dim=1)
        return functional.pixel_shuffle(self.head(self.mix(both)), 2)


class BoundaryNetwork(nn.Module):
    """The network, with random weights.

    Args:
        config: Its size.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, config: NetworkConfig = NetworkConfig()) -> None:
        super().__init__()
        self.config = config
        width = config.decoder_width
        self.encoder = _Encoder()
        # One more halving, so that a pixel in a large field is judged with the field's edges.
        self.context = nn.Sequential(
            nn.AvgPool2d(2),
            _convolution(ENCODER_WIDTHS[-1], width, size=1),
            _convolution(width, width, size=3),
            _convolution(width, width, size=3),
        )
        widths = [width, width, width, width * 3 // 4, width * 3 // 8, width // 8]
        steps = zip(widths[:-1], reversed(ENCODER_WIDTHS), widths[1:], strict=True)
        self.decoder = nn.ModuleList(_Doubling(*step) for step in steps)
        self.head = nn.Conv2d(widths[-1], 2, 3, padding=1)
        self.sharpening = _Sharpening(widths[-1]) if config.sharp_edges else None
        self.register_buffer("mean", torch.tensor(PIXEL_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(PIXEL_STD).view(3, 1, 1), persistent=False)

    def forward(self, rgb: Tensor) -> Tensor:
        """The logits (views, 2, rows, cols) of `BOUNDARY` and `FARMLAND`.

        Args:
            rgb: (views, 3, rows, cols), from 0 to 1. Its sides are multiples of `STRIDE`.
        """
        pixels = ((rgb - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        levels = self.encoder(pixels)
        features = self.context(levels[-1])
        for doubling, skipped in zip(self.decoder, reversed(levels), strict=True):
            features = doubling(features, skipped)
        logits = self.head(features).float()
        logits = functional.interpolate(logits, scale_factor=2, mode="bilinear")
        return logits + self.sharpening(features, pixels) if self.sharpening else logits


def from_checkpoint(checkpoint: Path) -> BoundaryNetwork:
    """A trained network, on the CPU and in float32.

    Args:
        checkpoint: Its folder or its file.
    """
    config, _ = read_description(checkpoint, NetworkConfig, if_absent={"sharp_edges": False})
    network = BoundaryNetwork(config)
    load_learnt_state(network, checkpoint)
    return network.to(memory_format=torch.channels_last)


def _convolution(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
