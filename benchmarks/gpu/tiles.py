"""The boundary network, and whole tiles from their pixels to their parcels."""

from functools import partial

import numpy as np
import torch
from segment_anything.modeling import Sam

from benchmarks.gpu.inputs import random_sam, random_sam2, random_tiles
from benchmarks.gpu.timing import CPU, name_of, report, time_on
from benchmarks.measure import row
from uavcrop.parcels.boundaries.evidence import evidence_for, load_network
from uavcrop.parcels.boundaries.fields import Sight
from uavcrop.parcels.boundaries.network import BoundaryNetwork
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.protocol import TileImage
from uavcrop.parcels.sam.masks import sure_masks
from uavcrop.parcels.sam.predictors import Predictor
from uavcrop.parcels.sam.stock import generate_masks
from uavcrop.parcels.segmenters import segmenter_for
from uavcrop.runtime.devices import fast_dtype

PIXEL_M = 1.0
GUIDED = SegmentOptions()
# The generator's own grid. Random masks are noise that takes very long to store, so none is kept.
STOCK = SegmentOptions(preset="paper", points_per_side=32, crop_n_layers=0, pred_iou_thresh=1)


def compare_boundaries(gpu: torch.device) -> None:
    """The boundary network's answer for a tile, on the processor and on the `gpu`."""
    row("The boundary network", "A tile", "Difference")
    [tile] = _tile_images(1)
    reference = None
    for device in (CPU, gpu):
        found = time_on(device, partial(evidence_for, tile, load_network(None, device.type)))
        boundary = torch.from_numpy(found.result.boundary)
        if reference is None:
            reference = boundary
        report(name_of(device, fast_dtype(device)), found.seconds, boundary, reference)


def compare_tiles(gpu: torch.device) -> None:
    """Both networks' work on whole tiles, on the processor and on the `gpu`, and stock SAM's."""
    row("Guided SAM", "A tile", "Masks", "Parcels", "Pixels in the same parcel")
    reference = None
    for device, is_batched in [(gpu, True), (gpu, False), (CPU, True)]:
        predictor = Predictor(random_sam2(), device, fast_dtype(device))
        tiles = _tile_images(predictor.tiles_at_once if is_batched else 1)
        if not is_batched:
            predictor.prompts_at_once = 1
        network = load_network(None, device.type)
        found = time_on(device, partial(_guided, tiles, network, predictor))
        sight = found.result[0]
        labels = _labels(sight)
        if reference is None:
            reference = labels
        row(
            name_of(device, fast_dtype(device)) + ("" if is_batched else ", no batches"),
            f"{found.seconds / len(tiles) * 1000:.0f} ms",
            len(sight.masks),
            labels.max(),
            f"{_share_alike(labels, reference):.4f}",
        )
    print(f"\nCutting and joining: {time_on(CPU, partial(_labels, sight)).seconds * 1000:.0f} ms")
    print(f"Stock SAM on {gpu.type}: {_stock_seconds(random_sam().to(gpu)) * 1000:.0f} ms")


def _tile_images(count: int) -> list[TileImage]:
    return [
        TileImage.of_farmland(key, pixels, PIXEL_M)
        for key, pixels in enumerate(random_tiles(count))
    ]


def _guided(tiles: list[TileImage], network: BoundaryNetwork, predictor: Predictor) -> list[Sight]:
    embeddings = predictor.embed_all([tile.pixels for tile in tiles])
    return [
        Sight(
            evidence_for(tile, network),
            sure_masks(predictor, embedding, tile.valid, GUIDED.sam_parameters(is_sam2=True)),
        )
        for tile, embedding in zip(tiles, embeddings, strict=True)
    ]


def _labels(sight: Sight) -> np.ndarray:
    """Those of the first tile, with 0 for banks."""
    [tile] = _tile_images(1)
    return segmenter_for(GUIDED).label(tile, sight).labels.clip(min=0)


def _share_alike(labels: np.ndarray, reference: np.ndarray) -> float:
    """The share of pixels whose two parcels have an IoU above one half."""
    shared = np.zeros((labels.max() + 1, reference.max() + 1))
    np.add.at(shared, (labels, reference), 1)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return shared[shared > either / 2].sum() / labels.size


def _stock_seconds(sam: Sam) -> float:
    """With real weights it would take longer, since it would keep masks."""
    [tile] = random_tiles(1)
    work = partial(generate_masks, sam, tile, STOCK.sam_parameters(is_sam2=False))
    return time_on(sam.device, work, repeats=1).seconds
