"""The key of a step: digests of its function and options, its input files, and our own code."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine

import uavcrop
from uavcrop.io.sidecars import state_with_sidecars
from uavcrop.season.step import Later, Output, Step

CODE_SUFFIXES = (".py", ".j2", ".css", ".js", ".json")


@dataclass(frozen=True)
class Key:
    """A step whose key is the same would write the same files."""

    code: str
    settings: str
    inputs: str


def key_of(step: Step, arguments: Mapping[str, Any]) -> Key:
    """The key of a step. Files count by name, size and time, so a project's folder may move.

    Args:
        step: The step.
        arguments: Its own, resolved. One that was a `Later` counts as an input, and no setting.
    """
    found = {name for name, value in step.arguments.items() if isinstance(value, Later)}
    given = {name: value for name, value in arguments.items() if name not in found}
    settings = [step.function.__module__, step.function.__qualname__, _described(given)]
    files = dict.fromkeys(input_files(arguments))
    inputs = [*map(state_with_sidecars, files), _described(arguments)]
    return Key(code_version(), _digest(settings), _digest(inputs))


def input_files(value: Any) -> Iterator[Path]:
    """Every file named anywhere in an argument, such as those behind an opened image."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Later):
        yield from input_files(value.arguments)
    elif not isinstance(value, Output | Step):
        for part in (_parts(value) or {}).values():
            yield from input_files(part)


@cache
def code_version() -> str:
    """The release, and a digest of its source: a clone changes between releases too."""
    package = Path(uavcrop.__file__).parent
    source = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if path.suffix in CODE_SUFFIXES:
            source.update(path.read_bytes())
        elif path.suffix == ".safetensors":
            source.update(str(path.stat().st_size).encode())
    return f"{uavcrop.__version__}+{source.hexdigest()[:12]}"


def _described(value: Any) -> Any:
    """The value in JSON's types."""
    if isinstance(value, Output):
        return value.path.name
    if isinstance(value, Path):
        return value.name
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, Affine):
        return list(value)  # as text it is rounded
    parts = _parts(value)
    if parts is None:
        return str(value)
    return {str(name): _described(part) for name, part in parts.items()}


def _parts(value: Any) -> Mapping[Any, Any] | None:
    """What a container holds, by name or number; None for a single value."""
    if dataclasses.is_dataclass(value):
        fields = filter(_changes_result, dataclasses.fields(value))
        return {field.name: getattr(value, field.name) for field in fields}
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return None


def _changes_result(field: dataclasses.Field[Any]) -> bool:
    option = field.metadata.get("option")
    return field.compare and (option is None or option.changes_result)


def _digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()
