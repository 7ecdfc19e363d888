"""`earlier-results/`, where a run moves the files that would mislead in its output folder."""

import logging
import shutil
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from uavcrop.io.sidecars import companions, with_sidecars
from uavcrop.runtime.moving import move_undoably, require_movable

log = logging.getLogger(__name__)

EARLIER_RESULTS = "earlier-results"


class Archive:
    """One run's folder of earlier results. It is made when the first file comes."""

    def __init__(self, folder: Path) -> None:
        """
        Args:
            folder: The run's output folder.
        """
        self.path = _free_name(folder / EARLIER_RESULTS)
        """The folder itself."""
        self._folder = folder

    def take(self, outputs: Iterable[Path]) -> None:
        """Move these `outputs` here with their companions: all of them, or none."""
        files = dict.fromkeys(part for path in outputs for part in [path, *companions(path)])
        require_movable(files)
        with ExitStack() as undo:
            for path in filter(Path.exists, files):
                target = self.path / path.relative_to(self._folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                move_undoably(path, target, undo)
            undo.pop_all()

    def copy(self, outputs: Iterable[Path]) -> None:
        """Keep a copy of these `outputs` here, with their companions."""
        for output in outputs:
            target = self.path / output.parent.relative_to(self._folder)
            target.mkdir(parents=True, exist_ok=True)
            for path in filter(Path.exists, [output, *companions(output)]):
                shutil.copy2(path, target)
            log.info("%s was changed, so a copy of it is kept in %s.", output, self.path)

    def remove_empty_folders(self, former_output: Path) -> None:
        """Remove the folders that held nothing but this `former_output`, such as a date's."""
        for inner in former_output.relative_to(self._folder).parents[:-1]:
            with suppress(OSError):  # it holds more
                (self._folder / inner).rmdir()


def stamp_of(output: Path) -> str:
    """The sizes and times of an `output` and its parts, which change when a user saves it."""
    parts = set(companions(output))
    statuses = [path.stat() for path in with_sidecars(output) if path == output or path in parts]
    return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in statuses)


def _free_name(folder: Path) -> Path:
    numbered = (folder.with_name(f"{folder.name}-{number}") for number in count(2))
    return next(path for path in numbered if not path.exists()) if folder.exists() else folder
