"""Stock SAM, guided SAM, SAM 2.1 and MRS on public aerial scenes: scores and time."""

import json
import os
import sys
import time
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import rasterize

from benchmarks.measure import public_data, row, timed
from uavcrop.accuracy.objects import score_parcels
from uavcrop.api import SegmentOptions, open_image, segment

METHODS = {
    "guided": SegmentOptions(),
    "sam2.1": SegmentOptions(model="facebook/sam2.1-hiera-tiny"),
    "mrs": SegmentOptions(method="mrs"),
}
MIN_PIXELS = 256


def run(folder: Path) -> None:
    if not (data := public_data("naip-fields")):
        return
    images = sorted((data / "val" / "img").glob("*.jpg"))
    row("Method", "Scenes", "F1", "at 1 m", "at 2.5 m", "Covered", "s a scene", "× stock", "Peak")
    # Stock SAM spends much of its time on page faults unless glibc keeps freed memory.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**31 - 1), MALLOC_TRIM_THRESHOLD_=str(2**33))
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    stock_seconds = []
    for method in ("stock", *METHODS):
        # Stock takes minutes a scene, so it gets one of each resolution.
        chosen = [images[0], images[-1]] if method == "stock" else images
        cost = timed(sys.executable, "-m", "benchmarks.parcels", method, folder, *chosen)
        seconds = dict(zip(chosen, json.loads(cost.output), strict=True))
        stock_seconds = stock_seconds or list(seconds.items())
        counts = np.array([_tally(image, folder / method) for image in chosen])
        fine = np.array([open_image(image).grid.pixel_m < 2 for image in chosen])
        scores = (
            f"{2 * part[:, 0].sum() / max(part[:, 1].sum(), 1):.3f}"
            for part in (counts, counts[fine], counts[~fine])
        )
        speed = sum(taken for _, taken in stock_seconds) / sum(
            seconds[image] for image, _ in stock_seconds
        )
        covered = counts[:, 2].sum() / counts[:, 3].sum()
        row(
            method,
            len(chosen),
            *scores,
            f"{covered:.3f}",
            f"{np.mean(list(seconds.values())):.1f}",
            f"{speed:.1f}",
            f"{cost.gigabytes:.1f} GB",
        )
    kept = [_kept_when_tiles_shift(image, folder) for image in (images[0], images[-1])]
    print(
        "\nArea still matched with the tiles shifted:", ", ".join(f"{share:.2f}" for share in kept)
    )


def _kept_when_tiles_shift(image: Path, folder: Path) -> float:
    """The scene is one tile. Shifted, it is four, with seams through its fields."""
    options = SegmentOptions(tile_offset_px=400)
    shifted = gpd.read_file(segment(image, folder / "shifted.gpkg", options, overwrite=True).path)
    whole = gpd.read_file(folder / "guided" / f"{image.stem}.gpkg")
    return score_parcels(shifted.geometry, whole.geometry).detection_rate


def _tally(image: Path, folder: Path) -> tuple[int, int, int, int]:
    """Matches at IoU 0.5, objects on both sides, and farmland pixels covered and in all."""
    found = np.load(folder / f"{image.stem}.npy")
    with rasterio.open(image.parent.parent / "parcels" / f"{image.stem}.png") as file:
        truth = file.read(1)
    shared = np.zeros((found.max() + 1, int(truth.max()) + 1))
    np.add.at(shared, (found, truth), 1)
    ours, theirs = shared.sum(axis=1)[1:], shared.sum(axis=0)[1:]
    judged, fields = (ours >= MIN_PIXELS) & (shared[1:, 0] <= ours / 2), theirs >= MIN_PIXELS
    matches = (3 * shared[1:, 1:] > ours[:, None] + theirs)[judged][:, fields]
    return matches.sum(), judged.sum() + fields.sum(), shared[1:, 1:].sum(), theirs.sum()


def _label(method: str, folder: Path, image: Path) -> float:
    """Save the scene's labels, and return the seconds taken, loading the model included."""
    from uavcrop.parcels.sam import predictors, stock

    predictors.load_predictor.cache_clear()
    start = time.perf_counter()
    with rasterio.open(image) as file:
        if method == "stock":
            settings = {
                "points_per_side": 32,
                "pred_iou_thresh": 0.86,
                "stability_score_thresh": 0.92,
                "min_mask_region_area": 80,
            }
            labels = stock.stock_labels(
                stock.load_stock(METHODS["guided"].model, "auto"),
                np.moveaxis(file.read(), 0, -1),
                settings,
            )[0]
            seconds = time.perf_counter() - start
        else:
            path = segment(image, folder / f"{image.stem}.gpkg", METHODS[method]).path
            seconds, parcels = time.perf_counter() - start, gpd.read_file(path)
            labels = rasterize(
                zip(parcels.geometry, parcels["parcel_id"], strict=True),
                file.shape,
                transform=file.transform,
                dtype="int32",
            )
    np.save(folder / f"{image.stem}.npy", labels)
    return seconds


if __name__ == "__main__":
    name, target = sys.argv[1], Path(sys.argv[2], sys.argv[1])
    target.mkdir()
    print(json.dumps([_label(name, target, Path(path)) for path in sys.argv[3:]]))
