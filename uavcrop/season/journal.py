"""Do the steps of a run that are not done yet, and remember those that are.

Steps may be done side by side on a cluster's workers, but only the caller writes the journal.
"""

import hashlib
import inspect
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from uavcrop.io.provenance import plain
from uavcrop.io.scratch import claimed
from uavcrop.io.sidecars import with_sidecars
from uavcrop.io.staging import check_outputs, require_replaceable, staged
from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.schema import check_format
from uavcrop.runtime.cluster_runner import ClusterRunner
from uavcrop.runtime.errors import OutputError
from uavcrop.runtime.moving import FileInUse
from uavcrop.runtime.runner import Runner
from uavcrop.season.archive import Archive, stamp_of
from uavcrop.season.dependence import batches, with_dependents
from uavcrop.season.keys import Key, input_files, key_of
from uavcrop.season.step import Output, Step, resolved

log = logging.getLogger(__name__)

FILE_NAME = ".uavcrop-run.json"
JOURNAL_FORMAT = 2
MAPS = (".gpkg", ".shp")

Entry = dict[str, Any]
"""A step's `outputs` and the parts of its key. Once it is done, also its `result`, and the `digest`
of its editable output as it was written."""


class _Outcome(NamedTuple):
    result: Any
    seconds: float


class _Due(NamedTuple):
    """A step that has to be done."""

    step: Step
    key: Key
    call: Callable[[Runner], _Outcome]


class Journal:
    """A step is done when its outputs exist and its key has not changed."""

    def __init__(self, folder: Path, runner: Runner, *, overwrite: bool) -> None:
        """
        Args:
            folder: The run's output folder.
            runner: Given to the stages, to work on tiles and to report progress.
            overwrite: Whether results made from other inputs or settings may be replaced.
        """
        self.seconds: dict[str, float] = {}
        """How long each step took, for those that this run did."""
        self.results: dict[str, Any] = {}
        """What each step returned, as plain data, in the order of the steps."""
        self._folder = folder
        self._runner = runner
        self._overwrite = overwrite
        self._archive = Archive(folder)
        stored = _read(folder / FILE_NAME)
        self._entries: dict[str, Entry] = stored["steps"]
        self._stamps: dict[str, str] = stored["files"] if "files" in stored else self._stamp_all()
        """Every file that a run has written here, as it was then."""

    @property
    def earlier_results(self) -> dict[Path, bool]:
        """The files of earlier runs' steps, and whether someone has saved each again."""
        names = [name for entry in self._entries.values() for name in entry["outputs"]]
        return {self._folder / name: self._has_changed(name) for name in names}

    def check_free(self, steps: Sequence[Step]) -> None:
        """Refuse now, not after hours, to replace an input or a file that no run made here."""
        outputs = [path for step in steps for path in step.outputs]
        users_files = [path for step in steps for path in input_files(step.arguments)]
        check_outputs(outputs, set(users_files) - set(outputs), overwrite=True)
        ours = {
            self._folder / name for entry in self._entries.values() for name in entry["outputs"]
        }
        foreign = [path for path in outputs if path not in ours]
        check_outputs(foreign, [], overwrite=self._overwrite)

    def do(self, *steps: Step) -> None:
        """Do these `steps`, but for those that are done."""
        for batch in batches(steps):
            candidates = map(self._due, batch)
            due = {each.step.name: each for each in candidates if each}
            if due:
                _require_closed(with_dependents([each.step for each in due.values()], steps))
            for each in due.values():
                self._make_room(each)
            for name, outcome in self._outcomes(due):
                self._finish(due[name], outcome)
            for step in batch:
                self.results[step.name] = self._entries[step.name]["result"]

    def clear_leftovers(self, steps: Sequence[Step], kept: Sequence[Path] = ()) -> list[str]:
        """Set aside what runs wrote, unless the `steps` use it or it is `kept`. Give notes."""
        written = [path for step in steps for path in step.outputs]
        read = [path for step in steps for path in input_files(step.arguments)]
        wanted = {path.resolve() for path in {*written, *read, *kept}}
        moved = []
        left = []
        for name in list(self._stamps):
            path = self._folder / name
            if path.resolve() in wanted:
                continue
            if path.is_file():
                if not self._archive_if_unchanged(name):
                    left.append(name)
                    continue
                moved.append(name)
            del self._stamps[name]

        current = {step.name for step in steps}
        for name in self._entries.keys() - current:
            if not self._stamps.keys() & self._entries[name]["outputs"]:
                del self._entries[name]
        self._save()
        return _leftover_notes(moved, left, self._archive.path.name)

    def _due(self, step: Step) -> _Due | None:
        arguments = resolved(step.arguments, self.results)
        key = key_of(step, arguments)
        earlier = self._entries.get(step.name, {})
        if _has_key(earlier, key) and "result" in earlier and all(map(Path.exists, step.outputs)):
            log.info("%s: already done.", step.name)
            return None
        return _Due(step, key, partial(_perform, step.function, arguments))

    def _make_room(self, due: _Due) -> None:
        earlier = self._entries.get(due.step.name, {})
        existing = [path for path in due.step.outputs if path.exists()]
        if self._overwrite or not existing or _has_key(earlier, due.key):
            # A map may hold more of the user's work than we can carry over, such as a new column.
            changed = filter(self._has_changed, self._relative(due.step))
            self._archive.copy(self._folder / name for name in changed if name.endswith(MAPS))
            return
        if earlier.get("code") == due.key.code:
            raise OutputError(
                f"{existing[0]} was made from other inputs or settings. "
                "Use --overwrite to replace it."
            )
        # Repeating a command must work after an upgrade too, and must lose nothing.
        if not self._archive.path.exists():
            log.info("Results of another version of uavcrop are moved to %s.", self._archive.path)
        self._archive.take(existing)

    def _outcomes(self, due: dict[str, _Due]) -> Iterator[tuple[str, _Outcome]]:
        """On one computer a step has all the cores and memory, so dates take turns there."""
        runner = self._runner
        if len(due) > 1 and isinstance(runner, ClusterRunner) and self._workers_can_write(runner):
            calls = {name: each.call for name, each in due.items()}
            yield from runner.side_by_side(calls, on_start=lambda name: self._begin(due[name]))
            return
        for name, each in due.items():
            self._begin(each)
            yield name, each.call(runner)

    def _workers_can_write(self, runner: ClusterRunner) -> bool:
        # A new folder with a name of its own tells a shared drive from one that only looks alike.
        with claimed(self._folder / FILE_NAME) as probe:
            if runner.executor.can_write(probe):
                return True
        log.info("Not every worker can write in %s, so the dates take turns.", self._folder)
        return False

    def _begin(self, due: _Due) -> None:
        log.info("%s", due.step.name)
        # If this is interrupted, the earlier file is still there, and may be edited meanwhile.
        earlier = self._entries.get(due.step.name, {})
        self._note(due.step, due.key, digest=earlier.get("digest"))

    def _finish(self, due: _Due, outcome: _Outcome) -> None:
        step = due.step
        self.seconds[step.name] = outcome.seconds
        for name, path in zip(self._relative(step), step.outputs, strict=True):
            if path.is_file():
                self._stamps[name] = stamp_of(path)
        digest = _digest(step.editable) if step.editable else None
        self._note(step, due.key, digest=digest, result=outcome.result)

    def _has_changed(self, name: str) -> bool:
        path = self._folder / name
        return path.is_file() and stamp_of(path) != self._stamps.get(name)

    def _archive_if_unchanged(self, name: str) -> bool:
        path = self._folder / name
        if self._has_changed(name):
            return False
        try:
            self._archive.take([path])
        except FileInUse:
            return False
        self._archive.remove_empty_folders(path)
        return True

    def _stamp_all(self) -> dict[str, str]:
        """For a journal that has no stamps. It can tell only which parcels were edited."""
        stamps = {}
        for entry in self._entries.values():
            for name in entry["outputs"]:
                path = self._folder / name
                if path.is_file():
                    was_edited = entry.get("digest") and entry["digest"] != _digest(path)
                    stamps[name] = "edited" if was_edited else stamp_of(path)
        return stamps

    def _note(self, step: Step, key: Key, **facts: Any) -> None:
        self._entries[step.name] = {"outputs": self._relative(step), **asdict(key), **facts}
        self._save()

    def _save(self) -> None:
        path = self._folder / FILE_NAME
        stored = {"format": JOURNAL_FORMAT, "steps": self._entries, "files": self._stamps}
        with staged([path], overwrite=True) as staging:
            staging[path].write_text(json.dumps(stored), "utf-8")

    def _relative(self, step: Step) -> list[str]:
        return [path.relative_to(self._folder).as_posix() for path in step.outputs]


