"""`vlm-train`: from labelled scenes to a checkpoint."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from uavcrop.farmland.vlm.checkpoint import checkpoint_file, read_description, take_over
from uavcrop.farmland.vlm.colours import in_colours_of
from uavcrop.farmland.vlm.evaluate import evaluate
from uavcrop.farmland.vlm.examples import Examples, TrainingTiles, with_frozen_features
from uavcrop.farmland.vlm.loss import training_loss
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import ModelConfig, TrainingOptions
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image, open_image
from uavcrop.io.paths import PathLike, as_path, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import staged
from uavcrop.learning.checkpoints import FILE_NAME, save_checkpoint
from uavcrop.learning.loop import Trainer
from uavcrop.learning.options import Recipe
from uavcrop.learning.scene_folders import training_scenes_in
from uavcrop.learning.scenes import Scene, SceneSplit, hold_out, masked_scenes, mosaic_scenes
from uavcrop.runtime.devices import fast_dtype, out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import require
from uavcrop.runtime.options import Device
from uavcrop.runtime.progress import Progress, silent

MIN_TILES_ALONG_MOSAIC = 2  # a judgement: with fewer, every view would show much the same
SMALLER_BATCH = "You can also start again with a lower --batch-size and a higher --accumulation."


@dataclass(frozen=True)
class TrainingResult:
    """What `vlm_train` wrote."""

    path: Path
    """The checkpoint's folder."""
    miou: float
    """On the validation scenes. They also chose the checkpoint, so it flatters."""
    best_step: int
    """The step whose weights were kept."""
    training_scenes: int
    """How many scenes were learnt from."""
    validation_scenes: int
    """How many were set aside."""


@dataclass(frozen=True)
class _FindFarmland:
    """The paper's `Objective`."""

    validation: Sequence[Scene]
    metric: str = "miou"

    def loss(self, network: nn.Module, batch: tuple[dict[str, Tensor], Sequence[str]]) -> Tensor:
        tensors, prompts = batch
        return training_loss(network(tensors, prompts), tensors["target"])

    def score(self, network: UgffVlm) -> float:
        return evaluate(network, self.validation).miou


