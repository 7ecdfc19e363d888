"""`series`: the dates as one table."""

import datetime

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.builders import UTM, plot
from uavcrop.io.options import TableOptions
from uavcrop.io.tables import own_csv, sheets
from uavcrop.io.tables import workbook as workbooks
from uavcrop.io.tables.files import read_table, write_table
from uavcrop.io.tables.schema import FeatureSettings
from uavcrop.runtime.errors import InputError
from uavcrop.trials.series.flights import read_flights
from uavcrop.trials.series.merge import merge
from uavcrop.trials.series.options import SeriesOptions

DATES = ["2022-05-01", "2022-05-21", "2022-06-10"]
IDS = ["007", "7", "=A1", "1.10"]
NDVI = np.float32([[0.2, 0.8, 0.2], [0.1, np.nan, 0.7], [-0.1, 0.5, 0.6], [0.3, 0.4, 0.9]])


def table_of(flight, **columns):
    attributes = {"parcel_id": IDS, "variety": ["=B2", "010", "<a&b>", None], "area_m2": 8.0}
    dated = {"seen_share": 1.0, "flight_date": DATES[flight], "ndvi": NDVI[:, flight]}
    shapes = [plot(3 * n, 0, 3 * n + 2, 4) for n in range(4)]
    return gpd.GeoDataFrame(attributes | dated | columns, geometry=shapes, crs=UTM)


def write(folder, tables, suffixes=(".parquet",) * 3, records=({},) * 3):
    paths = [folder / f"table{n}{suffix}" for n, suffix in enumerate(suffixes[: len(tables)])]
    for table, path, record in zip(tables, paths, records, strict=False):
        write_table(table, path, record)
    return paths


def merged(paths, **settings):
    options = SeriesOptions(**settings)
    return merge(read_flights(paths, options, TableOptions()), options)


@pytest.mark.parametrize("name", ["series.csv", "series.parquet"])
def test_tables_in_any_order_and_format_give_a_row_per_parcel_and_date(cli, tmp_path, name):
    tables = [table_of(2)[::-1], table_of(0).to_crs(4326), table_of(1).drop(index=1)]
    paths = write(tmp_path, tables, [".gpkg", ".parquet", ".csv"])
    summary = cli("series", *paths, "--by", "Variety", "-o", tmp_path / name)
    series = read_table(tmp_path / name)
    assert list(series)[:4] == ["parcel_id", "flight_date", "variety", "area_m2"]
    assert list(series["parcel_id"]) == list(np.repeat(IDS, 3))
    assert list(series["flight_date"]) == DATES * 4
    assert list(series["variety"][:9]) == list(np.repeat(["=B2", "010", "<a&b>"], 3))
    np.testing.assert_array_equal(series["ndvi"].astype(np.float32), NDVI.ravel())
    assert (summary["gaps"], summary["dates"], summary["notes"]) == (1, DATES, [])


