"""Train the boundary network that is shipped. Its model card gives the commands.

A data set holds `img/NAME.jpg`, its georeference in `img/NAME.jpg.aux.xml`, and `parcels/NAME.png`.
No GDAL is needed.
"""

import argparse
import logging
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from uavcrop.learning.checkpoints import FILE_NAME, file_of, save_checkpoint
from uavcrop.learning.loop import Trainer
from uavcrop.learning.options import Recipe
from uavcrop.parcels.boundaries.evidence import shrinkage
from uavcrop.parcels.boundaries.examples import (
    NO_DATA,
    UNSURE,
    Examples,
    LabelledScene,
    ViewOptions,
)
from uavcrop.parcels.boundaries.fit import FindFields
from uavcrop.parcels.boundaries.network import BoundaryNetwork
from uavcrop.runtime.devices import pick_device
from uavcrop.runtime.weights import model_folder

PRETRAINED_ENCODER = "timm/resnet18.a1_in1k"
STRETCH_PERCENTILES = (0.5, 99.5)  # as `segment` stretches a scene
UNSURE_LABEL = 255
BLACK = 8  # JPEG leaves a collar not quite black
SITE_WEIGHTS = {"naip-fields": 2.2, "brittany": 1.3, "pardubice": 0.8, "simulated": 0.6}
"""How often a site is shown, if not 1. A judgement, by how much each has to teach."""


def site_of(image: Path) -> str:
    """The part of a scene's name before its hyphen, or else the name of its data set."""
    return image.stem.partition("-")[0] if "-" in image.stem else image.parents[2].name


def read_fields(image: Path) -> np.ndarray:
    """The labels that go with an image, as `LabelledScene.fields`."""
    fields = np.array(Image.open(image.parents[1] / "parcels" / f"{image.stem}.png"), np.int32)
    return np.where(fields == UNSURE_LABEL, UNSURE, fields)


def read_scene(image: Path, weight: float) -> LabelledScene:
    """An image, stretched, with its fields."""
    rgb = np.asarray(Image.open(image), np.float32)
    fields = read_fields(image)
    fields[(fields == UNSURE) & (rgb.max(axis=2) < BLACK)] = NO_DATA
    low, high = np.percentile(rgb[fields != NO_DATA], STRETCH_PERCENTILES, axis=0)
    stretched = (255 * (rgb - low) / (high - low)).clip(0, 255).round().astype(np.uint8)
    transform = ElementTree.parse(f"{image}.aux.xml").findtext("GeoTransform", "")
    pixel_m = float(transform.split(",")[1])
    return LabelledScene(stretched, fields, shrinkage(pixel_m, enlargement=1), weight)


def read_scenes(images: list[Path]) -> list[LabelledScene]:
    """The scenes of a site share its weight."""
    sites = [site_of(image) for image in images]
    counts = Counter(sites)
    weights = [SITE_WEIGHTS.get(site, 1) / counts[site] for site in sites]
    return [read_scene(*pair) for pair in zip(images, weights, strict=True)]


def first_network(start: Path | None) -> BoundaryNetwork:
    """With the weights of a checkpoint as far as it has them, or else ImageNet's encoder."""
    network = BoundaryNetwork()
    if start:
        network.load_state_dict(load_file(file_of(start)), strict=False)
        # Its first layers have little left to learn, and take a quarter of the time.
        for layer in (network.encoder.conv1, network.encoder.bn1, network.encoder.layer1):
            layer.requires_grad_(False)
    else:
        stored = load_file(model_folder(PRETRAINED_ENCODER) / "model.safetensors")
        network.encoder.load_state_dict(stored, strict=False)
    return network.to(memory_format=torch.channels_last)


def parse_arguments() -> argparse.Namespace:
    """The command line. Its defaults are those of the shipped network."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the checkpoint's folder")
    parser.add_argument("--start", type=Path, help="a checkpoint to go on from")
    parser.add_argument("--leave-out", nargs="*", default=[], help="sites or scenes")
    parser.add_argument("--steps", type=int, default=4500)
    parser.add_argument("--batch-size", type=int, default=6)
    parser.add_argument("--learning-rate", type=float, default=7e-4)
    parser.add_argument("--loaders", type=int, default=0, help="processes that paint views")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    """Train, and write the checkpoint in 16 bits."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    arguments = parse_arguments()
    images = [
        image
        for dataset in arguments.datasets
        for image in sorted((dataset / "img").glob("*.jpg"))
        if not {image.stem, site_of(image)} & set(arguments.leave_out)
    ]
    views = ViewOptions()
    recipe = Recipe(
        steps=arguments.steps,
        batch_size=arguments.batch_size,
        learning_rate=arguments.learning_rate,
        warmup_steps=50,
        weight_decay=0.05,
        validate_every=max(arguments.steps // 5, 1),
        cached_views=0,
        seed=arguments.seed,
        loaders=arguments.loaders,
    )
    job = {"scenes": [image.stem for image in images], **asdict(recipe), **asdict(views)}

    trainer = Trainer(recipe, pick_device(), arguments.output)
    trainer.begin(job, overwrite=True)
    network = first_network(arguments.start)
    examples = Examples(read_scenes(images), views, recipe.seed)
    trainer.fit(network, examples, FindFields(examples))
    network.requires_grad_()  # a checkpoint holds no frozen weights
    save_checkpoint(network.half(), arguments.output / FILE_NAME, network.config, job)
    trainer.finish()


if __name__ == "__main__":
    main()
