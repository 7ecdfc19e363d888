"""What defines a UGFF-VLM model, and the options of the commands that train and run one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from uavcrop.learning.options import Recipe
from uavcrop.runtime.options import Device, Options, device_option, option

PLAIN_PROMPT = "Segment the farmland."
"""What the model is asked when the user describes nothing."""
IMAGE_PLACE = "{image}"

Preset = Literal["small", "paper"]
Split = Literal["train", "val", "test"]


@dataclass(frozen=True)
class ModelConfig(Options):
    """The network. The defaults are the `small` preset, and a checkpoint stores its own."""

    language_model: str = option(
        "HuggingFaceTB/SmolVLM-256M-Instruct",
        "The multimodal language model.",
        metavar="NAME|DIR",
        parse=str,
    )
    template: str = option(
        "<|im_start|>{prompt}<end_of_utterance>",
        "The conversation, with a place for the prompt, and for the image if it is to see that.",
    )
    language_mean: tuple[float, ...] = option(
        (0.5, 0.5, 0.5), "The mean red, green and blue of its training images, from 0 to 1."
    )
    language_std: tuple[float, ...] = option((0.5, 0.5, 0.5), "Their standard deviations.")
    max_prompt_tokens: int = option(512, "Of a longer prompt, only the end is read.", at_least=1)
    lora_rank: int = option(16, "The rank of the LoRA adapters.", at_least=1)
    lora_alpha: int = option(32, "The scale of the LoRA adapters.", at_least=1)
    lora_dropout: float = option(0.0, "The dropout of the LoRA adapters.", at_least=0, below=1)
    lora_targets: tuple[str, ...] = option(
        ("q_proj", "k_proj", "v_proj", "o_proj", "down_proj"), "The layers that LoRA adapts."
    )
    language_layers: int | None = option(
        12, "How many of the language model's layers are run.", unset="all", at_least=1
    )
    dense_model: str = option(
        "facebook/dinov2-small",
        "The DINO model that describes each patch of the image.",
        metavar="NAME|DIR",
        parse=str,
    )
    tile_px: int = option(448, "The side of a tile.", unit="pixels", key="tile_size", at_least=32)
    fusion_channels: int = option(128, "The width at which text and image meet.", at_least=1)
    decoder_channels: int = option(64, "The width of the decoder.", at_least=4)
    resolution_m: tuple[float, ...] = option(
        (0.35, 2.5), "Finer or coarser images are resampled into this range.", unit="m", above=0
    )
    language: bool = option(True, "Use the language model.")
    ugaa: bool = option(True, "Weigh the text by its uncertainty (UGAA).")
    fecf: bool = option(True, "Fuse text and image by frequency (FECF), and not by adding them.")
    enlargement: float = option(
        1.15, "How many times an image is enlarged, as far as that range allows.", at_least=1
    )
    drone_share: float = option(
        0.4,
        "The share of an aerial scene's training tiles that are made to look like a drone's.",
        at_least=0,
        at_most=1,
    )
    true_colour: bool = option(
        True, "Show reflectance as a camera would, and not with each band stretched."
    )
    refine_edges: bool = option(True, "Fit the mask's edges to the image's own pixels.")
    # Half of SmolVLM's own side. At its own, the language branch takes most of a tile's time.
    language_px: int | None = option(
        256,
        "The side at which the language model sees a tile.",
        unit="pixels",
        unset="the side that it was trained on",
        key="language_size",
        at_least=1,
    )
    kinds: tuple[str, ...] = option((), "The kinds of farmland that its prompts can name.")
    forgot_kinds: bool = option(False, "It was last taught only farmland as a whole.")
    # FECF gives the text the sign of each channel's mean, which must not flip from tile to tile.
    rectified: bool = option(True, "Keep the image's features above 0 where they meet the text.")
    crop_px: int | None = option(
        224,
        "The side of the part of a cached tile that the decoder learns from.",
        unit="pixels",
        unset="the whole tile",
        key="crop_size",
        at_least=32,
    )

    @property
    def known_kinds(self) -> tuple[str, ...]:
        """Those that it can find."""
        return () if self.forgot_kinds else self.kinds

    @property
    def language_sees_image(self) -> bool:
        """If not, a prompt is read once, and not again with each tile."""
        return self.language and IMAGE_PLACE in self.template


def preset(name: Preset) -> tuple[ModelConfig, Recipe]:
    """A network and its recipe. Those of `paper` are in section 4.2 of the paper.

    Args:
        name: Which one.
    """
    if name == "small":
        return ModelConfig(), Recipe()
    config = ModelConfig(
        language_model="llava-hf/llava-1.5-13b-hf",
        template="<s>USER: {image}\n{prompt} ASSISTANT:",
        # CLIP's, whose vision tower LLaVA uses.
        language_mean=(0.48145466, 0.4578275, 0.40821073),
        language_std=(0.26862954, 0.26130258, 0.27577711),
        dense_model="facebook/dinov3-vith16plus-pretrain-lvd1689m",
        tile_px=1024,
        fusion_channels=256,
        decoder_channels=256,
        # FarmSeg-VL's patches have 512 pixels of 0.5 to 2 m, and are resized to 1024.
        resolution_m=(0.25, 1.0),
        enlargement=2.0,
        drone_share=0.0,
        refine_edges=False,
        language_px=None,
        lora_dropout=0.1,
        lora_targets=("q_proj", "v_proj"),
        language_layers=None,
        rectified=False,
        crop_px=None,
    )
    recipe = Recipe(
        steps=10_000,
        batch_size=2,
        accumulation=10,
        learning_rate=3e-4,
        warmup_steps=100,
        validate_every=1000,
        cached_views=0,
    )
    return config, recipe


def _checkpoint_option() -> Any:
    return option(None, "A folder that vlm-train wrote.", unset="the shipped model", metavar="DIR")


def _label_option() -> Any:
    return option(
        None,
        "The polygons' column that gives each field's kind or crop.",
        unset="kind, in a folder's fields",
        metavar="COLUMN",
    )


@dataclass(frozen=True)
class VlmOptions(Options):
    """The settings of `vlm-segment`, which takes them as keywords."""

    prompt: str | None = option(
        None, 'An instruction, such as "Segment the vineyards.", or a description of the image.'
    )
    checkpoint: Path | None = _checkpoint_option()
    pixel_m: float | None = option(
        None,
        "The pixel size of a picture that has no georeference.",
        unit="m",
        key="pixel_size",
        above=0,
    )
    device: Device = device_option()


@dataclass(frozen=True)
class EvaluationOptions(Options):
    """The settings of `vlm-eval`, which takes them as keywords."""

    checkpoint: Path | None = _checkpoint_option()
    split: Split | None = option(
        None, "The part of the data set to score.", unset="test, or val if there is none"
    )
    device: Device = device_option()
    label: str | None = _label_option()


@dataclass(frozen=True)
class TrainingOptions(Options):
    """The settings that `vlm-train` takes as keywords."""

    start: Path | None = option(
        None, "The checkpoint to go on from.", unset="the shipped model", metavar="DIR"
    )
    resolution_m: float | None = option(
        None,
        "The pixel size to train at.",
        unit="m",
        unset="the model's, or finer for a small mosaic",
        key="res",
        above=0,
    )
    device: Device = device_option()
    language_only: bool = option(
        False, "Train only the language model and its fusion with the image, and not the decoder."
    )
    label: str | None = _label_option()
    word_steps: int = option(
        300,
        "How many steps teach the kinds' names. If one is misread, up to two rounds follow.",
        at_least=0,
    )
