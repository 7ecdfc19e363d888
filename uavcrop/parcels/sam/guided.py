"""Guided prompting: coarse to fine, asking only where no good mask lies yet."""

from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np
import torch

from uavcrop.parcels.sam.candidates import LOGIT_STEPS, SIDE, Candidate, Scene, candidates_at
from uavcrop.parcels.sam.predictors import Predictor
from uavcrop.parcels.tidy import is_narrow

ALWAYS_ASKED = 8  # points a side: one mask over many fields must not silence the rest
SETTLED_RANK = 1.1
GOOD_RANK = 1.0
MIN_RANK = 0.45
GROUP_MEMBERS = 6
MIN_FREE_SHARE = 0.57
GRID_PROMPTS = 440
GAP_PROMPTS = 48
MIN_GAP_RADIUS = 2.0
BATCH = {"cpu": 2, "cuda": 64}


class Prompter:
    """Asks SAM about cells of one tile, and remembers the answers."""

    def __init__(
        self, predictor: Predictor, embedding: Any, scene: Scene, parameters: Mapping[str, float]
    ) -> None:
        self.predictor, self.embedding, self.scene, self.parameters = (
            predictor,
            embedding,
            scene,
            parameters,
        )
        self.candidates: list[Candidate] = []
        self.smallest = np.zeros(SIDE * SIDE)
        """At each asked cell, the size of the smallest good mask; infinite for none."""
        self.settled = ~scene.valid.ravel()
        self.asked: set[int] = set()
        self.batch = BATCH[predictor.device.type]

    def ask(self, cells: list[int]) -> None:
        while cells:
            batch = cells[: self.batch]
            try:
                answers = self._answers(batch)
            except torch.OutOfMemoryError:
                if self.batch == 1:
                    raise
                self.batch //= 2
                continue
            for cell, (logits, predicted) in zip(batch, answers, strict=True):
                found = [
                    item
                    for item in candidates_at(self.scene, cell, logits, predicted)
                    if item.rank > MIN_RANK
                ]
                self.smallest[cell] = min(
                    (len(item.cells) for item in found if item.rank > GOOD_RANK), default=np.inf
                )
                self.candidates += found
                self.settle(found)
            self.asked.update(batch)
            cells = cells[len(batch) :]

    def settle(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            if candidate.rank > SETTLED_RANK and not self._is_group(candidate):
                self.settled[candidate.cells] = True

    def drop_groups(self) -> None:
        """Forget masks that turn out to span many parcels, and ask again where they lay."""
        self.candidates = [
            candidate for candidate in self.candidates if not self._is_group(candidate)
        ]
        self.settled = ~self.scene.valid.ravel()
        self.settle(self.candidates)

    def _is_group(self, candidate: Candidate) -> bool:
        sizes = self.smallest[candidate.cells]
        sizes = sizes[sizes > 0]
        return len(sizes) >= GROUP_MEMBERS and bool(
            np.median(sizes) * GROUP_MEMBERS < len(candidate.cells)
        )

    def _answers(self, cells: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Poor masks are dropped on the device, and the rest cross as int8."""
        points = torch.tensor(
            [(cell % SIDE, cell // SIDE) for cell in cells], device=self.predictor.device
        )
        logits, predicted = self.predictor.answer(
            self.embedding, (points + 0.5) * (1024 / SIDE) - 0.5
        )
        steps = (logits * LOGIT_STEPS).round().clamp(-127, 127).to(torch.int8)
        certain, possible = (
            (steps > edge).flatten(2).count_nonzero(dim=2) for edge in (LOGIT_STEPS, -LOGIT_STEPS)
        )
        good = predicted >= self.parameters["pred_iou_thresh"]
        good &= certain >= self.parameters["stability_score_thresh"] * possible
        ends = good.sum(dim=1).cumsum(dim=0)[:-1].tolist()
        masks, scores = steps[good].cpu().numpy(), predicted[good].float().cpu().numpy()
        return list(zip(np.split(masks, ends), np.split(scores, ends), strict=True))


def guided_labels(
    predictor: Predictor,
    embedding: Any,
    rgb: np.ndarray,
    valid: np.ndarray,
    parameters: Mapping[str, float],
    min_width_px: float,
) -> tuple[np.ndarray, np.ndarray]:
    """int32 labels of the tile's parcels, and the quality of each label."""
    scene, per_side = Scene.of(rgb, valid), int(parameters["points_per_side"])
    prompter = Prompter(predictor, embedding, scene, parameters)
    for grid_side, cells in _grids(per_side):
        cells = [cell for cell in cells if scene.valid.flat[cell] and cell not in prompter.asked]
        budget = GRID_PROMPTS * (per_side / 32) ** 2
        while cells and (grid_side <= ALWAYS_ASKED or len(prompter.asked) < budget):
            cells = [
                cell for cell in cells if grid_side <= ALWAYS_ASKED or not prompter.settled[cell]
            ]
            batch, cells = cells[: prompter.batch], cells[prompter.batch :]
            prompter.ask(batch)
        prompter.drop_groups()
    min_width = min_width_px * SIDE / len(rgb)
    owners, _ = _partition(prompter.candidates, min_width)
    prompter.ask(_gap_centres((owners == 0) & scene.valid, prompter.asked))
    owners, accepted = _partition(prompter.candidates, min_width)
    return _upsampled(owners, accepted, len(rgb)), np.array(
        [0, *(candidate.quality for candidate in accepted)]
    )


def _grids(per_side: int) -> Iterator[tuple[int, list[int]]]:
    """Ever finer subsets of one grid, each shuffled so that a batch is spread over the tile."""
    places = ((np.arange(per_side) + 0.5) * SIDE / per_side).astype(int)
    for power in reversed(range(max(int(np.log2(per_side / 4)), 0) + 1)):
        lines = places[per_side // 8 % 2**power :: 2**power]
        yield (
            len(lines),
            np.random.default_rng(0).permutation((lines[:, None] * SIDE + lines).ravel()).tolist(),
        )


def _partition(candidates: list[Candidate], min_width: float) -> tuple[np.ndarray, list[Candidate]]:
    """Best first, each candidate takes its cells if most of them are still free."""
    owners, accepted = np.zeros((SIDE, SIDE), np.int32), []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.rank):
        free = candidate.cells[owners.ravel()[candidate.cells] == 0]
        if len(free) > MIN_FREE_SHARE * len(candidate.cells):
            shape = np.zeros((SIDE, SIDE), bool)
            shape.flat[free] = True
            if not is_narrow(shape, min_width):
                accepted.append(candidate)
                owners[shape] = len(accepted)
    return owners, accepted


def _gap_centres(gaps: np.ndarray, asked: set[int]) -> list[int]:
    """The deepest places in what no mask claims: plots narrower than the grid are found here."""
    depth = cv2.distanceTransform(np.pad(gaps, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1].copy()
    centres: list[int] = []
    while len(centres) < GAP_PROMPTS and depth.max() >= MIN_GAP_RADIUS:
        cell = int(depth.argmax())
        cv2.circle(depth, (cell % SIDE, cell // SIDE), int(2 * depth.max()) + 2, 0, -1)
        if cell not in asked:
            centres.append(cell)
    return centres


def _upsampled(owners: np.ndarray, accepted: list[Candidate], side: int) -> np.ndarray:
    """Only accepted masks are enlarged. Where two meet, the surer takes the pixel."""
    zoom = side // SIDE
    labels, sureness = np.zeros((side, side), np.int32), np.zeros((side, side), np.float32)
    for label, candidate in enumerate(accepted, 1):
        own = (owners == label).astype(np.uint8)
        left, top, width, height = cv2.boundingRect(cv2.dilate(own, np.ones((3, 3), np.uint8)))
        box = slice(top, top + height), slice(left, left + width)
        logits = np.where(
            own[box] | (candidate.logits[box] <= 0), candidate.logits[box], -LOGIT_STEPS * 2
        )
        large = cv2.resize(logits.astype(np.float32), None, fx=zoom, fy=zoom)
        place = tuple(slice(part.start * zoom, part.stop * zoom) for part in box)
        labels[place][large > sureness[place]] = label
        np.maximum(sureness[place], large, out=sureness[place])
    return labels
