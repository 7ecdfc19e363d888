"""Train the boundary network that is shipped, from ImageNet's ResNet-18.

The data set holds `img/NAME.jpg` and `parcels/NAME.png`, of 1024 pixels a side. No GDAL is needed.
The model card in uavcrop/parcels/boundaries/shipped gives the commands.
"""

import argparse
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

from uavcrop.parcels.boundaries.network import (
    PRETRAINED_ENCODER,
    from_checkpoint,
    with_pretrained_encoder,
)
from uavcrop.parcels.boundaries.training.fit import fit
from uavcrop.parcels.boundaries.training.layouts import Mark, Plan
from uavcrop.parcels.boundaries.training.options import ViewOptions
from uavcrop.parcels.boundaries.training.views import LabelledScene
from uavcrop.runtime.devices import pick_device
from uavcrop.runtime.training.checkpoints import FILE_NAME, save_checkpoint
from uavcrop.runtime.training.loop import Trainer
from uavcrop.runtime.training.options import Recipe
from uavcrop.runtime.weights import model_folder

STRETCH_PERCENTILES = (0.5, 99.5)  # as `segment` stretches a scene


def read_scene(path: Path) -> LabelledScene:
    """The image at `path`, stretched, with its fields."""
    rgb = np.asarray(Image.open(path), np.float32)
    low, high = np.percentile(rgb, STRETCH_PERCENTILES, axis=(0, 1))
    # Pure black stands for no data.
    stretched = (255 * (rgb - low) / (high - low)).clip(1, 255).round().astype(np.uint8)
    ids = np.asarray(Image.open(path.parent.parent / "parcels" / f"{path.stem}.png"), np.int16)
    return LabelledScene(stretched, Plan(ids, np.full_like(ids, Mark.PLAIN)))


def parse_arguments() -> argparse.Namespace:
    """The command line. Its defaults are those of the shipped network's second run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("output", type=Path, help="the checkpoint's folder")
    parser.add_argument("--encoder", default=PRETRAINED_ENCODER, help="its name or its folder")
    parser.add_argument("--start", type=Path, help="a checkpoint to go on from")
    parser.add_argument("--leave-out", nargs="*", default=[], help="scenes to choose settings on")
    parser.add_argument("--steps", type=int, default=900)
    parser.add_argument("--batch-size", type=int, default=6)
    parser.add_argument("--learning-rate", type=float, default=6e-4)
    parser.add_argument("--view-px", type=int, default=ViewOptions.view_px)
    parser.add_argument("--made-up-share", type=float, default=ViewOptions.made_up_share)
    parser.add_argument("--altered-share", type=float, default=ViewOptions.altered_share)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    """Train, and write the checkpoint in 16 bits."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    arguments = parse_arguments()
    images = sorted((arguments.dataset / "img").glob("*.jpg"))
    images = [image for image in images if image.stem not in arguments.leave_out]
    views = ViewOptions(
        view_px=arguments.view_px,
        made_up_share=arguments.made_up_share,
        altered_share=arguments.altered_share,
    )
    recipe = Recipe(
        steps=arguments.steps,
        batch_size=arguments.batch_size,
        learning_rate=arguments.learning_rate,
        warmup_steps=100,
        weight_decay=0.05,
        validate_every=100,
        cached_views=0,
        seed=arguments.seed,
    )
    job = {"scenes": [image.stem for image in images], **asdict(recipe), **asdict(views)}

    trainer = Trainer(recipe, pick_device(), arguments.output)
    trainer.begin(job, overwrite=True)
    if arguments.start:
        network = from_checkpoint(arguments.start)
    else:
        network = with_pretrained_encoder(model_folder(arguments.encoder) / "model.safetensors")
    fit(network, [read_scene(image) for image in images], trainer, recipe, views)
    save_checkpoint(network.half(), arguments.output / FILE_NAME, network.config, job)
    trainer.finish()


if __name__ == "__main__":
    main()
