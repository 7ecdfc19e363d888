"""Prompts to learn from, put together at random from the phrases of `wordings.toml`."""

import re
import string
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from uavcrop.farmland.vlm.kinds import ALL_FARMLAND, Kinds
from uavcrop.farmland.vlm.options import PLAIN_PROMPT
from uavcrop.learning.draws import generator_for
from uavcrop.vocabulary.classes import name_key

NOTHING = 0
Item = TypeVar("Item")


class Wording(NamedTuple):
    """A prompt and its meaning."""

    text: str
    wanted: int = ALL_FARMLAND
    """The set of kinds that it asks for."""
    is_instruction: bool = True
    """If not, it is to be followed by the plain prompt."""
    is_understood: bool = True
    """False for nonsense, and for what the model cannot find."""

    @property
    def is_answered(self) -> bool:
        """Whether a mask is drawn for it as it stands."""
        return self.text.endswith(PLAIN_PROMPT) or (self.is_instruction and self.is_understood)


@cache
def phrases() -> dict[str, Any]:
    """The lists of `wordings.toml`."""
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def instruction_for(kind: str) -> str:
    """The simplest prompt that asks for a `kind`."""
    return f"Segment the {kind}."


class Wordings:
    """An endless series, in which item n depends on n and the seed alone.

    Args:
        kinds: What the model is to find.
        seed: The seed of every random choice.
    """

    def __init__(self, kinds: Kinds, seed: int) -> None:
        self.kinds = kinds
        self.seed = seed
        spoken = [re.sub(r"[_\s]+", " ", name_key(name)) for name in kinds.names]
        self.synonyms = [[name, said] for name, said in zip(kinds.names, spoken, strict=True)]
        self.unknown_crops: list[list[str]] = []
        for names in phrases()["crops"]:
            matches = [number for number, name in enumerate(spoken) if name in names]
            if not matches:
                self.unknown_crops.append(names)
            elif len(matches) == 1:  # labels that tell two synonyms apart mean two things
                self.synonyms[matches[0]] += names

    def __getitem__(self, number: int) -> Wording:
        return _Writer(self, generator_for(self.seed, "wording", number)).wording()


