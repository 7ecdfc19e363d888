"""`vlm-eval`: scores on labelled scenes. The prompt is the plain one, as a caption could tell."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from uavcrop.accuracy.masks import MaskScores, count_pixels
from uavcrop.farmland.vlm.checkpoint import load_checkpoint
from uavcrop.farmland.vlm.colours import in_colours_of
from uavcrop.farmland.vlm.edges import EdgeFitter
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import EvaluationOptions, Split
from uavcrop.farmland.vlm.predict import predict
from uavcrop.geo.grid import Grid
from uavcrop.io.paths import PathLike, as_path, optional_path
from uavcrop.learning.scene_folders import scenes_in
from uavcrop.learning.scenes import Scene
from uavcrop.learning.views import working_factor
from uavcrop.runtime.devices import out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import require
from uavcrop.runtime.options import Device
from uavcrop.runtime.progress import Progress, silent, tracked

MAX_SCORED_SIDE_PX = 4096  # a larger scene is scored on coarser pixels, to bound memory


@dataclass(frozen=True)
class Evaluation(MaskScores):
    """Scores over the pixels of all the scenes together."""

    scenes: int = 0
    """How many there were."""
    regions: dict[str, MaskScores] = field(default_factory=dict)
    """The scores of each region, if the data set has region folders."""


def vlm_eval(
    dataset: PathLike,
    *,
    checkpoint: PathLike | None = EvaluationOptions.checkpoint,
    split: Split | None = EvaluationOptions.split,
    device: Device = EvaluationOptions.device,
    progress: Progress = silent,
) -> Evaluation:
    """Score a checkpoint on labelled scenes.

    Args:
        dataset: A folder in FarmSeg-VL's layout.
        checkpoint: A folder that `vlm_train` wrote. None is the shipped model.
        split: The part of the data set to score. None is `test`, or `val` if there is none.
        device: `auto`, `cpu`, `cuda` or `mps`.
        progress: Who hears of the progress.
    """
    options = EvaluationOptions(optional_path(checkpoint), split, device)
    splits = [options.split] if options.split else ["test", "val"]
    scenes = scenes_in(as_path(dataset), splits)
    require(scenes, f"{dataset} has no {' or '.join(splits)} folder. Name another with --split.")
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
    confusions: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros((2, 2), np.int64))
    for scene in tracked(scenes, "Scoring", progress):
        confusions[scene.region] += _confusion(model, scene)
    overall = Evaluation.of(np.sum(list(confusions.values()), axis=0))
    regions = {name: MaskScores.of(confusion) for name, confusion in confusions.items() if name}
    return replace(overall, scenes=len(scenes), regions=regions)


def _confusion(model: UgffVlm, scene: Scene) -> np.ndarray:
    """The 2×2 table of the scene's pixels, counted at the labels' own resolution."""
    config = model.config
    factor = working_factor(config.resolution_m, scene.pixel_m, config.enlargement)
    working = scene.grid.coarser(factor)
    excess = max(max(scene.grid.shape) / MAX_SCORED_SIDE_PX, 1)
    scored = scene.grid.coarser(excess)
    rgb, has_data = scene.picture.read(scored)

    probability = _rescaled(predict(model, scene.picture, working).values, working, scored)
    if config.refine_edges:
        probability = EdgeFitter(factor / excess).fit(probability, rgb, has_data)
    counts = has_data & scene.has_labels(scored)
    return count_pixels(scene.farmland(scored)[counts], probability[counts] > 0.5)


def _rescaled(values: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Values interpolated onto a grid with the same corner and another pixel size."""
    zoom = abs(source.transform.determinant / target.transform.determinant) ** 0.5
    shift = (zoom - 1) / 2  # OpenCV counts from the first pixel's centre, not from its corner
    matrix = np.array([[zoom, 0, shift], [0, zoom, shift]])
    size = (target.width, target.height)
    return np.asarray(cv2.warpAffine(values, matrix, size, borderMode=cv2.BORDER_REPLICATE))
