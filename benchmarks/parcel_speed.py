"""The time for parcels: guided SAM against stock SAM, and against `fast` on a mosaic."""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import rasterio

from benchmarks.measure import UAVCROP, public_data, row, timed
from uavcrop.api import SegmentOptions, segment
from uavcrop.parcels.protocol import TileImage
from uavcrop.parcels.segmenters import segmenter_for

# The paper's thresholds, with the generator's own grid and no crops.
STOCK = SegmentOptions(preset="paper", points_per_side=32, crop_n_layers=0)
MOSAIC_PX = 3000
MOSAIC_SCENES = 3  # along a side


def run(folder: Path) -> None:
    """Print the two comparisons.

    Args:
        folder: An empty folder for the outputs.
    """
    data = public_data("naip-fields")
    if not data:
        return
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    scenes = sorted((data / "val" / "img").glob("*.jpg"))

    mosaic = _write_mosaic(scenes, folder / "mosaic.tif")
    costs = {
        method: timed(
            *UAVCROP, "segment", mosaic, "--method", method, "-o", folder / f"{method}.gpkg"
        )
        for method in ("fast", "sam")
    }
    ratio = costs["sam"].seconds / costs["fast"].seconds
    row("A mosaic of 9 Mpx", f"fast {costs['fast']}", f"SAM {costs['sam']}", f"{ratio:.1f} times")

    # Stock SAM spends much of its time on page faults unless glibc keeps freed memory.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**31 - 1), MALLOC_TRIM_THRESHOLD_=str(2**33))
    seconds = {
        method: float(timed(sys.executable, "-m", __name__, method, scenes[0], folder).output)
        for method in ("guided", "stock")
    }
    ratio = seconds["stock"] / seconds["guided"]
    times = [f"{method} {value:.1f} s" for method, value in seconds.items()]
    row("One scene, without imports", *times, f"{ratio:.1f} times")


def _write_mosaic(scenes: list[Path], path: Path) -> Path:
    """Scenes side by side, on the last one's grid."""
    pieces = []
    for number in range(MOSAIC_SCENES**2):
        with rasterio.open(scenes[number % len(scenes)]) as file:
            pieces.append(file.read())
    rows = [pieces[start : start + MOSAIC_SCENES] for start in range(0, len(pieces), MOSAIC_SCENES)]
    pixels = np.block(rows)[:, :MOSAIC_PX, :MOSAIC_PX]
    with rasterio.open(scenes[-1]) as file:
        place = {"crs": file.crs, "transform": file.transform}
    size = {"width": MOSAIC_PX, "height": MOSAIC_PX, "count": 3, "dtype": "uint8"}
    with rasterio.open(path, "w", tiled=True, compress="deflate", **place, **size) as file:
        file.write(pixels)
    return path


def _seconds_for(method: str, image: Path, folder: Path) -> float:
    """Loading the weights counts. Stock SAM only draws its masks, and guided SAM writes parcels."""
    stock = segmenter_for(STOCK)
    segmenter_for(SegmentOptions())  # these two import torch
    start = time.perf_counter()
    if method == "guided":
        segment(image, folder / "scene.gpkg")
    else:
        with rasterio.open(image) as file:
            rgb = np.moveaxis(file.read(), 0, -1)
            stock.look([TileImage.of_farmland(image, rgb, file.transform.a)], None)
    return time.perf_counter() - start


if __name__ == "__main__":
    _, method, image, folder = sys.argv
    print(_seconds_for(method, Path(image), Path(folder)))
