"""Work on a Dask cluster: its tiles, and the steps that a season has for each of its dates.

Dask itself repeats the work of a worker that dies. It waits for ever, though, if none is left.
"""

from __future__ import annotations

import logging
import os
import pickle
import pkgutil
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from uavcrop import __version__
from uavcrop.runtime.errors import InputError, SetupError
from uavcrop.runtime.open_files import release
from uavcrop.runtime.travel import packed

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

Result = TypeVar("Result")

CONNECT_S = 10
WAIT_FOR_WORKERS_S = 30
"""Several times what Dask takes to restart a worker that has died."""
LOOK_EVERY_S = 1.0
"""How long a result is waited for before the scheduler is asked about its workers."""
VERSION_NAME = "uavcrop:__version__"


class Cluster(Executor):
    """A connection to a scheduler. Whatever goes wrong with the cluster becomes a SetupError."""

    def __init__(self, client: Client, address: str) -> None:
        """
        Args:
            client: Dask's connection.
            address: The scheduler's, for messages.
        """
        self.address = address
        self._client = client
        self._has_warned_of_memory = threading.Event()

    def submit(
        self, call: Callable[..., Result], /, *arguments: Any, **named: Any
    ) -> Future[Result]:
        """Start `call` with these `arguments` and `named` ones, on any worker."""
        return self.submit_to(None, partial(call, *arguments, **named))

    def submit_to(self, worker: str | None, call: Callable[[], Result]) -> Future[Result]:
        """Start a call.

        Args:
            worker: The address of the worker to prefer, if it matters.
            call: With its arguments bound. Its paths are sent as absolute ones.
        """
        # As bytes, or the scheduler would import our heavy modules merely to pass the call on.
        message = packed(call)
        placing = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with self._while_connected():
            executor = self._client.get_executor(pure=False, **placing)
            future: Future[Result] = executor.submit(unpack_and_call, message)
        return future

    def threads_by_worker(self) -> dict[str, int]:
        """Each worker's address and its threads. If there is no worker, one is waited for."""
        workers = self._workers()
        if not workers:
            log.warning(
                "The Dask scheduler at %s has no workers. Waiting %g seconds for one.",
                self.address,
                WAIT_FOR_WORKERS_S,
            )
        deadline = time.monotonic() + WAIT_FOR_WORKERS_S
        while not workers:
            if time.monotonic() > deadline:
                raise SetupError(
                    f"The Dask scheduler at {self.address} has no workers. Start some with "
                    f"`dask worker {self.address}`, or leave out --scheduler."
                )
            time.sleep(LOOK_EVERY_S)
            workers = self._workers()
        self._warn_if_paused(workers)
        return {address: worker["nthreads"] for address, worker in workers.items()}

    def first_done(self, futures: Collection[Future[Result]]) -> Future[Result]:
        """Wait until one of these `futures` has ended, for as long as there are workers."""
        while True:
            wait(futures, LOOK_EVERY_S, FIRST_COMPLETED)
            for future in futures:
                if future.done():
                    return future
            self.threads_by_worker()

    def result_of(self, future: Future[Result]) -> Result:
        """What the call behind this `future` returns or raises."""
        from distributed import KilledWorker

        try:
            return self.first_done([future]).result()
        except CancelledError as error:
            raise self._lost() from error
        except KilledWorker as error:
            raise SetupError(
                f"Each worker of {self.address} that took up one part of this job died. They "
                "most likely ran out of memory. Start them with a higher --memory-limit or fewer "
                "--nthreads, and see their logs."
            ) from error

    def require_our_version(self) -> None:
        """Raise an error unless the scheduler and its workers have this version of uavcrop."""
        versions = self._on_each_worker(pkgutil.resolve_name, VERSION_NAME)
        try:
            on_scheduler = self._client.run_on_scheduler(pkgutil.resolve_name, VERSION_NAME)
        except ImportError as error:
            on_scheduler = error
        for address, version in {self.address: on_scheduler, **versions}.items():
            is_other_version = isinstance(version, str) and version != __version__
            if is_other_version or isinstance(version, ImportError):
                raise SetupError(
                    f"The Dask process at {address} does not have uavcrop {__version__}. Install "
                    "that version for the scheduler and every worker, and start them again."
                )

    def require_visible(self, paths: Iterable[Path]) -> None:
        """Raise an error if a worker lacks any of these `paths` that this computer has."""
        present = [path for path in paths if path.exists()]
        for address, missing in self._on_each_worker(_missing, present).items():
            if isinstance(missing, list) and missing:
                raise InputError(
                    f"The worker at {address} cannot see {missing[0]}. Put the inputs and the "
                    "output on a shared drive that has the same path on every computer."
                )

    def can_write(self, folder: Path) -> bool:
        """Whether every worker may write in this `folder`."""
        answers = self._on_each_worker(os.access, folder.absolute(), os.W_OK)
        return all(answer is not False for answer in answers.values())

    def close_files(self, paths: Iterable[Path]) -> None:
        """Have the workers close these `paths`, which Windows could not replace otherwise."""
        self._on_each_worker(_release_each, list(paths))

    def _on_each_worker(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """By address, what each returned or raised. One that dies meanwhile gives an error."""
        with self._while_connected():
            return dict(self._client.run(function, *arguments, on_error="return"))

    def _workers(self) -> dict[str, dict[str, Any]]:
        """`scheduler_info` would hide a failure, and give what was last known."""
        scheduler = self._client.scheduler
        if scheduler is None:
            raise self._lost()
        with self._while_connected():
            facts = self._client.sync(scheduler.identity, n_workers=-1)
        return dict(facts["workers"])

    def _warn_if_paused(self, workers: dict[str, dict[str, Any]]) -> None:
        all_paused = all(worker["status"] == "paused" for worker in workers.values())
        if all_paused and not self._has_warned_of_memory.is_set():
            self._has_warned_of_memory.set()
            log.warning(
                "Every worker of %s has paused for lack of memory. If the job does not go on, "
                "start them with a higher --memory-limit.",
                self.address,
            )

    @contextmanager
    def _while_connected(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except (OSError, RuntimeError, CancelledError) as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise self._lost() from error
            raise

    def _lost(self) -> SetupError:
        return SetupError(
            f"The Dask scheduler at {self.address} has stopped, or has dropped this job. "
            "Check the cluster, and run the command again."
        )


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """The cluster, once it is known to be able to work for us.

    Args:
        address: The scheduler's, such as `tcp://localhost:8786`.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise SetupError(
            "A cluster needs Dask. Install uavcrop with its [cluster] extra."
        ) from error
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise SetupError(f"No Dask scheduler answers at {address}. Check --scheduler.") from error
    with client:
        cluster = Cluster(client, address)
        cluster.threads_by_worker()
        cluster.require_our_version()
        yield cluster


def unpack_and_call(message: bytes) -> Any:
    """What a worker does with the `message` that `Cluster.submit_to` sends it."""
    return pickle.loads(message)()


def _missing(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not path.exists()]


def _release_each(paths: list[Path]) -> None:
    for path in paths:
        release(path)
