"""Labelled scenes in FarmSeg-VL's layout: `{train,val,test}/[region/]{img,lbl,json}/<stem>.*`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from uavcrop.io.imagery.image import open_image
from uavcrop.io.imagery.picture import Picture
from uavcrop.io.rasters.raster import Raster
from uavcrop.learning.scenes import Scene, SceneSplit, hold_out
from uavcrop.runtime.errors import InputError, require

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
SPLITS = ("train", "val", "test")
CAPTION_KEYS = ("img_description_eg", "img_description_cn")  # English, then Chinese


class _Place(NamedTuple):
    """A folder that holds `img` and `lbl`."""

    path: Path
    splits: set[str]
    region: str | None


def scenes_in(folder: Path, splits: Sequence[str]) -> list[Scene]:
    """The scenes of one part of a data set, or all of a data set that is not split.

    Args:
        folder: The data set.
        splits: Names among `SPLITS`. The first that the data set has is taken.
    """
    places = _places_in(folder)
    if _is_split(places):
        places = _first_present(places, splits)
    return [scene for place in places for scene in _scenes_at(place)]


def training_scenes_in(folder: Path, holdout: float) -> SceneSplit:
    """A data set's `train` and `val` scenes.

    Args:
        folder: The data set.
        holdout: The share of scenes to set aside if it has no `val`, from 0 to 1.
    """
    training = scenes_in(folder, ["train"])
    require(training, f"{folder} has no train folder. Put the scenes to learn from in one.")
    validation = scenes_in(folder, ["val"]) if _is_split(_places_in(folder)) else []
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


def _scenes_at(place: _Place) -> list[Scene]:
    images = _pictures_by_stem(place.path / "img")
    masks = _pictures_by_stem(place.path / "lbl")
    remedy = "Add one of the same name, or remove it."
    for stem, path in images.items():
        require(stem in masks, f"{path} has no mask in lbl/. {remedy}")
    for stem, path in masks.items():
        require(stem in images, f"{path} has no image in img/. {remedy}")
    require(images, f"{place.path / 'img'} holds no PNG, JPEG or TIFF image.")
    return [_scene(place, path, masks[stem]) for stem, path in images.items()]


def _pictures_by_stem(folder: Path) -> dict[str, Path]:
    visible = [path for path in sorted(folder.glob("*")) if not path.name.startswith(".")]
    return {path.stem: path for path in visible if path.suffix.lower() in PICTURE_SUFFIXES}


def _scene(place: _Place, image_path: Path, mask_path: Path) -> Scene:
    image = open_image(image_path, georeferenced=False)
    mask = Raster.open(mask_path, georeferenced=False)
    require(
        mask.grid.shape == image.grid.shape,
        f"{mask_path} is {mask.grid.width}×{mask.grid.height} but its image is "
        f"{image.grid.width}×{image.grid.height}. They must match.",
    )
    return Scene(
        Picture.natural(image),
        image.grid,
        labels=replace(mask, grid=image.grid),  # masks seldom carry the image's georeference
        caption=_caption(place.path / "json" / f"{image_path.stem}.json"),
        region=place.region,
    )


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
