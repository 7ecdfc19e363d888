"""How many workers there are by default, and how many threads BLAS and torch use.

Users run one command per flight, side by side. A library's idle threads then spin while they wait
for a partner that has no core, and a job can take a hundred times as long.

- Tiles and trees are shared out by our own threads, which sleep while they wait.
- numba's kernels start no threads of their own.
- BLAS gets one thread: our matrices are small, and the tiles already use the cores.
- torch gets every core for large networks, and one for the small classifier.

A variable that the user has set is left as it is.
"""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

# Each worker holds a tile. Both figures are rules of thumb.
WORKER_BYTES = 1e9
BASE_BYTES = 1.5e9
CONTAINER = Path("/sys/fs/cgroup")
"""Where Linux gives a container's limits, under other names in versions 1 and 2."""

ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
    # torch maps each large tensor afresh. On Linux, huge pages spare it most of the page faults.
    "THP_MEM_ALLOC_ENABLE": "1",
}

_torch_lock = threading.RLock()


def set_up_threads() -> None:
    """For the command line. The libraries read these variables once, when they are imported."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)


@cache  # so that the memory which the work then takes does not count against it
def default_workers() -> int:
    """One for each core that this process may use, as far as the free memory goes."""
    import psutil

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _limits("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    allowed = math.ceil(quota[0] / quota[1]) if len(quota) == 2 else math.inf
    limits = _limits("memory.max", "memory/memory.limit_in_bytes")
    free = min([psutil.virtual_memory().available, *limits])
    return max(int(min(cores or 1, allowed, (free - BASE_BYTES) / WORKER_BYTES)), 1)


def _limits(*names: str) -> list[int]:
    """The numbers in those of a container's files that exist. No limit is `max` or -1."""
    files = [CONTAINER / name for name in names if (CONTAINER / name).exists()]
    return [int(word) for file in files for word in file.read_text().split() if word.isdigit()]


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For a network too small to share out. Its sums then come in one order on every computer.

    torch's thread count and random state belong to the whole process, so callers take turns.
    """
    import torch

    with _torch_lock:
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)
