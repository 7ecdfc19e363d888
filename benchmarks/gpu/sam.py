"""SAM's networks. Each difference is from the first row of its table."""

from functools import partial

import numpy as np
import torch
from segment_anything.modeling import Sam
from torch import Tensor

from benchmarks.gpu.inputs import grid_points, random_sam, random_sam2, random_tiles
from benchmarks.gpu.timing import CPU, difference, name_of, report, time_on
from benchmarks.measure import row
from uavcrop.parcels.sam.decoder import Embedding
from uavcrop.parcels.sam.predictors import Predictor
from uavcrop.runtime.devices import Batches, fast_dtype
from uavcrop.runtime.errors import SetupError

POINTS_PER_SIDE = 8


def compare_encoders(gpu: torch.device) -> None:
    """From a tile's bytes to its embedding, on the processor and on the `gpu`."""
    row("SAM's encoder", "A tile", "Difference")
    kinds = [(CPU, torch.float32), (gpu, torch.float32), (gpu, fast_dtype(gpu))]
    [tile] = random_tiles(1)
    reference = None
    for device, dtype in kinds:
        stock = time_on(device, partial(_stock_tokens, random_sam().to(device), tile, dtype))
        if reference is None:
            reference = stock.result
        report(f"Stock, {name_of(device, dtype)}", stock.seconds, stock.result, reference)
    for device, dtype in kinds:
        predictor = Predictor(random_sam(), device, dtype)
        tiles = random_tiles(predictor.tiles_at_once)
        ours = time_on(device, partial(predictor.embed_all, tiles))
        name = f"Ours, {name_of(device, dtype)}"
        report(name, ours.seconds / len(tiles), ours.result[0].image, reference)


def compare_decoders(gpu: torch.device) -> None:
    """From points to their masks' logits, on the processor and on the `gpu`."""
    row("SAM's decoder", "A prompt", "Difference")
    points = grid_points(POINTS_PER_SIDE)
    reference = None
    for device in (CPU, gpu):
        name = name_of(device, torch.float32)
        predictor = Predictor(random_sam(), device, torch.float32)
        inputs = (*predictor.embed_all(random_tiles(1)), points.to(device))
        stock = time_on(device, partial(_stock_logits, random_sam().to(device), *inputs))
        if reference is None:
            reference = stock.result
        report(f"Stock, {name}", stock.seconds / len(points), stock.result, reference)
        ours = time_on(device, partial(_logits, predictor, *inputs, predictor.prompts_at_once))
        report(f"Ours, {name}", ours.seconds / len(points), ours.result, reference)


def compare_batches(gpu: torch.device) -> None:
    """How far the size of a batch changes its results on the `gpu`."""
    row("SAM 2.1 in batches", "Difference from one at a time")
    _report_batches(_default_predictor(gpu))


def compare_sam2(gpu: torch.device) -> None:
    """SAM 2.1 tiny, from a tile to its masks' logits, on the processor and on the `gpu`."""
    points = grid_points(POINTS_PER_SIDE)
    row("SAM 2.1 tiny", f"A tile and {len(points)} prompts", "Difference")
    reference = None
    for device, dtype in [(CPU, torch.float32), (gpu, torch.float32), (gpu, fast_dtype(gpu))]:
        predictor = Predictor(random_sam2(), device, dtype)
        tiles = random_tiles(predictor.tiles_at_once)
        found = time_on(device, partial(_logits_of_tiles, predictor, tiles, points.to(device)))
        if reference is None:
            reference = found.result[0]
        report(name_of(device, dtype), found.seconds / len(tiles), found.result[0], reference)


def run_out_of_memory(gpu: torch.device) -> None:
    """Embed tiles and answer prompts with less and less of a CUDA `gpu`'s memory allowed."""
    if gpu.type != "cuda":
        return
    row("Memory allowed", "Tiles at once", "Prompts at once", "Difference from no limit")
    predictor = _default_predictor(gpu)
    tiles = random_tiles(predictor.tiles_at_once)
    points = grid_points(POINTS_PER_SIDE).to(gpu)
    prompt_batches = Batches(predictor.prompts_at_once, gpu)
    reference = _logits_of_tiles(predictor, tiles, points)[0].cpu()
    total_bytes = torch.cuda.get_device_properties(gpu).total_memory
    try:
        for gigabytes in (4, 2, 1, 0.7, 0.3):
            torch.cuda.empty_cache()
            torch.cuda.set_per_process_memory_fraction(min(gigabytes * 1e9 / total_bytes, 1.0))
            embedding = predictor.embed_all(tiles)[0]
            logits = prompt_batches.map(partial(_logits_on_cpu, predictor, embedding), points)
            sizes = (predictor.tiles_at_once, prompt_batches.size)
            row(f"{gigabytes} GB", *sizes, difference(torch.stack(logits), reference))
    except SetupError as error:
        print(f"With {gigabytes} GB: {error}")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def _default_predictor(gpu: torch.device) -> Predictor:
    return Predictor(random_sam2(), gpu, fast_dtype(gpu))


def _report_batches(predictor: Predictor) -> None:
    tiles = random_tiles(predictor.tiles_at_once)
    points = grid_points(POINTS_PER_SIDE).to(predictor.device)
    [alone] = predictor.embed_all(tiles[-1:])
    among_others = predictor.embed_all(tiles)[-1]
    reference = _logits(predictor, alone, points, at_once=1)
    found = _logits(predictor, among_others, points, at_once=1)
    row(f"{len(tiles)} tiles", difference(found, reference))
    found = _logits(predictor, alone, points, predictor.prompts_at_once)
    row(f"{predictor.prompts_at_once} prompts", difference(found, reference))


def _logits(predictor: Predictor, embedding: Embedding, points: Tensor, at_once: int) -> Tensor:
    return torch.cat([predictor.answer(embedding, batch)[0] for batch in points.split(at_once)])


def _logits_on_cpu(predictor: Predictor, embedding: Embedding, points: Tensor) -> Tensor:
    return predictor.answer(embedding, points)[0].cpu()


def _logits_of_tiles(predictor: Predictor, tiles: list[np.ndarray], points: Tensor) -> list[Tensor]:
    embeddings = predictor.embed_all(tiles)
    return [_logits(predictor, found, points, predictor.prompts_at_once) for found in embeddings]


def _stock_tokens(sam: Sam, tile: np.ndarray, dtype: torch.dtype) -> Tensor:
    """The stock encoder's embedding, in the form that `Predictor` gives."""
    pixels = sam.preprocess(torch.from_numpy(tile).to(sam.device).permute(2, 0, 1)[None])
    with torch.autocast(sam.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        embedding = sam.image_encoder(pixels)
    return embedding.flatten(2).mT + sam.prompt_encoder.no_mask_embed.weight


def _stock_logits(sam: Sam, ours: Embedding, points: Tensor) -> Tensor:
    """The stock decoder's answer, from an embedding in the form that `Predictor` gives."""
    prompts, no_mask = sam.prompt_encoder(
        points=(points[:, None], torch.ones_like(points[:, :1])), boxes=None, masks=None
    )
    embedding = ours.image.mT.reshape(no_mask[:1].shape) - no_mask[:1]
    positions = sam.prompt_encoder.get_dense_pe()
    logits, _ = sam.mask_decoder(embedding, positions, prompts, no_mask, multimask_output=True)
    return logits
