"""The default: the boundary network says where to ask SAM, and which of its masks to believe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uavcrop.parcels.boundaries.evidence import Evidence, load_network, remembered_evidence
from uavcrop.parcels.boundaries.regions import parcels_between
from uavcrop.parcels.options import SAM_PRESETS, SegmentOptions
from uavcrop.parcels.protocol import Labelling, Memory, Segmenter, TileImage
from uavcrop.parcels.sam.predictors import Predictor, load_predictor, locate_weights
from uavcrop.parcels.sam.prompts import CELL_PX, choose_prompts
from uavcrop.parcels.sam.votes import Jury, Thresholds, Votes, with_votes
from uavcrop.runtime.devices import Batches


@dataclass(frozen=True)
class GuidedSam(Segmenter):
    """A parcel's quality is how sure the two networks are of its boundaries."""

    options: SegmentOptions
    """The two networks, the device and the thresholds."""

    own_options = (*SAM_PRESETS["guided"], "min_boundary")
    reads_all_bands = False
    enlarges_small_scenes = True
    uses_all_cores = True

    def check(self) -> None:
        """See `Segmenter.check`."""
        load_network(self.options.network, self.options.device)
        locate_weights(self.options.model)

    def tiles_at_once(self) -> int:
        """See `Segmenter.tiles_at_once`."""
        return load_predictor(self.options.model, self.options.device).tiles_at_once

    def look(self, tiles: Sequence[TileImage], memory: Memory | None) -> list[np.ndarray]:
        """See `Segmenter.look`. It gives each date's boundaries."""
        network = load_network(self.options.network, self.options.device)
        predictor = load_predictor(self.options.model, self.options.device)
        evidence = [remembered_evidence(tile, network, memory) for tile in tiles]
        return guided_boundaries(tiles, evidence, predictor, self.options, memory)

    def label(self, tile: TileImage, seen: np.ndarray) -> Labelling:
        """See `Segmenter.label`."""
        return parcels_between(seen, tile.valid, self.options.faintest_boundary)


def guided_boundaries(
    tiles: Sequence[TileImage],
    evidence: Sequence[Evidence],
    predictor: Predictor,
    options: SegmentOptions,
    memory: Memory | None = None,
) -> list[np.ndarray]:
    """For each tile, float32 (dates, rows, cols). SAM has had its say in the first date's.

    Args:
        tiles: Their pixels.
        evidence: What the boundary network makes of each.
        predictor: SAM, on the same device.
        options: The number of prompts and the thresholds.
        memory: Where the tiles' embeddings are kept for later trials, if anywhere.
    """
    parameters = options.sam_parameters
    thresholds = Thresholds(parameters["pred_iou_thresh"], parameters["stability_score_thresh"])
    points_per_side = int(parameters["points_per_side"])
    prompts = [_prompts(*pair, points_per_side) for pair in zip(tiles, evidence, strict=True)]

    # A tile of woods or houses has no prompts, and is spared the embedding.
    embeddings = {} if memory is None else memory
    asked = [tile for tile, points in zip(tiles, prompts, strict=True) if len(points)]
    new = [tile for tile in asked if tile.key not in embeddings]
    for tile, embedding in zip(
        new, predictor.embed_all([tile.pixels for tile in new]), strict=True
    ):
        embeddings[tile.key] = embedding

    results = []
    for tile, (boundaries, _), points in zip(tiles, evidence, prompts, strict=True):
        if len(points):
            valid = torch.from_numpy(_valid_cells(tile)).to(predictor.device)
            jury = Jury(_on_cells(boundaries).amax(dim=0), valid, thresholds)
            votes = _all_votes(predictor, embeddings[tile.key], points, jury)
            boundaries = torch.cat([with_votes(boundaries[0], votes)[None], boundaries[1:]])
        results.append(boundaries.cpu().numpy())
    return results


def _prompts(tile: TileImage, evidence: Evidence, points_per_side: int) -> np.ndarray:
    boundaries = _on_cells(evidence.boundaries).cpu().numpy()
    farmland = _on_cells(evidence.farmland[None])[0].cpu().numpy()
    return choose_prompts(boundaries, farmland, _valid_cells(tile), points_per_side)


def _all_votes(predictor: Predictor, embedding: Any, prompts: np.ndarray, jury: Jury) -> Votes:
    points = torch.from_numpy(prompts).to(predictor.device)

    def vote(numbers: Sequence[int]) -> list[Votes]:
        batch = points[numbers[0] : numbers[-1] + 1]
        return [jury.votes(*predictor.answer(embedding, batch))]

    batches = Batches(predictor.prompts_at_once, predictor.device)
    rims, reach = zip(*batches.map(vote, range(len(points))), strict=True)
    return Votes(torch.stack(rims).sum(dim=0), torch.stack(reach).sum(dim=0))


def _on_cells(layers: Tensor) -> Tensor:
    return functional.avg_pool2d(layers, CELL_PX)


def _valid_cells(tile: TileImage) -> np.ndarray:
    return np.ascontiguousarray(tile.valid[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX])
