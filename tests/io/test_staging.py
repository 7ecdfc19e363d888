from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from uavcrop.io.scratch import SCRATCH_PREFIX
from uavcrop.io.staging import check_outputs, staged
from uavcrop.runtime.errors import OutputError


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_failure_leaves_the_earlier_output_and_no_scratch(tmp_path):
    output = tmp_path / "a.tif"
    output.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), staged([output], overwrite=True) as staging:
        staging[output].write_text("half")
        raise KeyboardInterrupt
    assert (output.read_text(), names(tmp_path)) == ("earlier", ["a.tif"])


def test_an_input_is_never_an_output(tmp_path):
    (tmp_path / "a.tif").write_text("input")
    (tmp_path / "link.tif").symlink_to(tmp_path / "a.tif")
    with (
        pytest.raises(OutputError, match="also an input"),
        staged([tmp_path / "link.tif"], [tmp_path / "a.tif"], overwrite=True),
    ):
        pass


def test_a_second_writer_is_refused_and_does_not_disturb_the_first(tmp_path):
    output = tmp_path / "a.tif"
    with staged([output], overwrite=True) as staging:
        staging[output].write_text("first")
        with pytest.raises(OutputError, match="Another run"), staged([output], overwrite=True):
            pass
    assert (output.read_text(), names(tmp_path)) == ("first", ["a.tif"])


def test_a_killed_runs_scratch_is_cleared(tmp_path):
    (tmp_path / f"{SCRATCH_PREFIX}dead" / "new").mkdir(parents=True)
    with staged([tmp_path / "a"], overwrite=False) as staging:
        staging[tmp_path / "a"].write_text("a")
    assert names(tmp_path) == ["a"]


def test_a_lock_without_a_folder_is_cleared_unless_a_starting_run_holds_it(tmp_path):
    (tmp_path / f"{SCRATCH_PREFIX}dead.lock").touch()
    with FileLock(tmp_path / f"{SCRATCH_PREFIX}starting.lock"):
        with staged([tmp_path / "a"], overwrite=False) as staging:
            staging[tmp_path / "a"].write_text("a")
        assert names(tmp_path) == [f"{SCRATCH_PREFIX}starting.lock", "a"]


def test_a_replaced_shapefile_keeps_no_stale_index(tmp_path):
    output = tmp_path / "a.shp"
    (tmp_path / "a.qix").write_text("stale")
    with pytest.raises(OutputError, match="--overwrite"), staged([output], overwrite=False):
        pass
    with staged([output], overwrite=True) as staging:
        staging[output].write_text("shapes")
        staging[output].with_suffix(".dbf").write_text("table")
    assert names(tmp_path) == ["a.dbf", "a.shp"]


@pytest.mark.parametrize(
    ("output", "beside"),
    [
        ("a.shp", "a.shp.json"),
        ("a.shp", "a.DBF"),
        ("a.SHP", "a.shp"),
        ("a.csv", "a.csv.json"),
        ("a.geojson", "a.geojson.json"),
        ("a.tif", "a.tif.aux.xml"),
        ("a.tif", "a.tif.ovr"),
        ("a.gpkg", "a.gpkg-wal"),
    ],
)
def test_a_file_beside_the_output_is_refused_before_the_work(tmp_path, output, beside):
    (tmp_path / beside).write_text('{"mine": true}')
    for inputs, overwrite in [([], False), ([tmp_path / beside], True)]:
        with (
            pytest.raises(OutputError, match=beside),
            staged([tmp_path / output], inputs, overwrite=overwrite),
        ):
            pytest.fail("The work began.")
    assert names(tmp_path) == [beside]


@pytest.mark.parametrize(
    ("source", "part", "output"),
    [("a.csv", "a.csv.json", "a.csv.json"), ("a.png", "a.prj", "a.shp")],
)
def test_a_part_of_an_input_is_never_replaced(tmp_path, source, part, output):
    for name in (source, part):
        (tmp_path / name).write_text("input")
    with pytest.raises(OutputError, match="belongs to the input"):
        check_outputs([tmp_path / output], [tmp_path / source], overwrite=True)


def test_a_shapefile_named_after_its_image_can_be_made_again(tmp_path):
    for name in ("a.tif", "a.shp", "a.prj"):
        (tmp_path / name).write_text("earlier")
    with staged([tmp_path / "a.shp"], [tmp_path / "a.tif"], overwrite=True) as staging:
        staging[tmp_path / "a.shp"].write_text("shapes")
    assert names(tmp_path) == ["a.shp", "a.tif"]


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = tmp_path / "a.tif"
    with pytest.raises(OutputError, match="exists"), staged([output], overwrite=False) as staging:
        staging[output].write_text("ours")
        output.write_text("the user's")
    assert output.read_text() == "the user's"


def test_our_record_of_a_deleted_table_is_in_nobodys_way(tmp_path):
    (tmp_path / "a.csv.json").write_text('{"uavcrop": "1"}')
    with staged([tmp_path / "a.csv"], overwrite=False) as staging:
        staging[tmp_path / "a.csv"].write_text("rows")
    assert names(tmp_path) == ["a.csv"]


def test_writers_side_by_side_do_not_disturb_one_another(tmp_path):
    def write(name):
        for _ in range(25):
            with staged([tmp_path / name], overwrite=True) as staging:
                staging[tmp_path / name].write_text(name)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, "abcd"))
    assert names(tmp_path) == list("abcd")
