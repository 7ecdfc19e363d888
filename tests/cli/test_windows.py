"""Every command once by Windows' rules, in a folder whose name troubles shells and addresses."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from click.testing import CliRunner
from uavcrop_cli.main import main

from tests.windows import files_open_here
from uavcrop.io.scratch import SCRATCH_PREFIX

JUNE = "2022-06-14"
TABLES = f"out/{JUNE}/features.parquet out/2022-08-15/features.parquet"
COMMANDS = [
    f"info {JUNE}/bands.tif {JUNE}/cloud.laz samples.csv",
    "sample new --hectares 0.25 --month 6 --res 0.5 --density 1 --overwrite",
    f"chm {JUNE}/cloud.laz -o old.tif",
    f"register {JUNE}/thermal.tif --to {JUNE}/bands.tif -o old.tif",
    f"farmland {JUNE}/bands.tif --chm out/{JUNE}/chm.tif --preset june -o old.tif",
    f"segment {JUNE}/bands.tif --method mrs --res 0.5 -o old.shp",
    f"sweep {JUNE}/bands.tif --method mrs --truth truth.gpkg --res 1 --vary min-area=20 -o old.csv",
    f"features {JUNE}/bands.tif --parcels truth.gpkg --only ndvi --stack old.tif -o old.csv",
    "grid --corners 0,0 9,0 9,9 0,9 --rows 2 --columns 2 --crs 32648 -o old.shp",
    f"series {TABLES} -o old.xlsx",
    f"survey {TABLES} -n 5 -o old.gpx",
    f"select {TABLES} --samples samples.csv -o old.json",
    f"classify {TABLES} --load-model out/model.safetensors -o old.gpkg",
    "assess out/crops.shp --truth zipped.zip",
    f"compare out/{JUNE}/features.parquet --samples samples.csv --classifiers rf -o compared",
    f"change out/{JUNE}/crops.gpkg out/crops.gpkg -o old.gpkg",
    *(f"export out/crops.gpkg -o old.{suffix}" for suffix in ("shp", "tif", "kmz", "xlsx")),
]


@pytest.fixture(scope="module")
def project(small_season, tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows") / "Flüge 样本 (1) & 100% #2!"
    shutil.copytree(small_season, folder)
    samples = pd.read_csv(folder / "samples.csv").replace({"wheat": "小麦", "maize": "maïs"})
    samples.to_csv(folder / "samples.csv", index=False)
    samples.to_excel(folder / "samples.xlsx", index=False)
    with ZipFile(folder / "zipped.zip", "w") as archive:
        archive.write(folder / "samples.xlsx", "samples.xlsx")
    return folder


@pytest.fixture
def mapped(cli, windows, project, monkeypatch):
    monkeypatch.chdir(project)
    if not Path("out").exists():
        cli("run", project / "season.toml", "-o", project / "out")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_replaces_its_output_and_lets_go(cli, mapped, project, command):
    words = command.split()
    outputs = [Path(word) for word in words if word.startswith("old.")]
    for output in outputs:
        output.write_bytes(b"old")
    cli(*words, *(["--overwrite"] if outputs else []))
    assert all(output.read_bytes() != b"old" for output in outputs)
    assert not list(project.rglob(f"{SCRATCH_PREFIX}*"))
    if outputs:
        assert not files_open_here(str(project))


def test_a_run_leaves_its_results_alone_while_qgis_shows_one(cli, windows, mapped):
    shutil.copytree("out", "again")
    Path("again/report.html").unlink()
    before = Path("again/crops.gpkg").stat().st_mtime_ns
    windows.hold("again/crops.dbf")
    assert "crops.dbf is open" in cli.refuses("run", "season.toml", "-o", "again")
    assert Path("again/crops.gpkg").stat().st_mtime_ns == before


@pytest.mark.parametrize("code_page", ["cp1252", "cp936", "cp437"])
def test_any_text_can_be_printed_to_a_code_page(project, code_page):
    def printed(*words):
        result = CliRunner(charset=code_page).invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    samples = str(project / "samples.csv")
    assert samples.encode(code_page, "backslashreplace").decode(code_page) in printed(
        "info", samples
    )
    assert json.loads(printed("info", samples, "--json"))["inputs"][0]["path"] == samples
    for command in main.commands:
        assert "Usage" in printed(command, "--help")
