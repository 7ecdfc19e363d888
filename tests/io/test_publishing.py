"""A set of files is replaced whole or left whole, by Windows' rules too."""

import os
import shutil
from pathlib import Path, PurePosixPath, PureWindowsPath
from zipfile import ZipFile

import geopandas as gpd
import numpy as np
import pytest

from tests.builders import UTM, plot, write_raster
from tests.windows import files_open_here
from uavcrop.io.paths import require_valid_name
from uavcrop.io.rasters.datasets import dataset
from uavcrop.io.staging import staged
from uavcrop.io.tables.archives import unpack
from uavcrop.io.tables.files import read_table, write_table
from uavcrop.runtime.errors import OutputError
from uavcrop.runtime.open_files import release

OUTPUTS = ("a.shp", "a.csv", "b.tif")
WRITTEN = {"a.shp": ("a.shp", "a.shx", "a.dbf", "a.qml"), "a.csv": ("a.csv",), "b.tif": ("b.tif",)}
NEW = {name: "new" for names in WRITTEN.values() for name in names}
OLD = dict.fromkeys([*NEW, "a.qix", "b.tif.aux.xml"], "old")


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def replace_all(folder, during=lambda: None):
    with staged([folder / name for name in OUTPUTS], overwrite=True) as staging:
        during()
        for output, names in WRITTEN.items():
            for name in names:
                staging[folder / output].with_name(name).write_text("new")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    for name, text in OLD.items():
        (tmp_path / "out" / name).write_text(text)
    return tmp_path / "out"


@pytest.mark.parametrize("name", sorted(set(OLD) - {"a.qml"}))
def test_a_held_file_is_named_before_the_work(windows, folder, name):
    windows.hold(folder / name)
    with pytest.raises(OutputError, match=f"{name} is open in another program"):
        replace_all(folder, during=lambda: pytest.fail("The work began."))
    assert contents(folder) == OLD


@pytest.mark.parametrize("name", OLD)
def test_a_file_that_is_opened_at_the_last_moment_leaves_all_as_they_were(windows, folder, name):
    windows.before_move = lambda *_: windows.hold(folder / name)
    with pytest.raises(OutputError, match=f"{name} is open in another program"):
        replace_all(folder)
    assert contents(folder) == OLD


def test_a_virus_scanner_is_waited_for(windows, folder):
    scanned = set()

    def scan_once(source, destination):
        windows.held.clear()
        if source.name == "a.dbf" and source not in scanned:
            scanned.add(source)
            windows.hold(source)

    windows.before_move = scan_once
    replace_all(folder)
    assert contents(folder) == NEW


def test_old_files_that_cannot_return_are_kept_beside_the_output(windows, folder):
    def grab_the_new_table(source, destination):
        if destination == folder / "a.shp" and source.read_text() == "new":
            windows.hold(folder / "a.dbf")
            raise OSError("The network name is no longer available")

    windows.before_move = grab_the_new_table
    with pytest.raises(OutputError, match="Its earlier files are in"):
        replace_all(folder)
    assert [path.read_text() for path in folder.glob("earlier-*/a.dbf")] == ["old"]


def test_a_run_killed_at_any_move_leaves_each_output_whole(windows, folder, tmp_path, monkeypatch):
    snapshots = []

    def take_snapshot(source, destination):
        snapshots.append(shutil.copytree(folder, tmp_path / str(len(snapshots))))

    windows.before_move = take_snapshot
    replace_all(folder)
    monkeypatch.undo()  # the rest needs none of Windows' rules, and is quicker without them
    assert len(snapshots) > len(OLD)

    for snapshot in snapshots:
        with staged([snapshot / "next"], overwrite=False):
            pass
        found = contents(snapshot)
        for names in WRITTEN.values():
            assert {found[name] for name in names} in ({"old"}, {"new"})
        assert ("a.qix" in found) == (found["a.shp"] == "old")


def test_read_only_files_leave_no_scratch(windows, folder):
    (folder / "a.dbf").chmod(0o444)
    replace_all(folder)
    assert contents(folder) == NEW


def test_a_raster_that_we_have_read_can_be_replaced(windows, tmp_path):
    output = write_raster(tmp_path / "a.tif", np.uint8([[1]]))
    source = write_raster(tmp_path / "input.tif", np.uint8([[1]]))
    with staged([output], overwrite=True) as staging:
        written = write_raster(staging[output], np.uint8([[2]]))
        working = write_raster(staging.scratch / "working.tif", np.uint8([[3]]))
        for path in (source, output, written, working):
            with dataset(path) as file:
                file.read()
    assert not files_open_here(str(tmp_path))
    assert sorted(tmp_path.iterdir()) == [output, source]
    with dataset(output) as file:
        assert file.read(1) == 2


def test_a_file_is_not_closed_under_its_reader(tmp_path):
    with dataset(write_raster(tmp_path / "a.tif", np.uint8([[1]]))) as file:
        release(tmp_path)
        assert file.read(1) == 1
    assert file.closed


def test_a_drive_that_numbers_no_files_tells_them_apart(tmp_path, monkeypatch):
    real_stat = Path.stat

    def unnumbered(path, **options):
        mode, _, *rest = real_stat(path, **options)
        return os.stat_result([mode, 0, *rest])

    monkeypatch.setattr(Path, "stat", unnumbered)
    source = tmp_path / "in.csv"
    output = tmp_path / "out.csv"
    source.write_text("input")
    output.write_text("old")
    with staged([output], [source], overwrite=True) as staging:
        staging[output].write_text("new")
    assert contents(tmp_path) == {"in.csv": "input", "out.csv": "new"}


@pytest.mark.parametrize("name", ["12:30.csv", r"C:\maps\NUL.tif", r"aux\a.csv", "why?.gpkg"])
def test_names_that_windows_forbids(name):
    require_valid_name(PurePosixPath(name))
    with pytest.raises(OutputError, match="Windows"):
        require_valid_name(PureWindowsPath(name))


@pytest.mark.parametrize("name", [r"C:\a.csv", r"\\?\D:\a.csv", r"\\nas\aux2\null.tif", r"..\a"])
def test_names_that_windows_allows(name):
    assert require_valid_name(PureWindowsPath(name)) is None


def test_a_zipped_table_is_unpacked_under_a_name_that_windows_allows(tmp_path):
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("con/aux.csv", "a,b")
    [table] = unpack(tmp_path / "a.zip", tmp_path / "unpacked", "a.zip").values()
    require_valid_name(PureWindowsPath(table))
    assert table.read_text() == "a,b"


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson"])
def test_a_path_that_looks_like_an_address_names_its_own_file(tmp_path, suffix):
    output = tmp_path / "New!" / f"May; final!{suffix}"
    fields = gpd.GeoDataFrame({"crop": ["rye"]}, geometry=[plot(0, 0, 9, 9)], crs=UTM)
    if suffix == ".gpkg":
        output.parent.mkdir()
        fields.to_file(tmp_path / "roads.gpkg")
        (tmp_path / "roads.gpkg").rename(output)
    with staged([output], overwrite=True) as staging:
        write_table(fields, staging[output], {"stage": "test"})
    table = read_table(output, layer=output.stem if suffix == ".gpkg" else None)
    assert (list(table["crop"]), table.attrs["uavcrop"]["stage"]) == (["rye"], "test")
    assert all(path.name.startswith(output.stem) for path in output.parent.iterdir())
