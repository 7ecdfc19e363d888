"""Upgrades, read-only installs, containers and pipes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.builders import FIVE, reflectance, write_raster
from uavcrop.runtime import compiled, threads

CALLER = """
from uavcrop.runtime.compiled import kernel
from uavcrop.runtime.callee import step
@kernel
def twice():
    return 2 * step()
"""
CALLEE = "from uavcrop.runtime.compiled import kernel\n@kernel\ndef step():\n    return {}\n"


@pytest.fixture
def install(tmp_path):
    """Runs a kernel in a package of its own, whose callee returns a given number."""
    runtime = tmp_path / "uavcrop" / "runtime"
    runtime.mkdir(parents=True)
    (runtime.parent / "__init__.py").touch()
    shutil.copy(compiled.__file__, runtime)
    (runtime / "caller.py").write_text(CALLER)

    def run(number, **variables):
        (runtime / "callee.py").write_text(CALLEE.format(number))
        words = [sys.executable, "-Bc", "from uavcrop.runtime.caller import twice; print(twice())"]
        return int(subprocess.check_output(words, cwd=tmp_path, env=os.environ | variables))

    return run


def test_a_cached_kernel_follows_an_upgrade_of_its_callee(install, tmp_path):
    assert install(1) == 2
    assert list(tmp_path.rglob("*.nbi"))
    assert install(5) == 10


def test_kernels_run_where_nothing_can_be_written(install, tmp_path):
    blocked = tmp_path / "uavcrop" / "runtime" / "__pycache__"
    blocked.touch()  # a file in a folder's place stops root too
    assert install(1, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == 2


@pytest.mark.parametrize(
    ("free_gb", "files", "workers"),
    [
        (64, {"cpu.max": "max 100000", "memory.max": "max"}, 16),
        (6.5, {}, 5),
        (0.5, {}, 1),
        (64, {"cpu.max": "250000 100000"}, 3),
        (64, {"memory.max": "4500000000"}, 3),
        (64, {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        (64, {"cpu/cpu.cfs_quota_us": "-1", "memory/memory.limit_in_bytes": "9" * 18}, 16),
    ],
)
def test_workers_follow_the_cores_and_the_memory(monkeypatch, tmp_path, free_gb, files, workers):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "CONTAINER", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=free_gb * 1e9))
    assert threads.default_workers.__wrapped__() == workers


def test_a_reader_that_stops_is_no_error(tmp_path):
    image = write_raster(tmp_path / "a.tif", reflectance(), FIVE)
    words = [Path(sys.executable).with_name("uavcrop"), "-q", "info", image]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
