"""`vlm-train`: from labelled scenes to a checkpoint."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from torch import Tensor, nn

from uavcrop.farmland.vlm.checkpoint import checkpoint_file, fitted_to, read_description, take_over
from uavcrop.farmland.vlm.colours import in_colours_of
from uavcrop.farmland.vlm.evaluate import evaluate
from uavcrop.farmland.vlm.examples import Examples
from uavcrop.farmland.vlm.kinds import Kinds
from uavcrop.farmland.vlm.loss import kinds_loss, training_loss
from uavcrop.farmland.vlm.model import UgffVlm, frozen
from uavcrop.farmland.vlm.options import IMAGE_PLACE, ModelConfig, TrainingOptions
from uavcrop.farmland.vlm.tiles import TrainingTiles, with_frozen_features
from uavcrop.farmland.vlm.words import teach_words
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image, open_image
from uavcrop.io.paths import PathLike, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import staged
from uavcrop.learning.checkpoints import FILE_NAME, save_checkpoint
from uavcrop.learning.loop import Trainer
from uavcrop.learning.options import Recipe
from uavcrop.learning.scene_folders import folder_of, training_scenes_in
from uavcrop.learning.scenes import (
    Scene,
    SceneSplit,
    hold_out,
    in_strips,
    masked_scenes,
    mosaic_scene,
    rejoined,
)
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
    kinds: tuple[str, ...] = ()
    """Those that it can be asked for."""
    kinds_iou: float | None = None
    """Their mean IoU on the validation scenes, as far as those show them. It flatters too."""


@dataclass(frozen=True)
class FindWhatIsAsked:
    """The paper's `Objective`."""

    validation: Sequence[Scene]
    """The scenes that choose the checkpoint."""
    kinds: Kinds
    """The model's."""
    metric: str = "miou"
    """With kinds, the score is half that, and half their mean IoU."""

    def loss(self, network: nn.Module, batch: tuple[dict[str, Tensor], Sequence[str]]) -> Tensor:
        """See `Objective.loss`."""
        tensors, prompts = batch
        prediction = network(tensors, prompts)
        loss = training_loss(prediction, tensors["target"])
        if self.kinds.names:
            loss = loss + kinds_loss(prediction, tensors["land"], tensors["text"], self.kinds)
        return loss

    def score(self, network: UgffVlm) -> float:
        """See `Objective.score`."""
        scores = evaluate(network, self.validation)
        return scores.miou if scores.kinds_iou is None else (scores.miou + scores.kinds_iou) / 2


