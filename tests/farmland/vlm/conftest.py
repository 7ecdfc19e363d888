import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

from uavcrop.farmland.vlm.options import preset
from uavcrop.farmland.vlm.train import vlm_train
from uavcrop.learning.options import Recipe

WORDS = "<unk> <s> <image> USER ASSISTANT : . It is Segment the farmland Terraces Green"
WORDS += " maize wheat without"
WIDTHS = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
GREEN = (40, 170, 50)
PURPLE = (170, 90, 150)


def save_tiny_llava(folder):
    vocabulary = {word: number for number, word in enumerate(WORDS.split())}
    words = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, unk_token="<unk>", bos_token="<s>"
    )
    tokenizer.save_pretrained(folder)
    vision = transformers.CLIPVisionConfig(
        **WIDTHS, num_hidden_layers=2, image_size=28, patch_size=14
    )
    text = transformers.LlamaConfig(
        **WIDTHS, num_hidden_layers=2, vocab_size=len(vocabulary), initializer_range=0.2
    )
    config = transformers.LlavaConfig(
        vision_config=vision, text_config=text, image_token_index=vocabulary["<image>"]
    )
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)


def save_tiny_dino(folder):
    config = transformers.DINOv3ViTConfig(**WIDTHS, num_hidden_layers=4, num_register_tokens=4)
    transformers.DINOv3ViTModel(config).save_pretrained(folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The `paper` preset on tiny random LLaVA and DINOv3 models of the real classes."""
    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    save_tiny_llava(folder / "llava")
    save_tiny_dino(folder / "dino")
    config, _ = preset("paper")
    return replace(
        config,
        language_model=str(folder / "llava"),
        dense_model=str(folder / "dino"),
        tile_px=64,
        enlargement=1,
        fusion_channels=16,
        decoder_channels=16,
    )


def write_dataset(root):
    """FarmSeg-VL's layout with regions, in which green is farmland."""
    random = np.random.default_rng(0)
    places = ["train/north", "train/north", "train/south", "val/north", "val/south"]
    for number, place in enumerate(places):
        folder = root / place
        for kind in ("img", "lbl", "json"):
            (folder / kind).mkdir(parents=True, exist_ok=True)
        farmland = (random.random((3, 4)) < 0.5).repeat(24, 0).repeat(24, 1)
        rgb = np.uint8(np.where(farmland[..., None], GREEN, PURPLE))
        Image.fromarray(rgb).save(folder / "img" / f"{number}.png")
        mask_mode = ["L", "P", "RGB"][number % 3]
        mask = Image.fromarray(np.uint8(farmland * 128)).convert(mask_mode)
        mask.save(folder / "lbl" / f"{number}.png")
        if number % 2:
            caption = {"img_description_eg": "Green Terraces."}
            (folder / "json" / f"{number}.json").write_text(json.dumps(caption))
    return root


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "set")


@pytest.fixture(scope="session")
def trained(tiny, tmp_path_factory):
    """The result of teaching the tiny model that green is farmland."""
    folder = tmp_path_factory.mktemp("trained")
    recipe = Recipe(steps=60, learning_rate=0.02, validate_every=30, cached_views=24)
    return vlm_train(write_dataset(folder / "set"), folder / "model", config=tiny, recipe=recipe)
