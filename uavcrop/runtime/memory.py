"""Have glibc keep freed memory while tiles are worked on.

It otherwise hands each tile's arrays back to the system, and the next tile pays a page fault for
every 4 kB of them.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# Parameters of mallopt(3).
TRIM_THRESHOLD = -1
TOP_PAD = -2
MMAP_THRESHOLD = -3

MB = 2**20
KEEPING = {MMAP_THRESHOLD: 32 * MB, TRIM_THRESHOLD: 256 * MB, TOP_PAD: 64 * MB}
"""The largest threshold that glibc takes, a few tiles' arrays, and one heap of a thread."""
USUAL = {MMAP_THRESHOLD: 32 * MB, TRIM_THRESHOLD: 64 * MB, TOP_PAD: MB // 8}
"""The most that glibc's own adjustment reaches, in a process that frees large arrays."""


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed memory until the block ends, and then return it. A user's own tuning stands."""
    is_tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if is_tuned or platform.libc_ver()[0] != "glibc":
        yield
        return
    glibc = ctypes.CDLL(None)
    for parameter, size in KEEPING.items():
        glibc.mallopt(parameter, size)
    try:
        yield
    finally:
        for parameter, size in USUAL.items():
            glibc.mallopt(parameter, size)
        glibc.malloc_trim(0)
