import pandas as pd
import pytest
from affine import Affine

from tests.io.table_builders import write_kml
from uavcrop.geo.grid import Grid
from uavcrop.io.tables.files import read_table, write_table
from uavcrop.runtime.errors import LimitError
from uavcrop.runtime.limits import COARSEN, LIMITS
from uavcrop.season.advice import advising_keys

LOADERS = {
    ".csv": "uavcrop.io.tables.sheets.read_text",
    ".xlsx": "pandas.ExcelFile",
    ".parquet": "pandas.read_parquet",
    ".gpkg": "pyogrio.read_dataframe",
}


def write(path, rows):
    table = pd.DataFrame({"crop": "two\nlines", "ndvi": range(rows)})
    if path.suffix == ".xlsx":
        table.to_excel(path, index=False)
    else:
        write_table(table, path, {})
    return path


@pytest.mark.parametrize("suffix", LOADERS)
def test_a_long_table_is_refused_before_it_is_loaded(tmp_path, monkeypatch, suffix):
    monkeypatch.setitem(LIMITS, "parcels", 10)
    assert len(read_table(write(tmp_path / f"fits{suffix}", 10))) == 10
    too_long = write(tmp_path / f"long{suffix}", 11)
    monkeypatch.setattr(LOADERS[suffix], lambda *_, **__: pytest.fail("It was loaded."))
    with pytest.raises(LimitError, match="the limit is 10"):
        read_table(too_long)


@pytest.mark.parametrize(
    ("suffix", "encoding"), [(".kml", "utf-8"), (".kml", "utf-16"), (".kmz", "utf-8")]
)
def test_a_long_kml_is_refused_before_it_is_parsed(tmp_path, monkeypatch, suffix, encoding):
    monkeypatch.setitem(LIMITS, "parcels", 10)
    monkeypatch.setattr("uavcrop.io.tables.sizes.CHUNK_BYTES", 31)
    pin = '<Placemark id="a"><Point><coordinates>1,2</coordinates></Point></Placemark>'
    fits = write_kml(tmp_path / f"fits{suffix}", pin * 10, encoding=encoding)
    assert len(read_table(fits, encoding)) == 10
    too_long = write_kml(tmp_path / f"long{suffix}", pin * 11, encoding=encoding)
    monkeypatch.setattr("uavcrop.io.tables.kml.read_xml", lambda *_: pytest.fail("It was loaded."))
    with pytest.raises(LimitError, match="the limit is 10"):
        read_table(too_long, encoding)


def test_a_long_gpx_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "parcels", 10)
    (tmp_path / "a.gpx").write_text("<gpx>" + '<wpt lat="1" lon="2"/>' * 11 + "cut short")
    with pytest.raises(LimitError, match="the limit is 10"):
        read_table(tmp_path / "a.gpx")


def test_titles_and_empty_rows_do_not_count(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "parcels", 10)
    (tmp_path / "t.csv").write_text("May,,\na,b,c\n" + "1,2,3\n" * 10 + ",,\n" * 50)
    assert len(read_table(tmp_path / "t.csv")) == 10


def test_no_flag_is_advised_unless_the_stage_names_it():
    with pytest.raises(LimitError) as refusal:
        Grid(None, Affine.identity(), 10**6, 10**6).check_size("a.tif")
    assert "--" not in str(refusal.value)


def test_a_season_is_told_the_key_for_a_flag():
    with pytest.raises(LimitError, match=r"`res` under \[parcels\]"), advising_keys():
        raise LimitError(COARSEN)
