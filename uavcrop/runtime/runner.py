"""How a stage's tiles are run: by which workers, and who hears of the progress."""

from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from uavcrop.runtime.progress import Progress, silent, tracked
from uavcrop.runtime.threads import default_workers
from uavcrop.runtime.travel import with_absolute_paths

Task = TypeVar("Task")
Result = TypeVar("Result")

WAKE_EVERY_S = 0.5
"""On Windows, Ctrl-C does not reach a thread while it waits."""


@dataclass(frozen=True)
class Runner:
    """Works on a stage's tiles. Threads suffice: GDAL, numpy and our kernels release the GIL."""

    workers: int | None = None
    """How many tiles are in work at once. None is one per core, as far as memory goes."""
    executor: Executor | None = None
    """Where they run, if not in threads of this process."""
    progress: Progress = silent

    def map(
        self, work: Callable[[Task], Result], tasks: Collection[Task], step: str
    ) -> Iterator[Result]:
        """Results in the order of the tasks, with few enough in flight to bound memory.

        Args:
            work: Called with each task.
            tasks: Paths and windows, which can travel to another computer.
            step: What the progress is called.
        """
        workers = self.workers or default_workers()
        if self.executor:
            if not isinstance(self.executor, ThreadPoolExecutor):
                # Its workers may have been started in a folder with other files of the same names.
                work = with_absolute_paths(work)
                tasks = with_absolute_paths(list(tasks))
            yield from self._in_order(self.executor, workers, work, tasks, step)
        elif workers == 1:  # in this thread, where Ctrl-C reaches it at once
            yield from map(work, tracked(tasks, step, self.progress))
        else:
            with ThreadPoolExecutor(workers) as threads:
                yield from self._in_order(threads, workers, work, tasks, step)

    def _in_order(
        self,
        executor: Executor,
        workers: int,
        work: Callable[[Task], Result],
        tasks: Collection[Task],
        step: str,
    ) -> Iterator[Result]:
        self.progress(step, 0, len(tasks))
        with closing(in_order(executor, workers, work, tasks, self._result_of)) as results:
            for done, result in enumerate(results, start=1):
                self.progress(step, done, len(tasks))
                yield result

    def _result_of(self, future: Future[Result]) -> Result:
        return _awaited(future)


def _awaited(future: Future[Result]) -> Result:
    while not future.done():
        wait([future], WAKE_EVERY_S)
    return future.result()


def in_order(
    executor: Executor,
    workers: int,
    work: Callable[[Task], Result],
    tasks: Iterable[Task],
    result_of: Callable[[Future[Result]], Result] = _awaited,
) -> Generator[Result, None, None]:
    """Results in the order of the tasks, which are taken only as there is room for them.

    Args:
        executor: Where they run.
        workers: How many of them it works on at once.
        work: Called with each task.
        tasks: They may be made while earlier ones are in work.
        result_of: Waits for one task.
    """
    waiting = iter(tasks)
    pending: deque[Future[Result]] = deque()
    try:
        while True:
            # One more than the workers, so that none is idle while a result is written.
            for task in islice(waiting, workers + 1 - len(pending)):
                pending.append(executor.submit(work, task))
            if not pending:
                return
            result = result_of(pending[0])
            pending.popleft()
            yield result
    finally:
        for future in pending:
            future.cancel()


LOCAL = Runner()
