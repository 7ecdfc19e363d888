from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from uavcrop.defaults import given
from uavcrop.vlm.config import PRESETS, Recipe

from . import options
from .console import finish, progress_bar


@click.command("vlm-train")
@click.argument("dataset", type=options.PATH)
@options.output("The folder for the checkpoint.")
@click.option(
    "--polygons", type=options.PATH, help="All the farmland, when DATASET is an orthomosaic."
)
@click.option(
    "--start", type=options.PATH, help="Go on from this checkpoint in place of the shipped one."
)
@click.option("--preset", type=options.choice(*PRESETS), help="Train this model afresh.")
@click.option("--language-model", metavar="NAME|DIR", help="In place of the preset's.")
@click.option("--dense-model", metavar="NAME|DIR", help="In place of the preset's.")
@click.option(
    "--tile-size",
    "tile_px",
    type=click.IntRange(32),
    metavar="PX",
    help="In place of the preset's.",
)
@click.option("--no-ugaa", is_flag=True, help="Ablation: project the text with no uncertainty.")
@click.option("--no-fecf", is_flag=True, help="Ablation: add the text to the features.")
@click.option("--no-language", is_flag=True, help="Ablation: no language branch.")
@click.option("--res", "resolution_m", type=float, metavar="M", help="The pixel size to train at.")
@click.option("--steps", type=int, help="Optimiser steps.")
@click.option("--batch-size", type=int, help="Tiles per device and pass.")
@click.option("--accumulation", type=int, help="Passes per step.")
@click.option("--learning-rate", type=float, help="At the end of the warm-up.")
@click.option("--warmup-steps", type=click.IntRange(0))
@click.option(
    "--validate-every", type=int, metavar="STEPS", help="Also how often the state is saved."
)
@click.option(
    "--cached-views",
    type=click.IntRange(0),
    help="Tiles whose frozen features are kept on disk; 0 for none.",
)
@click.option(
    "--holdout", type=float, help="The share of scenes set aside when there is no val folder."
)
@options.seed
@options.device
@options.reading
def command(dataset: Path, preset: str | None, as_json: bool, **values: Any) -> None:
    """Train UGFF-VLM on labelled scenes.

    Training goes on from the shipped weights, unless a preset, a backbone or an ablation defines
    another model. Repeating the command resumes it.
    """
    from uavcrop.vlm.train import vlm_train

    config, recipe = PRESETS[preset or "small"]
    changes = options.take(values, "language_model", "dense_model", "tile_px")
    changes |= {part: False for part in ("ugaa", "fecf", "language") if values.pop(f"no_{part}")}
    recipe = replace(recipe, **options.take(values, *values.keys() & Recipe.__dataclass_fields__))
    reading = {name: values.pop(name) for name in options.READING}
    source = options.take_image(reading, [dataset]) if values["polygons"] else dataset
    with progress_bar() as progress:
        fresh = replace(config, **changes) if preset or changes else None
        result = vlm_train(
            source, config=fresh, recipe=recipe, progress=progress, **given(**values)
        )
    finish(result, as_json)
