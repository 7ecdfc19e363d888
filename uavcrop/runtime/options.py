"""How an option is defined, once.

A stage's options are the fields of a frozen dataclass, each made by `option`. The command's flag,
the season file's key, the checks, `--help` and the manual's tables are all derived from them.
Modules that define options import nothing heavy, so that `--help` is instant.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from uavcrop.runtime.errors import InputError

UNIT_ENDING = re.compile(r"_(m|m2|px|c)$")
"""A field's name ends in its unit. Its flag and its key do not."""


class OptionError(InputError):
    """A value that an option cannot take."""

    def __init__(self, option: Option, problem: str) -> None:
        super().__init__(f"{option.flag} {problem}.")
        self.option = option
        self.problem = problem

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args  # so that a cluster's worker can send it back


@dataclass(frozen=True)
class Option:
    """All that is known of one option."""

    help: str
    """One sentence, for users."""
    unit: str | None = None
    unset: str | None = None
    """What happens when it is not given, where the default value does not say."""
    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None
    metavar: str | None = None
    """How the value is shown in `--help`, such as `LO HI`."""
    parse: Callable[[Any], Any] | None = None
    """Turns other ways of typing the value into its type. Raises ValueError if it cannot."""
    repeats: bool = False
    """Whether its flag may be given several times, though it has a `parse`."""
    changes_result: bool = True
    """False if it only says where or how fast the work is done, so that `run` need not redo it."""
    key: str = ""
    """Its name in the season file. By default, the field's name without its unit."""
    flag: str = ""
    """Its name on the command line. By default, the key with hyphens."""
    name: str = ""
    """Its name in Python. This and the next two are filled in from the field."""
    type: Any = None
    default: Any = None

    @property
    def choices(self) -> tuple[str, ...]:
        """The words that it accepts in place of a number or free text."""
        words = [get_args(kind) for kind in self.types if get_origin(kind) is Literal]
        return tuple(word for group in words for word in group)

    @property
    def types(self) -> tuple[Any, ...]:
        """The types that a value may have, apart from None."""
        is_union = get_origin(self.type) in (Union, UnionType)
        members = get_args(self.type) if is_union else (self.type,)
        return tuple(member for member in members if member is not NoneType)

    @property
    def limits(self) -> str:
        """Such as `from 0 to 1`, or nothing."""
        if self.at_least is not None and self.at_most is not None:
            return f"from {self.at_least:g} to {self.at_most:g}"
        bounds = {
            "above": self.above,
            "at least": self.at_least,
            "below": self.below,
            "at most": self.at_most,
        }
        stated = [f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None]
        return " and ".join(stated)

    @property
    def default_text(self) -> str:
        """The default as users are told it."""
        if self.unset:
            return self.unset
        if isinstance(self.default, bool):
            return "on" if self.default else "off"
        if self.default in (None, ()):
            return ""
        parts = self.default if isinstance(self.default, tuple) else (self.default,)
        return " ".join(f"{part:g}" if isinstance(part, float) else str(part) for part in parts)

    def checked(self, value: Any) -> Any:
        """The value in the option's own type, or an OptionError that says what is expected."""
        from pydantic import ConfigDict, TypeAdapter

        typed = value
        try:
            if self.choices and isinstance(value, str):
                value = value.strip().lower()
            if self.parse and value is not None:
                value = self.parse(value)
            adapter = TypeAdapter(self.type, config=ConfigDict(allow_inf_nan=False))
            value = adapter.validate_python(value)
        except (ValueError, TypeError) as error:
            raise OptionError(self, f"must be {self._expected()}, not {typed!r}") from error
        if not all(map(self._within_limits, _numbers_in(value))):
            raise OptionError(self, f"must be {self.limits}, not {typed}")
        return value

    def _within_limits(self, number: float) -> bool:
        return (
            (self.above is None or number > self.above)
            and (self.at_least is None or number >= self.at_least)
            and (self.below is None or number < self.below)
            and (self.at_most is None or number <= self.at_most)
        )

    def _expected(self) -> str:
        plain = {bool: "true or false", int: "a whole number", float: "a number"}
        forms = [plain[kind] for kind in self.types if kind in plain] + list(self.choices)
        if not forms:
            return f"like {self.metavar}" if self.metavar else "text"
        return " or ".join(filter(None, [", ".join(forms[:-1]), forms[-1]]))


@dataclass(frozen=True)
class Options:
    """The base of every stage's options. Values are checked and converted as they are set."""

    def __post_init__(self) -> None:
        for described in options_of(type(self)):
            value = getattr(self, described.name)
            if value is not described.default:
                object.__setattr__(self, described.name, described.checked(value))
        self.check()

    def check(self) -> None:
        """Raise InputError if options contradict one another."""


def option(default: Any, help: str, **details: Any) -> Any:
    """A field of an `Options` class. `details` are those of `Option`."""
    return dataclasses.field(default=default, metadata={"option": Option(help, **details)})


def options_of(model: type[Options]) -> tuple[Option, ...]:
    """The options of a model, in order."""
    if model not in _options_by_model:
        _options_by_model[model] = _read_options(model)
    return _options_by_model[model]


_options_by_model: dict[type[Options], tuple[Option, ...]] = {}


def _read_options(model: type[Options]) -> tuple[Option, ...]:
    types = get_type_hints(model)
    found = []
    for field in dataclasses.fields(model):
        stated: Option = field.metadata["option"]
        key = stated.key or UNIT_ENDING.sub("", field.name)
        completed = dataclasses.replace(
            stated,
            key=key,
            flag=stated.flag or "--" + key.replace("_", "-"),
            name=field.name,
            type=types[field.name],
            default=field.default,
        )
        found.append(completed)
    return tuple(found)


def comma_list(value: Any) -> Any:
    """For `parse`: `a, b` stands for a list of two."""
    if not isinstance(value, str):
        return value
    items = (item.strip() for item in re.split(r"[,;，]", value))
    return tuple(filter(None, items))


def one_or_two(sizes: Any) -> Any:
    """For `parse`: `5x7` stands for two sizes, and a single one for itself twice."""
    if not isinstance(sizes, str | int | float):
        return sizes
    parts = [part.strip() for part in re.split("[xX×*]", str(sizes))]
    return parts * 2 if len(parts) == 1 else parts


def _numbers_in(value: Any) -> Iterator[float]:
    if isinstance(value, tuple):
        for item in value:
            yield from _numbers_in(item)
    elif isinstance(value, int | float):
        yield value


# Options that several stages share.

Device = Literal["auto", "cpu", "cuda", "mps"]


def device_option() -> Any:
    help = "Where networks run. With auto, that is a CUDA GPU if one works. mps is Apple's GPU."
    return option("auto", help, changes_result=False)


def seed_option() -> Any:
    return option(0, "The seed of every random choice.", at_least=0)


@dataclass(frozen=True)
class DeviceOptions(Options):
    """For commands whose only setting is the device."""

    device: Device = device_option()


@dataclass(frozen=True)
class WorkerOptions(Options):
    """Who works on the tiles. Results do not depend on it."""

    workers: int | None = option(
        None,
        "How many tiles are worked on at once.",
        unset="one per core, if memory allows",
        at_least=1,
    )
    scheduler: str | None = option(
        None, "Work on the Dask cluster whose scheduler has this address.", metavar="ADDRESS"
    )
