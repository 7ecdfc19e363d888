"""The record that every output carries of how it was made."""

import dataclasses
import datetime
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from uavcrop import __version__
from uavcrop.io.remote import fingerprint


def record(stage: str, inputs: Iterable[Path | None], **parameters: Any) -> dict[str, Any]:
    """How an output was made. Outputs get handed on, so it names no folder of the user's.

    Args:
        stage: The command's name.
        inputs: The files that it read. Each is recorded by its name and size.
        parameters: Its settings and findings.
    """
    files = [{"name": path.name, "bytes": _size(path)} for path in inputs if path]
    return {
        "uavcrop": __version__,
        "stage": stage,
        "inputs": files,
        **plain(parameters, names_only=True),
    }


def plain(value: Any, *, names_only: bool = False) -> Any:
    """The value in the types that JSON has. NaN and infinity become None.

    Args:
        value: Numbers, text, dates, paths, arrays, and collections or dataclasses of those.
        names_only: Whether paths lose their folders.
    """
    if dataclasses.is_dataclass(value):
        shown = [field.name for field in dataclasses.fields(value) if field.repr]
        value = {name: getattr(value, name) for name in shown}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()

    if isinstance(value, Mapping):
        return {str(key): plain(item, names_only=names_only) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, names_only=names_only) for item in value]
    if isinstance(value, Path):
        return value.name if names_only else str(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def _size(path: Path) -> int | None:
    """In bytes. A folder, such as a File Geodatabase, has the size of its files."""
    if path.is_dir():
        return sum(file.stat().st_size for file in path.iterdir() if file.is_file())
    return fingerprint(path).size