def test_the_workbook_has_text_as_text_dates_as_dates_and_gaps_as_empty_cells(cli, tmp_path):
    paths = write(tmp_path, [table_of(flight, check=[True, False] * 2) for flight in range(3)])
    (tmp_path / "yields.csv").write_text("plot;tonnes\n7;5,5\n007;6,25\n")
    cli("series", *paths, "--join", tmp_path / "yields.csv", "-o", tmp_path / "series.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "series.xlsx")
    headings, *rows = workbook["Series"].values
    series = [dict(zip(headings, row, strict=True)) for row in rows]
    first = [series[0][name] for name in ("parcel_id", "variety", "check", "tonnes", "ndvi")]
    assert first == ["007", "=B2", True, 6.25, 0.2]
    assert (series[4]["flight_date"], series[4]["ndvi"]) == (datetime.datetime(2022, 5, 21), None)
    assert series[6]["variety"] == "<a&b>"
    assert "f" not in {cell.data_type for sheet in workbook for row in sheet for cell in row}

    plots = pd.read_excel(tmp_path / "series.xlsx", "Plots").iloc[0]
    assert (plots["ndvi_peak"], plots["ndvi_auc"]) == pytest.approx((0.8, 20))
    dates = plots[["ndvi_green_up", "ndvi_peak_date", "ndvi_senescence"]]
    assert [f"{date:%m-%d}" for date in dates] == ["05-11", "05-21", "05-31"]


def test_rows_beyond_excels_limit_go_on_in_another_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MOST_ROWS", 5)
    monkeypatch.setattr(workbooks, "CELLS_AT_ONCE", 4)
    table = pd.DataFrame({"number": range(12), "code": [10**17 + n for n in range(12)]})
    workbooks.write_sheets({"Series": table}, tmp_path / "long.xlsx", {})
    parts = pd.read_excel(tmp_path / "long.xlsx", None, dtype=str)
    assert list(parts) == ["Series", "Series 2", "Series 3"]
    assert pd.concat(parts.values(), ignore_index=True).equals(table.astype(str))


def test_a_large_csv_file_reads_as_a_small_one_does(tmp_path, monkeypatch):
    table = table_of(1, note=['a "b", c', "-x", "d\ne", None], check=True).drop(columns="geometry")
    write_table(table, tmp_path / "small.csv", {})
    monkeypatch.setattr(sheets, "MANY_CELLS", 0)
    write_table(table, tmp_path / "large.csv", {})
    small = read_table(tmp_path / "small.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "large.csv"), small, check_dtype=False)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text,
        lambda text: "Trial of 2022\n" + text,
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text + "Total,,32,,,1.7,\n",
        lambda text: text.replace(",0.8,", ',"0,8",'),
    ],
)
def test_a_large_table_of_ours_reads_the_same_by_the_quick_way(tmp_path, monkeypatch, edit):
    [path] = write(tmp_path, [table_of(1)], [".csv"])
    text = path.read_text("utf-8-sig")
    path.write_text(edit(text), "utf-8-sig")
    as_any_sheet = read_table(path)
    monkeypatch.setattr(own_csv, "LARGE_BYTES", 0)
    pd.testing.assert_frame_equal(read_table(path), as_any_sheet)
    quick = own_csv.read_own_features(path, "table", ["parcel_id"])
    assert (quick is not None) == (edit(text) == text)


def test_a_wide_table_has_a_column_for_each_feature_and_date(tmp_path):
    paths = write(tmp_path, [table_of(0, exg=0.1), table_of(1), table_of(2)])
    wide = merged(paths, only="NDVI").wide_table()
    np.testing.assert_array_equal(wide[[f"ndvi@{date}" for date in DATES]], NDVI)
    assert not any(name.startswith("exg") for name in wide)


def test_headings_that_were_retyped_are_the_same_columns(tmp_path):
    paths = write(tmp_path, [table_of(0)])
    lines = ["Parcel Id,Flight Date,VARIETY,NDVI", "007,21 May 2022,=B2,1"]
    (tmp_path / "typed.csv").write_text("\n".join(lines))
    table = merged([*paths, tmp_path / "typed.csv"]).long_table()
    assert list(table) == ["parcel_id", "flight_date", "variety", "area_m2", "seen_share", "ndvi"]
    assert list(table["ndvi"][:2]) == pytest.approx([0.2, 1])


def test_attributes_that_differ_stay_with_their_dates(tmp_path):
    tables = [table_of(0, stage=10, block=[1, 1, 2, 2]), table_of(1, stage=["30+", "31", "", "9"])]
    series = merged(write(tmp_path, tables))
    table = series.long_table()
    assert list(table["stage"][:4]) == ["10", "30+", "10", "31"]
    assert list(table["block"]) == [1] * 4 + [2] * 4
    assert series.parcels["stage"].iloc[0] == "30+"
    assert "differ between the dates: stage." in series.notes[0]


