"""The settings of a training run."""

from dataclasses import dataclass

from uavcrop.runtime.options import Options, option, seed_option


@dataclass(frozen=True)
class Recipe(Options):
    """How a network is trained. The defaults are enough to teach UGFF-VLM one site.

    The weight decay, the betas and the gradient norm are from section 4.2 of the UGFF-VLM paper.
    """

    steps: int = option(600, "How many times the weights are updated.", at_least=1)
    batch_size: int = option(12, "How many tiles each device sees in one pass.", at_least=1)
    accumulation: int = option(1, "How many passes make one step.", at_least=1)
    learning_rate: float = option(2e-3, "The learning rate at the end of the warm-up.", above=0)
    warmup_steps: int = option(40, "Over how many steps the learning rate rises.", at_least=0)
    weight_decay: float = option(0.01, "AdamW's weight decay.", at_least=0)
    betas: tuple[float, float] = option(
        (0.9, 0.95), "AdamW's two decay rates.", at_least=0, below=1, metavar="FIRST SECOND"
    )
    max_gradient_norm: float = option(1.0, "Longer gradients are cut to this length.", above=0)
    validate_every: int = option(
        150, "How often the network is scored and its state saved.", unit="steps", at_least=1
    )
    cached_views: int = option(
        600,
        "How many training tiles are prepared once and kept on disk. With 0, every tile is new.",
        at_least=0,
    )
    holdout: float = option(
        0.15, "The share of scenes set aside when there is no val folder.", above=0, below=1
    )
    seed: int = seed_option()
    loaders: int = option(
        0,
        "How many other processes make training tiles. A GPU needs several with --cached-views 0.",
        at_least=0,
        changes_result=False,
    )
