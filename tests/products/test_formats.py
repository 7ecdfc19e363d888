import datetime
import json
from xml.etree import ElementTree
from zipfile import ZipFile

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rasterio
import rasterio.shutil
import shapely
from openpyxl.utils.escape import unescape

from tests.builders import NORTH, WEST, plot, read_raster
from tests.products.maps import CHINESE_NAME, LONG_NAME, write_map
from uavcrop.drawing.colours import channels, crop_colours
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.products.export import export
from uavcrop.products.formats import geotiff

CROPS = [CHINESE_NAME, "<b>rye</b> & oats", LONG_NAME]
SHAPES = [
    plot(10, 10, 20, 20),
    plot(0, 0, 100, 100).difference(plot(50, 50, 70, 70)),
    shapely.union(plot(110, 0, 130, 100), plot(140, 0, 150, 100)),
]
"""A plot inside a field with a pond, and a parcel in two parts."""
COUNTED_M2 = [100, 9500, 3000]


@pytest.fixture
def source(tmp_path):
    return write_map(tmp_path / "in.gpkg", CROPS, SHAPES, code=["12.10", "007", None])


def class_names(raster):
    """As GDAL reads them: it writes them into a virtual copy."""
    copy = raster.with_suffix(".vrt")
    rasterio.shutil.copy(raster, copy, driver="VRT")
    return [category.text for category in ElementTree.parse(copy).iter("Category")]


def test_a_geotiff_has_the_names_colours_and_areas(cli, source, tmp_path):
    raster = tmp_path / "a.tif"
    cli("export", source, "-o", raster)
    names = class_names(raster)
    with rasterio.open(raster) as file:
        assert file.res == (0.5, 0.5)
        values = file.read(1, masked=True)
        colours = file.colormap(1)
    assert values.count() / 4 == sum(COUNTED_M2)
    for crop, area_m2 in zip(CROPS, COUNTED_M2, strict=True):
        value = names.index(crop)
        assert (values == value).sum() / 4 == area_m2
        assert colours[value][:3] == channels(crop_colours(CROPS)[crop])
    table = ElementTree.parse(raster.with_suffix(".vrt")).iter("Row")
    assert {row[1].text: int(row[0].text) for row in table} == {c: names.index(c) for c in CROPS}
    assert not (tmp_path / "a.qml").exists()


def test_a_geotiff_is_the_same_in_tiles(source, tmp_path, monkeypatch):
    whole = export(source, tmp_path / "whole.tif", res_m=1).path
    monkeypatch.setattr(geotiff, "TILE_SIDE", 16)
    tiled = export(source, tmp_path / "tiled.tif", res_m=1).path
    assert np.array_equal(read_raster(whole), read_raster(tiled))


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_res_is_in_true_metres_in_any_crs(source, tmp_path, crs):
    export(source, tmp_path / "a.tif", crs=crs, res_m=0.25)
    assert (read_raster(tmp_path / "a.tif") != 255).sum() / 16 == pytest.approx(12_600, rel=0.01)


def test_a_crop_has_one_value_in_every_month(tmp_path):
    record = {"legend": ["barley", "wheat"]}
    for month, crops in {"may": ["barley", "wheat"], "june": ["bare", "wheat", "apples"]}.items():
        source = write_map(tmp_path / f"{month}.gpkg", crops, record=record)
        assert class_names(export(source, tmp_path / f"{month}.tif").path).index("wheat") == 6


def test_pixels_that_are_too_fine_or_too_coarse(cli, source, tmp_path):
    large = write_map(tmp_path / "large.gpkg", ["wheat"], [plot(0, 0, 2000, 2000)])
    assert "the limit is" in cli.refuses("export", large, "-o", tmp_path / "a.tif", "--res", 0.001)
    assert "smaller --res" in cli.refuses("export", source, "-o", tmp_path / "a.tif", "--res", 9000)
    messages = cli.invoke("export", source, "-o", tmp_path / "a.tif", "--res", 50).stderr
    assert "of 3 parcels get no pixel" in messages


def test_a_kmz_gives_back_the_parcels_and_their_attributes(source, tmp_path):
    parcels = read_parcels(export(source, tmp_path / "a.kmz").path).to_crs(read_parcels(source).crs)
    assert parcels["crop"].tolist() == CROPS
    assert parcels["code"].tolist()[:2] == ["12.10", "007"]
    assert parcels["parcel_id"].tolist() == [1, 2, 3]
    assert shapely.hausdorff_distance(parcels.geometry.to_numpy(), SHAPES).max() < 0.01


def test_a_kmz_is_coloured_and_shows_markup_as_text(tmp_path):
    source = write_map(tmp_path / "in.gpkg", ["wheat", "<b>a\x0bb"])
    with ZipFile(export(source, tmp_path / "a.kmz", title="North & south").path) as archive:
        document = ElementTree.fromstring(archive.read("doc.kml"))[0]
    assert document.findtext("{*}name") == "North & south"
    wheat, odd = document.findall("{*}Placemark")
    style = document.find(f"{{*}}Style[@id='{wheat.findtext('{*}styleUrl')[1:]}']")
    assert style.findtext("{*}PolyStyle/{*}color") == "cc009fe6"  # #e69f00, from blue to red
    for element in (document, odd):
        assert "&lt;b&gt;a b" in element.findtext("{*}description")


