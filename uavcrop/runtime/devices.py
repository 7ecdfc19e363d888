"""Where torch runs, at what precision, and what happens when a GPU's memory runs out."""

import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch
from torch.nn import functional

from uavcrop.runtime.errors import NO_MEMORY, SetupError, is_out_of_memory
from uavcrop.runtime.options import DeviceOptions

log = logging.getLogger(__name__)

NO_BFLOAT16_VARIABLE = "UAVCROP_NO_BFLOAT16"
"""Set to 1, it makes a computer that has bfloat16 work like one that has not."""

Item = TypeVar("Item")
Result = TypeVar("Result")


def pick_device(name: str = DeviceOptions.device) -> torch.device:
    """The device to run networks on.

    Args:
        name: `cpu`, `cuda`, `mps` for Apple's GPU, or `auto` for a CUDA GPU that works and
            otherwise the CPU.
    """
    name = DeviceOptions(name).device  # type: ignore[arg-type]  # it checks any text
    if name == "auto":
        return _automatic_device()
    if name == "cuda" and not _has_cuda():
        raise SetupError(
            "CUDA was asked for, but torch finds no CUDA device. "
            "Use --device cpu, or install a CUDA build of torch and its driver."
        )
    if name == "mps" and not torch.backends.mps.is_available():
        raise SetupError(
            "MPS was asked for, but torch finds no Apple GPU. "
            "It needs a Mac with Apple silicon and a recent macOS. Use --device cpu."
        )
    device = torch.device(name)
    if device.type != "cpu":
        _check_that_it_runs(device)
    return device


def device_of(network: torch.nn.Module) -> torch.device:
    """The device that a network's weights are on.

    Args:
        network: One that lies on a single device.
    """
    return next(network.parameters()).device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulated, it is slower than float32.

    Args:
        device: Where the network runs.
    """
    if os.environ.get(NO_BFLOAT16_VARIABLE, "0") not in ("", "0"):
        return torch.float32
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "cpu":
        is_native = torch.cpu._is_avx512_bf16_supported()
    else:
        is_native = False  # torch does not tell whether an Apple GPU emulates it
    return torch.bfloat16 if is_native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context in which products are taken in bfloat16, where that is faster.

    Args:
        device: Where the network runs.
    """
    is_faster = fast_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=is_faster)


@contextmanager
def out_of_memory_as_error(device: torch.device, remedy: str = "") -> Iterator[None]:
    """A context that turns running out of the device's memory into a SetupError.

    Args:
        device: Where the work is done.
        remedy: A sentence on how this job can be made to need less.
    """
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        if device.type == "cpu":
            message = NO_MEMORY
        else:
            message = (
                f"The GPU ({device.type}) ran out of memory. "
                "Close other programs that use it, or use --device cpu."
            )
        raise SetupError(f"{message} {remedy}".strip()) from error


class Batches:
    """Works through items a batch at a time, and halves the batch whenever memory runs out.

    Args:
        size: How many items to try at once.
        device: Where the work is done.

    Attributes:
        size: How many items go in a batch. Once halved it stays so, for later calls too.
    """

    def __init__(self, size: int, device: torch.device) -> None:
        self.size = size
        self._device = device

    def map(
        self, work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """The results of all the batches, in order. If even one item does not fit, a SetupError.

        Args:
            work: Gives the results of a slice of the items. If it fails it must have changed
                nothing, because it is then called again with fewer.
            items: All that is to be worked on.
        """
        results: list[Result] = []
        done = 0
        with out_of_memory_as_error(self._device):
            while done < len(items):
                batch = items[done : done + self.size]
                try:
                    results += list(work(batch))
                    done += len(batch)
                except RuntimeError as error:
                    if len(batch) == 1 or not is_out_of_memory(error):
                        raise
                    self.size = len(batch) // 2
        return results


@cache  # so that the warning is given once
def _automatic_device() -> torch.device:
    try:
        if _has_cuda():
            _check_that_it_runs(torch.device("cuda"))
            return torch.device("cuda")
    except SetupError as error:
        log.warning("%s Meanwhile the work is done without the GPU.", error)
    return torch.device("cpu")


def _has_cuda() -> bool:
    """With a driver that is too old, torch finds no GPU, and says why only in a warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        is_available = torch.cuda.is_available()
    if caught and not is_available:
        cause = str(caught[0].message).partition(". ")[0]
        raise SetupError(
            f"torch {torch.__version__} cannot use this computer's GPU ({cause}). Update NVIDIA's "
            "driver, or install a build of torch for an older CUDA."
        )
    return is_available


@cache
def _check_that_it_runs(device: torch.device) -> None:
    """torch lists a GPU even if it was built with no code for it. Only trying tells."""
    try:
        with out_of_memory_as_error(device), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch's own warning is long, and ours follows
            _use_each_library(device)
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise SetupError(
            f"torch {torch.__version__} cannot run on this computer's GPU ({cause}). "
            "Install a build of torch that supports the GPU and its driver, or use --device cpu."
        ) from error


def _use_each_library(device: torch.device) -> None:
    """torch's own kernels, cuDNN and cuBLAS each support their own range of GPUs."""
    ones = torch.ones(1, 1, 4, 4, device=device)
    blurred = functional.conv2d(ones, ones, padding=1)
    (blurred @ blurred).cpu()  # a GPU reports its errors only when it is waited for