def test_two_halves_of_a_flight_are_one_date_weighted_by_what_each_saw(tmp_path):
    west = table_of(0, ndvi=[0.2, 0.4, np.nan, np.nan], seen_share=[1, 0.75, 0, 0])
    east = table_of(0, ndvi=[np.nan, 0.8, 0.6, np.nan], seen_share=[0, 0.25, 0.1, 0])
    paths = write(tmp_path, [west, east])
    np.testing.assert_allclose(merged(paths).features["ndvi"][:, 0], [0.2, 0.5, 0.6, np.nan])
    well_seen = merged(paths, min_seen=0.5).features["ndvi"][:, 0]
    np.testing.assert_allclose(well_seen, [0.2, 0.4, np.nan, np.nan])


def test_two_whole_flights_of_one_day_are_averaged_only_on_request(tmp_path):
    paths = write(tmp_path, [table_of(0, ndvi=0.2), table_of(0, ndvi=0.4)])
    with pytest.raises(InputError, match="are both of 2022-05-01"):
        merged(paths)
    assert merged(paths, average=True).features["ndvi"] == pytest.approx(0.3)
    assert merged(paths, dates="2022-07-02, 2022-07-01").features["ndvi"][0, 0] == pytest.approx(
        0.4
    )


def test_a_table_without_a_date_takes_that_of_its_name(tmp_path):
    [path] = write(tmp_path, [table_of(0, date="2021-10-15").drop(columns="flight_date")])
    with pytest.raises(InputError, match="does not say when it was flown"):
        merged([path])
    renamed = path.rename(tmp_path / "north_20220614.parquet")
    assert merged([renamed]).dates == [datetime.date(2022, 6, 14)]


def test_another_programs_table_of_several_dates(tmp_path):
    lines = ["Date,PLOT,rep,LAI", "30/04/2022,1,1,0.5", "30/04/2022,2,2,0.75", "05/06/2022,2,2,3"]
    (tmp_path / "theirs.csv").write_text("\n".join(lines))
    series = merged([tmp_path / "theirs.csv"])
    assert series.dates == [datetime.date(2022, 4, 30), datetime.date(2022, 6, 5)]
    assert list(series.features) == ["LAI"]
    np.testing.assert_array_equal(series.features["LAI"], [[0.5, np.nan], [0.75, 3]])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (table_of(1, parcel_id=list("abcd")), "hold different parcels: only the first has a, b"),
        (table_of(1, parcel_id=IDS[::-1]), "do not have the same outline"),
        (table_of(1, area_m2=20.0).drop(columns="geometry"), "do not have the same outline"),
        (table_of(1, parcel_id=["7"] * 4), "several rows whose parcel_id is 7"),
        (table_of(1, ndvi=["0.1", "dead", None, "0.3"]), "'dead', the ndvi of parcel 7"),
    ],
)
def test_tables_that_do_not_belong_together_are_refused(cli, tmp_path, other, message):
    paths = write(tmp_path, [table_of(0), other])
    assert message in cli.refuses("series", *paths, "-o", tmp_path / "series.csv")
    assert sorted(tmp_path.iterdir()) == paths


def test_plots_that_were_fitted_to_each_flight_are_the_same_plots(tmp_path):
    nudged = table_of(1).set_geometry(table_of(1).translate(0.3, 0.3))
    shifted = table_of(2).set_geometry(table_of(2).translate(3, 0))
    paths = write(tmp_path, [table_of(0), nudged, shifted])
    assert len(merged(paths[:2]).dates) == 2
    assert len(merged(paths, allow_mismatch=True).dates) == 3


def test_other_texture_gets_a_note_and_other_indices_are_refused(tmp_path):
    usual = vars(FeatureSettings("reflectance", {}, 64, (3, 3), (1, 1), "squared", 0.05))
    changes = [{}, {"texture_res_m": 0.1}, {"plants_only": True}]
    records = [{"settings": usual | change} for change in changes]
    paths = write(tmp_path, [table_of(flight) for flight in range(3)], records=records)
    assert "texture in pixels of 0.05 m against 0.1 m" in merged(paths[:2]).notes[0]
    with pytest.raises(InputError, match="--plants-only"):
        merged(paths)