def test_text_stays_text_in_a_workbook(tmp_path):
    texts = ["=1+1", "12.10", "#N/A", "a\x0b\r\nb", "_x0041_", " 007 ", CHINESE_NAME]
    source = write_map(tmp_path / "in.gpkg", texts, **{"=heading": 2**62 + 1})
    workbook = openpyxl.load_workbook(export(source, tmp_path / "a.xlsx").path)
    columns = {column[0].value: column for column in workbook["Parcels"].columns}
    assert [unescape(cell.value) for cell in columns["crop"][1:]] == texts
    assert columns["=heading"][1].value == str(2**62 + 1)
    text_cells = [*columns["crop"], *columns["=heading"], *workbook["Areas"]["A"]]
    assert {cell.data_type for cell in text_cells} == {"s"}


def test_a_workbook_has_numbers_dates_positions_and_areas(tmp_path):
    sown = pd.to_datetime(["2022-04-30", None])
    sequence = ["wheat > maize", "maize"]
    source = write_map(tmp_path / "in.gpkg", ["maize"] * 2, sown=sown, sequence=sequence)
    sheets = pd.read_excel(export(source, tmp_path / "a.xlsx").path, None)
    parcels = sheets["Parcels"]
    assert parcels["sown"][0] == datetime.datetime(2022, 4, 30)
    assert pd.isna(parcels["sown"][1])
    points = gpd.GeoSeries.from_xy(parcels["longitude"], parcels["latitude"], crs=4326)
    first = points.to_crs(read_parcels(source).crs)[0]
    assert first.distance(shapely.Point(WEST + 50, NORTH - 50)) < 0.1
    assert sheets["Areas"]["sown_ha"].tolist() == pytest.approx([2, 1], rel=1e-3)
    assert sheets["Areas"]["area_ha"].tolist() == pytest.approx([2, 0], rel=1e-3)


def test_text_too_long_for_a_cell_is_refused(cli, tmp_path):
    source = write_map(tmp_path / "in.gpkg", ["wheat"], remarks=["x" * 40_000])
    assert "'remarks'" in cli.refuses("export", source, "-o", tmp_path / "a.xlsx")


def check_fiboa(path):
    """The rules of fiboa 0.3.0 and Vecorel 0.1.0 for GeoParquet."""
    table = pq.read_table(path)
    schemas = json.loads(table.schema.metadata[b"collection"])["schemas"]
    assert set(table["collection"].to_pylist()) == set(schemas)
    for addresses in schemas.values():
        assert "https://vecorel.org/specification/v0.1.0/schema.yaml" in addresses
        assert "https://fiboa.org/specification/v0.3.0/schema.yaml" in addresses
    assert json.loads(table.schema.metadata[b"geo"])["version"] in ("1.0.0", "1.1.0")

    required = {"id": pa.string(), "collection": pa.string(), "geometry": pa.binary()}
    assert {field.name: field.type for field in table.schema if not field.nullable} == required
    ids = table["id"].to_pylist()
    assert all(ids)
    assert len(set(ids)) == len(ids)
    assert shapely.is_valid(shapely.from_wkb(table["geometry"].to_numpy())).all()
    assert table.schema.field("bbox").type.names == ["xmin", "ymin", "xmax", "ymax"]
    for name, largest in {"metrics:area": 1e9, "metrics:perimeter": 125_000}.items():
        assert table[name].type == pa.float32()
        assert all(0 < value <= largest for value in table[name].drop_null().to_pylist())
    assert not {"category", "schemas", "determination:method"} & set(table.column_names)
    return table


def test_fiboa(cli, tmp_path):
    source = write_map(tmp_path / "in.gpkg", CROPS, SHAPES, {"date": "2022-07-20"})
    cli("export", source, "--fiboa", "--crs", "EPSG:4326", "-o", tmp_path / "farm.parquet")
    table = check_fiboa(tmp_path / "farm.parquet")
    assert table["id"].to_pylist() == ["1", "2", "3"]
    assert table["crop"].to_pylist() == CROPS
    assert table["metrics:area"].to_pylist() == pytest.approx([100, 9600, 3000], rel=1e-3)
    assert table["metrics:perimeter"].to_pylist() == pytest.approx([40, 480, 460], rel=1e-3)
    assert table["determination:datetime"].type == pa.timestamp("ms", "UTC")

    cli("export", tmp_path / "farm.parquet", "--fiboa", "-o", tmp_path / "again.parquet")
    assert check_fiboa(tmp_path / "again.parquet")["id"].equals(table["id"])


def test_fiboa_sets_aside_what_would_break_its_rules(tmp_path):
    columns = {"parcel_id": ["", "b"], "id": [7, 7], "category": ["A", "B"], "bbox": [1, 2]}
    shapes = [plot(0, 0, 70_000, 10), plot(0, 20, 10, 30)]
    source = write_map(tmp_path / "in.gpkg", ["wheat", "rye"], shapes, **columns)
    table = check_fiboa(export(source, tmp_path / "a.parquet", fiboa=True).path)
    assert table["category_in"].to_pylist() == ["A", "B"]
    assert table["id_in"].to_pylist() == [7, 7]
    assert table["metrics:perimeter"].to_pylist() == [None, 40]


def test_a_parcel_with_no_area_stops_only_fiboa(cli, tmp_path):
    line = shapely.Polygon([(WEST, NORTH), (WEST + 5, NORTH), (WEST + 9, NORTH)])
    source = write_map(tmp_path / "in.gpkg", ["wheat", "rye"], [plot(0, 0, 9, 9), line])
    for name in ("a.tif", "a.kmz", "a.xlsx"):
        assert export(source, tmp_path / name).parcels == 2
    message = cli.refuses("export", source, "--fiboa", "-o", tmp_path / "a.parquet")
    assert "parcel 2 has no area" in message
