"""What UGFF-VLM learns from: random views, their frozen features, and a prompt for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from uavcrop.farmland.vlm.loss import IGNORE
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.farmland.vlm.predict import channels_first, full_prompt
from uavcrop.learning.cache import ViewCache
from uavcrop.learning.draws import generator_for, pick_in_turn
from uavcrop.learning.painter.camera import flown_area, photographed
from uavcrop.learning.painter.canvas import Canvas
from uavcrop.learning.painter.land import alter, make_up
from uavcrop.learning.scenes import Scene
from uavcrop.learning.views import GAP_COLOUR, RandomViews
from uavcrop.runtime.devices import device_of, mixed_precision

CAPTION_SHARE = 0.5  # the other half teaches the plain prompt, which is what most users give
MAX_CLOSER = 4  # a judgement: an image that is enlarged further is only a blur
AERIAL_FROM = 1.5  # times the finest working pixel; a random zoom reaches that from finer scenes
MADE_UP_SHARE = 0.3  # of the imitations. This and the next were set by eye
SMALL_SITE_SHARE = 0.5

Example = tuple[dict[str, Tensor], str]
"""The network's input with its `target`, and a prompt."""


class LabelledTile(NamedTuple):
    """A tile to learn from."""

    rgb: np.ndarray
    """uint8 (rows, cols, 3)."""
    is_farmland: np.ndarray
    """bool (rows, cols)."""
    is_labelled: np.ndarray
    """bool (rows, cols). False where nothing may be learnt."""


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
        """A tile's `pixels` and its `target`.

        Args:
            number: Which tile, from 0.
        """
        tile = self.draw(number)
        target = np.where(tile.is_labelled, tile.is_farmland, np.uint8(IGNORE))
        return {"pixels": channels_first(tile.rgb).contiguous(), "target": torch.from_numpy(target)}

    def draw(self, number: int) -> LabelledTile:
        """A tile, which depends on its number and the seed alone.

        Args:
            number: Which tile, from 0.
        """
        random = generator_for(self.seed, "drone", number)
        pixel_m = self.views.scene_of(number).pixel_m or 0
        coarseness = pixel_m / min(self.config.resolution_m)
        if coarseness < AERIAL_FROM or random.random() >= self.config.drone_share:
            return self._view(number, closer=1)
        closer = min(coarseness, MAX_CLOSER) ** random.random()
        return _as_from_a_drone(self._view(number, closer), random)

    def _view(self, number: int, closer: float) -> LabelledTile:
        view = self.views.draw(number, closer)
        return LabelledTile(view.rgb, view.scene.farmland(view.grid), view.is_labelled)


@dataclass(frozen=True)
class Examples(Dataset[Example]):
    """An endless series, in which item n depends on n and the seed alone."""

    tiles: TrainingTiles
    """The tiles."""
    cache: ViewCache
    """If it holds any tiles, only those are used, over and over."""

    def __getitem__(self, index: int) -> Example:
        seed = self.tiles.seed
        if self.cache.count:
            number = pick_in_turn(seed, "order", index, self.cache.count)
            tensors = self.cache.load(number)
        else:
            number = index
            tensors = self.tiles.tensors(number)
        is_captioned = generator_for(seed, "caption", index).random() < CAPTION_SHARE
        caption = self.tiles.views.scene_of(number).caption if is_captioned else None
        return tensors, full_prompt(caption)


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
    canvas = Canvas.of(tile.rgb, tile.is_farmland, random)
    paint = make_up if canvas.chance(MADE_UP_SHARE) else alter
    paint(canvas)
    has_data = tile.is_labelled
    if canvas.chance(SMALL_SITE_SHARE):
        has_data = has_data & flown_area(canvas)
    rgb = photographed(canvas, has_data)
    rgb[~has_data] = GAP_COLOUR
    return LabelledTile(rgb, canvas.fields > 0, has_data)
