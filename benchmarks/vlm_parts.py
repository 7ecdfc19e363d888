"""Tables 9 and 10 of the UGFF-VLM paper on our data: the model with and without its parts.

Each is trained afresh on the same tiles. Those with language share the shipped model's words.
"""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import public_data, row
from uavcrop.accuracy.masks import MaskScores
from uavcrop.farmland.vlm.checkpoint import load_checkpoint
from uavcrop.farmland.vlm.evaluate import confusions, evaluate
from uavcrop.farmland.vlm.examples import Examples
from uavcrop.farmland.vlm.kinds import Kinds
from uavcrop.farmland.vlm.model import UgffVlm, frozen
from uavcrop.farmland.vlm.prompts import after_description
from uavcrop.farmland.vlm.tiles import TrainingTiles, with_frozen_features
from uavcrop.farmland.vlm.train import FindWhatIsAsked
from uavcrop.farmland.vlm.wordings import Wording
from uavcrop.learning.cache import ViewCache
from uavcrop.learning.loop import Trainer
from uavcrop.learning.options import Recipe
from uavcrop.learning.scene_folders import scenes_in
from uavcrop.learning.scenes import Scene

CPU = torch.device("cpu")
# The shipped model's recipe with far fewer steps, so that five models fit in an hour.
RECIPE = Recipe(
    steps=350,
    batch_size=12,
    learning_rate=0.002,
    weight_decay=0.05,
    validate_every=350,
    cached_views=1600,
)
VARIANTS = {
    "UGAA and FECF": {},
    "Neither": {"ugaa": False, "fecf": False},
    "No language": {"language": False, "kinds": ()},
    "FECF alone": {"ugaa": False},
    "UGAA alone": {"fecf": False},
}


def run(folder: Path) -> None:
    """Print each variant's scores on `world-fields/val`.

    Args:
        folder: An empty folder, with 8 GB free for the tiles.
    """
    world = public_data("world-fields")
    if not world or not public_data("naip-fields"):
        return
    script = Path(__file__).parents[1] / "scripts" / "vlm_scenes.py"
    subprocess.run([sys.executable, script, os.environ["UAVCROP_DATA"], folder / "set"], check=True)
    shipped = load_checkpoint(None, CPU)
    tiles = TrainingTiles(scenes_in(folder / "set", ["train"]), shipped.config, RECIPE.seed)
    cache = Trainer(RECIPE, CPU, folder).cache_views(partial(with_frozen_features, shipped, tiles))
    scenes = scenes_in(world, ["val"])

    row("Model", "mIoU", "Accuracy", "mDice", "Recall", "Mean IoU of the kinds")
    for name, switches in VARIANTS.items():
        of_variant = replace(tiles, config=replace(shipped.config, **switches))
        model = _trained(of_variant, cache, shipped, folder / name)
        scores = evaluate(model, scenes)
        _print_scores(name, scores, scores.kinds_iou)
        if not switches:
            counts = sum(confusions(model, scene, [_described(scene)])[0] for scene in scenes)
            _print_scores(f"{name}, with a description", MaskScores.of(np.asarray(counts)), None)


def _trained(tiles: TrainingTiles, cache: ViewCache, shipped: UgffVlm, folder: Path) -> UgffVlm:
    trainer = Trainer(RECIPE, CPU, folder)
    trainer.begin({}, overwrite=True)
    model = UgffVlm(tiles.config).eval()
    if tiles.config.kinds:
        model.language, model.meaning = shipped.reading_parts
    # There is one validation, after the last step, so it chooses nothing.
    objective = FindWhatIsAsked(tiles.scenes[:1], Kinds(tiles.config.kinds))
    with frozen(model.reading_parts if tiles.config.kinds else []):
        trainer.fit(model, Examples(tiles, cache), objective)
    return model


def _described(scene: Scene) -> Wording:
    """The data have no captions, so this one is made from the labels."""
    kinds = ", ".join(Kinds.shown_in([scene]).names)
    return Wording(after_description(f"The image shows fields of these kinds: {kinds}."))


def _print_scores(name: str, scores: MaskScores, kinds_iou: float | None) -> None:
    figures = [scores.miou, scores.accuracy, scores.mdice, scores.recall, kinds_iou]
    row(name, *("" if figure is None else f"{figure:.3f}" for figure in figures))
