"""What a network sees of a picture: tiles at its own resolution, and random views to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from uavcrop.geo.grid import Grid, apply
from uavcrop.io.imagery.picture import Picture
from uavcrop.learning.draws import generator_for, pick_in_turn
from uavcrop.learning.placement import random_placement
from uavcrop.learning.scenes import Scene

GAP_COLOUR = (124, 116, 104)  # ImageNet's mean colour, which pretrained backbones read as zero

# The augmentation that the shipped UGFF-VLM was trained with. It was set by hand, not searched.
MAX_ZOOM = 1.45
MID_GREY = 0.45  # contrast turns about this brightness, which is near that of GAP_COLOUR
# Of the logarithm of each factor:
GAMMA_SPREAD = 0.15
SATURATION_SPREAD = 0.25
CONTRAST_MEAN = 0.05
CONTRAST_SPREAD = 0.2
EXPOSURE_SPREAD = 0.1
WHITE_BALANCE_SPREAD = 0.04


class View(NamedTuple):
    """A turned, mirrored, zoomed and recoloured tile of a scene."""

    scene: Scene
    """Whose labels, drawn on `grid`, are the truth."""
    grid: Grid
    """Where the tile's pixels lie."""
    rgb: np.ndarray
    """uint8 (rows, cols, 3)."""
    is_labelled: np.ndarray
    """bool (rows, cols). False in gaps and beyond the scene, where nothing may be learnt."""


@dataclass(frozen=True)
class RandomViews:
    """An endless series of views, in which view n depends on n and the seed alone."""

    scenes: Sequence[Scene]
    """They take turns."""
    tile_px: int
    """The side of a view, in pixels."""
    resolution_m: Sequence[float]
    """The finest and the coarsest pixel size that the network works at, in metres."""
    seed: int
    """The seed of every random choice."""
    enlargement: float = 1
    """How many times a scene is enlarged before `resolution_m` applies."""

    def scene_of(self, number: int) -> Scene:
        """The scene that a view shows.

        Args:
            number: Which view, from 0.
        """
        return self.scenes[pick_in_turn(self.seed, "scene", number, len(self.scenes))]

    def draw(self, number: int, closer: float = 1) -> View:
        """Read a view.

        Args:
            number: Which view, from 0.
            closer: How many times finer its pixels are than usual.
        """
        scene = self.scene_of(number)
        random = generator_for(self.seed, "view", number)
        grid = self._random_grid(scene, closer, random)
        rgb, has_data = read_tile(scene.picture, grid)
        rgb = _recoloured(rgb, random)
        rgb[~has_data] = GAP_COLOUR
        is_labelled = has_data & _lies_on(grid, scene.grid) & scene.has_labels(grid)
        return View(scene, grid, rgb, is_labelled)

    def _random_grid(self, scene: Scene, closer: float, random: np.random.Generator) -> Grid:
        zoom = MAX_ZOOM ** random.uniform(-1, 1) / closer
        factor = working_factor(self.resolution_m, scene.pixel_m, self.enlargement) * zoom
        placement = random_placement(scene.grid.shape, self.tile_px, factor, random)
        transform = scene.grid.transform @ placement
        return Grid(scene.grid.crs, transform, self.tile_px, self.tile_px)


def working_factor(
    resolution_m: Sequence[float], pixel_m: float | None, enlargement: float = 1
) -> float:
    """How many pixels of an image make one of a network's.

    Args:
        resolution_m: The finest and the coarsest pixel size that it works at, in metres.
        pixel_m: The image's pixel size in metres. None for a picture of unknown scale.
        enlargement: How many times the image is enlarged, as far as `resolution_m` allows.
    """
    if not pixel_m:
        return 1 / enlargement
    finest, coarsest = resolution_m
    working_m = min(max(pixel_m / enlargement, finest), coarsest)
    return working_m / pixel_m


def read_tile(picture: Picture, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """uint8 (rows, cols, 3) with a neutral colour in the gaps, and where there is data.

    Args:
        picture: The image.
        grid: The tile.
    """
    rgb, has_data = picture.read(grid)
    rgb[~has_data] = GAP_COLOUR
    return rgb, has_data


def _lies_on(grid: Grid, other: Grid) -> np.ndarray:
    """True for each pixel of the grid whose centre is inside the other, which has its CRS."""
    own_rows = np.arange(grid.height)[:, None] + 0.5
    own_cols = np.arange(grid.width)[None, :] + 0.5
    cols, rows = apply(~other.transform @ grid.transform, own_cols, own_rows)
    return np.asarray((cols >= 0) & (cols < other.width) & (rows >= 0) & (rows < other.height))


def _recoloured(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A uint8 tile (rows, cols, 3), as another camera might have taken it."""
    gamma = np.exp(random.normal(0, GAMMA_SPREAD))
    saturation = np.exp(random.normal(0, SATURATION_SPREAD))
    contrast = np.exp(random.normal(CONTRAST_MEAN, CONTRAST_SPREAD))
    exposure = random.normal(0, EXPOSURE_SPREAD)
    white_balance = random.normal(0, WHITE_BALANCE_SPREAD, 3)

    values = cv2.LUT(rgb, np.linspace(0, 1, 256, dtype=np.float32) ** float(gamma))
    to_grey = np.full((3, 3), 1 / 3)
    mixing = (to_grey + saturation * (np.eye(3) - to_grey)) * contrast
    offsets = np.full(3, MID_GREY * (1 - contrast))
    gains = 255 * np.exp(exposure + white_balance)
    values = cv2.transform(values, gains[:, None] * np.column_stack([mixing, offsets]))
    return np.asarray(values.clip(0, 255).round(), np.uint8)
