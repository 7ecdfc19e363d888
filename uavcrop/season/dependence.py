"""Which steps need which. That follows from their arguments, as their keys do."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from uavcrop.season.keys import input_files
from uavcrop.season.step import Later, Step


def batches(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps in order, with neighbours together that do the same for different dates.

    The steps of a batch need nothing of one another, so they may be done side by side.

    Args:
        steps: Each after those that it needs.
    """
    found: list[list[Step]] = []
    made: set[Step | Path] = set()
    for step in steps:
        is_alike = bool(found) and found[-1][0].function is step.function
        if not is_alike or made & _needs(step):
            found.append([])
            made = set()
        found[-1].append(step)
        made |= {step, *step.outputs}
    return found


def with_dependents(chosen: Sequence[Step], steps: Sequence[Step]) -> list[Step]:
    """Some steps, and all that need them, directly or not.

    Args:
        chosen: Those steps.
        steps: All of them, in order.
    """
    found = []
    made: set[Step | Path] = set()
    for step in steps:
        if step in chosen or made & _needs(step):
            found.append(step)
            made |= {step, *step.outputs}
    return found


def _needs(step: Step) -> set[Step | Path]:
    return {*_steps_in(step.arguments), *input_files(step.arguments)}


def _steps_in(value: Any) -> Iterator[Step]:
    if isinstance(value, Step):
        yield value
    elif isinstance(value, Later):
        yield from _steps_in(value.arguments)
    elif isinstance(value, dict):
        yield from _steps_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _steps_in(item)