class _Writer:
    """Writes one prompt. The shares of its forms are a judgement of what people type."""

    def __init__(self, wordings: Wordings, random: np.random.Generator) -> None:
        self.wordings = wordings
        self.random = random

    def wording(self) -> Wording:
        forms = {
            self._for_farmland: 7,
            self._for_kinds: 30,
            self._with_exception: 22,
            self._beyond_the_model: 21,
            self._described: 15,
            self._nonsense: 5,
        }
        shares = np.array(list(forms.values()))
        wording = list(forms)[self.random.choice(len(forms), p=shares / shares.sum())]()
        if self._chance(0.12) and PLAIN_PROMPT not in wording.text:
            text = wording.text.upper() if self._chance(0.15) else wording.text.lower()
            return wording._replace(text=text.rstrip("."))
        return wording

    def _for_farmland(self) -> Wording:
        if self._chance(0.25):
            return Wording(PLAIN_PROMPT)
        return Wording(self._request(self._farmland()))

    def _for_kinds(self) -> Wording:
        numbers = self._some_kinds()
        if self._chance(0.3):  # a new name is learnt soonest in the simplest forms
            name = self._pick(self.wordings.synonyms[numbers[0]])
            return Wording(name if self._chance(0.2) else instruction_for(name), 1 << numbers[0])
        return Wording(self._request(self._listed(self._named(numbers))), _bits(numbers))

    def _with_exception(self) -> Wording:
        numbers = self._some_kinds()
        kept, wanted = self._farmland(), ALL_FARMLAND
        if self._chance(0.1):
            kept = self._pick(["everything", "all", "all land"])
        elif self._chance(0.15):
            others = [number for number in self._some_kinds() if number not in numbers]
            if others:
                kept, wanted = self._listed(self._named(others)), _bits(others)
        if self._chance(0.12):  # it is left out in any case
            return Wording(self._without(kept, self._the(self._phrase("other_land"))), wanted)
        if wanted == ALL_FARMLAND and self._chance(0.06):
            name = self._pick(self.wordings.synonyms[numbers[0]])
            text = self._request(self._the(f"non-{name} {self._phrase('farmland')}"))
            return Wording(text, wanted & ~_bits(numbers[:1]))
        left_out = self._listed(self._named(numbers))
        return Wording(self._without(kept, left_out), wanted & ~_bits(numbers))

    def _beyond_the_model(self) -> Wording:
        known = self._named(self._some_kinds())[0]
        unknown = self._unknown_crop()
        form = self.random.random()
        if form < 0.4:
            text = self._request(unknown)
        elif form < 0.62:
            thing = self._phrase(self._pick(["other_land", "other_things"]))
            text = self._request(self._the(self._made_up_word() if self._chance(0.15) else thing))
        elif form < 0.7:
            text = self._without(self._farmland(), unknown)
        elif form < 0.78:
            text = self._request(self._listed([known, unknown][:: self._pick([1, -1])]))
        elif form < 0.91:
            name = self._pick(self._pick([*self.wordings.synonyms, *[phrases()["farmland"]] * 2]))
            text = self._request("the " + self._phrase("conditions").format(name))
        elif form < 0.95:
            text = self._pick(self._pick(self.wordings.unknown_crops))
        else:
            text = _sentence(self._phrase("foreign_requests"))
        return Wording(text, is_understood=False)

    def _described(self) -> Wording:
        if self._chance(0.1):
            return self._alone_or_before_plain(Wording(_sentence(self._phrase("denials")), NOTHING))
        count = self._pick([1, 1, 1, 1, 1, 2, 2, 3, 6])
        description = " ".join(self._description() for _ in range(count))
        if self._chance(0.25):
            forms = [self._for_kinds, self._for_kinds, self._with_exception, self._beyond_the_model]
            instruction = self._pick(forms)()
            if instruction.text.endswith((".", "?")):  # a bare name would read as a description
                return instruction._replace(text=f"{description} {instruction.text}")
        return self._alone_or_before_plain(Wording(description))

    def _nonsense(self) -> Wording:
        idle = phrases()["idle_words"].split()
        is_made_up = self._chance(0.55)
        count = self.random.integers(1 if is_made_up else 2, 7)
        words = [self._made_up_word() if is_made_up else self._pick(idle) for _ in range(count)]
        text = " ".join(words)
        text = _sentence(text) if self._chance(0.4) else text
        return self._alone_or_before_plain(Wording(text, is_understood=False))

    def _alone_or_before_plain(self, wording: Wording) -> Wording:
        if self._chance(0.5):
            return wording._replace(is_instruction=False)
        return wording._replace(text=f"{wording.text} {PLAIN_PROMPT}")

    def _description(self) -> str:
        if self._chance(0.4):
            return _sentence(self._phrase("scenery"))
        groups = [self.wordings.synonyms, phrases()["crops"], [phrases()["other_land"]]]
        things = [self._pick(self._pick(self._pick(groups))) for _ in range(2)]
        return _sentence(self._phrase("descriptions").format(*things))

    def _request(self, what: str) -> str:
        request = self._phrase("requests")
        if request.endswith(("{}", "{}?")) and self._chance(0.2):
            what = f"{what} {self._phrase('endings')}"
        if self._chance(0.04):  # a verb that was never taught is no reason to refuse
            request = f"{self._made_up_word()} {{}}" if what.startswith("the ") else request
        opening = f"{self._phrase('openings')} " if self._chance(0.12) else ""
        return _sentence(opening + request.replace("{}", what))

    def _without(self, kept: str, left_out: str) -> str:
        if self._chance(0.1):
            opening = self._phrase("exceptions_first").format(left_out)
            return _sentence(f"{opening}, {self._phrase('requests').format(kept)}")
        if self._chance(0.8):
            return self._request(self._phrase("exceptions").format(kept, left_out))
        sentences = [self._request(kept), _sentence(self._phrase("exclusions").format(left_out))]
        return " ".join(sentences[:: self._pick([1, -1])])

    def _some_kinds(self) -> list[int]:
        count = self._pick([1] * 7 + [2] * 3 + [3])
        return list(self.random.permutation(len(self.wordings.synonyms))[:count].tolist())

    def _named(self, numbers: Sequence[int]) -> list[str]:
        return [self._land_of(self.wordings.synonyms[number]) for number in numbers]

    def _unknown_crop(self) -> str:
        return self._land_of(self._pick(self.wordings.unknown_crops))

    def _land_of(self, names: Sequence[str]) -> str:
        name = self._pick(names)
        is_whole = " " in name and self._chance(0.8)  # not "bare fields fields"
        return self._the(name if is_whole else self._phrase("lands").format(name))

    def _farmland(self) -> str:
        return self._the(self._phrase("farmland"))

    def _listed(self, names: Sequence[str]) -> str:
        *first, last = names
        return f"{', '.join(first)}{self._phrase('ands')}{last}" if first else last

    def _the(self, name: str) -> str:
        return self._phrase("articles") + name

    def _made_up_word(self) -> str:
        length = self.random.integers(2, 9)
        if self._chance(0.5):
            syllables = range(length // 2)
            return "".join(self._pick("bdfgklmnprstvwz") + self._pick("aeiou") for _ in syllables)
        signs = string.ascii_lowercase if self._chance(0.8) else string.printable.strip()
        return "".join(self._pick(signs) for _ in range(length))

    def _phrase(self, group: str) -> str:
        return str(self._pick(phrases()[group]))

    def _pick(self, items: Sequence[Item]) -> Item:
        return items[int(self.random.integers(len(items)))]

    def _chance(self, share: float) -> bool:
        return self.random.random() < share


def _bits(numbers: Sequence[int]) -> int:
    return sum(1 << number for number in numbers)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:] + ("" if text.endswith("?") else ".")
