"""An image in the colours that a checkpoint was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.picture import Picture, preview_grid
from uavcrop.learning.scenes import Scene
from uavcrop.runtime.errors import require

GAMMA = 2.2  # that of sRGB, in which cameras store colour
MID_GREY = 0.18  # the share of white at which a camera's light meter puts a scene
BLUE_PER_RED = 0.75  # a judgement: leaves and soil both reflect a little less blue than red
DARKEST_WHITE = 1e-6  # keeps a black image from dividing by 0


@dataclass(frozen=True)
class Photograph(Picture):
    """Reflectance as a colour camera would store it. `high` is the reflectance of white."""

    def read(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """uint8 (rows, cols, 3) on `grid`, black in gaps; and where there is data."""
        reflectance = np.moveaxis(self.image.read(grid, self.names), 0, -1)
        has_data = np.isfinite(reflectance).all(axis=-1)
        light = np.nan_to_num(reflectance / self.high.astype(np.float32)).clip(0, 1)
        light[~has_data] = 0
        return np.ascontiguousarray((255 * light ** (1 / GAMMA)).round(), np.uint8), has_data


def picture_for(image: Image, config: ModelConfig) -> Picture:
    """The image as a model is to see it.

    A stretch of each band on its own makes the colours depend on what else is on the site: a
    field of wheat and soil comes out green and purple. So reflectance gets one exposure.

    Args:
        image: The orthomosaic or picture.
        config: The model's definition.
    """
    if image.is_picture or not config.true_colour or not {"red", "green"} <= set(image.names):
        return Picture.natural(image)
    has_blue = "blue" in image.names
    names = ("red", "green", "blue" if has_blue else "red")
    if any(image.bands[name].gain is None for name in names):
        return Picture.stretched(image, names)  # the bands may not be comparable

    reflectance = image.read(preview_grid(image), names)
    reflectance = reflectance[:, np.isfinite(reflectance).all(axis=0)]
    require(reflectance.size, f"{image} holds no data.")
    typical = float(np.median(reflectance.mean(axis=0)))
    white = np.full(3, max(typical / MID_GREY, DARKEST_WHITE))
    if not has_blue:
        white[2] /= BLUE_PER_RED
    return Photograph(image, names, np.zeros(3), white)


def in_colours_of(config: ModelConfig, scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes with their pictures as a model is to see them.

    Args:
        config: The model's definition.
        scenes: Those that are parts of one mosaic still share one picture.
    """
    pictures: dict[str, Picture] = {}
    for scene in scenes:
        image = scene.picture.image
        if str(image) not in pictures:
            pictures[str(image)] = picture_for(image, config)
    return [replace(scene, picture=pictures[str(scene.picture.image)]) for scene in scenes]
