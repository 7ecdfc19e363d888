"""A training tile that synthetic things are painted on, and the random patterns that they share.

Every range and share of the painting was set by eye, to give a wide variety. None was fitted.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

Colour = tuple[float, float, float]
"""Red, green and blue, from 0 to 1."""

GREENS = [(0.2, 0.36, 0.14), (0.12, 0.25, 0.11), (0.35, 0.5, 0.2), (0.27, 0.42, 0.3)]
SOILS = [(0.62, 0.53, 0.42), (0.42, 0.33, 0.26), (0.76, 0.71, 0.62), (0.5, 0.47, 0.44)]
BRIGHTNESS_SPREAD = 0.18  # of the logarithm of a colour's factor
TINT_SPREAD = 0.06  # likewise, for each of its channels


class Axes(NamedTuple):
    """Each pixel's place in a turned frame, in pixels."""

    along: np.ndarray
    """float32 (rows, cols)."""
    across: np.ndarray
    """float32 (rows, cols), at right angles to `along`."""


@dataclass(frozen=True)
class Canvas:
    """A square tile and its truth. Painting changes both in place."""

    rgb: np.ndarray
    """float32 (rows, cols, 3), from 0 to about 1."""
    is_farmland: np.ndarray
    """bool (rows, cols)."""
    random: np.random.Generator
    """The source of every choice."""

    @property
    def side_px(self) -> int:
        """The tile's side, in pixels."""
        return len(self.rgb)

    def chance(self, share: float) -> bool:
        """True at random, in a `share` of calls from 0 to 1."""
        return self.random.random() < share

    def size(self, least: float, most: float) -> float:
        """A random number from `least` to `most`, as likely to be doubled as halved."""
        return float(np.exp(self.random.uniform(np.log(least), np.log(most))))

    def colour(self, palette: list[Colour]) -> np.ndarray:
        """float32 (3,): a random colour near one of the `palette`."""
        brightness = self.random.normal(0, BRIGHTNESS_SPREAD)
        tint = self.random.normal(0, TINT_SPREAD, 3)
        colour = self.random.choice(palette) * np.exp(brightness + tint)
        return np.asarray(colour, np.float32)

    def noise(self, size_px: float) -> np.ndarray:
        """float32 (rows, cols) around 0 with a spread near 1, in blobs about `size_px` wide."""
        knots = int(self.side_px / size_px) + 2
        values = self.random.standard_normal((knots, knots), np.float32)
        size = (self.side_px, self.side_px)
        return np.asarray(cv2.resize(values, size, interpolation=cv2.INTER_CUBIC))

    def axes(self, bend_px: float = 0) -> Axes:
        """A frame at a random place and angle, whose lines sway by about `bend_px` pixels."""
        angle = self.random.uniform(0, 2 * np.pi)
        if self.chance(0.25):  # fields often run north or east
            angle = self.random.integers(4) * np.pi / 2
        row, col = self.random.uniform(0, self.side_px, 2).tolist()
        steps = np.arange(self.side_px, dtype=np.float32)
        down = steps[:, None] - row
        right = steps[None, :] - col
        cosine = float(np.cos(angle))
        sine = float(np.sin(angle))
        along = right * cosine + down * sine
        across = down * cosine - right * sine
        if bend_px:
            across += bend_px * self.noise(self.side_px)
        return Axes(along, across)

    def flat(self, colour: np.ndarray) -> np.ndarray:
        """float32 (rows, cols, 3), all of one `colour`."""
        row = np.tile(colour, (self.side_px, 1))
        return np.tile(row, (self.side_px, 1, 1))

    def paint(self, rgb: np.ndarray, opacity: np.ndarray) -> None:
        """Lay colours over the tile.

        Args:
            rgb: float32 (rows, cols, 3).
            opacity: (rows, cols), from 0 to 1.
        """
        self.rgb[:] = mixed(self.rgb, rgb, opacity)

    def light(self, factor: np.ndarray) -> None:
        """Multiply each pixel's brightness by its `factor` (rows, cols)."""
        self.rgb[:] = lit(self.rgb, factor)


def mixed(below: np.ndarray, above: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """One picture seen through another.

    Args:
        below: float32 (rows, cols, 3).
        above: The same.
        opacity: That of `above` (rows, cols), from 0 to 1.
    """
    opacity = opacity.astype(np.float32, copy=False)
    return np.asarray(cv2.blendLinear(below, above, 1 - opacity, opacity))


def lit(rgb: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """A picture made lighter and darker.

    Args:
        rgb: float32 (rows, cols, 3).
        factor: (rows, cols), by which each pixel is multiplied.
    """
    factor = factor.astype(np.float32, copy=False)
    return np.asarray(rgb * cv2.merge([factor, factor, factor]))


def band(offset_px: np.ndarray, width_px: float) -> np.ndarray:
    """How much of each pixel a band covers, from 0 to 1.

    Args:
        offset_px: Each pixel's distance from the band's middle, on either side.
        width_px: The band's width.
    """
    return np.asarray((width_px / 2 + 0.5 - np.abs(offset_px)).clip(0, min(width_px, 1)))


def stripes(position_px: np.ndarray, period_px: float, width_px: float) -> np.ndarray:
    """How much of each pixel some parallel bands cover, from 0 to 1.

    Args:
        position_px: Each pixel's place across them. One band has its middle at 0.
        period_px: From one band to the next.
        width_px: The width of each.
    """
    nearest_px = np.rint(position_px / period_px) * period_px
    return band(position_px - nearest_px, width_px)