def vlm_train(
    dataset: PathLike | Image,
    output: PathLike,
    *,
    polygons: PathLike | None = None,
    mask: PathLike | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    config: ModelConfig | None = None,
    start: PathLike | None = TrainingOptions.start,
    resolution_m: float | None = TrainingOptions.resolution_m,
    language_only: bool = TrainingOptions.language_only,
    recipe: Recipe = Recipe(),
    device: Device = TrainingOptions.device,
    overwrite: bool = False,
    progress: Progress = silent,
) -> TrainingResult:
    """Train UGFF-VLM and keep its best weights. The same call resumes a run that was stopped.

    Args:
        dataset: A folder in FarmSeg-VL's layout, or an orthomosaic.
        output: The folder for the checkpoint.
        polygons: For an orthomosaic, a vector file of all its farmland.
        mask: In place of that, a raster of 1 for farmland and 0 for other land, such as
            `farmland` writes. Nothing is learnt where it has no data.
        encoding: The encoding of the vector file's text.
        layer: Its layer, if it has several.
        config: The network to train. None is that of `start`.
        start: The folder of a checkpoint whose weights to go on from. None is the shipped model,
            or random weights if there is a `config`.
        resolution_m: The pixel size to train at, in metres. None is the model's own, or finer for
            a small mosaic.
        language_only: Whether to train only the language model and its fusion with the image.
        recipe: How to train.
        device: `auto`, `cpu`, `cuda` or `mps`.
        overwrite: Whether to replace a checkpoint, or another job's unfinished run.
        progress: Who hears of the progress.
    """
    options = TrainingOptions(optional_path(start), resolution_m, device, language_only)
    afresh = config is not None and not options.start
    start_file = None if afresh else checkpoint_file(options.start)
    if config is None:
        config, _ = read_description(options.start)
    require(
        not options.language_only or (config.language and not afresh),
        "--language-only needs a language model, and a trained decoder from --start.",
    )
    polygons_path = optional_path(polygons)
    mask_path = optional_path(mask)
    require(not (polygons and mask), "Give the farmland with --polygons or with --mask, not both.")

    resolution_m = options.resolution_m
    if polygons_path or mask_path:
        mosaic = open_image(dataset)
        if polygons_path:
            strips = mosaic_scenes(mosaic, polygons_path, encoding, layer)
        elif mask_path:
            strips = masked_scenes(mosaic, mask_path)
        scenes = hold_out(in_colours_of(config, strips), recipe.holdout)
        resolution_m = resolution_m or _finer_resolution(mosaic.grid, config)
    else:
        scenes = _folder_scenes(dataset, config, recipe.holdout)
    if resolution_m:
        config = replace(config, resolution_m=(resolution_m, resolution_m))

    output = Path(output)
    target = output / FILE_NAME
    inputs = [*_image_files(scenes.training + scenes.validation), polygons_path, mask_path]
    recorded = replace(recipe, loaders=0)  # they change no result, so a resumed run may differ
    job = record(
        "vlm-train",
        inputs,
        config=config,
        recipe=recorded,
        afresh=afresh,
        start=options.start,
        language_only=options.language_only,
    )
    trainer = Trainer(recipe, pick_device(options.device), output, progress)
    with ExitStack() as stack:
        if trainer.is_main:
            staging = stack.enter_context(staged([target], [start_file], overwrite=overwrite))
        stack.enter_context(out_of_memory_as_error(trainer.device, SMALLER_BATCH))
        trainer.begin(job, overwrite=overwrite)
        model = _initial_model(config, start_file, options.language_only, trainer.device)
        tiles = TrainingTiles(scenes.training, config, recipe.seed)
        cache = trainer.cache_views(partial(with_frozen_features, model, tiles))
        history = trainer.fit(model, Examples(tiles, cache), _FindFarmland(scenes.validation))
        if trainer.is_main:
            held_out = sorted({path.name for path in _image_files(scenes.validation)})
            training = {**job, **history.as_record(), "validation": held_out}
            model.learn_mask_parts(True)  # a checkpoint holds what can learn
            save_checkpoint(model, staging[target], config, training)
    trainer.finish()
    return TrainingResult(
        output, history.best_score, history.best_step, len(scenes.training), len(scenes.validation)
    )


def _folder_scenes(dataset: PathLike | Image, config: ModelConfig, holdout: float) -> SceneSplit:
    folder = dataset.paths[0] if isinstance(dataset, Image) else as_path(dataset)
    require(
        not folder.is_file(), f"{folder} is one image. Give its farmland with --polygons or --mask."
    )
    training, validation = training_scenes_in(folder, holdout)
    return SceneSplit(in_colours_of(config, training), in_colours_of(config, validation))


def _finer_resolution(mosaic: Grid, config: ModelConfig) -> float | None:
    """A drone mosaic often fills less than a tile at the usual resolution, so it is seen finer."""
    factor = max(mosaic.shape) / (MIN_TILES_ALONG_MOSAIC * config.tile_px)
    needed_m = mosaic.pixel_m * max(factor, 1)
    return needed_m if needed_m < min(config.resolution_m) else None


def _image_files(scenes: Sequence[Scene]) -> list[Path]:
    paths = [path for scene in scenes for path in scene.picture.image.paths]
    return list(dict.fromkeys(paths))


def _initial_model(
    config: ModelConfig, start_file: Path | None, language_only: bool, device: torch.device
) -> UgffVlm:
    model = UgffVlm(config, fast_dtype(device)).eval()
    if start_file:
        take_over(model, start_file)
    model.learn_mask_parts(not language_only)
    return model.to(device)
