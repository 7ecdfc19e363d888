import json
from xml.etree import ElementTree

import geopandas as gpd
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import plot, write_vector
from tests.products.maps import write_map
from uavcrop.accuracy.edited_map import EditedMap
from uavcrop.geo.crs import LOCAL_GRID
from uavcrop.io.tables.shapefile import short_names, split_text
from uavcrop.products.export import export

CROPS = ["玉米", "=SUM(A1) <b>&", "other"]
LONG = "田间 记录 notes " * 60 + "end"


@pytest.fixture
def source(tmp_path):
    shapes = [plot(0, 0, 100, 100), plot(100, 0, 150, 100), plot(150, 0, 160, 100)]
    columns = {
        "crop": CROPS,
        "remarks": [LONG, None, "x"],
        "measurement_a": [1.25, 2, 3],
        "measurement_b": [4, 5, 2**62 + 1],
    }
    return write_vector(tmp_path / "in.gpkg", shapes, "EPSG:3857", **columns)


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson", ".parquet"])
def test_each_format_keeps_the_crops_and_true_areas(cli, source, tmp_path, suffix):
    result = cli("export", source, "-o", tmp_path / f"作物 map{suffix}")
    table = (gpd.read_parquet if suffix == ".parquet" else gpd.read_file)(result["path"])
    assert table["crop"].tolist() == CROPS
    areas = pd.read_csv(result["area_table"])
    assert areas["crop"].tolist() == ["玉米", "'" + CROPS[1], "other"]
    assert areas["is_crop"].tolist() == [True, True, False]
    assert areas["area_mu"].tolist() == pytest.approx([15, 7.5, 1.5], rel=1e-3)


def test_a_shapefile_keeps_every_value(cli, source, tmp_path):
    cli("export", source, "-o", tmp_path / "a.shp")
    key = json.loads((tmp_path / "a.shp.json").read_text("utf-8"))["fields"]
    table = gpd.read_file(tmp_path / "a.shp").rename(columns=key)
    assert "".join(table.filter(like="remarks").iloc[0]) == LONG
    assert (table["measurement_a"][0], int(table["measurement_b"][2])) == (1.25, 2**62 + 1)
    cli("export", tmp_path / "a.shp", "-o", tmp_path / "back.gpkg")
    assert gpd.read_file(tmp_path / "back.gpkg")["remarks"][0] == LONG
    assert (tmp_path / "a.cpg").read_text() == "UTF-8"
    categories = ElementTree.parse(tmp_path / "a.qml").iter("category")
    assert {category.get("value") for category in categories} == set(CROPS)


def fills(style):
    root = ElementTree.parse(style).getroot()
    colours = [option.get("value") for option in root.iterfind(".//Option[@name='color']")]
    crops = [category.get("value") for category in root.iter("category")]
    return dict(zip(crops, colours, strict=True))


def test_colours_hold_across_months_and_exports_of_exports(tmp_path):
    # Both names claim one colour, so only the season's legend can settle who gets it.
    record = {"legend": ["corn", "maize"]}
    export(write_map(tmp_path / "may.gpkg", ["corn", "maize"], record=record), tmp_path / "a.shp")
    export(write_map(tmp_path / "june.gpkg", ["maize"], record=record), tmp_path / "b.shp")
    export(tmp_path / "b.shp", tmp_path / "c.geojson")
    may = fills(tmp_path / "a.qml")
    assert may["corn"] != may["maize"]
    assert fills(tmp_path / "b.qml") == fills(tmp_path / "c.qml") == {"maize": may["maize"]}


def test_a_parcel_without_a_crop_is_unknown_and_is_drawn(tmp_path):
    result = export(write_map(tmp_path / "in.gpkg", ["wheat", None, " "]), tmp_path / "a.shp")
    assert {row["crop"]: row["parcels"] for row in result.areas} == {"wheat": 1, "unknown": 2}
    assert set(fills(tmp_path / "a.qml")) == {"wheat", "unknown", ""}


