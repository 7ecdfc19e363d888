"""The manual is true: its tables, its links and its examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uavcrop_cli.main import main

from scripts.option_tables import with_tables
from tests.conftest import ROOT
from uavcrop import api

OTHER_PROGRAMS = re.compile(r"\b(pip|hf|accelerate|conda|dask) ")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_manuals_tables_of_options_are_up_to_date():
    pages = {page: page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md")}
    for page, text in pages.items():
        assert text == with_tables(text), f"Run `make docs` for {page.name}"
    for command in main.commands:
        assert any(f"<!-- options: {command} -->" in text for text in pages.values()), command


def test_the_manuals_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
                ]
                assert anchor in anchors, f"{page.name} links to {name}#{anchor}"


def test_the_manual_names_only_options_that_exist():
    known = {"--help"}
    for command in (main, *main.commands.values()):
        for option in command.params:
            known.update(option.opts + option.secondary_opts)
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for line in page.read_text("utf-8").splitlines():
            if not OTHER_PROGRAMS.search(line):
                assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", line)) <= known, page


@pytest.fixture
def run_there(season, tmp_path):
    """Runs a program in a folder with two flights of the sample season, with `uavcrop` on PATH."""
    shutil.copytree(season, tmp_path / "season", ignore=shutil.ignore_patterns("2022-0[4589]*"))
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": search_path}

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    return run


def test_the_readmes_pipeline(run_there, tmp_path):
    script = next(block for block in blocks("README.md", "sh") if "for " in block)
    run_there("bash", "-euc", script)
    assert (tmp_path / "crops.shp").exists()
    assert (tmp_path / "months" / "report.html").exists()


def test_the_api_pages_example(run_there):
    printed = run_there(sys.executable, "-c", blocks("docs/api.md", "python")[0])
    assert float(printed) > 0.5


def test_the_api_page_names_everything():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in api.__all__ if f"`{name}" not in page] == []
