"""SAM's own view of a tile: the distinct masks that it is sure of, from a grid of points."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from uavcrop.parcels.boundaries.regions import CELL_PX
from uavcrop.parcels.sam.decoder import Embedding
from uavcrop.parcels.sam.predictors import Predictor
from uavcrop.runtime.devices import Batches
from uavcrop.runtime.runner import Runner
from uavcrop.runtime.threads import one_torch_thread

SURE_LOGIT = 1  # as in SAM's own stability score
SAME_MASK_IOU = 0.85
DENSEST = 1.5  # times as many points a side, in a tile that is partly empty
COMPARED_EVERY = 2  # cells, when masks are compared with one another


def sure_masks(
    predictor: Predictor, embedding: Embedding, valid: np.ndarray, parameters: Mapping[str, float]
) -> np.ndarray:
    """bool (masks, cells, cells). They owe nothing to the boundary network.

    Args:
        predictor: SAM.
        embedding: The tile's.
        valid: bool (rows, cols): where SAM is asked.
        parameters: The number of points and the thresholds, from `SegmentOptions.sam_parameters`.
    """
    # The points that a collar or a mask would take go to the rest, where small plots need them.
    denser = min(max(valid.mean(), 1e-6) ** -0.5, DENSEST)
    points = grid_of_points(valid, int(parameters["points_per_side"] * denser))
    if not len(points):
        return np.zeros((0, *valid[::CELL_PX, ::CELL_PX].shape), bool)
    answers = rated_masks(predictor, embedding, points)
    masks, ratings, stabilities = (answer.cpu().numpy() for answer in answers)
    is_sure = ratings >= parameters["pred_iou_thresh"]
    is_sure &= stabilities >= parameters["stability_score_thresh"]
    return _distinct(masks[is_sure], ratings[is_sure])


def grid_of_points(valid: np.ndarray, points_per_side: int) -> np.ndarray:
    """float32 (points, 2): x and y in pixels, of the points of an even grid that are `valid`."""
    line = ((np.arange(points_per_side) + 0.5) * len(valid) / points_per_side).astype(int)
    rows, cols = np.nonzero(valid[np.ix_(line, line)])
    return np.column_stack([line[cols], line[rows]]).astype(np.float32)


def rated_masks(predictor: Predictor, embedding: Embedding, points: np.ndarray) -> list[Tensor]:
    """Three masks a point: bool (masks, cells, cells), SAM's rating of each, and its stability.

    They stay on SAM's device.

    Args:
        predictor: SAM.
        embedding: The tile's.
        points: From `grid_of_points`. There is at least one.
    """
    on_device = torch.from_numpy(points).to(predictor.device)

    def answer(numbers: Sequence[int]) -> list[tuple[Tensor, Tensor, Tensor]]:
        logits, ratings = predictor.answer(embedding, on_device[numbers[0] : numbers[-1] + 1])
        logits = logits.flatten(0, 1)
        sure = (logits > SURE_LOGIT).count_nonzero(dim=(1, 2))
        possible = (logits > -SURE_LOGIT).count_nonzero(dim=(1, 2))
        return [(logits > 0, ratings.flatten().float(), sure / possible.clamp(min=1))]

    at_once = predictor.prompts_at_once
    shares = [range(len(points))[first:][:at_once] for first in range(0, len(points), at_once)]
    answer_share = partial(Batches(at_once, predictor.device).map, answer)
    # One prompt's arrays are too small to share out, so each core takes prompts of its own.
    runner = Runner(torch.get_num_threads() if predictor.device.type == "cpu" else 1)
    with one_torch_thread():
        answers = list(chain.from_iterable(runner.map(answer_share, shares, "Prompts")))
    return [torch.cat(parts) for parts in zip(*answers, strict=True)]


def _distinct(masks: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """The bool `masks`, less each that nearly repeats one with a higher of the `ratings`."""
    masks = masks[np.argsort(-ratings, kind="stable")]
    sparse = masks[:, ::COMPARED_EVERY, ::COMPARED_EVERY].astype(np.float32)
    shared = np.tensordot(sparse, sparse, axes=((1, 2), (1, 2)))
    sizes = shared.diagonal()
    is_same = shared >= SAME_MASK_IOU * (sizes[:, None] + sizes - shared)
    return np.asarray(masks[~np.tril(is_same, -1).any(axis=1)])
