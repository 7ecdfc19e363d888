"""Squares cut from real fields and real woods, to give made-up land a real texture."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uavcrop.parcels.boundaries.training.dice import Dice

SWATCH_PX = 96
EDGE_PX = 4  # outlines are drawn a few pixels off, so a swatch keeps this far from one


class Swatches:
    """A collection of them.

    Args:
        squares: uint8 (SWATCH_PX, SWATCH_PX, 3) each. With none, all land is a plain grey.
        device: Where they are used.
    """

    def __init__(self, squares: Sequence[np.ndarray], device: torch.device) -> None:
        squares = squares or [np.full((SWATCH_PX, SWATCH_PX, 3), 128, np.uint8)]
        self._count = len(squares)
        stacked = torch.from_numpy(np.concatenate(squares)).to(device)
        self._column = stacked.permute(2, 0, 1)[None] / 255

    def spread(self, dice: Dice, x: Tensor, y: Tensor) -> Tensor:
        """Colours (views, 3, rows, cols): a swatch for each draw, mirrored to cover any area.

        Args:
            dice: Chooses the swatches.
            x: Each pixel's place across the swatch, in its pixels.
            y: Its place down the swatch.
        """
        chosen = (dice.unit() * self._count).floor()
        start = dice.uniform(0, 2 * SWATCH_PX, channels=2)
        cols = _mirrored(x + start[:, :1])
        rows = _mirrored(y + start[:, 1:]) + chosen * SWATCH_PX
        places = torch.cat([cols / (SWATCH_PX - 1), rows / (self._count * SWATCH_PX - 1)], dim=1)
        column = self._column.expand(len(places), -1, -1, -1)
        return functional.grid_sample(
            column, 2 * places.permute(0, 2, 3, 1) - 1, align_corners=True
        )


def squares_in(rgb: np.ndarray, ids: np.ndarray, is_wanted: np.ndarray) -> list[np.ndarray]:
    """Squares that no outline crosses, and that do not overlap.

    Args:
        rgb: uint8 (rows, cols, 3).
        ids: int16 (rows, cols): a number for each field, and one for other land.
        is_wanted: bool (rows, cols): the land that they may be cut from.
    """
    half = SWATCH_PX // 2
    is_inside = is_wanted & (cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, np.ones((3, 3))) == 0)
    depths = cv2.distanceTransform(np.pad(is_inside, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    squares = []
    while depths.max() > half + EDGE_PX:
        row, col = divmod(int(depths.argmax()), depths.shape[1])
        squares.append(rgb[row - half : row + half, col - half : col + half])
        near_rows = slice(max(row - SWATCH_PX, 0), row + SWATCH_PX)
        near_cols = slice(max(col - SWATCH_PX, 0), col + SWATCH_PX)
        depths[near_rows, near_cols] = 0
    return squares


def _mirrored(places: Tensor) -> Tensor:
    last = SWATCH_PX - 1
    return (places % (2 * last) - last).abs()
