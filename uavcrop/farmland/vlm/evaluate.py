"""`vlm-eval`: scores on labelled scenes. No caption is used, as it could tell the answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

import cv2
import numpy as np
import torch

from uavcrop.accuracy.masks import MaskScores, count_pixels
from uavcrop.farmland.vlm.checkpoint import load_checkpoint
from uavcrop.farmland.vlm.colours import in_colours_of
from uavcrop.farmland.vlm.edges import EdgeFitter
from uavcrop.farmland.vlm.kinds import IGNORE, THE_REST, Kinds, target_for
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import PLAIN_PROMPT, EvaluationOptions, Split
from uavcrop.farmland.vlm.predict import predict
from uavcrop.farmland.vlm.wordings import Wording, instruction_for
from uavcrop.geo.grid import Grid, Window
from uavcrop.io.imagery.image import Image, open_image
from uavcrop.io.paths import PathLike, as_path, optional_path
from uavcrop.learning.scene_folders import folder_of, scenes_in
from uavcrop.learning.scenes import Scene, mosaic_scene
from uavcrop.learning.views import working_factor
from uavcrop.runtime.devices import out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import require
from uavcrop.runtime.options import Device
from uavcrop.runtime.progress import Progress, silent, tracked

MAX_SCORED_SIDE_PX = 4096  # a larger scene is scored on coarser pixels, to bound memory
FITTED_TILE_PX = 1024


@dataclass(frozen=True)
class InstructionScores:
    """How well one instruction was followed. Each is a fraction, or None if it is 0 / 0."""

    prompt: str
    iou: float | None
    precision: float | None
    """The share of the mask that is of the kind."""
    recall: float | None
    """The share of the kind that is in the mask."""

    @classmethod
    def of(cls, prompt: str, counts: np.ndarray) -> Self:
        """From the `prompt` and its table of `count_pixels`."""
        right = counts[1, 1]
        wholes = [counts.sum() - counts[0, 0], counts[:, 1].sum(), counts[1].sum()]
        return cls(prompt, *(float(right / whole) if whole else None for whole in wholes))


@dataclass(frozen=True)
class Evaluation(MaskScores):
    """Scores over the pixels of all the scenes together, with the plain prompt."""

    scenes: int = 0
    """How many there were."""
    regions: dict[str, MaskScores] = field(default_factory=dict)
    """The scores of each region, if the data set has region folders."""
    kinds: dict[str, InstructionScores] = field(default_factory=dict)
    """Those of asking for each kind that both the model and the labels have."""
    kinds_iou: float | None = None
    """Their mean IoU."""
    kinds_not_learnt: list[str] = field(default_factory=list)
    """The labels' other kinds. They count as farmland, and as none of the kinds above."""


def vlm_eval(
    dataset: PathLike | Image,
    *,
    checkpoint: PathLike | None = EvaluationOptions.checkpoint,
    split: Split | None = EvaluationOptions.split,
    polygons: PathLike | None = None,
    label: str | None = EvaluationOptions.label,
    encoding: str | None = None,
    layer: str | None = None,
    device: Device = EvaluationOptions.device,
    progress: Progress = silent,
) -> Evaluation:
    """Score a checkpoint on labelled scenes.

    Args:
        dataset: A folder in FarmSeg-VL's layout, or an orthomosaic.
        checkpoint: A folder that `vlm_train` wrote. None is the shipped model.
        split: The part of the data set to score. None is `test`, or `val` if there is none.
        polygons: For an orthomosaic, a vector file of all its farmland.
        label: The polygons' column of kinds, each of which is then asked for.
        encoding: The encoding of the vector file's text.
        layer: Its layer, if it has several.
        device: `auto`, `cpu`, `cuda` or `mps`.
        progress: Who hears of the progress.
    """
    options = EvaluationOptions(optional_path(checkpoint), split, device, label)
    if polygons:
        scenes = [mosaic_scene(open_image(dataset), as_path(polygons), encoding, layer, label)]
    else:
        splits = [options.split] if options.split else ["test", "val"]
        scenes = scenes_in(folder_of(dataset, "--polygons"), splits, label)
        missing = " or ".join(splits)
        require(scenes, f"{dataset} has no {missing} folder. Name another with --split.")
    torch_device = pick_device(options.device)
    with out_of_memory_as_error(torch_device):
        model = load_checkpoint(options.checkpoint, torch_device)
        return evaluate(model, in_colours_of(model.config, scenes), progress)


