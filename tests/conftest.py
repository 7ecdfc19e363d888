import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings
from uavcrop_cli.main import main

from tests.windows import Windows
from uavcrop.runtime import moving
from uavcrop.simulate.options import SampleSeason
from uavcrop.simulate.sample import sample

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent
SLOW_FILES = ("test_run.py", "test_manual.py", "test_segment.py", "test_commands.py")
QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def pytest_collection_modifyitems(items):
    """The files that run real networks start first, so that no process is left working alone."""
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)


@pytest.fixture(scope="session")
def data():
    folder = ROOT / os.environ.get("UAVCROP_DATA", "../shared/data")
    if not folder.is_dir():
        pytest.skip("The public data sets are absent. Point UAVCROP_DATA at them.")
    return folder.resolve()


@pytest.fixture(scope="session")
def season(tmp_path_factory):
    """A synthetic season of six flights. Tests must not change it."""
    return sample(tmp_path_factory.mktemp("season"), SampleSeason(5, res_m=0.2, density=25)).path


@pytest.fixture(scope="session")
def small_season(tmp_path_factory):
    """Two flights of a hectare, whose parcels need no network. Tests must not change it."""
    options = SampleSeason(1, res_m=0.25, density=15, months=(6, 8))
    made = sample(tmp_path_factory.mktemp("small-season"), options)
    text = (made.path / "season.toml").read_text("utf-8")
    text = text.replace("[parcels]", '[parcels]\nmethod = "mrs"')
    (made.path / "season.toml").write_text(text, "utf-8")
    return made.path


@pytest.fixture
def windows(monkeypatch):
    """Files obey Windows' rules. The test fails if it moves or deletes one that it has open."""
    monkeypatch.setattr(moving, "PAUSES_S", (0,))
    rules = Windows(monkeypatch)
    yield rules
    assert not rules.own_faults


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    if not executable:
        pytest.skip("Chromium is not on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET_BROWSER)


class Cli:
    def invoke(self, *arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def __call__(self, *arguments):
        """The summary of a command that must succeed."""
        result = self.invoke(*arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def refuses(self, *arguments):
        """The message of a command that must exit 2."""
        result = self.invoke(*arguments)
        assert (result.exit_code, result.stdout) == (2, ""), result.stderr
        return result.stderr


@pytest.fixture(scope="session")
def cli():
    return Cli()
