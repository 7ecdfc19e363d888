"""The projection of the state at [SEG], in a model with kinds. Each of its channels has a meaning.

So the language model can be taught without any image, and the masks without the language model.
"""

import torch
from torch import Tensor, nn

from uavcrop.farmland.vlm.kinds import ALL_FARMLAND, THE_REST, Kinds
from uavcrop.farmland.vlm.wordings import Wording

IS_INSTRUCTION = 0
IS_UNDERSTOOD = 1
WANTED = slice(2, None)


class Meaning(nn.Linear):
    """Logits: is it an instruction, is it understood, and is each kind wanted, and the rest?

    Args:
        channels: The width of the state at [SEG].
        kinds: Those that can be asked for.
    """

    def __init__(self, channels: int, kinds: Kinds) -> None:
        super().__init__(channels, WANTED.start + len(kinds.bits_with_rest))


def embedding_of(wording: Wording, kinds: Kinds) -> Tensor:
    """float32: the text embedding that a prompt should have, with 1 for yes and -1 for no.

    Args:
        wording: The prompt's meaning.
        kinds: The model's.
    """
    wanted = [bool(wording.wanted & bit) for bit in kinds.bits_with_rest]
    return 2 * torch.tensor([wording.is_instruction, wording.is_understood, *wanted]).float() - 1


def wording_of(prompt: str, embedding: Tensor, kinds: Kinds) -> Wording:
    """A prompt with the meaning that a model takes it to have.

    Args:
        prompt: The text.
        embedding: The model's text embedding of it.
        kinds: The model's.
    """
    says = (embedding > 0).tolist()
    answers = zip(kinds.bits_with_rest, says[WANTED], strict=True)
    unwanted = sum(bit for bit, is_wanted in answers if not is_wanted)
    everything = sum(kinds.bits_with_rest) if unwanted & THE_REST else ALL_FARMLAND
    return Wording(prompt, everything - unwanted, says[IS_INSTRUCTION], says[IS_UNDERSTOOD])
