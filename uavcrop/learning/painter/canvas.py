"""A view that is being painted, and the random patterns that all painting shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

Colour = tuple[float, float, float]
"""Red, green and blue."""

GREENS = [(0.2, 0.36, 0.14), (0.12, 0.25, 0.11), (0.35, 0.5, 0.2), (0.27, 0.42, 0.3)]
SOILS = [(0.62, 0.53, 0.42), (0.42, 0.33, 0.26), (0.76, 0.71, 0.62), (0.66, 0.46, 0.34)]
BRIGHTNESS_SPREAD = 0.18  # of the logarithm of a colour's factor
TINT_SPREAD = 0.06  # likewise, for each of its channels

NOISE_CELLS = 256
NOISE_CELL_PX = 4


class Axes(NamedTuple):
    """Each pixel's place in a turned frame."""

    along: np.ndarray
    """float32 (rows, cols)."""
    across: np.ndarray
    """float32 (rows, cols), at right angles to `along`."""


@dataclass(frozen=True)
class Canvas:
    """A view and its truth. Painting changes both in place."""

    rgb: np.ndarray
    """float32 (3, rows, cols)."""
    fields: np.ndarray
    """int32 (rows, cols): above 0 for each field, 0 for other land, and below 0 where unknown."""
    random: np.random.Generator
    """The source of every choice."""

    @classmethod
    def of(cls, pixels: np.ndarray, fields: np.ndarray, random: np.random.Generator) -> Canvas:
        """A canvas that starts as a copy of uint8 `pixels` (rows, cols, 3) and their `fields`."""
        rgb = np.moveaxis(pixels, -1, 0).astype(np.float32, order="C") / 255
        return cls(rgb, fields.astype(np.int32), random)

    @property
    def side_px(self) -> int:
        """The longer side."""
        return int(max(self.fields.shape))

    def part(self, box: tuple[slice, ...]) -> Canvas:
        """The rows and columns in a `box`. Painting on them paints this canvas."""
        return Canvas(self.rgb[:, *box], self.fields[box], self.random)

    def chance(self, share: float) -> bool:
        """True at random, in this `share` of calls."""
        return self.random.random() < share

    def between(self, least: float, most: float) -> float:
        """A random number from `least` to `most`."""
        return self.random.uniform(least, most)

    def size(self, least: float, most: float) -> float:
        """A random number from `least` to `most`, as likely to be doubled as halved."""
        return float(least * (most / least) ** self.random.random())

    def tint(self, strength: float = 1) -> np.ndarray:
        """float32 (3, 1, 1): factors near 1, which vary a colour with this `strength`."""
        change = self.random.normal(0, BRIGHTNESS_SPREAD) + self.random.normal(0, TINT_SPREAD, 3)
        return np.exp(strength * change, dtype=np.float32)[:, None, None]

    def colour(self, palette: Sequence[Colour]) -> np.ndarray:
        """float32 (3, 1, 1): a random colour near one of the `palette`."""
        chosen = np.array(palette[int(self.random.integers(len(palette)))], np.float32)
        return np.asarray(chosen[:, None, None] * self.tint())

    def noise(self, size_px: float, length_px: float | None = None, angle: float = 0) -> np.ndarray:
        """float32 (rows, cols) around 0, with a spread near 1.

        Args:
            size_px: The width of its blobs.
            length_px: Their length, if they are drawn out into streaks.
            angle: The streaks' direction, in radians.
        """
        steps = NOISE_CELL_PX / np.array([[length_px or size_px], [size_px]])
        start = self.random.uniform(0, NOISE_CELLS * NOISE_CELL_PX, 2)
        return self.spread(_noise_table(), np.column_stack([steps * turning(angle), start]))

    def spread(self, texture: np.ndarray, places: np.ndarray) -> np.ndarray:
        """A texture, mirrored to cover the canvas.

        Args:
            texture: (rows, cols), or with channels after those.
            places: (2, 3): the affine map from the canvas's columns and rows to the texture's.
        """
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = self.fields.shape[::-1]
        mirrored = cv2.BORDER_REFLECT_101
        return np.asarray(cv2.warpAffine(texture, places, size, flags=flags, borderMode=mirrored))

    def axes(self, angle: float | None = None, bend_px: float = 0) -> Axes:
        """A frame at a random place.

        Args:
            angle: Its direction, in radians. By default it is random.
            bend_px: About how far its lines sway.
        """
        angle = self.between(0, 2 * np.pi) if angle is None else angle
        height, width = self.fields.shape
        down = np.arange(height, dtype=np.float32)[:, None] - self.between(0, height)
        right = np.arange(width, dtype=np.float32) - self.between(0, width)
        along, across = (x * right + y * down for x, y in turning(angle).tolist())
        if bend_px:
            across += bend_px * self.noise(250)
        return Axes(along, across)

    def paint(self, rgb: np.ndarray, opacity: np.ndarray) -> None:
        """Lay the colours `rgb` over the canvas, with an `opacity` (rows, cols) from 0 to 1."""
        self.rgb[:] = mixed(self.rgb, rgb, opacity)

    def light(self, factor: np.ndarray) -> None:
        """Multiply each pixel's brightness by its `factor`."""
        self.rgb[:] *= factor


def mixed(below: np.ndarray, above: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """The colours `below`, seen through those `above`, whose `opacity` is from 0 to 1."""
    return np.asarray(below + (above - below) * opacity.astype(np.float32, copy=False))


def share(logits: np.ndarray) -> np.ndarray:
    """The `logits` as shares from 0 to 1."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def band(offset_px: np.ndarray, width_px: float) -> np.ndarray:
    """How much of each pixel a band covers, from 0 to 1.

    Args:
        offset_px: Each pixel's distance from the band's middle, on either side.
        width_px: The band's width.
    """
    return np.asarray((width_px / 2 + 0.5 - np.abs(offset_px)).clip(0, min(width_px, 1)))


def from_nearest(position_px: np.ndarray, period_px: float) -> np.ndarray:
    """How far each `position_px` lies from the nearest multiple of `period_px`."""
    return np.asarray(position_px - np.rint(position_px / period_px) * period_px)


def turning(angle: float) -> np.ndarray:
    """The matrix (2, 2) that gives places along and across an `angle` in radians."""
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@cache
def _noise_table() -> np.ndarray:
    cells = np.random.default_rng(0).standard_normal((NOISE_CELLS, NOISE_CELLS), np.float32)
    zoom = NOISE_CELL_PX
    return np.asarray(cv2.resize(cells, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC))
