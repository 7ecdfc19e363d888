"""What the shipped UGFF-VLM makes of wordings that it was never taught."""

from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from benchmarks import unseen_wordings as unseen
from benchmarks.measure import public_data, row
from uavcrop.farmland.vlm.checkpoint import load_checkpoint
from uavcrop.farmland.vlm.evaluate import InstructionScores, confusions
from uavcrop.farmland.vlm.kinds import ALL_FARMLAND, Kinds
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.prompts import understood
from uavcrop.farmland.vlm.wordings import Wording
from uavcrop.farmland.vlm.words import embedded
from uavcrop.learning.scene_folders import scenes_in
from uavcrop.runtime.errors import InputError

SCORED_WORDINGS = 3  # of each kind; every one takes a pass of the decoder over every tile


def run(folder: Path) -> None:
    """Print how each group of prompts is read, and the IoU that some of them get.

    Args:
        folder: Not used.
    """
    model = load_checkpoint(None, torch.device("cpu"))
    kinds = Kinds(model.config.kinds)
    for_kinds = {
        kind: _meaning(texts, kinds.of_label(kind)) for kind, texts in unseen.FOR_KINDS.items()
    }
    groups = {
        "One kind": [wording for wordings in for_kinds.values() for wording in wordings],
        "Farmland without a kind": [
            wording
            for kind, texts in unseen.FOR_ALL_BUT.items()
            for wording in _meaning(texts, ALL_FARMLAND - kinds.of_label(kind))
        ],
        "All farmland": _meaning(unseen.FOR_FARMLAND),
        "Descriptions": _meaning(unseen.DESCRIPTIONS),
        "Beyond the model": [
            Wording(text, is_understood=False) for text in unseen.BEYOND_THE_MODEL
        ],
        "Nonsense": _meaning(unseen.NONSENSE),
    }
    row("Prompts", "How many", "Right mask", "Refused", "Wrong mask", "Mean confidence")
    for name, wordings in groups.items():
        _print_group(name, model, wordings)

    world = public_data("world-fields")
    if world:
        asked = [each for wordings in for_kinds.values() for each in wordings[:SCORED_WORDINGS]]
        counts = sum(confusions(model, scene, asked) for scene in scenes_in(world, ["val"]))
        ious = [InstructionScores.of("", table).iou or 0 for table in np.asarray(counts)]
        print(f"\nMean IoU of the first {SCORED_WORDINGS} wordings of each kind: {fmean(ious):.3f}")


def _meaning(texts: list[str], wanted: int = ALL_FARMLAND) -> list[Wording]:
    return [Wording(text, wanted) for text in texts]


@torch.no_grad()
def _print_group(name: str, model: UgffVlm, wordings: list[Wording]) -> None:
    right = 0
    answered = []
    for wording in wordings:
        try:
            read = understood(model, wording.text)
        except InputError:
            continue
        answered.append(read.text)
        right += wording.is_understood and read.wanted == wording.wanted
    confidence = f"{model.ugaa(embedded(model, answered))[1].mean():.2f}" if answered else ""
    refused = len(wordings) - len(answered)
    row(name, len(wordings), right, refused, len(answered) - right, confidence)
