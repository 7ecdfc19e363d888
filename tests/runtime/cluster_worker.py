"""Dask runs this in each worker of the tests' cluster, also in one that it starts again."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from distributed import WorkerPlugin


class Mortal(WorkerPlugin):
    """The first worker that starts a tile and finds a `die` file takes the file, and is killed."""

    def setup(self, worker):
        self.worker = worker

    def transition(self, key, start, finish, **_):
        if finish != "executing":
            return
        orders = ["die", "die-in-a-step"] if self.worker.state.long_running else ["die"]
        for order in orders:
            with suppress(FileNotFoundError):
                Path(order).unlink()
                os.kill(os.getpid(), signal.SIGKILL)


async def dask_setup(worker):
    os.chdir(os.environ["WORKERS_FOLDER"])
    await worker.plugin_add(Mortal(), name="mortal")
