"""Time work on a device, and compare its results."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from benchmarks.measure import row

CPU = torch.device("cpu")
GPU_REPEATS = 5


class Timed(NamedTuple):
    """The outcome of some work."""

    result: Any
    """What it returned."""
    seconds: float
    """How long it took."""


def time_on(device: torch.device, work: Callable[[], Any], repeats: int = GPU_REPEATS) -> Timed:
    """One run on the processor. On a GPU, the median of several after one that warms it up.

    Args:
        device: Where the work is done.
        work: It is called without arguments.
        repeats: How many runs on a GPU are timed.
    """
    if device.type == "cpu":
        return _once(device, work)
    result = _once(device, work).result
    seconds = [_once(device, work).seconds for _ in range(repeats)]
    return Timed(result, statistics.median(seconds))


def difference(found: Tensor, reference: Tensor) -> str:
    """The norm of the difference as a share of the reference's norm, for a table.

    Args:
        found: On any device, in any type.
        reference: Of the same shape.
    """
    exact = reference.cpu().double()
    return f"{(found.cpu().double() - exact).norm() / exact.norm():.1e}"


def report(name: str, seconds: float, found: Tensor, reference: Tensor) -> None:
    """Print a row of a table of times and differences.

    Args:
        name: What was run.
        seconds: How long one item took.
        found: Its result.
        reference: What that should be.
    """
    row(name, f"{seconds * 1000:.2f} ms", difference(found, reference))


def name_of(device: torch.device, dtype: torch.dtype) -> str:
    """Such as `cuda, bfloat16`, for a `device` and a `dtype`."""
    return f"{device.type}, {str(dtype).removeprefix('torch.')}"


def _once(device: torch.device, work: Callable[[], Any]) -> Timed:
    start = time.perf_counter()
    result = work()
    torch.get_device_module(device).synchronize()
    return Timed(result, time.perf_counter() - start)
