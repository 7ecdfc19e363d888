"""The ways of outlining parcels, on public aerial and drone imagery: their scores.

SAM takes a quarter of an hour. `UAVCROP_METHODS=fast,mrs` leaves it out. `UAVCROP_LEFT_OUT` may
name a folder with a boundary network for each region of `world-fields` that has not learnt from it.
"""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import geopandas as gpd

from benchmarks.measure import public_data, row
from benchmarks.parcel_scores import site_scores
from uavcrop.accuracy.objects import score_parcels
from uavcrop.api import SegmentOptions, segment

SECOND_SITE_FRAME = 1000  # the drone frames are numbered from here on at the second site
SHIFTED_SCENES = ("castile-a", "namie-west")
TILE_SHIFT_PX = 400
HEADINGS = ("F1", "Strict F1", "Coverage", "Mean IoU", "Vertices", "Wrong, in the worst fifth")


def run(folder: Path) -> None:
    """Print a table for each method.

    Args:
        folder: An empty folder for the outputs.
    """
    names = ("world-fields", "naip-fields", "drone-fields", "uav-crops")
    world, naip, drone, trial = map(public_data, names)
    if not (world and naip and drone and trial):
        return
    regions = defaultdict(list)
    for image in _images(world / "val"):
        regions[image.stem.partition("-")[0]].append(image)
    frames = _images(drone)
    second = [frame for frame in frames if int(frame.stem[-4:]) >= SECOND_SITE_FRAME]
    sites = {
        **regions,
        "NAIP": _images(naip / "val"),
        "Drone frames": frames,
        "Their second site": second,
    }
    plots = gpd.read_file(trial / "plots.geojson").geometry

    for method in os.environ.get("UAVCROP_METHODS", "sam,fast,mrs").split(","):
        options = SegmentOptions(method)
        row(method, *HEADINGS)
        for site, images in sites.items():
            _print_scores(site, images, folder / method, options)
        if options.uses_network and (networks := os.environ.get("UAVCROP_LEFT_OUT")):
            for region, images in regions.items():
                unseen = replace(options, network=Path(networks, region))
                _print_scores(f"{region}, left out", images, folder / method / region, unseen)

        found = _shapes(trial / "ortho.tif", folder / method, options)
        print(f"\nThe trial's plots: {score_parcels(found, plots).matched} of {len(plots)}")
        for name in SHIFTED_SCENES:
            image = world / "train" / "img" / f"{name}.jpg"
            moved = replace(options, tile_offset_px=TILE_SHIFT_PX)
            shifted = _shapes(image, folder / method / "shifted", moved)
            kept = score_parcels(shifted, _shapes(image, folder / method, options)).detection_rate
            print(f"Kept when the tiles shift on {name}: {kept:.1%}")
        print()


def _images(dataset: Path) -> list[Path]:
    return sorted(dataset.glob("img/*.jpg"))


def _outlined(image: Path, folder: Path, options: SegmentOptions) -> Path:
    output = folder / f"{image.stem}.gpkg"
    return output if output.exists() else segment(image, output, options).path


def _shapes(image: Path, folder: Path, options: SegmentOptions) -> gpd.GeoSeries:
    return gpd.read_file(_outlined(image, folder, options)).geometry


def _print_scores(site: str, images: list[Path], folder: Path, options: SegmentOptions) -> None:
    scores = site_scores({image: _outlined(image, folder, options) for image in images})
    shares = (scores.f1, scores.strict_f1, scores.coverage, scores.mean_iou)
    wrong = f"{scores.wrong_in_worst_fifth} of {scores.wrong}"
    row(site, *(f"{share:.3f}" for share in shares), f"{scores.vertices:g}", wrong)
