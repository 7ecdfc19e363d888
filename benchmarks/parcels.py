"""The ways of outlining parcels, on public aerial and drone imagery: their scores.

SAM takes a quarter of an hour. `UAVCROP_METHODS=fast,mrs` leaves it out.
"""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import rasterize

from benchmarks.measure import public_data, row
from uavcrop.accuracy.objects import score_parcels
from uavcrop.api import SegmentOptions, segment

METHODS = {
    "sam": SegmentOptions(),
    "fast": SegmentOptions(method="fast"),
    "mrs": SegmentOptions(method="mrs"),
}
MIN_OBJECT_PX = 256  # smaller objects are not judged, on either side
SECOND_SITE_FRAME = 1000  # the drone frames are numbered from here on at the second site
TILE_SHIFT_PX = 400


class Tally(NamedTuple):
    """The counts behind a scene's score."""

    matches: int
    """Parcels whose IoU with a field is above one half."""
    objects: int
    """The parcels that are judged, plus the fields."""


def tally(found: np.ndarray, truth: np.ndarray) -> Tally:
    """Compare two label images. A parcel that lies mostly outside the fields is not judged.

    Args:
        found: A number for each parcel, and 0 for none.
        truth: A number for each field, and 0 for none.
    """
    shape = (int(found.max()) + 1, int(truth.max()) + 1)
    pairs = np.ravel_multi_index((found.ravel(), truth.ravel()), shape)
    table = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    parcel_px = table[1:].sum(axis=1)
    field_px = table[:, 1:].sum(axis=0)
    outside_px = table[1:, 0]
    shared_px = table[1:, 1:]

    is_judged = (parcel_px >= MIN_OBJECT_PX) & (outside_px <= parcel_px / 2)
    is_field = field_px >= MIN_OBJECT_PX
    union_px = parcel_px[:, None] + field_px - shared_px
    is_match = shared_px > union_px / 2
    return Tally(
        matches=int(is_match[is_judged][:, is_field].sum()),
        objects=int(is_judged.sum() + is_field.sum()),
    )


def pooled_f1(tallies: Iterable[Tally]) -> float:
    """The object F1 of several scenes together.

    Args:
        tallies: One for each scene.
    """
    tallies = list(tallies)
    matches = sum(scene.matches for scene in tallies)
    objects = sum(scene.objects for scene in tallies)
    return 2 * matches / max(objects, 1)


def run(folder: Path) -> None:
    """Print a row for each method.

    Args:
        folder: An empty folder for the outputs.
    """
    naip = public_data("naip-fields")
    drone = public_data("drone-fields")
    trial = public_data("uav-crops")
    if not (naip and drone and trial):
        return
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    aerial_scenes = sorted((naip / "val" / "img").glob("*.jpg"))
    frames = sorted((drone / "img").glob("*.jpg"))
    plots = gpd.read_file(trial / "plots.geojson").geometry

    row("Method", "NAIP", "Drone frames", "First site", "Second site", "Plots", "Kept when shifted")
    for method in os.environ.get("UAVCROP_METHODS", ",".join(METHODS)).split(","):
        options = METHODS[method]
        outputs = folder / method
        outputs.mkdir()
        aerial = [_scored(image, outputs, options) for image in aerial_scenes]
        by_site = defaultdict(list)
        for frame in frames:
            is_second = int(frame.stem.removeprefix("frame")) >= SECOND_SITE_FRAME
            by_site[is_second].append(_scored(frame, outputs, options))
        found = _outlined(trial / "ortho.tif", outputs / "trial.gpkg", options)
        one_of_each_resolution = [aerial_scenes[0], aerial_scenes[-1]]
        kept = [_kept_when_shifted(image, outputs, options) for image in one_of_each_resolution]
        groups = [aerial, by_site[False] + by_site[True], by_site[False], by_site[True]]
        row(
            method,
            *(f"{pooled_f1(group):.3f}" for group in groups),
            f"{score_parcels(found, plots).matched} of {len(plots)}",
            " and ".join(f"{share:.1%}" for share in kept),
        )


def _outlined(image: Path, output: Path, options: SegmentOptions) -> gpd.GeoSeries:
    return gpd.read_file(segment(image, output, options).path).geometry


def _scored(image: Path, folder: Path, options: SegmentOptions) -> Tally:
    shapes = _outlined(image, folder / f"{image.stem}.gpkg", options)
    numbered = zip(shapes, range(1, len(shapes) + 1), strict=True)
    with rasterio.open(image) as file:
        found = rasterize(numbered, file.shape, transform=file.transform, dtype="int32")
    with rasterio.open(image.parent.parent / "parcels" / f"{image.stem}.png") as file:
        return tally(found, file.read(1))


def _kept_when_shifted(image: Path, folder: Path, options: SegmentOptions) -> float:
    """The scene is one tile. Shifted, it is four, with seams through its fields."""
    shifted_options = replace(options, tile_offset_px=TILE_SHIFT_PX)
    shifted = _outlined(image, folder / f"{image.stem}-shifted.gpkg", shifted_options)
    whole = gpd.read_file(folder / f"{image.stem}.gpkg").geometry
    return score_parcels(shifted, whole).detection_rate
