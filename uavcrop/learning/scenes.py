"""Labelled scenes, which networks learn from and are scored on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from uavcrop.io.tables.sheets import require_column
from uavcrop.runtime.errors import require
from uavcrop.vocabulary.classes import name_key, tidy_labels
from uavcrop.vocabulary.uses import is_other_land

MOSAIC_STRIPS = 6  # one strip is about the default share to hold out, 15%
SURVEYED_MARGIN = 0.2  # of a typical field's side, so that the outer fields have edges too
UNSURE = "unsure"
"""The label of land that may or may not be a field."""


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
    kinds: Sequence[str | None] | None = None
    """What stands in each outline, or None where that is not known."""
    unsure: gpd.GeoSeries | None = None
    """Outlines of land whose use is not known."""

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
        return self.field_numbers(grid) > 0

    def field_numbers(self, grid: Grid) -> np.ndarray:
        """(rows, cols): n + 1 in outline n, and 0 on other land.

        Args:
            grid: The grid to draw them on.
        """
        return _numbered(self.labels, grid)

    def kinds_in_view(self) -> list[str | None]:
        """The kinds of the outlines that reach into the scene."""
        if self.kinds is None or isinstance(self.labels, Raster):
            return []
        in_view = self.labels.sindex.query(shapely.box(*self.grid.bounds), "intersects")
        return [self.kinds[number] for number in in_view]

    def has_labels(self, grid: Grid) -> np.ndarray:
        """bool (rows, cols): False where the labels do not say what the land is.

        Args:
            grid: The grid to tell that on.
        """
        if self.gaps_are_unknown and isinstance(self.labels, Raster):
            return np.asarray(np.isfinite(self.labels.read(grid, nearest=True)[0]))
        if self.unsure is not None:
            return np.asarray(_numbered(self.unsure, grid) == 0)
        return np.ones(grid.shape, bool)


class SceneSplit(NamedTuple):
    """Scenes by their part in a training run."""

    training: list[Scene]
    """Those that are learnt from."""
    validation: list[Scene]
    """Those that choose the checkpoint."""


def outlined_scene(image: Image, fields: gpd.GeoDataFrame, label: str | None) -> Scene:
    """An image with the outlines of its fields.

    Args:
        image: It has a georeference.
        fields: In the image's CRS.
        label: The column of their kinds, if any. It may also name other land, or be `unsure`.
    """
    picture = Picture.natural(image)
    if label is None:
        return Scene(picture, image.grid, fields.geometry)
    kinds = tidy_labels(fields[label])
    is_unsure = np.array([name_key(kind or "") == UNSURE for kind in kinds], bool)
    is_field = ~is_unsure & ~is_other_land(kinds.fillna(""))
    return Scene(
        picture,
        image.grid,
        fields.geometry[is_field],
        kinds=list(kinds[is_field]),
        unsure=fields.geometry[is_unsure],
    )


def mosaic_scene(
    image: Image,
    polygons: Path,
    encoding: str | None = None,
    layer: str | None = None,
    label: str | None = None,
) -> Scene:
    """A mosaic with its fields.

    Args:
        image: The orthomosaic.
        polygons: A vector file of all its farmland. The rest is taken for other land.
        encoding: The encoding of that file's text.
        layer: Its layer, if it has several.
        label: Its column of kinds. With one, only the land among the polygons is labelled.
    """
    grid = image.grid
    footprint = shapely.box(*grid.bounds)
    fields = read_parcels(polygons, encoding, layer).to_crs(grid.crs)
    fields = fields[fields.intersects(footprint)]
    require(
        len(fields),
        f"No polygon of {polygons} lies on {image}. Check that they show one site, and their CRSs.",
    )
    if label is None:
        return outlined_scene(image, fields, None)

    # Crops are seldom recorded on all of a mosaic, and the fields beyond are no other land.
    scene = outlined_scene(image, fields, require_column(fields, label, polygons, "--label"))
    assert scene.unsure is not None
    outlines = fields.geometry.drop(scene.unsure.index).to_numpy()
    require(len(outlines), f"Every polygon of {polygons} on {image} is {UNSURE}. Label some.")
    margin = SURVEYED_MARGIN * np.sqrt(np.median(shapely.area(outlines)))
    surveyed = shapely.convex_hull(shapely.geometrycollections(outlines)).buffer(margin)
    unsure = [*scene.unsure, footprint - surveyed]
    overview = _overview(grid)
    known = _window_on(grid, overview.part(_window_around(burn([surveyed], overview))))
    return replace(scene, grid=grid.part(known), unsure=gpd.GeoSeries(unsure))


def in_strips(scene: Scene) -> list[Scene]:
    """A `scene` cut into strips, so that one of them can be set aside."""
    return [replace(scene, grid=strip) for strip in _strips(scene.grid)]


def rejoined(whole: Scene, split: SceneSplit) -> Scene:
    """A mosaic with no labels on its validation strips. A view of one strip would waste the rest.

    Args:
        whole: The scene that was cut into strips.
        split: Those strips. Their picture is kept.
    """
    held = [shapely.box(*strip.grid.bounds) for strip in split.validation]
    unsure = [*held, *([] if whole.unsure is None else whole.unsure)]
    return replace(split.training[0], grid=whole.grid, unsure=gpd.GeoSeries(unsure))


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
    overview = _overview(shared)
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
    ordered = sorted(scenes, key=_nominal_pixel_m)
    held = _sparing_rare_kinds(ordered, held)
    split = SceneSplit(training=[], validation=[])
    for position, scene in enumerate(ordered):
        side = split.validation if position in held else split.training
        side.append(scene)
    return split


def _sparing_rare_kinds(scenes: Sequence[Scene], held: set[int]) -> set[int]:
    """Each held scene gives way to the nearest without which the most kinds can be learnt."""
    kinds = [set(scene.kinds_in_view()) for scene in scenes]
    scenes_with = Counter(kind for of_scene in kinds for kind in of_scene)
    free = set(range(len(scenes)))

    def lost_with(position: int) -> int:
        return sum(scenes_with[kind] == 1 for kind in kinds[position])

    for wanted in sorted(held):
        chosen = wanted
        if wanted not in free or lost_with(wanted):
            _, _, chosen = min((lost_with(other), abs(other - wanted), other) for other in free)
        free.remove(chosen)
        scenes_with.subtract(kinds[chosen])
    return set(range(len(scenes))) - free


def _numbered(outlines: gpd.GeoSeries, grid: Grid) -> np.ndarray:
    nearby = np.sort(outlines.sindex.query(shapely.box(*grid.bounds)))
    return np.asarray(np.r_[0, nearby + 1][burn(outlines.iloc[nearby].to_numpy(), grid)])


def _overview(grid: Grid) -> Grid:
    return grid.coarser(max(max(grid.shape) / PREVIEW_SIDE, 1))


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
