"""`series --join`: each line of a sheet reaches its own plot and date."""

import pandas as pd
import pytest

from uavcrop import api

PLOTS = {
    "parcel_id": [1, 2, 3, 4],
    "row": [1, 1, 2, 2],
    "column": [1, 2, 1, 2],
    "ROW_in": [22, 22, 23, 23],
    "plot": [1, 2, 4, 3],
    "variety": ["Ada", "Bo", "Bo", "Ada"],
}


@pytest.fixture
def join(tmp_path):
    def run(lines):
        tables = [tmp_path / "2024-06-01.csv", tmp_path / "2024-07-01.csv"]
        for table, ndvi in zip(tables, [0.4, 0.8], strict=True):
            pd.DataFrame(PLOTS).assign(ndvi=ndvi).to_csv(table, index=False)
        (tmp_path / "sheet.csv").write_text(lines.replace("/", "\n"))
        result = api.series(tables, tmp_path / "series.csv", join=tmp_path / "sheet.csv")
        return pd.read_csv(result.path)["kg"].fillna(0).tolist(), result.notes

    return run


@pytest.mark.parametrize(
    "lines",
    [
        "parcel_id,kg/1,5/2,6/3,7/4,8",
        "id,PLOT,kg/1,1,5/2,2,6/3,3,8/4,4,7",
        "Plot no.;kg/001;5/002;6/003;8/004;7",
        "Row,Column,kg/23,2,8/22,1,5/22,2,6/23,1,7",
        "row,Col,kg/23,2,8/22,1,5/22,2,6/23,1,7",
        "variety,column,kg/ADA,1,5/bo,2,6/Bo,1,7/Ada,2,8",
        "plot,date,kg/1,20.8.2024,5/2,20.8.2024,6/3,21.8.2024,8/4,21.8.2024,7",
    ],
)
def test_a_sheet_is_matched_on_what_it_shares_with_the_plots(join, lines):
    assert join(lines) == ([5, 5, 6, 6, 7, 7, 8, 8], [])


def test_a_sheet_that_disputes_a_variety_is_doubted(join):
    _, [note] = join("plot,variety,kg/1,Bo,5/2,Bo,6")
    assert "another variety" in note


def test_a_line_for_a_variety_reaches_each_of_its_plots(join):
    assert join("variety,kg/Ada,1/Bo,2")[0] == [1, 1, 2, 2, 2, 2, 1, 1]


def test_measurements_go_to_the_nearest_flight_and_the_rest_are_named(join):
    lines = (
        "plot,Date,kg/1,2024-06-02,1/1,2024-06-30,2/3,2024-07-01,3/3,2024-06-15,4/9,2024-06-01,5"
    )
    weights, (no_plot, no_flight) = join(lines)
    assert weights == [1, 2, 0, 0, 0, 0, 0, 3]
    assert "row 6 was not joined" in no_plot
    assert "row 5 was not joined" in no_flight


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("plot,kg/1,5/1,6", "several rows with one plot"),
        ("plot,date,kg/1,2024-06-01,5/1,2024-06-01,6", "one plot and date"),
        ("variety,block,kg/Ada,1,5", "shares no column"),
        ("bag,kg/1,5/2,6", "shares no column"),
        ("plot,kg/101,5/102,6", "none of the parcels"),
    ],
)
def test_a_sheet_that_cannot_be_matched_is_refused(join, lines, message):
    with pytest.raises(api.InputError, match=message):
        join(lines)
