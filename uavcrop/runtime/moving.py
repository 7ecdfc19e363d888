"""Move and delete files by Windows' rules, which forbid both while any program has the file open.

Python raises PermissionError then. Our own files are closed first. Another program is given a
moment, since virus scanners and sync clients open every new file briefly.
"""

import shutil
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from uavcrop.runtime.errors import OutputError
from uavcrop.runtime.open_files import release

PAUSES_S = (0.05, 0.15, 0.4, 0.9)
"""Between attempts. A judgement: enough for a scanner, and too short to be taken for a hang."""


class FileInUse(OutputError):
    """A file cannot be replaced, because another program has it open."""

    @classmethod
    def at(cls, path: Path) -> "FileInUse":
        """The error for the file at `path`."""
        return cls(
            f"{path} is open in another program, or is protected. Close it there, or choose "
            "another output. Earlier results are untouched."
        )


def require_movable(paths: Iterable[Path]) -> None:
    """Raise FileInUse if any of these files could not be replaced at this moment.

    Args:
        paths: Files, which need not exist. They are left as they are.
    """
    for path in paths:
        release(path)
        try:
            # Windows asks for the same access as for any renaming. Other systems do nothing.
            _patiently(partial(path.rename, path))
        except PermissionError as error:
            raise FileInUse.at(path) from error
        except OSError:
            continue  # any other cause shows when the file is written


def move(source: Path, destination: Path) -> None:
    """Rename a file or folder within one disk, in place of any file at the destination.

    Args:
        source: What to move.
        destination: Its new path.
    """
    release(source)
    release(destination)
    _patiently(partial(source.replace, destination))


def move_undoably(source: Path, destination: Path, undo: ExitStack) -> None:
    """Move a file to a free path, and move it back when `undo` unwinds.

    Args:
        source: The file.
        destination: Its new path.
        undo: Holds the moves that stand or fall together. Its `pop_all` makes them final.
    """

    def move_back() -> None:
        if destination.exists() and not source.exists():
            move(destination, source)

    undo.callback(move_back)  # before the move, so that Ctrl-C cannot come between the two
    move(source, destination)


def remove_folder(folder: Path) -> None:
    """Delete a folder of our own working files, as far as that can be done.

    Args:
        folder: It need not exist.
    """

    def remove() -> None:
        try:
            shutil.rmtree(folder)
        except PermissionError:
            _make_writable(folder)
            raise

    release(folder)
    try:
        _patiently(remove)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)


def _make_writable(folder: Path) -> None:
    """Windows does not delete a read-only file."""
    for path in folder.rglob("*"):
        with suppress(OSError):
            if not path.is_symlink():
                path.chmod(path.stat().st_mode | stat.S_IWUSR)


def _patiently(action: Callable[[], object]) -> None:
    for pause_s in PAUSES_S:
        try:
            action()
        except PermissionError:
            release()  # we may hold it ourselves, as a block of a mosaic
            time.sleep(pause_s)
        else:
            return
    action()