def edited_files(folder: Path, pattern: str) -> list[Path]:
    """The editable files of a `pattern` in a run's `folder` that are not as a run wrote them."""
    entries = _read(folder / FILE_NAME)["steps"].values()
    written = {entry.get("digest") for entry in entries}
    return [path for path in sorted(folder.glob(pattern)) if _digest(path) not in written]


def _perform(function: Callable[..., Any], arguments: dict[str, Any], runner: Runner) -> _Outcome:
    """Here, or on a worker."""
    offered = {"overwrite": True, "runner": runner, "progress": runner.progress}
    taken = inspect.signature(function).parameters
    keywords = {name: value for name, value in offered.items() if name in taken}
    for name, value in arguments.items():
        keywords[name] = value.path if isinstance(value, Output) else value
    start = perf_counter()
    result = function(**keywords)
    return _Outcome(plain(result, names_only=True), round(perf_counter() - start, 2))


def _require_closed(steps: Sequence[Step]) -> None:
    """A map that is open in QGIS would otherwise stop the run at its end, half renewed."""
    require_replaceable(path for step in steps for path in step.outputs)


def _leftover_notes(moved: list[str], left: list[str], archive: str) -> list[str]:
    notes = []
    if moved:
        notes.append(f"Moved to {archive}, as no part of this season's results: {listed(moved)}.")
    if left:
        notes.append(
            "No part of this season's results, but left in place because you changed them or have "
            f"them open: {listed(left)}."
        )
    return notes


def _read(path: Path) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {"steps": {}}
    if "format" not in stored:  # format 1 is the entries alone, with keys of another kind
        return {"steps": stored}
    check_format(stored["format"], JOURNAL_FORMAT, path)
    return stored


def _has_key(entry: Entry, key: Key) -> bool:
    return asdict(key).items() <= entry.items()


def _digest(path: Path) -> str:
    """Of the file, with any edits that QGIS has not merged into it yet."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, with_sidecars(path)))).hexdigest()
