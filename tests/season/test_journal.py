"""The journal, on steps that only copy text."""

import json
import os
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import pytest

from uavcrop.api import OutputError, Runner, SegmentOptions
from uavcrop.season import keys
from uavcrop.season.dependence import batches
from uavcrop.season.journal import FILE_NAME, Journal, edited_files
from uavcrop.season.step import Later, Output, Step


@dataclass(frozen=True)
class Layer:
    path: Path


def copy(source, output, options=None, fails=False):
    if fails and source.path.with_name("fail").exists():
        raise KeyboardInterrupt
    output.write_text(source.path.read_text())
    return {"length": len(output.read_text())}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.shp").write_text("drawn")
    return tmp_path / "in.shp"


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "parcels.gpkg"


@pytest.fixture
def run(source, output):
    def run_step(*, overwrite=False, editable=False, **arguments):
        """Whether the step was done."""
        marked = Output(output, editable=editable)
        step = Step("Copy", copy, source=Layer(source), output=marked, **arguments)
        journal = Journal(output.parent, Runner(), overwrite=overwrite)
        journal.check_free([step])
        journal.do(step)
        return "Copy" in journal.seconds

    return run_step


def test_a_step_is_done_once(run, output):
    assert [run(), run(), run(overwrite=True)] == [True, False, False]
    output.unlink()
    assert run()


def test_any_option_counts_but_the_device(run):
    run(options=SegmentOptions())
    assert not run(options=SegmentOptions(device="cpu"))
    with pytest.raises(OutputError, match="--overwrite"):
        run(options=SegmentOptions(mrs_shape=0.2))
    assert run(options=SegmentOptions(mrs_shape=0.2), overwrite=True)


@pytest.mark.parametrize("name", ["in.shp", "in.dbf", "in.prj", "in.CPG", "in.shp.json"])
def test_an_input_counts_with_its_sidecars(run, source, name):
    run()
    source.with_name(name).write_text("corrected")
    assert run(overwrite=True)


@pytest.mark.parametrize(
    ("element", "counts"),
    [
        ('<Metadata><MDI key="STATISTICS_MEAN">3</MDI></Metadata>', False),
        ("<Histograms><HistItem><HistMin>0</HistMin></HistItem></Histograms>", False),
        ("<NoDataValue>255</NoDataValue>", True),
    ],
)
def test_looking_at_a_raster_in_qgis_changes_nothing(run, source, element, counts):
    run()
    band = f'<PAMDataset><PAMRasterBand band="1">{element}</PAMRasterBand></PAMDataset>'
    source.with_name("in.shp.aux.xml").write_text(band)
    assert run(overwrite=True) == counts


def test_a_later_step_sees_an_earlier_result_even_when_that_is_resumed(source, output):
    first = Step("First", copy, source=Layer(source), output=Output(output))
    doubled = Later(lambda result: 2 * result["length"], first)
    for _ in range(2):
        journal = Journal(output.parent, Runner(), overwrite=False)
        journal.do(first)
        journal.do(Step("Second", lambda number: number, number=doubled))
        assert journal.results["Second"] == 10


def test_another_versions_results_are_set_aside_and_made_again(run, output, monkeypatch):
    run()
    output.write_text("earlier")
    monkeypatch.setattr(keys, "code_version", lambda: "9.0")
    assert run()
    assert (output.parent / "earlier-results" / output.name).read_text() == "earlier"


def test_a_file_that_no_run_made_is_not_replaced(run, output):
    output.write_text("mine")
    with pytest.raises(OutputError, match="exists"):
        run()


def is_edited(output):
    return edited_files(output.parent, "*.gpkg") == [output]


def test_an_edit_is_told_by_content_and_not_by_time(run, output):
    run(editable=True)
    os.utime(output, (0, 0))
    assert not is_edited(output)
    output.write_text("edited")
    assert is_edited(output)


def test_edits_outlast_an_interrupted_step(run, source, output):
    run(editable=True)
    source.with_name("fail").touch()
    with pytest.raises(KeyboardInterrupt):
        run(editable=True, overwrite=True, fails=True)
    assert not is_edited(output)
    output.write_text("edited")
    assert is_edited(output)


@pytest.mark.parametrize("stored", ["drawn", "edited"])
def test_a_format_1_journal(output, stored):
    output.write_text(stored)
    entry = {"key": "0", "outputs": [output.name], "result": {}}
    entry["digest"] = sha256(b"drawn").hexdigest()
    (output.parent / FILE_NAME).write_text(json.dumps({"Copy": entry}))
    assert is_edited(output) == (stored == "edited")


