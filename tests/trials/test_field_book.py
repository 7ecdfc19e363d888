"""Field books as people keep them, for a trial of two rows of three plots."""

import numpy as np
import pandas as pd
import pytest
from pyproj import CRS

from tests.builders import NORTH, UTM, WEST
from uavcrop.io.options import TableOptions
from uavcrop.runtime.errors import InputError
from uavcrop.trials.plots.field_book import read_field_book
from uavcrop.trials.plots.lattice import lay_out_plots
from uavcrop.trials.plots.options import GridOptions
from uavcrop.trials.plots.table import plot_table

NAMES = ["007", "=A1", "NA", "济麦", None, "1.10"]
"""Row by row."""


def read(tmp_path, lines, **options):
    path = tmp_path / "book.csv"
    path.write_text(lines.replace("/", "\n") + "\n", "utf-8")
    return read_field_book(path, GridOptions(2, 3, **options), TableOptions())


def names_in(book):
    return [None if pd.isna(name) else name for name in book["name"]]


@pytest.mark.parametrize(
    "lines",
    [
        "007,=A1,NA/济麦,,1.10",
        "Trial 2022;;//007;;'=A1;NA/;;;/济麦;;-;1.10//Sown in May",
        ",1,2,3/1,007,=A1,NA/2,济麦,,1.10",
        "Range,C,B,A/2,1.10,,济麦/1,NA,=A1,007",
        "Col 1,Col 2,Col 3/007,=A1,NA/济麦,,1.10",
        "Row 2,济麦,,1.10/Row 1,007,=A1,NA",
        "007/=A1/NA/济麦/-/1.10",
        "Trial 2022/name/007/=A1/NA/济麦/-/1.10",
        "Trial 2022/plot,name/1,007/2,=A1/3,NA/4,济麦/5,/6,1.10",
        "name,Col,Row/1.10,3,2/007,1,1/NA,3,1/=A1,2,1/济麦,1,2",
        "RANGE,ROW,name/1,22,007/1,24,=A1/1,26,NA/2,22,济麦/2,26,1.10",
        "range,row,name/A,R1,007/B,R1,=A1/C,R1,NA/A,R2,济麦/C,R2,1.10",
        "name,Row (1-2),Column (A-C)/1.10,2,C/007,1,A/NA,1,C/=A1,1,B/济麦,2,A",
        "name,row_number,col_number,range/1.10,2,3,/007,1,1,/NA,1,3,/=A1,1,2,/济麦,2,1,",
        "name,positionCoordinateX,positionCoordinateY/1.10,3,2/007,1,1/NA,3,1/=A1,2,1/济麦,1,2",
        "name,positionCoordinateX,positionCoordinateXType,positionCoordinateY/1.10,2,GRID_ROW,3/"
        "007,1,GRID_ROW,1/NA,1,GRID_ROW,3/=A1,1,GRID_ROW,2/济麦,2,GRID_ROW,1",
        "plot_id,row,plot,name/a,2,3,1.10/b,1,1,007/c,1,3,NA/d,1,2,=A1/e,2,1,济麦",
        "x,y,rep,name/1,1,1,007/2,1,1,=A1/3,1,1,NA/1,2,2,济麦/2,2,2,/3,2,2,1.10",
    ],
)
def test_maps_and_lists_give_the_same_names_as_text(tmp_path, lines):
    assert names_in(read(tmp_path, lines)) == NAMES


def test_a_serpentine_list_turns_round_and_a_map_does_not(tmp_path):
    assert names_in(read(tmp_path, "007/=A1/NA/1.10/-/济麦", order="serpentine")) == NAMES
    assert names_in(read(tmp_path, "007,=A1,NA/济麦,,1.10", order="serpentine")) == NAMES


@pytest.mark.parametrize(
    ("order", "lines"),
    [("columns", "007/济麦/=A1/-/NA/1.10"), ("serpentine-columns", "007/济麦/-/=A1/NA/1.10")],
)
def test_a_list_can_run_along_the_columns(tmp_path, order, lines):
    assert names_in(read(tmp_path, lines, order=order)) == NAMES


