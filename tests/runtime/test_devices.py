"""Choosing a device, and running out of its memory, with torch's answers mocked."""

import warnings
from unittest.mock import Mock

import pytest
import torch

from uavcrop.runtime import devices
from uavcrop.runtime.devices import Batches, fast_dtype, out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import SetupError

CPU = torch.device("cpu")
CUDA = torch.device("cuda")
MPS = torch.device("mps")
NO_KERNEL = RuntimeError("CUDA error: no kernel image is available for execution\nCompile with...")
OUT_OF_MEMORY = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    RuntimeError("MPS backend out of memory (MPS allocated: 9.07 GB)"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
]


@pytest.fixture
def gpu(monkeypatch):
    """Both kinds of GPU are listed. The mock stands for the trial run on one."""
    trial = Mock()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_use_each_library", trial)
    forget_the_devices()
    yield trial
    forget_the_devices()


def forget_the_devices():
    devices._automatic_device.cache_clear()
    devices._check_that_it_runs.cache_clear()


def test_a_gpu_that_works_is_picked_and_tried_once(gpu):
    assert [pick_device(name) for name in ("auto", "cuda", "cpu")] == [CUDA, CUDA, CPU]
    assert gpu.call_count == 1
    assert pick_device("mps") == MPS


def test_auto_passes_over_a_gpu_that_torch_cannot_run(gpu, caplog):
    gpu.side_effect = NO_KERNEL
    assert pick_device("auto") == pick_device("auto") == CPU
    assert caplog.text.count("no kernel image") == 1
    with pytest.raises(SetupError, match=r"cannot run on .*available for execution\)\. Install"):
        pick_device("cuda")


def test_auto_passes_over_a_gpu_that_is_full(gpu):
    gpu.side_effect = OUT_OF_MEMORY[0]
    assert pick_device("auto") == CPU
    with pytest.raises(SetupError, match="ran out of memory"):
        pick_device("cuda")


def test_a_driver_that_is_too_old_is_named(gpu, monkeypatch, caplog):
    def finds_none():
        warnings.warn("CUDA initialization: The NVIDIA driver is too old. Update", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", finds_none)
    assert pick_device("auto") == CPU
    assert "driver is too old" in caplog.text


def test_the_processors_own_lack_of_memory_is_an_error_of_ours():
    with pytest.raises(SetupError, match="ran out of memory"), devices.out_of_memory_as_error(CPU):
        torch.empty(2**60, dtype=torch.uint8)


def test_auto_leaves_apples_gpu_alone(gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device("auto") == CPU


def test_mps_without_one_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(SetupError, match="no Apple GPU"):
        pick_device("mps")


def test_bfloat16_can_be_turned_off(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setenv("UAVCROP_NO_BFLOAT16", "0")
    assert fast_dtype(CPU) == torch.bfloat16
    assert fast_dtype(MPS) == torch.float32
    monkeypatch.setenv("UAVCROP_NO_BFLOAT16", "1")
    assert fast_dtype(CPU) == torch.float32


@pytest.mark.parametrize("error", OUT_OF_MEMORY)
def test_batches_are_halved_until_they_fit(error):
    tried = []

    def doubled(numbers):
        tried.append(len(numbers))
        for position, number in enumerate(numbers):
            if position == 3:
                raise error
            yield 2 * number

    batches = Batches(64, CUDA)
    assert batches.map(doubled, range(9)) == list(range(0, 18, 2))
    assert batches.map(doubled, [1, 2, 3]) == [2, 4, 6]
    assert tried == [9, 4, 2, 2, 2, 2, 1, 2, 1]
    with pytest.raises(SetupError, match=r"GPU \(cuda\) ran out of memory.*--device cpu"):
        batches.map(Mock(side_effect=error), range(9))


def test_other_errors_are_not_taken_for_a_lack_of_memory():
    work = Mock(side_effect=NO_KERNEL)
    with pytest.raises(RuntimeError, match="no kernel image"), out_of_memory_as_error(CUDA):
        Batches(4, CUDA).map(work, range(9))
    assert work.call_count == 1
