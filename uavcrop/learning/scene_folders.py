"""Labelled scenes in FarmSeg-VL's layout: `{train,val,test}/[region/]{img,lbl,json}/<stem>.*`.

A folder `fields` of polygon files may stand in for the masks of `lbl`, and can give their kinds.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd

from uavcrop.io.imagery.image import Image, open_image
from uavcrop.io.imagery.picture import Picture
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.tables.files import VECTOR_SUFFIXES, read_table
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.io.tables.sheets import find_column, require_column
from uavcrop.learning.scenes import Scene, SceneSplit, hold_out, outlined_scene
from uavcrop.runtime.errors import InputError, require

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
SPLITS = ("train", "val", "test")
USUAL_LABEL = "kind"
CAPTION_KEYS = ("img_description_eg", "img_description_cn")  # English, then Chinese


class _Place(NamedTuple):
    """A folder that holds `img`, and `lbl` or `fields`."""

    path: Path
    splits: set[str]
    region: str | None


def folder_of(dataset: PathLike | Image, flags: str) -> Path:
    """A data set's folder.

    Args:
        dataset: What the user gave.
        flags: Those that label a single image, for the message.
    """
    folder = dataset.paths[0] if isinstance(dataset, Image) else as_path(dataset)
    require(not folder.is_file(), f"{folder} is one image. Give its farmland with {flags}.")
    return folder


def scenes_in(folder: Path, splits: Sequence[str], label: str | None = None) -> list[Scene]:
    """The scenes of one part of a data set, or all of a data set that is not split.

    Args:
        folder: The data set.
        splits: Names among `SPLITS`. The first that the data set has is taken.
        label: The polygons' column of kinds. None is `kind`, where they have that.
    """
    places = _places_in(folder)
    if _is_split(places):
        places = _first_present(places, splits)
    return [scene for place in places for scene in _scenes_at(place, label)]


def training_scenes_in(folder: Path, holdout: float, label: str | None = None) -> SceneSplit:
    """A data set's `train` and `val` scenes.

    Args:
        folder: The data set.
        holdout: The share of scenes to set aside if it has no `val`, from 0 to 1.
        label: As in `scenes_in`.
    """
    training = scenes_in(folder, ["train"], label)
    require(training, f"{folder} has no train folder. Put the scenes to learn from in one.")
    validation = scenes_in(folder, ["val"], label) if _is_split(_places_in(folder)) else []
    if validation:
        return SceneSplit(training, validation)
    return hold_out(training, holdout)


def _places_in(folder: Path) -> list[_Place]:
    require(folder.is_dir(), f"{folder} is not a folder. Give one that holds img and lbl folders.")
    places = []
    for images in sorted(folder.rglob("img")):
        names = images.parent.relative_to(folder).parts
        region = "/".join(name for name in names if name.lower() not in SPLITS)
        splits = {name.lower() for name in names} & set(SPLITS)
        places.append(_Place(images.parent, splits, region or None))
    require(
        places,
        f"{folder} has no img folder. Put images in img/ and masks of the same name in lbl/.",
    )
    return places


def _is_split(places: list[_Place]) -> bool:
    return any(place.splits for place in places)


def _first_present(places: list[_Place], splits: Sequence[str]) -> list[_Place]:
    for split in splits:
        found = [place for place in places if split in place.splits]
        if found:
            return found
    return []


def _scenes_at(place: _Place, label: str | None) -> list[Scene]:
    has_masks = (place.path / "lbl").is_dir()
    is_outlined = (place.path / "fields").is_dir() and bool(label or not has_masks)
    require(
        is_outlined or not label,
        f"{place.path} has no fields folder of polygons, and masks hold no kinds. "
        "Add one, or leave out --label.",
    )
    what, folder = ("polygons", "fields") if is_outlined else ("mask", "lbl")
    images = _by_stem(place.path / "img", PICTURE_SUFFIXES)
    labels = _by_stem(place.path / folder, VECTOR_SUFFIXES if is_outlined else PICTURE_SUFFIXES)
    remedy = "Add one of the same name, or remove it."
    for stem, path in images.items():
        require(stem in labels, f"{path} has no {what} in {folder}/. {remedy}")
    for stem, path in labels.items():
        require(stem in images, f"{path} has no image in img/. {remedy}")
    require(images, f"{place.path / 'img'} holds no PNG, JPEG or TIFF image.")

    scenes = []
    for stem, path in images.items():
        scene = _outlined(path, labels[stem], label) if is_outlined else _masked(path, labels[stem])
        caption = _caption(place.path / "json" / f"{stem}.json")
        scenes.append(replace(scene, caption=caption, region=place.region))
    return scenes


def _by_stem(folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
    visible = [path for path in sorted(folder.glob("*")) if not path.name.startswith(".")]
    return {path.stem: path for path in visible if path.suffix.lower() in suffixes}


def _outlined(image_path: Path, polygons: Path, label: str | None) -> Scene:
    image = open_image(image_path)
    if read_table(polygons).empty:  # a scene of other land alone teaches much
        return Scene(Picture.natural(image), image.grid, gpd.GeoSeries([]))
    fields = read_parcels(polygons).to_crs(image.grid.crs)
    if label:
        return outlined_scene(image, fields, require_column(fields, label, polygons, "--label"))
    return outlined_scene(image, fields, find_column(fields, USUAL_LABEL))


def _masked(image_path: Path, mask_path: Path) -> Scene:
    image = open_image(image_path, georeferenced=False)
    mask = Raster.open(mask_path, georeferenced=False)
    require(
        mask.grid.shape == image.grid.shape,
        f"{mask_path} is {mask.grid.width}×{mask.grid.height} but its image is "
        f"{image.grid.width}×{image.grid.height}. They must match.",
    )
    labels = replace(mask, grid=image.grid)  # masks seldom carry the image's georeference
    return Scene(Picture.natural(image), image.grid, labels)


def _caption(path: Path) -> str | None:
    if not path.is_file():
        return None
    problem = f"{path} is not a JSON object in UTF-8. Repair or remove it."
    try:
        fields = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(problem) from error
    require(isinstance(fields, dict), problem)
    for key in CAPTION_KEYS:
        if fields.get(key):
            return str(fields[key])
    return None