def vlm_train(
    dataset: PathLike | Image,
    output: PathLike,
    *,
    polygons: PathLike | None = None,
    mask: PathLike | None = None,
    label: str | None = TrainingOptions.label,
    encoding: str | None = None,
    layer: str | None = None,
    config: ModelConfig | None = None,
    start: PathLike | None = TrainingOptions.start,
    resolution_m: float | None = TrainingOptions.resolution_m,
    language_only: bool = TrainingOptions.language_only,
    word_steps: int = TrainingOptions.word_steps,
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
        label: The polygons' column of kinds or crops, which prompts can then ask for.
        encoding: The encoding of the vector file's text.
        layer: Its layer, if it has several.
        config: The network to train. None is that of `start`.
        start: The folder of a checkpoint whose weights to go on from. None is the shipped model,
            or random weights if there is a `config`.
        resolution_m: The pixel size to train at, in metres. None is the model's own, or finer for
            a small mosaic.
        language_only: Whether to train only the language model and its fusion with the image.
        word_steps: How many steps teach the language model the kinds' names, in each round.
        recipe: How to train.
        device: `auto`, `cpu`, `cuda` or `mps`.
        overwrite: Whether to replace a checkpoint, or another job's unfinished run.
        progress: Who hears of the progress.
    """
    options = TrainingOptions(
        optional_path(start), resolution_m, device, language_only, label, word_steps
    )
    afresh = config is not None and not options.start
    start_file = None if afresh else checkpoint_file(options.start)
    if config is None:
        config, _ = read_description(options.start)
    config = replace(config, kinds=()) if afresh else fitted_to(config, options.start)
    require(
        not options.language_only or (config.language and not afresh),
        "--language-only needs a language model, and a trained decoder from --start.",
    )
    polygons_path = optional_path(polygons)
    mask_path = optional_path(mask)
    require(not (polygons and mask), "Give the farmland with --polygons or with --mask, not both.")
    require(not (mask and label), "A mask holds no kinds. Give --label with --polygons.")
    require(config.language or not label, "--label needs the language model, to ask for a kind.")

    resolution_m = options.resolution_m
    if polygons_path or mask_path:
        mosaic = open_image(dataset)
        if polygons_path:
            whole = mosaic_scene(mosaic, polygons_path, encoding, layer, label)
            strips = in_strips(whole)
        elif mask_path:
            strips = masked_scenes(mosaic, mask_path)
        scenes = hold_out(in_colours_of(config, strips), recipe.holdout)
        resolution_m = resolution_m or _finer_resolution(mosaic.grid, config)
    else:
        folder = folder_of(dataset, "--polygons or --mask")
        split = training_scenes_in(folder, recipe.holdout, label)
        scenes = SceneSplit(*(in_colours_of(config, part) for part in split))
    if resolution_m:
        config = replace(config, resolution_m=(resolution_m, resolution_m))
    config = _with_kinds_of(scenes.training, config)
    require(config.known_kinds or not label, f"The column {label!r} names no kind of farmland.")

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
        label=label,
        word_steps=word_steps,
    )
    trainer = Trainer(recipe, pick_device(options.device), output, progress)
    with ExitStack() as stack:
        if trainer.is_main:
            staging = stack.enter_context(staged([target], [start_file], overwrite=overwrite))
        stack.enter_context(out_of_memory_as_error(trainer.device, SMALLER_BATCH))
        trainer.begin(job, overwrite=overwrite)
        model = UgffVlm(config, fast_dtype(trainer.device)).eval()
        if start_file:
            take_over(model, start_file)
        model.to(trainer.device)
        if config.known_kinds and word_steps:
            teach_words(model, trainer, replace(recipe, steps=word_steps))

        viewed = [rejoined(whole, scenes)] if polygons_path else scenes.training
        tiles = TrainingTiles(viewed, config, recipe.seed)
        cache = trainer.cache_views(partial(with_frozen_features, model, tiles))
        kept = model.reading_parts if config.kinds else []
        with frozen([*kept, *(model.mask_parts if language_only else [])]):
            objective = FindWhatIsAsked(scenes.validation, Kinds(config.kinds))
            history = trainer.fit(model, Examples(tiles, cache), objective)
        miou, kinds_iou = history.best_score, None
        if trainer.is_main:
            if config.known_kinds:
                scores = evaluate(model, scenes.validation)
                miou, kinds_iou = scores.miou, scores.kinds_iou
            held_out = sorted({path.name for path in _image_files(scenes.validation)})
            training = {**job, **history.as_record(), "validation": held_out}
            save_checkpoint(model, staging[target], config, training)
    trainer.finish()
    counts = len(scenes.training), len(scenes.validation)
    return TrainingResult(output, miou, history.best_step, *counts, config.known_kinds, kinds_iou)


def _with_kinds_of(scenes: Sequence[Scene], config: ModelConfig) -> ModelConfig:
    """A model finds the kinds that it was last taught. With none, it keeps its earlier words."""
    if not config.language:
        return replace(config, kinds=())
    kinds = Kinds.shown_in(scenes).names
    if not kinds:
        return replace(config, forgot_kinds=bool(config.kinds))
    # With a few sites to learn from, a language model that saw them would tell the site instead.
    template = config.template.replace(IMAGE_PLACE, "")
    return replace(config, kinds=kinds, forgot_kinds=False, template=template)


def _finer_resolution(mosaic: Grid, config: ModelConfig) -> float | None:
    """A drone mosaic often fills less than a tile at the usual resolution, so it is seen finer."""
    factor = max(mosaic.shape) / (MIN_TILES_ALONG_MOSAIC * config.tile_px)
    needed_m = mosaic.pixel_m * max(factor, 1)
    return needed_m if needed_m < min(config.resolution_m) else None


def _image_files(scenes: Sequence[Scene]) -> list[Path]:
    paths = [path for scene in scenes for path in scene.picture.image.paths]
    return list(dict.fromkeys(paths))