def test_a_seasons_map_gives_its_last_crops_and_its_sown_areas(tmp_path):
    crops = ["buckwheat", "maize", "unknown"]
    sequence = ["wheat > buckwheat", "maize", "wheat"]
    result = export(write_map(tmp_path / "in.gpkg", crops, sequence=sequence), tmp_path / "a.shp")
    areas = pd.read_csv(result.area_table)
    assert list(areas)[:5] == ["crop", "parcels", "area_ha", "area_mu", "is_crop"]
    hectares = areas.set_index("crop")[["area_ha", "sown_ha"]].round(2).T.to_dict("list")
    assert hectares == {"wheat": [0, 2], "buckwheat": [1, 1], "maize": [1, 1], "unknown": [1, 0]}


@pytest.mark.parametrize(
    ("sequence", "crop", "predicted", "expected"),
    [
        ("wheat > rye > oats", "rye > oats", "rye > oats", ["wheat", "rye > oats"]),
        ("rye > oats > wheat", "wheat", "wheat", ["rye > oats", "wheat"]),
        ("wheat > maize", "soy", "maize", ["wheat", "soy"]),
        ("wheat > maize", "wheat", "maize", ["wheat"]),
        ("wheat > maize", "other", "maize", ["wheat"]),
        ("maize", "other", "maize", ["other"]),
        ("wheat", "soy", "unknown", ["wheat", "soy"]),
        ("unknown", "soy", "unknown", ["soy"]),
        (None, "soy", None, ["soy"]),
    ],
)
def test_a_sequence_follows_the_names_and_the_corrections(sequence, crop, predicted, expected):
    rows = [(sequence, crop, predicted), ("maize", "maize", "maize")]
    parcels = pd.DataFrame(rows, columns=["sequence", "crop", "predicted"])
    parcels.attrs = {"uavcrop": {"legend": ["wheat", "rye > oats"]}}
    assert EditedMap.of(parcels).sequences == [expected, ["maize"]]


@pytest.mark.parametrize("sequence", [[1, 2], ["A", "B"]])
def test_a_users_own_sequence_is_not_one_of_crops(sequence):
    assert EditedMap.of(pd.DataFrame({"crop": "wheat", "sequence": sequence})).sequences is None


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("a.pdf", [], ".kmz"),
        ("a.gpkg", ["--fiboa"], ".parquet"),
        ("a.kmz", ["--crs", "EPSG:3857"], "longitude and latitude"),
        ("a.png", ["--res", 1], "--res has no effect"),
        ("a.xlsx", ["--title", "Farm"], "--title has no effect"),
        ("a.tif", ["--crs", "local"], "local grid"),
    ],
)
def test_an_option_that_does_not_fit_the_format_is_refused(cli, source, name, flags, cause):
    assert cause in cli.refuses("export", source, "-o", source.with_name(name), *flags)
    assert list(source.parent.iterdir()) == [source]


def test_a_local_grid_is_written_wherever_no_place_on_earth_is_needed(cli, tmp_path):
    source = write_map(tmp_path / "in.gpkg", ["wheat"], crs=LOCAL_GRID)
    for name in ("a.shp", "a.tif", "a.png", "a.xlsx"):
        assert cli("export", source, "-o", tmp_path / name)["areas"][0]["area_ha"] == 1
    for name, *flags in (["a.kmz"], ["a.geojson"], ["a.parquet", "--fiboa"]):
        assert "local grid" in cli.refuses("export", source, "-o", tmp_path / name, *flags)


def test_parcels_without_crops_are_written_without_areas(cli, tmp_path):
    source = write_vector(tmp_path / "in.gpkg", [plot(0, 0, 50, 20)])
    for name in ("a.png", "a.kmz", "a.xlsx"):
        assert cli("export", source, "-o", tmp_path / name)["area_table"] is None
    assert "no `crop` column" in cli.refuses("export", source, "-o", tmp_path / "a.tif")
    assert {path.name for path in tmp_path.iterdir()} == {"in.gpkg", "a.png", "a.kmz", "a.xlsx"}


@given(st.lists(st.text("aAb_ 田é1", max_size=14), unique=True, max_size=25))
def test_field_names_are_short_and_unique(names):
    short = short_names(names).values()
    assert all(0 < len(name.encode()) <= 10 for name in short)
    assert len({name.upper() for name in short}) == len(names)


@given(st.text("a 田", max_size=700))
def test_split_text_loses_nothing(text):
    pieces = split_text(text)
    assert "".join(pieces) == text and all(len(piece.encode()) <= 254 for piece in pieces)
