"""The runner for a Dask cluster. It sends out tiles, and whole steps that send out their own."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from uavcrop.runtime.cluster import Cluster, connected
from uavcrop.runtime.errors import InputError, UavcropError
from uavcrop.runtime.progress import Progress, silent
from uavcrop.runtime.runner import Result, Runner, Task
from uavcrop.runtime.travel import paths_in

log = logging.getLogger(__name__)

Call = Callable[[Runner], Result]
"""A whole step, which is given the runner for its tiles."""


class _Message(NamedTuple):
    level: int
    text: str


class _Started(NamedTuple):
    name: str
    worker: str


@dataclass(frozen=True)
class ClusterRunner(Runner):
    """If `workers` is None, as many tiles are in work as the cluster has threads."""

    executor: Cluster = field(kw_only=True)

    def map(
        self, work: Callable[[Task], Result], tasks: Collection[Task], step: str
    ) -> Iterator[Result]:
        """As `Runner.map`, with the same `work`, `tasks` and `step`."""
        cluster = self.executor
        workers = self.workers or sum(cluster.threads_by_worker().values())
        paths = paths_in([work, list(tasks)])
        with _blaming_unseen(paths, cluster):
            yield from self._in_order(cluster, workers, work, tasks, step)
        cluster.close_files(paths)

    def side_by_side(
        self, calls: Mapping[str, Call[Result]], on_start: Callable[[str], None]
    ) -> Iterator[tuple[str, Result]]:
        """Give each worker one step at a time, and yield each name and result as the step ends.

        After an error no step is started, and it is raised once those under way have ended.

        Args:
            calls: Steps that need nothing of one another, by name.
            on_start: Called in this thread with each name, just before the step starts.
        """
        cluster = self.executor
        waiting = list(calls)
        running: dict[Future[tuple[Result, list[_Message]]], _Started] = {}
        errors: list[UavcropError] = []
        try:
            while waiting or running:
                threads = cluster.threads_by_worker()
                tiles_each = self._share_of_tiles(threads, len(waiting) + len(running))
                for worker in self._free_workers(threads, running.values())[: len(waiting)]:
                    name = waiting.pop(0)
                    on_start(name)
                    call = partial(_as_whole_step, calls[name], cluster.address, tiles_each)
                    running[cluster.submit_to(worker, call)] = _Started(name, worker)

                future = cluster.first_done(running)
                name = running.pop(future).name
                try:
                    with _blaming_unseen(paths_in(calls[name]), cluster):
                        result, messages = cluster.result_of(future)
                except UavcropError as error:
                    errors.append(error)
                    waiting.clear()
                    continue
                for message in messages:
                    log.log(message.level, "%s", message.text)
                yield name, result
        finally:
            for future in running:
                future.cancel()
        if errors:
            raise errors[0]

    def _free_workers(self, threads: dict[str, int], running: Collection[_Started]) -> list[str]:
        """A dead worker's step has moved to another, so it still counts among those under way."""
        busy = {started.worker for started in running}
        room = min(len(threads), self.workers or len(threads)) - len(running)
        return [worker for worker in threads if worker not in busy][: max(room, 0)]

    def _share_of_tiles(self, threads: dict[str, int], steps_left: int) -> int:
        """All steps together keep about as many tiles in work as one alone would."""
        tiles = self.workers or sum(threads.values())
        return max(tiles // min(steps_left, len(threads)), 1)

    def _result_of(self, future: Future[Result]) -> Result:
        return self.executor.result_of(future)


@contextmanager
def cluster_runner(
    address: str, progress: Progress = silent, workers: int | None = None
) -> Iterator[Runner]:
    """A runner on a Dask cluster whose workers see the same files at the same paths.

    Args:
        address: The scheduler's, such as `tcp://localhost:8786`.
        progress: Called with the step, the tiles done and the tiles in all.
        workers: The most tiles to have in work at once. None is one per thread of the cluster.
    """
    with connected(address) as cluster:
        yield ClusterRunner(workers, progress=progress, executor=cluster)


@contextmanager
def _blaming_unseen(paths: Collection[Path], cluster: Cluster) -> Iterator[None]:
    """A worker's "does not exist" would puzzle a user who can see the file."""
    try:
        yield
    except (InputError, OSError):
        cluster.require_visible(paths)
        raise


def _as_whole_step(call: Call[Result], address: str, tiles: int) -> tuple[Result, list[_Message]]:
    """On a worker. `worker_client` frees this thread's place there, so that tiles can take it."""
    from distributed import get_worker, worker_client

    worker = get_worker()
    key = worker.get_current_task()

    def stop_if_unwanted(*_: Any) -> None:
        """Dask does not interrupt a task whose caller has gone. It only marks it."""
        if worker.state.tasks[key].state == "cancelled":
            raise CancelledError

    with worker_client() as client, _recording_messages() as messages:
        runner = ClusterRunner(tiles, progress=stop_if_unwanted, executor=Cluster(client, address))
        return call(runner), messages


@contextmanager
def _recording_messages() -> Iterator[list[_Message]]:
    """What this thread logs is meant for the user, who does not read the workers' logs."""
    messages = []
    thread = threading.get_ident()

    class Recorder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                messages.append(_Message(record.levelno, record.getMessage()))

    recorder = Recorder()
    ours = logging.getLogger("uavcrop")
    ours.setLevel(logging.INFO)
    ours.addHandler(recorder)
    try:
        yield messages
    finally:
        ours.removeHandler(recorder)
