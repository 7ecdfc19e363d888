"""Hidden working folders beside an output, which also keep two runs from writing one file.

Every run has a folder and a lock of its own, under a name that is never used again. The lock is
held for as long as the folder exists. So a folder whose lock is free was left by a run that was
killed, and anyone may clear it up without holding anything that another run could need.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from uavcrop.io.publishing import recover
from uavcrop.runtime.errors import OutputError
from uavcrop.runtime.moving import remove_folder
from uavcrop.runtime.open_files import release

SCRATCH_PREFIX = ".uavcrop-part-"
LOCK_SUFFIX = ".lock"
DIGEST_LENGTH = 12
"""A scratch folder is named by a digest, since the output's own name may be as long as allowed."""
WAIT_FOR_EARLIER_S = 0.5
"""Long enough for a third run, which only tests a lock, to let go of it."""
WAIT_FOR_LATER_S = 5.0
"""Longer, so that of two runs that start together the later one gives way and the first goes on."""

_own_folders: set[Path] = set()
"""Those that this process has claimed and not given up yet."""


@contextmanager
def claimed(target: Path) -> Iterator[Path]:
    """Yield a scratch folder beside the target, which no other run can claim meanwhile.

    Args:
        target: The output that the folder is for.
    """
    parent = target.parent.absolute()
    parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(parent)

    digest = hashlib.sha256(os.fsencode(os.path.normcase(target.name))).hexdigest()
    start = SCRATCH_PREFIX + digest[:DIGEST_LENGTH]
    folder = parent / f"{start}-{time.time_ns():x}-{secrets.token_hex(3)}"
    _own_folders.add(folder)
    try:
        with FileLock(_lock_of(folder), timeout=WAIT_FOR_LATER_S):
            try:
                folder.mkdir()
                _require_no_rival(folder, start, target)
                yield folder
            finally:
                remove_folder(folder)
    finally:
        _remove(folder)
        _own_folders.discard(folder)
        if not _own_folders:  # the command has ended, and its caller may want to move the inputs
            release()


def _require_no_rival(folder: Path, start: str, target: Path) -> None:
    for rival in folder.parent.glob(f"{start}*"):
        if rival == folder or not rival.is_dir():
            continue
        wait_s = WAIT_FOR_EARLIER_S if rival.name < folder.name else WAIT_FOR_LATER_S
        if _is_in_use(rival, wait_s):
            raise OutputError(
                f"Another run is writing {target}. Wait for it, or choose another output."
            )
        recover(rival)
        _remove(rival)


def _clear_abandoned(parent: Path) -> None:
    for leftover in parent.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):  # another run may be clearing it too
            if leftover.is_dir():
                if leftover not in _own_folders and not _is_in_use(leftover, wait_s=0):
                    recover(leftover)
                    _remove(leftover)
            elif leftover.suffix == LOCK_SUFFIX:
                _clear_if_stray(leftover)


def _clear_if_stray(lock: Path) -> None:
    """A run that is killed just as it starts or ends leaves a lock and no folder."""
    folder = lock.with_suffix("")
    if folder in _own_folders or folder.exists():
        return
    # It is deleted while held. A run that was about to take it then sees so, and makes it anew.
    # Windows refuses that, but there filelock deletes the file when it lets go.
    with FileLock(lock, timeout=0):
        if not folder.exists():
            lock.unlink()


def _is_in_use(folder: Path, wait_s: float) -> bool:
    """A lock that cannot be tested, such as another user's, counts as held."""
    try:
        with FileLock(_lock_of(folder), timeout=wait_s):
            return False
    except OSError:  # which filelock's Timeout is
        return True


def _remove(folder: Path) -> None:
    remove_folder(folder)
    with suppress(OSError):
        _lock_of(folder).unlink()


def _lock_of(folder: Path) -> Path:
    return folder.with_name(folder.name + LOCK_SUFFIX)