def evaluate(model: UgffVlm, scenes: Sequence[Scene], progress: Progress = silent) -> Evaluation:
    """Score a model that is already loaded.

    Args:
        model: In evaluation mode.
        scenes: At least one, in the model's colours.
        progress: Who hears of the progress.
    """
    kinds = Kinds(model.config.known_kinds)
    shown = {name: kinds.of_label(name) for name in Kinds.shown_in(scenes).names}
    asked = {
        name: Wording(instruction_for(name), bit)
        for name, bit in zip(kinds.names, kinds.bits, strict=True)
        if bit in shown.values()
    }
    wordings = [Wording(PLAIN_PROMPT), *asked.values()]
    by_region: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros((1, 2, 2), np.int64))
    for scene in tracked(scenes, "Scoring", progress):
        by_region[scene.region] = by_region[scene.region] + confusions(model, scene, wordings)

    plain, *of_kinds = np.sum(list(by_region.values()), axis=0)
    followed = {
        name: InstructionScores.of(wording.text, counts)
        for (name, wording), counts in zip(asked.items(), of_kinds, strict=True)
    }
    ious = [scores.iou for scores in followed.values() if scores.iou is not None]
    return replace(
        Evaluation.of(plain),
        scenes=len(scenes),
        regions={name: MaskScores.of(counts[0]) for name, counts in by_region.items() if name},
        kinds=followed,
        kinds_iou=fmean(ious) if ious else None,
        kinds_not_learnt=[name for name, bit in shown.items() if bit == THE_REST],
    )


def confusions(model: UgffVlm, scene: Scene, wordings: Sequence[Wording]) -> np.ndarray:
    """(wordings, 2, 2): the tables of a scene's pixels, counted at the labels' own resolution.

    Args:
        model: In evaluation mode.
        scene: In the model's colours.
        wordings: The prompts, each with what it should give.
    """
    config = model.config
    factor = working_factor(config.resolution_m, scene.pixel_m, config.enlargement)
    working = scene.grid.coarser(factor)
    excess = max(max(scene.grid.shape) / MAX_SCORED_SIDE_PX, 1)
    scored = scene.grid.coarser(excess)
    land = torch.from_numpy(Kinds(config.kinds).drawn(scene, scored))
    edges = EdgeFitter(factor / excess if config.refine_edges else 1)

    found = predict(model, scene.picture, working, [wording.text for wording in wordings])
    tables = np.zeros((len(wordings), 2, 2), np.int64)
    for window in scored.window.tiles(FITTED_TILE_PX):
        with_halo = window.padded(edges.halo_px).intersection(scored.window)
        core = window.within(with_halo).slices
        rgb, has_data = scene.picture.read(scored.part(with_halo))
        for table, wording, values in zip(tables, wordings, found.values, strict=True):
            probability = edges.fit(_rescaled(values, working, scored, with_halo), rgb, has_data)
            target = target_for(land[window.slices], wording.wanted).numpy()
            counts = has_data[core] & (target != IGNORE)
            table += count_pixels(target[counts], probability[core][counts] > 0.5)
    return tables


def _rescaled(values: np.ndarray, source: Grid, target: Grid, window: Window) -> np.ndarray:
    """Values interpolated onto a window of a grid with the same corner and another pixel size."""
    zoom = abs(source.transform.determinant / target.transform.determinant) ** 0.5
    shift = (zoom - 1) / 2  # OpenCV counts from the first pixel's centre, not from its corner
    matrix = np.array([[zoom, 0, shift - window.col], [0, zoom, shift - window.row]])
    size = (window.width, window.height)
    return np.asarray(cv2.warpAffine(values, matrix, size, borderMode=cv2.BORDER_REPLICATE))
