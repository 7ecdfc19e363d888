"""A real Dask cluster on this computer. Its two workers are processes in another folder."""

import logging
import os
import shutil
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from tests.builders import read_raster
from uavcrop.api import InputError, SetupError, cluster_runner
from uavcrop.io.scratch import SCRATCH_PREFIX
from uavcrop.io.tables.files import read_table
from uavcrop.runtime import cluster as cluster_module
from uavcrop.season.journal import Journal
from uavcrop.season.step import Output, Step

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "threads_per_worker": 1,
    "memory_limit": 0,
    "silence_logs": logging.CRITICAL,
}
SETTINGS = {
    "distributed.deploy.lost-worker-timeout": "1h",  # however long a killed one takes to restart
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
}
JUNE = "2022-06-14"


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """The workers' folder, where the names that the commands are given lead to other files."""
    folder = tmp_path_factory.mktemp("elsewhere")
    (folder / JUNE).mkdir()
    (folder / JUNE / "bands.tif").write_text("another flight")
    return folder


@pytest.fixture(scope="module")
def cluster(elsewhere):
    preload = [str(Path(__file__).with_name("cluster_worker.py"))]
    environment = {"WORKERS_FOLDER": str(elsewhere)}
    with (
        dask.config.set(SETTINGS),
        LocalCluster(n_workers=2, preload=preload, env=environment, **LOOPBACK) as cluster,
    ):
        yield cluster


@pytest.fixture
def address(cluster):
    cluster.wait_for_workers(2)
    return cluster.scheduler_address


@pytest.fixture
def project(small_season, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(small_season, tmp_path / "project"))


def assert_same(path, other):
    if path.suffix == ".tif":
        np.testing.assert_array_equal(read_raster(path, None), read_raster(other, None))
    else:
        pd.testing.assert_frame_equal(read_table(path), read_table(other), check_exact=True)


@pytest.mark.parametrize(
    ("command", "suffix"),
    [
        (f"chm {JUNE}/cloud.laz", ".tif"),
        (f"farmland {JUNE}/bands.tif --ndvi-only", ".tif"),
        (f"segment {JUNE}/bands.tif --method mrs", ".gpkg"),
        (f"features {JUNE}/bands.tif --parcels truth.gpkg", ".parquet"),
    ],
)
def test_a_command_outlives_a_worker(cli, project, address, elsewhere, command, suffix):
    cli(*command.split(), "-o", f"local{suffix}")
    (elsewhere / "die").touch()
    cli(*command.split(), "-o", f"cluster{suffix}", "--scheduler", address)
    assert not (elsewhere / "die").exists()
    assert_same(Path(f"local{suffix}"), Path(f"cluster{suffix}"))


def test_a_season_outlives_a_worker_that_dies_with_a_date(cli, project, address, elsewhere):
    local = cli("run", "season.toml", "-o", "local")
    (elsewhere / "die-in-a-step").touch()
    remote = cli("run", "season.toml", "-o", "cluster", "--scheduler", address)
    assert not (elsewhere / "die-in-a-step").exists()

    assert remote["notes"] == local["notes"]
    results = [path for path in Path("local").rglob("*") if path.suffix in (".tif", ".gpkg")]
    for path in [*results, *Path("local").rglob("*.parquet")]:
        assert_same(path, "cluster" / path.relative_to("local"))
    assert not list(Path("cluster").rglob(f"{SCRATCH_PREFIX}*"))
    assert cli("run", "season.toml", "-o", "cluster")["seconds"] == {}


@pytest.fixture
def two_dates(tmp_path):
    def meet(output, partner, fails):
        """Ends only if its partner is under way too."""
        output.touch()
        deadline = time.monotonic() + 120
        while not output.with_name(partner).exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        if fails and output.with_name("fail").exists():
            raise InputError("That flight is broken.")
        logging.getLogger("uavcrop.stage").warning("%s met %s", output.name, partner)

    return [
        Step("May", meet, output=Output(tmp_path / "may"), partner="june", fails=True),
        Step("June", meet, output=Output(tmp_path / "june"), partner="may", fails=False),
    ]


def test_dates_go_side_by_side_and_one_that_fails_loses_no_other(
    address, two_dates, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("uavcrop"), "handlers", [caplog.handler])
    (tmp_path / "fail").touch()
    with cluster_runner(address) as runner:
        with pytest.raises(InputError, match="broken"):
            Journal(tmp_path, runner, overwrite=False).do(*two_dates)
        assert "june met may" in caplog.text

        (tmp_path / "fail").unlink()
        journal = Journal(tmp_path, runner, overwrite=False)
        journal.do(*two_dates)
    assert list(journal.seconds) == ["May"]


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_date_is_dropped_when_its_caller_is_interrupted(address, tmp_path):
    def endless(runner):
        try:
            (tmp_path / "started").touch()
            while True:
                runner.progress("Waiting", 0, 1)
                time.sleep(0.01)
        finally:
            (tmp_path / "dropped").touch()

    def interrupt(name):
        if name == "June":
            wait_for(tmp_path / "started")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), cluster_runner(address) as runner:
        list(runner.side_by_side({"May": endless, "June": endless}, on_start=interrupt))
    wait_for(tmp_path / "dropped")


def test_a_file_that_the_workers_cannot_see_is_named(address):
    only_here = Path(f"/proc/self/task/{os.getpid()}/status")
    with cluster_runner(address) as runner, pytest.raises(InputError, match="cannot see /proc"):
        list(runner.map(Path.read_bytes, [only_here], "Reading"))


def test_workers_of_another_version_are_refused(address, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "99")
    with pytest.raises(SetupError, match="does not have uavcrop 99"), cluster_runner(address):
        pass


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(cluster_module, "WAIT_FOR_WORKERS_S", 0.1)
    monkeypatch.setattr(cluster_module, "LOOK_EVERY_S", 0.05)


def test_a_scheduler_with_no_workers_or_none_at_all(cli, project, impatient, monkeypatch):
    command = ["farmland", f"{JUNE}/bands.tif", "--ndvi-only", "-o", "a.tif", "--scheduler"]
    with LocalCluster(n_workers=0, **LOOPBACK) as empty:
        address = empty.scheduler_address
        assert f"dask worker {address}" in cli.refuses(*command, address)
    monkeypatch.setattr(cluster_module, "CONNECT_S", 0.1)
    assert "No Dask scheduler answers" in cli.refuses(*command, address)


@pytest.mark.parametrize(("lost", "cause"), [("workers", "no workers"), ("scheduler", "stopped")])
def test_a_cluster_that_goes_away_in_the_middle(impatient, monkeypatch, lost, cause):
    monkeypatch.setattr(cluster_module, "CONNECT_S", 1)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        cluster_runner(cluster.scheduler_address) as runner,
    ):
        results = runner.map(abs, range(10), "Counting")
        assert next(results) == 0
        cluster.sync(cluster.workers[0].close if lost == "workers" else cluster.scheduler.close)
        with pytest.raises(SetupError, match=cause):
            list(results)
