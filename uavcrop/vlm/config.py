"""What defines a model, and how it is trained."""

from dataclasses import dataclass

from uavcrop.errors import require

PLAIN_PROMPT = "Segment the farmland."


@dataclass(frozen=True)
class ModelConfig:
    """The defaults are the `small` preset. A checkpoint stores its own."""

    language_model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    template: str = (
        "<|im_start|>User:<fake_token_around_image><global-img>{image}<fake_token_around_image>"
        "{prompt}<end_of_utterance>\nAssistant:"
    )
    language_mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    language_std: tuple[float, ...] = (0.5, 0.5, 0.5)
    max_prompt_tokens: int = 512
    lora_rank: int = 16
    lora_alpha: int = 32
    lora_dropout: float = 0.1
    dense_model: str = "facebook/dinov2-small"
    tile_px: int = 448
    fusion_channels: int = 128
    decoder_channels: int = 64
    resolution_m: tuple[float, ...] = (1.5, 2.5)
    """Images finer or coarser than this range are resampled into it."""
    language: bool = True
    ugaa: bool = True
    fecf: bool = True


@dataclass(frozen=True)
class Recipe:
    steps: int = 600
    batch_size: int = 4
    accumulation: int = 1
    learning_rate: float = 1e-3
    warmup_steps: int = 40
    weight_decay: float = 0.01
    betas: tuple[float, float] = (0.9, 0.95)
    max_gradient_norm: float = 1.0
    validate_every: int = 150
    cached_views: int = 600
    """Augmented tiles whose frozen features are computed once. 0 draws a new tile every time."""
    holdout: float = 0.15
    """The share of scenes set aside to choose the checkpoint, when the data have no `val`."""
    seed: int = 0

    def __post_init__(self) -> None:
        counts = (self.steps, self.batch_size, self.accumulation, self.validate_every)
        require(
            min(counts) >= 1, "Steps, batch size, accumulation and --validate-every start at 1."
        )
        require(self.learning_rate > 0, "--learning-rate must be above 0.")
        require(0 < self.holdout < 1, "--holdout is a share between 0 and 1.")


PRESETS = {
    "small": (ModelConfig(), Recipe()),
    "paper": (
        ModelConfig(
            language_model="llava-hf/llava-1.5-13b-hf",
            template="<s>USER: {image}\n{prompt} ASSISTANT:",
            language_mean=(0.48145466, 0.4578275, 0.40821073),
            language_std=(0.26862954, 0.26130258, 0.27577711),
            dense_model="facebook/dinov3-vith16plus-pretrain-lvd1689m",
            tile_px=1024,
            fusion_channels=256,
            decoder_channels=256,
            resolution_m=(0.25, 1.0),  # 512 px patches of 0.5 to 2 m, resized to 1024
        ),
        Recipe(
            steps=10_000,
            batch_size=2,
            accumulation=10,
            learning_rate=3e-4,
            warmup_steps=100,
            validate_every=1000,
            cached_views=0,
        ),
    ),
}