@pytest.mark.parametrize("headings", ["x,y", "Streifen,Platz", "bed,vak", "Longitude,Latitude"])
def test_positions_that_cannot_be_read_are_asked_about(tmp_path, headings):
    lines = f"{headings},name/1,1,a/1,2,b/2,2,c/2,1,d/3,1,e/3,2,f"
    with pytest.raises(InputError, match="--position, or else give --line-order"):
        read(tmp_path, lines)
    assert names_in(read(tmp_path, lines, line_order=True)) == list("abcdef")


def test_borders_and_fillers_take_room_and_get_no_number(tmp_path):
    (tmp_path / "book.csv").write_text("a\nb\nc\nd\ne\n")
    options = GridOptions(4, 7, order="serpentine", border="2x1", filler=[(1, 2)])
    book = read_field_book(tmp_path / "book.csv", options, TableOptions())
    corners = np.array([(0, 0), (7, 0), (7, 4), (0, 4)]) + np.array([WEST, NORTH])
    plots = plot_table(lay_out_plots(corners, options), CRS(UTM), options, book, None)
    assert (list(plots["name"]), list(plots["parcel_id"])) == (list("abcde"), [1, 2, 3, 4, 5])
    assert list(plots["column"]) == [1, 3, 3, 2, 1]
    assert list(plots.bounds["minx"] - WEST) == pytest.approx([2, 4, 4, 3, 2])
    assert list(plots.bounds["miny"] - NORTH) == pytest.approx([1, 1, 2, 2, 2])


def test_other_columns_can_give_the_position(tmp_path):
    lines = "x,y,name/1,1,007/2,1,=A1/3,1,NA/1,2,济麦/3,2,1.10"
    assert names_in(read(tmp_path, lines, position="y,x")) == NAMES


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,b/c,d/e,f", "does not fit 2 rows of 3 plots: it has 3 lines of 2 cells"),
        ("Trial/a,b,c", "does not fit"),
        ("1,2,3/4,5,6/7,8,9", "does not fit"),
        ("A,B,C/B,C,A/C,A,B", "does not fit"),
        ("plot,name,rep/1,a,1", "lists 1 plots"),
        ("name/a/b/c/d/e", "lists 5 plots, which does not fit"),
        ("a/b/c/d/e/f/g", "has 7 lines for 6 plots"),
        ("row,column,name/1,1,a/3,2,b/2,2,c", "row takes 3 values and its column takes 2"),
        ("row,column,name/1,1,a/2,3,b/1,2,c/1,1,d", "lines 2, 5 give the same row and column"),
        ("row,column,name/1,1,a/,3,b/2,2,c", "line 3: row holds nothing"),
    ],
)
def test_a_book_that_does_not_fit_is_refused(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, lines)


def test_the_sheet_that_fits_is_read_unless_two_do(tmp_path):
    path = tmp_path / "book.xlsx"
    sheets = {
        "Notes": [["Sown by hand"]],
        "Map": [["Trial", "", ""], ["007", 2, "c"], ["d", "e", "f"]],
    }
    for extra in ({}, {"List": [[name] for name in "uvwxyz"]}):
        with pd.ExcelWriter(path) as workbook:
            for name, cells in (sheets | extra).items():
                pd.DataFrame(cells).to_excel(workbook, sheet_name=name, header=False, index=False)
        book = read_field_book(
            path, GridOptions(2, 3), TableOptions(layer="map" if extra else None)
        )
        assert names_in(book) == ["007", "2", "c", "d", "e", "f"]
    with pytest.raises(InputError, match="2 sheets that fit"):
        read_field_book(path, GridOptions(2, 3), TableOptions())


def test_the_books_ids_are_taken_and_its_own_rows_are_kept(tmp_path):
    lines = [f"0{n},{n // 3 + 11},{n % 3 + 1},9" for n in range(6)]
    book = read(tmp_path, "/".join(["parcel_id,Row,column,area_m2", *lines]))
    corners = np.array([(0, 0), (3, 0), (3, 2), (0, 2)]) + np.array([WEST, NORTH])
    options = GridOptions(2, 3)
    plots = plot_table(lay_out_plots(corners, options), CRS(UTM), options, book, None)
    last = plots.drop(columns=["geometry", "area_m2"]).iloc[-1].to_dict()
    assert last == {"parcel_id": "05", "row": 2, "column": 3, "Row_in": 12, "area_m2_in": 9}
