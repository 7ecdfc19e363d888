"""Stock SAM, guided SAM, SAM 2.1 and MRS on public aerial scenes: scores and time."""

import json
import os
import sys
import time
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import rasterize

from benchmarks.measure import public_data, row, timed
from uavcrop.accuracy.objects import score_parcels
from uavcrop.api import SegmentOptions, open_image, segment
from uavcrop.parcels.protocol import TileImage
from uavcrop.parcels.segmenters import segmenter_for

METHODS = {
    # The paper's thresholds, with the generator's own grid and no crops.
    "stock": SegmentOptions(preset="paper", points_per_side=32, crop_n_layers=0),
    "guided": SegmentOptions(),
    "sam2.1": SegmentOptions(model="facebook/sam2.1-hiera-tiny"),
    "mrs": SegmentOptions(method="mrs"),
}
MIN_OBJECT_PX = 256  # smaller objects are not judged, on either side
FINE_PIXEL_M = 2  # the scenes are at 1 m or at 2.5 m
TILE_SHIFT_PX = 400


class Tally(NamedTuple):
    """The counts behind a scene's scores."""

    matches: int
    """Parcels whose IoU with a field is above one half."""
    objects: int
    """The parcels that are judged, plus the fields."""
    covered_px: int
    """Pixels of fields that lie in a parcel."""
    farmland_px: int
    """All pixels of fields."""


def tally(found: np.ndarray, truth: np.ndarray, min_object_px: float) -> Tally:
    """Compare two label images. A parcel that lies mostly outside the fields is not judged.

    Args:
        found: A number for each parcel, and 0 for none.
        truth: A number for each field, and 0 for none.
        min_object_px: Parcels and fields of fewer pixels are left out.
    """
    shape = (int(found.max()) + 1, int(truth.max()) + 1)
    pairs = np.ravel_multi_index((found.ravel(), truth.ravel()), shape)
    table = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    parcel_px = table[1:].sum(axis=1)
    field_px = table[:, 1:].sum(axis=0)
    outside_px = table[1:, 0]
    shared_px = table[1:, 1:]

    is_judged = (parcel_px >= min_object_px) & (outside_px <= parcel_px / 2)
    is_field = field_px >= min_object_px
    union_px = parcel_px[:, None] + field_px - shared_px
    is_match = shared_px > union_px / 2
    return Tally(
        matches=int(is_match[is_judged][:, is_field].sum()),
        objects=int(is_judged.sum() + is_field.sum()),
        covered_px=int(shared_px.sum()),
        farmland_px=int(field_px.sum()),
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
    """Print a row for each method, and how far the parcels depend on the tiles.

    Args:
        folder: An empty folder for the outputs.
    """
    data = public_data("naip-fields")
    if not data:
        return
    images = sorted((data / "val" / "img").glob("*.jpg"))
    one_of_each_resolution = [images[0], images[-1]]
    # Stock SAM spends much of its time on page faults unless glibc keeps freed memory.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**31 - 1), MALLOC_TRIM_THRESHOLD_=str(2**33))
    warnings.filterwarnings("ignore", "Dataset has no geotransform")

    row("Method", "Scenes", "F1", "at 1 m", "at 2.5 m", "Covered", "s a scene", "× stock", "Peak")
    for method in METHODS:
        chosen = one_of_each_resolution if method == "stock" else images  # it takes minutes
        cost = timed(sys.executable, "-m", "benchmarks.parcels", method, folder, *chosen)
        seconds = dict(zip(chosen, json.loads(cost.output), strict=True))
        seconds_for_two = sum(seconds[image] for image in one_of_each_resolution)
        if method == "stock":
            stock_seconds = seconds_for_two
        row(
            method,
            len(chosen),
            *(f"{score:.3f}" for score in _scores(chosen, folder / method)),
            f"{np.mean(list(seconds.values())):.1f}",
            f"{stock_seconds / seconds_for_two:.1f}",
            f"{cost.gigabytes:.1f} GB",
        )
    kept = [f"{_kept_when_tiles_shift(image, folder):.2f}" for image in one_of_each_resolution]
    print("\nArea still matched with the tiles shifted:", ", ".join(kept))


def _scores(images: Sequence[Path], folder: Path) -> list[float]:
    """The F1 of all scenes, of the fine and of the coarse, and the share of farmland covered."""
    fine: list[Tally] = []
    coarse: list[Tally] = []
    for image in images:
        with rasterio.open(image.parent.parent / "parcels" / f"{image.stem}.png") as file:
            truth = file.read(1)
        group = fine if open_image(image).grid.pixel_m < FINE_PIXEL_M else coarse
        group.append(tally(np.load(folder / f"{image.stem}.npy"), truth, MIN_OBJECT_PX))
    both = fine + coarse
    covered = sum(scene.covered_px for scene in both) / sum(scene.farmland_px for scene in both)
    return [pooled_f1(both), pooled_f1(fine), pooled_f1(coarse), covered]


def _kept_when_tiles_shift(image: Path, folder: Path) -> float:
    """The scene is one tile. Shifted, it is four, with seams through its fields."""
    options = SegmentOptions(tile_offset_px=TILE_SHIFT_PX)
    shifted = gpd.read_file(segment(image, folder / "shifted.gpkg", options, overwrite=True).path)
    whole = gpd.read_file(folder / "guided" / f"{image.stem}.gpkg")
    return score_parcels(shifted.geometry, whole.geometry).detection_rate


def _label(method: str, image: Path, folder: Path) -> float:
    """Save the scene's labels, and return the seconds taken, loading guided SAM included."""
    from uavcrop.parcels.sam.predictors import load_predictor

    load_predictor.cache_clear()
    start = time.perf_counter()
    if method == "stock":
        labels = _stock_labels(image)
        seconds = time.perf_counter() - start
    else:
        parcels = segment(image, folder / f"{image.stem}.gpkg", METHODS[method]).path
        seconds = time.perf_counter() - start
        labels = _as_labels(parcels, image)
    np.save(folder / f"{image.stem}.npy", labels)
    return seconds


def _stock_labels(image: Path) -> np.ndarray:
    """The generator's masks of the file's own pixels, with none of our stretching or tidying."""
    with rasterio.open(image) as file:
        rgb = np.moveaxis(file.read(), 0, -1)
        tile = TileImage(image, rgb, np.ones(file.shape, bool), file.transform.a)
    return segmenter_for(METHODS["stock"]).look([tile], memory=None)[0].labels


def _as_labels(path: Path, image: Path) -> np.ndarray:
    parcels = gpd.read_file(path)
    numbered = zip(parcels.geometry, parcels["parcel_id"], strict=True)
    with rasterio.open(image) as file:
        return np.asarray(rasterize(numbered, file.shape, transform=file.transform, dtype="int32"))


def _main(method: str, folder: str, *images: str) -> None:
    """One method runs in a process of its own, so that its peak memory can be told."""
    target = Path(folder, method)
    target.mkdir()
    print(json.dumps([_label(method, Path(image), target) for image in images]))


if __name__ == "__main__":
    _main(*sys.argv[1:])
