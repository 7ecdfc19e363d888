"""Defaults live in each stage's options. The command line and the season file pass on only what
was set."""

from typing import Any


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