def test_a_map_that_was_saved_again_is_copied_before_it_is_replaced(run, output):
    run()
    output.write_text("with a new column")
    assert run(overwrite=True, options="others")
    assert (output.parent / "earlier-results" / output.name).read_text() == "with a new column"


@pytest.fixture
def season_of(source, output):
    def run_dates(*dates, reading=source):
        """The notes of a season that writes a file for each date."""
        steps = []
        for date in dates:
            (output.parent / date).mkdir(exist_ok=True)
            path = output.parent / date / "a.shp"
            steps.append(Step(date, copy, source=Layer(reading), output=Output(path)))
        journal = Journal(output.parent, Runner(), overwrite=True)
        journal.check_free(steps)
        journal.do(*steps)
        return " ".join(journal.clear_leftovers(steps))

    return run_dates


def test_a_dropped_dates_files_are_set_aside(season_of, output):
    folder = output.parent
    assert season_of("may", "june", "july") == ""
    (folder / "july" / "my notes.txt").write_text("mine")
    assert "earlier-results, as no part of this season's results: june/a.shp" in season_of("may")

    assert (folder / "earlier-results" / "june" / "a.shp").read_text() == "drawn"
    assert not (folder / "june").exists()
    assert [path.name for path in (folder / "july").iterdir()] == ["my notes.txt"]
    assert season_of("may") == ""


@pytest.mark.parametrize("changed", ["a.shp", "a.dbf"])
def test_a_leftover_that_the_user_changed_stays(season_of, output, changed):
    season_of("may", "june")
    (output.parent / "june" / changed).write_text("edited")
    assert "left in place" in season_of("may")
    assert (output.parent / "june" / changed).read_text() == "edited"


def test_a_leftover_that_is_an_input_or_open_stays(windows, season_of, output):
    season_of("may", "june")
    june = output.parent / "june" / "a.shp"
    assert season_of("may", reading=output.parent / "may" / ".." / "june" / "a.shp") == ""
    windows.hold(june)
    assert "left in place" in season_of("may")
    windows.held.clear()
    assert "Moved" in season_of("may")


def test_a_step_that_writes_other_files_leaves_none_behind(source, output):
    for name in ("kinds.gpkg", "crops.gpkg"):
        step = Step("Crops", copy, source=Layer(source), output=Output(output.with_name(name)))
        journal = Journal(output.parent, Runner(), overwrite=True)
        journal.do(step)
        journal.clear_leftovers([step])
    assert [path.name for path in output.parent.glob("*.gpkg")] == ["crops.gpkg"]


def test_setting_a_picture_aside_leaves_the_shapefiles_projection(source, output, monkeypatch):
    step = Step("Picture", copy, source=Layer(source), output=Output(output.with_name("a.png")))
    Journal(output.parent, Runner(), overwrite=False).do(step)
    output.with_name("a.prj").write_text("of a.shp")
    monkeypatch.setattr(keys, "code_version", lambda: "9.0")
    Journal(output.parent, Runner(), overwrite=False).do(step)
    assert output.with_name("a.prj").exists()


def test_an_open_result_stops_a_run_before_the_steps_that_lead_to_it(windows, source, output):
    last = output.with_name("last.shp")
    steps = [
        Step("First", copy, source=Layer(source), output=Output(output)),
        Step("Last", copy, source=Layer(output), output=Output(last)),
    ]
    Journal(output.parent, Runner(), overwrite=True).do(*steps)
    windows.hold(last)
    Journal(output.parent, Runner(), overwrite=True).do(*steps)  # nothing is due

    source.write_text("changed")
    with pytest.raises(OutputError, match=r"last\.shp is open"):
        Journal(output.parent, Runner(), overwrite=True).do(*steps)
    assert output.read_text() == "drawn"


def test_steps_share_a_batch_only_if_they_need_nothing_of_one_another(source, output):
    may = Step("May", copy, source=Layer(source), output=Output(output))
    june = Step("June", copy, source=Layer(source))
    by_file = Step("By file", copy, source=Layer(output))
    by_result = Step("By result", copy, source=Later(str, {"of": [by_file]}))
    other = Step("Other", print)
    steps = [may, june, by_file, by_result, other]
    assert batches(steps) == [[may, june], [by_file], [by_result], [other]]
