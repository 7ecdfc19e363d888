import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely

from tests.builders import plot, write_vector
from uavcrop.io import geopackage
from uavcrop.io.staging import staged
from uavcrop.io.tables.files import read_table, write_table
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.runtime.errors import OutputError


def fields(count, **columns):
    shapes = [shapely.box(5e5 + 20 * i, 4e6, 5e5 + 20 * i + 10, 4e6 + 10) for i in range(count)]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=32648)


def write(path, table, stage="export"):
    with staged([path], overwrite=True) as staging:
        write_table(table, staging[path], {"stage": stage})


def add_raster(path, name):
    place = {"crs": "EPSG:32648", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 4e6)}
    with rasterio.open(path, "w", "GPKG", 4, 4, 1, dtype="uint8", RASTER_TABLE=name, **place) as f:
        f.write(np.full((1, 4, 4), 7, np.uint8))


def rows(path, table):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(f"SELECT * FROM {table}").fetchall()


@pytest.fixture
def farm(tmp_path):
    path = tmp_path / "farm.gpkg"
    add_raster(path, "photo")
    fields(5, crop=list("abcde")).to_file(path, layer="register")
    pyogrio.write_dataframe(pd.DataFrame({"styleQML": ["<qgis/>"]}), path, layer="layer_styles")
    return path


def test_other_layers_survive_and_ours_is_read_back_with_its_record(farm, tmp_path):
    others = {name: rows(farm, name) for name in ("photo", "register", "layer_styles")}
    write(farm, fields(3, old=[1, 2, 3]), "segment")
    table = fields(2, parcel_id=["007", "12.10"], fid=[9, 9], n=pd.array([1, None], "Int64"))
    write(farm, table)
    write(tmp_path / "alone.gpkg", table)

    assert {name: rows(farm, name) for name in others} == others
    with rasterio.open(farm) as raster:
        assert (raster.read(1) == 7).all()
    pd.testing.assert_frame_equal(read_table(farm), read_table(tmp_path / "alone.gpkg"))
    assert read_parcels(farm).attrs[RECORD_KEY] == {"stage": "export"}
    assert read_table(farm, layer="register").attrs[RECORD_KEY] == {}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["alone.gpkg", "farm.gpkg"]


def test_a_table_without_shapes_joins_a_lone_raster(tmp_path):
    add_raster(tmp_path / "a.gpkg", "photo")
    write(tmp_path / "a.gpkg", pd.DataFrame({"ndvi": [0.5]}))
    assert rows(tmp_path / "a.gpkg", "photo")
    assert read_table(tmp_path / "a.gpkg")["ndvi"].tolist() == [0.5]


def test_edits_in_a_wal_file_survive_whether_the_editor_lives_or_not(farm, tmp_path):
    crashed = tmp_path / "crashed.gpkg"
    with closing(sqlite3.connect(farm)) as editor:
        editor.execute("PRAGMA journal_mode=WAL")
        editor.executescript("CREATE TABLE notes (text); INSERT INTO notes VALUES ('wet')")
        shutil.copy(farm, crashed)
        shutil.copy(f"{farm}-wal", f"{crashed}-wal")
        write(farm, fields(2, n=[1, 2]))
        assert len(editor.execute("SELECT * FROM farm").fetchall()) == 2
    write(crashed, fields(2, n=[1, 2]))
    for path in (farm, crashed):
        assert (rows(path, "notes"), len(read_parcels(path))) == ([("wet",)], 2)


def test_a_locked_file_is_left_whole(farm, monkeypatch):
    monkeypatch.setattr(geopackage, "WAIT_S", 0.01)
    before = farm.read_bytes()
    with closing(sqlite3.connect(farm)) as editor:
        editor.execute("BEGIN IMMEDIATE")
        with pytest.raises(OutputError, match="Close it"):
            write(farm, fields(2, n=[1, 2]))
    assert farm.read_bytes() == before


def test_what_our_layer_cannot_join_is_refused_before_the_work(tmp_path):
    add_raster(tmp_path / "photo.gpkg", "photo")
    with closing(sqlite3.connect(tmp_path / "books.gpkg")) as database:
        database.execute("CREATE TABLE accounts (sum)")
    for name, cause in [("photo.gpkg", "raster"), ("books.gpkg", "no GeoPackage")]:
        with pytest.raises(OutputError, match=cause), staged([tmp_path / name], overwrite=True):
            pytest.fail("The work began.")


def test_a_file_that_is_no_database_is_replaced(tmp_path):
    (tmp_path / "a.gpkg").write_text("not a database " * 20)
    write(tmp_path / "a.gpkg", fields(2, n=[1, 2]))
    assert len(read_parcels(tmp_path / "a.gpkg")) == 2


@pytest.mark.parametrize("name", ["gpkg_out", "(copy)", "#1", "+1", "-x", "sqlite_1", "_a", "地块"])
def test_any_name_of_a_file_gives_a_layer_that_can_be_replaced(cli, tmp_path, name):
    source = write_vector(tmp_path / "in.gpkg", [plot(0, 0, 5, 5)])
    for _ in range(2):
        cli("export", source, "-o", tmp_path / f"{name}.gpkg", "--overwrite")
    assert len(gpd.list_layers(tmp_path / f"{name}.gpkg")) == 1
