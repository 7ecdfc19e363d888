"""The first stage of teaching kinds: the language model learns what prompts mean."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import Dataset

from uavcrop.farmland.vlm.kinds import Kinds
from uavcrop.farmland.vlm.meaning import embedding_of, wording_of
from uavcrop.farmland.vlm.model import UgffVlm, frozen
from uavcrop.farmland.vlm.wordings import Wording, Wordings, instruction_for
from uavcrop.learning.loop import Trainer
from uavcrop.learning.options import Recipe
from uavcrop.runtime.devices import device_of, mixed_precision

log = logging.getLogger(__name__)

PROMPTS_PER_PASS = 16
SLOWER = 0.5  # the learning rate, as a share of that of the masks
MOST_ROUNDS = 3
CHECKED_PROMPTS = 128
DOUBT = 0.01  # of each answer. It keeps the model from growing sure of what it has learnt by heart


def teach_words(model: UgffVlm, trainer: Trainer, recipe: Recipe) -> None:
    """Train the model's reading parts, in more rounds if a kind's own name is still misread.

    Args:
        model: It has kinds.
        trainer: That of the whole run, which has begun.
        recipe: The whole run's, with the steps of one round.
    """
    kinds = Kinds(model.config.kinds)
    simplest = list(map(Wording, map(instruction_for, kinds.names), kinds.bits))
    others = Wordings(kinds, recipe.seed + MOST_ROUNDS)
    objective = _ReadRightly(model, [*simplest, *map(others.__getitem__, range(CHECKED_PROMPTS))])
    recipe = replace(
        recipe,
        batch_size=max(PROMPTS_PER_PASS // recipe.accumulation, 1),
        learning_rate=recipe.learning_rate * SLOWER,
        loaders=0,
    )
    for number in range(MOST_ROUNDS):
        lessons = _Lessons(Wordings(kinds, recipe.seed + number))
        # No reply is learnt, and several devices refuse a weight that gets no gradient.
        with frozen([nn.ParameterList([model.language.seg_output])]):
            trainer.earlier_stage(f"words-{number}", recipe).fit(_Reader(model), lessons, objective)
        misread = _misread(model, simplest)
        if not misread:
            return
    log.warning("The model still misreads: %s Raise --word-steps.", " ".join(misread))


@torch.no_grad()
def embedded(model: UgffVlm, prompts: Sequence[str]) -> Tensor:
    """The text embeddings (prompts, channels), on the model's device.

    Args:
        model: In evaluation mode. Its language model does not see the image.
        prompts: At least one.
    """
    starts = range(0, len(prompts), PROMPTS_PER_PASS)
    with mixed_precision(device_of(model)):
        passes = [model.read(prompts[start : start + PROMPTS_PER_PASS]) for start in starts]
    return torch.cat([embedding for embedding, _ in passes])


@torch.no_grad()
def meanings(model: UgffVlm, prompts: Sequence[str]) -> list[Wording]:
    """What a model takes some prompts to mean.

    Args:
        model: In evaluation mode. It has kinds.
        prompts: At least one.
    """
    kinds = Kinds(model.config.kinds)
    read = zip(prompts, embedded(model, prompts), strict=True)
    return [wording_of(prompt, embedding, kinds) for prompt, embedding in read]


def _misread(model: UgffVlm, wordings: Sequence[Wording]) -> list[str]:
    read = meanings(model, [wording.text for wording in wordings])
    return [right.text for right, taken in zip(wordings, read, strict=True) if right != taken]


class _Reader(nn.Module):
    """The reading parts as a network of their own, whose output is the loss."""

    def __init__(self, model: UgffVlm) -> None:
        super().__init__()
        self.parts = nn.ModuleList(model.reading_parts)

    def forward(self, prompts: Sequence[str], embeddings: Tensor) -> Tensor:
        language, meaning = self.parts
        state, _ = language(prompts)
        answers = ((embeddings + 1) / 2).clamp(DOUBT, 1 - DOUBT)
        losses = functional.binary_cross_entropy_with_logits(
            meaning(state).float(), answers, reduction="none"
        )
        return losses.sum(dim=1).mean()  # so that one kind among many counts in full


@dataclass(frozen=True)
class _Lessons(Dataset[tuple[str, Tensor]]):
    wordings: Wordings

    def __getitem__(self, index: int) -> tuple[str, Tensor]:
        wording = self.wordings[index]
        return wording.text, embedding_of(wording, self.wordings.kinds)


@dataclass(frozen=True)
class _ReadRightly:
    """The first stage's `Objective`."""

    model: UgffVlm
    checked: Sequence[Wording]
    metric: str = "wordings"

    def loss(self, network: nn.Module, batch: tuple[Sequence[str], Tensor]) -> Tensor:
        return torch.as_tensor(network(*batch))

    def score(self, network: nn.Module) -> float:
        return 1 - len(_misread(self.model, self.checked)) / len(self.checked)
