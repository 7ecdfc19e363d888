"""A step of a run: a function, and the arguments that it will be called with.

The arguments say everything about the step. A `Path` anywhere in them is an input file, an `Output`
is a file that it writes, and the rest are its options.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Output:
    """An argument that names where the step writes. The function receives the path."""

    path: Path
    files: tuple[Path, ...] = ()
    """All that is written, if that is not just `path`."""
    editable: bool = False
    """Users correct this file by hand, so its content is noted, to tell when they have."""


class Later:
    """An argument that is worked out when the step's turn comes, from what earlier steps made."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function = function
        self.arguments = arguments


class Step:
    """One call of a stage. As an argument of a later step, it stands for its result."""

    def __init__(self, name: str, function: Callable[..., Any], /, **arguments: Any) -> None:
        """
        Args:
            name: What the user is told, such as `Features 2022-06-14`.
            function: The stage. It is also given `overwrite`, `runner` and `progress` if it takes
                them. Any `notes` in its result go into the run's summary and report. Its
                `warnings` are those of them that need action.
            arguments: Its keywords.
        """
        self.name = name
        self.function = function
        self.arguments = arguments

    @property
    def outputs(self) -> list[Path]:
        """Every file that the step writes."""
        return [file for output in self._marked for file in output.files or [output.path]]

    @property
    def editable(self) -> Path | None:
        """The output that users may correct, if there is one."""
        return next((output.path for output in self._marked if output.editable), None)

    @property
    def _marked(self) -> list[Output]:
        return [value for value in self.arguments.values() if isinstance(value, Output)]


def resolved(value: Any, results: Mapping[str, Any]) -> Any:
    """The value, with each `Step` in it replaced by its result and each `Later` worked out.

    Args:
        value: An argument, or a list, tuple or dict of them.
        results: What the steps so far returned, as plain data, by the step's name.
    """
    if isinstance(value, Step):
        return results[value.name]
    if isinstance(value, Later):
        return value.function(*resolved(value.arguments, results))
    if isinstance(value, dict):
        return {key: resolved(item, results) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(resolved(item, results) for item in value)
    return value


def notes_in(results: list[Any], kind: str = "notes") -> list[str]:
    """The notes in these steps' `results`, or those of one `kind`."""
    summaries = [result for result in results if isinstance(result, dict)]
    return [note for summary in summaries for note in summary.get(kind, ())]
