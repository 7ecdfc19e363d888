"""Labelled scenes, which networks learn from and are scored on."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import geopandas as gpd
import numpy as np
import shapely

from uavcrop.geo.grid import Grid, Window
from uavcrop.geo.polygons import burn
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.picture import PREVIEW_SIDE, Picture
from uavcrop.io.rasters.measures import open_mask
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.runtime.errors import require

MOSAIC_STRIPS = 6  # one strip is about the default share to hold out, 15%


@dataclass(frozen=True)
class Scene:
    """A picture, and where its fields are."""

    picture: Picture
    """The image as a network sees it."""
    grid: Grid
    """The labelled part of the picture."""
    labels: Raster | gpd.GeoSeries
    """A raster that is above 0 on fields, or their outlines in the picture's CRS."""
    caption: str | None = None
    """A description of the scene."""
    region: str | None = None
    """The name under which it is scored with others."""
    gaps_are_unknown: bool = False
    """Whether a gap in a raster of labels is land of unknown use. If not, it is other land."""

    @property
    def pixel_m(self) -> float | None:
        """The pixel size in metres, or None for a plain picture."""
        return self.grid.pixel_m if self.grid.crs else None

    def farmland(self, grid: Grid) -> np.ndarray:
        """bool (rows, cols): True on fields.

        Args:
            grid: The grid to draw them on.
        """
        if isinstance(self.labels, Raster):
            bands = self.labels.read(grid, nearest=True)
            return np.asarray((bands > 0).any(axis=0))
        nearby = self.labels.sindex.query(shapely.box(*grid.bounds))
        return burn(self.labels.iloc[nearby].to_numpy(), grid) > 0

    def has_labels(self, grid: Grid) -> np.ndarray:
        """bool (rows, cols): False where the labels do not say what the land is.

        Args:
            grid: The grid to tell that on.
        """
        if self.gaps_are_unknown and isinstance(self.labels, Raster):
            return np.asarray(np.isfinite(self.labels.read(grid, nearest=True)[0]))
        return np.ones(grid.shape, bool)


class SceneSplit(NamedTuple):
    """Scenes by their part in a training run."""

    training: list[Scene]
    """Those that are learnt from."""
    validation: list[Scene]
    """Those that choose the checkpoint."""


def mosaic_scenes(
    image: Image, polygons: Path, encoding: str | None = None, layer: str | None = None
) -> list[Scene]:
    """A mosaic cut into strips, so that one of them can be set aside.

    Args:
        image: The orthomosaic.
        polygons: A vector file of all its farmland. The rest is taken for other land.
        encoding: The encoding of that file's text.
        layer: Its layer, if it has several.
    """
    grid = image.grid
    shapes = read_parcels(polygons, encoding, layer).geometry.to_crs(grid.crs)
    require(
        shapes.intersects(shapely.box(*grid.bounds)).any(),
        f"No polygon of {polygons} lies on {image}. Check that they show one site, and their CRSs.",
    )
    picture = Picture.natural(image)
    return [Scene(picture, strip, shapes) for strip in _strips(grid)]


def masked_scenes(image: Image, mask_path: Path) -> list[Scene]:
    """The part of a mosaic that a mask covers, cut into strips so that one can be set aside.

    Args:
        image: The orthomosaic.
        mask_path: A raster on any grid, of 1 for farmland and 0 for other land.
    """
    grid = image.grid
    mask = open_mask(mask_path, image.crs_for(mask_path))
    mask.require_overlap(grid, image)
    shared = grid.part(_window_on(grid, mask.grid))
    overview = shared.coarser(max(max(shared.shape) / PREVIEW_SIDE, 1))
    picture = Picture.natural(image)
    _, has_data = picture.read(overview)
    values = mask.read(overview, nearest=True)[0]

    # A GIS often saves a mask with 0 as its value for no data.
    gaps_are_unknown = not _has_zero_as_nodata(mask)
    is_known = has_data & np.isfinite(values) if gaps_are_unknown else has_data
    is_farmland = values[is_known] > 0
    require(
        is_farmland.any() and not is_farmland.all(),
        f"{mask_path} must show both farmland (1) and other land (0) on {image}, "
        "or there is nothing to learn from it. Check how the mask was made.",
    )
    known = _window_on(shared, overview.part(_window_around(is_known)))
    strips = [
        Scene(picture, strip, mask, gaps_are_unknown=gaps_are_unknown)
        for strip in _strips(shared.part(known))
    ]
    # A mask of two separate blocks leaves strips between them with nothing to learn or score.
    return [strip for strip in strips if is_known[_window_on(overview, strip.grid).slices].any()]


def hold_out(scenes: list[Scene], share: float) -> SceneSplit:
    """Set some scenes aside for validation, spread evenly over the resolutions.

    Args:
        scenes: At least two.
        share: The share to set aside, from 0 to 1. Each side gets at least one scene.
    """
    require(
        len(scenes) > 1,
        "Training needs at least two scenes, since one is set aside to choose the checkpoint.",
    )
    count = round(share * len(scenes))
    count = min(max(count, 1), len(scenes) - 1)
    held = {int((number + 0.5) * len(scenes) / count) for number in range(count)}
    split = SceneSplit(training=[], validation=[])
    for position, scene in enumerate(sorted(scenes, key=_nominal_pixel_m)):
        side = split.validation if position in held else split.training
        side.append(scene)
    return split


def _strips(grid: Grid) -> list[Grid]:
    edges = np.linspace(0, grid.width, MOSAIC_STRIPS + 1).astype(int).tolist()
    windows = [Window(0, left, grid.height, right - left) for left, right in pairwise(edges)]
    return [grid.part(window) for window in windows if not window.is_empty]


def _has_zero_as_nodata(mask: Raster) -> bool:
    with mask.dataset() as source:
        return bool(source.nodata == 0)


def _window_on(grid: Grid, other: Grid) -> Window:
    """The pixels of the grid that the other covers."""
    return grid.window_of(other).intersection(grid.window)


def _window_around(pixels: np.ndarray) -> Window:
    col, row, width, height = cv2.boundingRect(pixels.astype(np.uint8))
    return Window(row, col, height, width)


def _nominal_pixel_m(scene: Scene) -> float:
    return round(scene.pixel_m or 0, 2)
