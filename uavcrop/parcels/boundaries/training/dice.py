"""Random numbers for a batch of views, drawn on the device that the network learns on.

A draw is a tensor that broadcasts to (views, channels, rows, cols).
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

DISTINCT_FIELDS = 251  # a prime, so that neighbours in a grid of plots do not share their draws
NOISE_CELLS = 128
NOISE_CELL_PX = 4


class Dice:
    """One draw for each view.

    Args:
        generator: The source of the numbers.
        views: How many views the batch holds.
    """

    def __init__(self, generator: torch.Generator, views: int) -> None:
        self.generator = generator
        self.views = views
        self.device = generator.device
        coarse = self.normal(1, 1, NOISE_CELLS, NOISE_CELLS)
        self._noise = functional.interpolate(coarse, scale_factor=NOISE_CELL_PX, mode="bicubic")

    def unit(self, channels: int = 1) -> Tensor:
        """From 0 to 1, for each of `channels`."""
        return self.random(self.views, channels, 1, 1)

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        """From `low` to `high`, for each of `channels`."""
        return low + (high - low) * self.unit(channels)

    def log_uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        """From `low` to `high` with each doubling as likely, for each of `channels`."""
        return self.uniform(math.log(low), math.log(high), channels).exp()

    def chance(self, share: float) -> Tensor:
        """True in this `share` of the draws."""
        return self.unit() < share

    def colour(self, rgb: Sequence[float], brightness: float, tint: float) -> Tensor:
        """`rgb`, times or divided by up to `brightness`, and by up to `tint` in each channel."""
        gain = self.log_uniform(1 / brightness, brightness) * self.log_uniform(1 / tint, tint, 3)
        return torch.tensor(rgb, device=self.device).view(3, 1, 1) * gain

    def noise(self, x: Tensor, y: Tensor) -> Tensor:
        """Smooth noise of a deviation near 1 and features of size 1, at places `x` and `y`."""
        start = self.uniform(-1, 1, channels=2)
        places = start + torch.cat(torch.broadcast_tensors(x, y), dim=1) * (2 / NOISE_CELLS)
        noise = self._noise.expand(self.views, -1, -1, -1)
        return functional.grid_sample(
            noise, places.permute(0, 2, 3, 1), padding_mode="reflection", align_corners=False
        )

    def random(self, *shape: int) -> Tensor:
        """Independent numbers from 0 to 1, in any `shape`."""
        return torch.rand(shape, generator=self.generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        """Independent standard normal numbers, in any `shape`."""
        return torch.randn(shape, generator=self.generator, device=self.device)


class FieldDice(Dice):
    """One draw for each field of each view.

    Args:
        generator: The source of the numbers.
        ids: (views, 1, rows, cols): which field a pixel lies in.
        variety: How much a view's fields differ, from 0 for not at all to 1.
    """

    def __init__(self, generator: torch.Generator, ids: Tensor, variety: Tensor | float) -> None:
        super().__init__(generator, len(ids))
        self._slots = (ids.long() % DISTINCT_FIELDS).flatten(2)
        self._shape = ids.shape[2:]
        self._variety = variety

    def unit(self, channels: int = 1) -> Tensor:
        """See `Dice.unit`."""
        own = self.random(self.views, channels, DISTINCT_FIELDS, 1)
        table = torch.lerp(super().unit(channels), own, self._variety).squeeze(3)
        by_pixel = table.gather(2, self._slots.expand(-1, channels, -1))
        return torch.unflatten(by_pixel, 2, self._shape)
