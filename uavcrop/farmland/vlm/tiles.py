"""The tiles that UGFF-VLM learns from: random views, some painted over, with their truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uavcrop.farmland.vlm.kinds import ALL_FARMLAND, OTHER_LAND, UNLABELLED, Kinds
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.farmland.vlm.predict import channels_first
from uavcrop.learning.draws import generator_for
from uavcrop.learning.painter.camera import flown_area, photographed
from uavcrop.learning.painter.canvas import Canvas
from uavcrop.learning.painter.land import alter, make_up
from uavcrop.learning.scenes import Scene
from uavcrop.learning.views import GAP_COLOUR, RandomViews
from uavcrop.runtime.devices import device_of, mixed_precision

MAX_CLOSER = 4  # a judgement: an image that is enlarged further is only a blur
AERIAL_FROM = 1.5  # times the finest working pixel; a random zoom reaches that from finer scenes
MADE_UP_SHARE = 0.3  # of the imitations. This and the next two were set by eye
SMALL_SITE_SHARE = 0.5
TRANSPLANTED_SHARE = 0.35  # of the other tiles, when there are kinds to learn
DONORS_FROM = 10**9  # the number of the first view that is only taken fields from


class LabelledTile(NamedTuple):
    """A tile to learn from."""

    rgb: np.ndarray
    """uint8 (rows, cols, 3)."""
    land: np.ndarray
    """int64 (rows, cols): what each pixel may be, as in `Kinds.drawn`."""


@dataclass(frozen=True)
class TrainingTiles:
    """Random views with their truth. Some of an aerial scene's imitate a drone's."""

    scenes: Sequence[Scene]
    """They take turns."""
    config: ModelConfig
    """The tile's size, the pixel sizes and the share of imitations."""
    seed: int
    """The seed of every random choice."""

    @property
    def views(self) -> RandomViews:
        """The views that the tiles are made from."""
        config = self.config
        return RandomViews(
            self.scenes, config.tile_px, config.resolution_m, self.seed, config.enlargement
        )

    def tensors(self, number: int) -> dict[str, Tensor]:
        """A tile's `pixels` and its `land`.

        Args:
            number: Which tile, from 0.
        """
        rgb, land = self.draw(number)
        return {"pixels": channels_first(rgb).contiguous(), "land": torch.from_numpy(land)}

    def draw(self, number: int) -> LabelledTile:
        """A tile, which depends on its number and the seed alone.

        Args:
            number: Which tile, from 0.
        """
        random = generator_for(self.seed, "drone", number)
        pixel_m = self.views.scene_of(number).pixel_m or 0
        coarseness = pixel_m / min(self.config.resolution_m)
        if coarseness >= AERIAL_FROM and random.random() < self.config.drone_share:
            closer = min(coarseness, MAX_CLOSER) ** random.random()
            return _as_from_a_drone(self._view(number, closer), random)
        if self.config.known_kinds and random.random() < TRANSPLANTED_SHARE:
            return _with_fields_of(self._view(DONORS_FROM + number), self._view(number), random)
        return self._view(number)

    def _view(self, number: int, closer: float = 1) -> LabelledTile:
        view = self.views.draw(number, closer)
        land = Kinds(self.config.kinds).drawn(view.scene, view.grid)
        return LabelledTile(view.rgb, np.where(view.is_labelled, land, UNLABELLED))


def with_frozen_features(model: UgffVlm, tiles: TrainingTiles, number: int) -> dict[str, Tensor]:
    """A tile with the backbones' features, which are most of a step's work and never change.

    Args:
        model: In evaluation mode.
        tiles: The series of tiles.
        number: Which tile, from 0.
    """
    tensors = tiles.tensors(number)
    device = device_of(model)
    with mixed_precision(device):
        features = model.frozen_features(tensors["pixels"][None].to(device))
    for name, batch in features.items():
        if name not in tensors:
            tensors[name] = batch[0].to("cpu", torch.float16).contiguous()
    return tensors


def _as_from_a_drone(tile: LabelledTile, random: np.random.Generator) -> LabelledTile:
    """An aerial view with made-up detail, another camera's colours and often a site's outline."""
    canvas = Canvas.of(tile.rgb, tile.land > OTHER_LAND, random)
    paint = make_up if canvas.chance(MADE_UP_SHARE) else alter
    paint(canvas)
    has_data = tile.land != UNLABELLED
    if canvas.chance(SMALL_SITE_SHARE):
        has_data = has_data & flown_area(canvas)
    rgb = photographed(canvas, has_data)
    rgb[~has_data] = GAP_COLOUR
    land = np.where(canvas.fields > 0, ALL_FARMLAND, OTHER_LAND)  # paint hides a field's kind
    return LabelledTile(rgb, np.where(has_data, land, UNLABELLED))


def _with_fields_of(
    donor: LabelledTile, tile: LabelledTile, random: np.random.Generator
) -> LabelledTile:
    """Fields in strange surroundings, so that a kind is not told by the region that it lies in."""
    is_moved = (donor.land > OTHER_LAND) & (Canvas.of(*tile, random).axes().across > 0)
    rgb = np.where(is_moved[..., None], donor.rgb, tile.rgb)
    return LabelledTile(rgb, np.where(is_moved, donor.land, tile.land))
