import pickle
from concurrent.futures import Executor, Future
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from uavcrop.io.paths import as_path
from uavcrop.runtime.compiled import kernel
from uavcrop.runtime.runner import Runner
from uavcrop.runtime.travel import packed, with_absolute_paths


@dataclass(frozen=True)
class Job:
    files: tuple[Path, ...]

    def read(self, prefix, task):
        return prefix.read_text() + self.files[0].read_text() + task["file"].read_text()


class StartedElsewhere(Executor):
    def submit(self, work, task):
        future = Future()
        with chdir("elsewhere"):
            future.set_result(work(task))
        return future


def test_workers_in_another_folder_read_our_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("elsewhere").mkdir()
    Path("elsewhere/a").write_text("wrong")
    Path("a").write_text("a")
    work = partial(Job((Path("a"),)).read, Path("a"))
    results = Runner(1, StartedElsewhere()).map(work, [{"file": Path("a")}], "Reading")
    assert list(results) == ["aaa"]


def test_an_address_travels_whole():
    address = "https://example.org/a.tif?signature=1"
    assert with_absolute_paths([as_path(address)])[0].address == address


@kernel
def doubled(number):
    return 2 * number


def test_a_kernel_travels_by_name_so_that_workers_use_its_cache():
    message = packed(partial(doubled, 2))
    assert b"test_runner:doubled" in message
    assert pickle.loads(message).func is doubled
