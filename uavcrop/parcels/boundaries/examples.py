"""What the boundary network learns from: random views of labelled scenes and of made-up land."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from affine import Affine
from torch import Tensor
from torch.utils.data import Dataset

from uavcrop.learning.draws import generator_for
from uavcrop.learning.painter.camera import flown_area, photographed
from uavcrop.learning.painter.canvas import Canvas
from uavcrop.learning.painter.crops import swatches_in
from uavcrop.learning.painter.land import alter, make_up
from uavcrop.learning.placement import random_placement
from uavcrop.parcels.boundaries.evidence import with_gaps_filled
from uavcrop.runtime.options import Options, option

UNSURE = -1
NO_DATA = -2

# Judgements.
BOUNDARY_REACH_PX = 2  # to either side of a field's edge
OTHER_LAND_WEIGHT = 0.25  # only fields are outlined, so the lack of a line elsewhere says little
COLLAR_SHARE = 0.12
PLACEMENTS = 3  # the one that shows most labelled land is taken, if none is half labelled


class LabelledScene(NamedTuple):
    """An image, stretched as `segment` would show it to the network."""

    pixels: np.ndarray
    """uint8 (rows, cols, 3)."""
    fields: np.ndarray
    """int32 (rows, cols): above 0 for each field, 0 for other land, or `UNSURE` or `NO_DATA`."""
    shrinkage: float = 1
    """How many of its pixels make one of the network's, in the finest look."""
    weight: float = 1
    """How often it is shown, beside the other scenes."""


@dataclass(frozen=True)
class ViewOptions(Options):
    """The size and the mix of the views. The defaults are those of the shipped network."""

    view_px: int = option(256, "The side of a view: a multiple of 64.", unit="pixels", at_least=64)
    zoom_range: float = option(
        3.0, "A scene is enlarged or shrunk by up to this factor.", at_least=1
    )
    made_up_share: float = option(
        0.4, "The share of views that show made-up land.", at_least=0, below=1
    )
    altered_share: float = option(
        0.4, "The share of real views whose fields are painted over.", at_least=0, at_most=1
    )


class Examples(Dataset[dict[str, Tensor]]):
    """An endless series, in which item n depends on n and the seed alone.

    Args:
        scenes: The labelled scenes.
        options: The size and the mix of the views.
        seed: The seed of every random choice.
    """

    def __init__(self, scenes: Sequence[LabelledScene], options: ViewOptions, seed: int) -> None:
        self._scenes = scenes
        self._options = options
        self._seed = seed
        weights = np.array([scene.weight for scene in scenes])
        self._shares = weights / weights.sum()
        self._swatches = [square for scene in scenes for square in swatches_in(*scene[:2])]

    def __getitem__(self, number: int) -> dict[str, Tensor]:
        pixels, fields = self.view(number)
        layers = {"rgb": np.moveaxis(pixels, -1, 0) / np.float32(255), **targets(fields)}
        return {name: torch.from_numpy(layer).float() for name, layer in layers.items()}

    def view(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The `pixels` and `fields` of the view with this `number`, as in a `LabelledScene`."""
        canvas = self._real_view(generator_for(self._seed, "view", number))
        has_data = canvas.fields != NO_DATA
        if canvas.chance(self._options.made_up_share):
            make_up(canvas, self._swatches)
            has_data = canvas.fields != NO_DATA
        elif canvas.chance(self._options.altered_share):
            alter(canvas, self._swatches)
        if canvas.chance(COLLAR_SHARE):
            has_data &= flown_area(canvas)
        pixels = with_gaps_filled(photographed(canvas, has_data), has_data)
        return pixels, np.where(has_data, canvas.fields, NO_DATA)

    def _real_view(self, random: np.random.Generator) -> Canvas:
        scene = self._scenes[random.choice(len(self._scenes), p=self._shares)]
        side_px = self._options.view_px
        zoom = self._options.zoom_range ** (
            random.uniform(-0.75, 0.75) + random.uniform(-0.25, 0.25)
        )
        factor = scene.shrinkage / zoom
        tries = []
        for _ in range(PLACEMENTS):
            placement = random_placement(scene.fields.shape, side_px, factor, random)
            fields = _sampled(scene.fields, placement, side_px, cv2.INTER_NEAREST, NO_DATA)
            tries.append((min((fields >= 0).mean(), 0.5), placement, fields))
        _, placement, fields = max(tries, key=lambda tried: tried[0])

        # Each pixel is the mean of several samples, since a view may be zoomed out.
        samples = max(round(factor + 0.2), 1)
        finer = placement @ Affine.scale(1 / samples)
        pixels = _sampled(scene.pixels, finer, side_px * samples, cv2.INTER_LINEAR, 0)
        pixels = cv2.resize(pixels, (side_px, side_px), interpolation=cv2.INTER_AREA)
        return Canvas.of(pixels, fields, random)


def targets(fields: np.ndarray) -> dict[str, np.ndarray]:
    """What the network should answer for a view's `fields`, and how much each pixel counts."""
    side = 2 * BOUNDARY_REACH_PX + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    highest = cv2.dilate(fields.astype(np.float32), disc)
    lowest = cv2.erode(fields.astype(np.float32), disc)
    return {
        "boundary": highest != lowest,
        "boundary_weights": np.where(highest > 0, 1, OTHER_LAND_WEIGHT) * (lowest >= 0),
        "farmland": fields > 0,
        "is_known": fields >= 0,
    }


def _sampled(
    layer: np.ndarray, placement: Affine, side_px: int, interpolation: int, beyond: int
) -> np.ndarray:
    # OpenCV counts from the centre of the first pixel.
    centred = Affine.translation(-0.5, -0.5) @ placement @ Affine.translation(0.5, 0.5)
    matrix = np.reshape(centred[:6], (2, 3))
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(layer, matrix, (side_px, side_px), flags=flags, borderValue=beyond)
    )
