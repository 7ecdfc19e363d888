import ast
import configparser
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from uavcrop_cli.main import main

from tests.conftest import ROOT
from uavcrop import api

STAGES = {"lidar", "farmland", "parcels", "features", "crops", "vlm", "export", "simulate"}


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
        **options,
    )


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_help_imports_nothing_heavy():
    imported = python("-X", "importtime", "-m", "uavcrop_cli", "--help").stderr
    assert not re.search(r"\| +(torch|numba|rasterio|numpy)$", imported, re.MULTILINE)


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for path in (ROOT / "uavcrop").rglob("__init__.py")
    }
    assert set(setup["options"]["packages"].split()) == found | {"uavcrop_cli"}


def test_imports_run_one_way():
    for path in (ROOT / "uavcrop").glob("*/**/*.py"):
        own = path.relative_to(ROOT).parts[1]
        modules = [
            node.module
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.ImportFrom)
        ]
        used = {module.split(".")[1] for module in modules if module.startswith("uavcrop.")} - {own}
        forbidden = (
            set()
            if own == "season"
            else STAGES
            | {"season"}
            | ({"accuracy", "samples", "schema"} if own == "geo" else set())
        )
        assert not used & forbidden, path


def test_the_manual_names_only_options_that_exist():
    known = {
        flag
        for command in (main, *main.commands.values())
        for option in command.params
        for flag in option.opts + option.secondary_opts
    }
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        lines = [
            line
            for line in page.read_text("utf-8").splitlines()
            if not re.search(r"\b(pip|hf|accelerate|conda) ", line)
        ]
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", "\n".join(lines))) <= known | {
            "--help"
        }, page


@pytest.fixture
def workplace(season, tmp_path):
    """A folder with two flights of the sample season, and `uavcrop` on PATH."""
    shutil.copytree(season, tmp_path / "season", ignore=shutil.ignore_patterns("2022-0[4589]*"))
    return {
        "cwd": tmp_path,
        "env": {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        },
    }


def test_the_readmes_pipeline(workplace, tmp_path):
    script = next(block for block in blocks("README.md", "sh") if "for " in block)
    subprocess.run(["bash", "-euc", script], check=True, **workplace)
    assert (tmp_path / "crops.shp").exists() and (tmp_path / "months" / "report.html").exists()


def test_the_api_page(workplace, tmp_path):
    assert float(python("-c", blocks("docs/api.md", "python")[0], **workplace).stdout) > 0.6
    assert all(
        f"`{name}" in (ROOT / "docs" / "api.md").read_text("utf-8") and getattr(api, name)
        for name in api.__all__
    )


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    """Its dependencies are borrowed from this environment, but not the editable install."""
    source = tmp_path / "source"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(
            ".*", "sample_data", "demo", "build", "*.egg-info", "__pycache__"
        ),
    )
    python("-m", "build", "--wheel", "--outdir", tmp_path, source)
    python("-m", "venv", "--without-pip", tmp_path / "env")
    python(
        "-m", "pip", "--python", tmp_path / "env", "install", "--no-deps", *tmp_path.glob("*.whl")
    )
    shutil.rmtree(source)
    (next(tmp_path.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    for line in (
        "sample season --hectares 1 --month 6 --month 7",
        "run season/season.toml -o out",
        "vlm-segment season/2022-07-20/bands.tif -o mask.tif",
    ):
        subprocess.run(
            [tmp_path / "env" / "bin" / "uavcrop", *line.split()], cwd=tmp_path, check=True
        )
    assert (tmp_path / "out" / "crops.shp").exists() and (tmp_path / "mask.tif").exists()
