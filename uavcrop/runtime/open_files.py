"""The files that this process keeps open between reads, and how it lets go of them.

Windows neither moves nor deletes an open file. So whatever stays open beyond one `with` block is
kept here, where the code that moves files can have it closed first.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

MAX_OPEN_FILES = 32  # a few flights of one file per band, and far below any system's limit


class Closable(Protocol):
    """An open file of any kind."""

    def close(self) -> None:
        """Let go of the file."""


Handle = TypeVar("Handle", bound=Closable)


@dataclass
class _Entry:
    path: Path
    handle: Any = None
    readers: int = 0
    """The threads that are using the handle, or waiting for it."""
    is_released: bool = False
    turn: threading.RLock = field(default_factory=threading.RLock)

    def close_if_unwanted(self) -> None:
        if self.is_released and not self.readers and self.handle is not None:
            self.handle.close()


_entries: OrderedDict[Hashable, _Entry] = OrderedDict()
"""The one that was used longest ago comes first."""
_entries_lock = threading.RLock()


@contextmanager
def kept_open(path: Path, key: Hashable, open_file: Callable[[], Handle]) -> Iterator[Handle]:
    """The open file, for this thread alone until the block ends. It then stays open for the next.

    Args:
        path: The file.
        key: Calls with the same key share one handle. It must change when the file does.
        open_file: Opens the file, if it is not open yet.
    """
    entry = _reserve(path, key)
    try:
        with entry.turn:
            if entry.handle is None:
                entry.handle = open_file()
            yield entry.handle
    finally:
        with _entries_lock:
            entry.readers -= 1
            entry.close_if_unwanted()


def release(path: Path | None = None) -> None:
    """Close files. One that is being read is closed when that read ends.

    Args:
        path: A file, or a folder for all that is in it. None stands for every file.
    """
    place = path.resolve() if path else None
    with _entries_lock:
        for key, entry in list(_entries.items()):
            if place is None or entry.path.is_relative_to(place):
                _drop(key)


def _reserve(path: Path, key: Hashable) -> _Entry:
    with _entries_lock:
        if key not in _entries:
            _entries[key] = _Entry(path.resolve())
        _entries.move_to_end(key)
        entry = _entries[key]
        entry.readers += 1
        if len(_entries) > MAX_OPEN_FILES:
            _drop(next(iter(_entries)))
        return entry


def _drop(key: Hashable) -> None:
    entry = _entries.pop(key)
    entry.is_released = True
    entry.close_if_unwanted()
