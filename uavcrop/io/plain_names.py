"""A detour through a temporary folder, for the paths that pyogrio would misread.

It parses a path as an address. So it drops all that comes before a `!` or after the name's `;`, and
would read or write some other file.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from uavcrop.io.sidecars import companions
from uavcrop.runtime.moving import remove_folder

MISREAD = re.compile(r"[!;]")


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """An empty folder among the system's temporary files, which goes when the block ends."""
    folder = Path(mkdtemp(prefix="uavcrop-"))
    try:
        yield folder
    finally:
        remove_folder(folder)


@contextmanager
def plain_for_reading(path: Path) -> Iterator[Path]:
    """The `path` itself if it is plain, and otherwise a copy of the file with its parts."""
    if not MISREAD.search(str(path)):
        yield path
        return
    with temporary_folder() as folder:
        for part in [path, *companions(path)]:
            copy = shutil.copytree if part.is_dir() else shutil.copyfile
            copy(part, folder / _plain(part.name))
        yield folder / _plain(path.name)


@contextmanager
def plain_for_writing(path: Path) -> Iterator[Path]:
    """The `path` itself if it is plain, and otherwise one whose files are then moved there."""
    if not MISREAD.search(str(path)):
        yield path
        return
    with temporary_folder() as folder:
        yield folder / _plain(path.name)
        for part in list(folder.iterdir()):
            shutil.move(part, path.with_name(path.stem + part.name[len(path.stem) :]))


def _plain(name: str) -> str:
    return MISREAD.sub("_", name)
