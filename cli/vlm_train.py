"""`uavcrop vlm-train`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from uavcrop.farmland.vlm.options import (
    ModelConfig,
    Preset,
    TrainingOptions,
    preset,
)
from uavcrop.io.options import ImageOptions, TableOptions
from uavcrop.learning.options import Recipe

from . import flags
from .console import (
    finish,
    open_and_show,
    progress_bar,
)

NETWORK_FLAGS = ("language_model", "dense_model", "tile_px", "language", "ugaa", "fecf")


@click.command("vlm-train")
@click.argument("dataset", type=flags.PATH)
@flags.output("The folder for the checkpoint.")
@flags.file("--polygons", "All the farmland, when DATASET is an orthomosaic.")
@flags.file("--mask", "A farmland mask of that orthomosaic, in place of --polygons.")
@flags.keywords(TrainingOptions, "settings")
@click.option(
    "--preset",
    "preset_name",
    type=click.Choice(get_args(Preset), case_sensitive=False),
    help="Train this network, afresh unless there is a --start. "
    "The defaults shown for the next options are those of small.",
)
@flags.keywords(ModelConfig, "network", only=NETWORK_FLAGS)
@flags.keywords(Recipe, "recipe")
@flags.keywords(TableOptions, "polygon_reading")
@flags.keywords(ImageOptions, "reading")
def command(
    dataset: Path,
    preset_name: Preset | None,
    network: dict[str, Any],
    recipe: dict[str, Any],
    reading: dict[str, Any],
    polygon_reading: dict[str, Any],
    settings: dict[str, Any],
    as_json: bool,
    **arguments: Any,
) -> None:
    """Train UGFF-VLM on labelled scenes.

    Training goes on from the shipped weights, unless --preset or a change to the network defines
    another model. Repeating the command resumes it.
    """
    from uavcrop.farmland.vlm.train import vlm_train

    usual_network, usual_recipe = preset(preset_name or "small")
    config = replace(usual_network, **network) if preset_name or network else None
    is_mosaic = arguments["polygons"] or arguments["mask"]
    source = open_and_show([dataset], **reading) if is_mosaic else dataset
    with progress_bar() as progress:
        result = vlm_train(
            source,
            config=config,
            recipe=replace(usual_recipe, **recipe),
            progress=progress,
            **arguments,
            **settings,
            **polygon_reading,
        )
    finish(result, as_json)
