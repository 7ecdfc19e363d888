"""Index maps, thermal bands, cubes, masked mosaics and copies that other programs saved."""

import numpy as np
import pandas as pd
import pytest
from affine import Affine
from pyproj import CRS

from tests.builders import FIVE, NORTH, UTM, WEST, plot, write_raster, write_vector

RGB = ("red", "green", "blue")
IS_PLANT = np.tile(np.isin(np.arange(48) % 8, (3, 4)), (40, 1))
LEAVES = np.array([0.03, 0.08, 0.04, 0.24, 0.5])
SOIL = np.array([0.09, 0.13, 0.17, 0.2, 0.25])


def rows_of(plant, soil, noise=0.02):
    plant, soil = (np.reshape(values, (-1, 1, 1)) for values in (plant, soil))
    values = np.where(IS_PLANT, plant, soil)
    return np.float32(values * np.random.default_rng(0).normal(1, noise, values.shape))


@pytest.fixture
def measure(cli, tmp_path):
    def run(image, *options, cell=1):
        parcels = write_vector(tmp_path / "p.gpkg", [plot(0, 0, 48 * cell, 40 * cell)])
        table = tmp_path / "t.parquet"
        cli("features", image, "--parcels", parcels, "-o", table, "--overwrite", *options)
        return pd.read_parquet(table).drop(columns="geometry").iloc[0]

    return run


@pytest.mark.parametrize(
    ("name", "described", "options"),
    [
        ("farm_index_ndvi.tif", None, []),
        ("ndvi20220610_sr_temp.tif", None, []),
        ("a.tif", ["NDVI"], []),
        ("a.tif", None, ["--bands", "ndvi"]),
    ],
)
def test_an_index_map_is_measured_on_its_own(measure, tmp_path, name, described, options):
    row = measure(write_raster(tmp_path / name, rows_of(0.8, 0.2), described), *options)
    assert list(row[["ndvi", "extra_ndvi_p50"]]) == pytest.approx([0.35, 0.2], abs=0.01)


def test_a_scaled_index_map_needs_its_scale(cli, measure, tmp_path):
    image = write_raster(tmp_path / "ndre.tif", np.int16(rows_of(8000, 2000)))
    assert measure(image, "--scale", 10000)["ndre"] == pytest.approx(0.35, abs=0.01)
    with pytest.raises(AssertionError, match="--scale"):
        measure(image)


def test_temperatures_are_in_celsius_alone_in_a_mosaic_and_over_the_plants(measure, tmp_path):
    kelvin = rows_of(298.15, 318.15, noise=0.0005)
    alone = measure(write_raster(tmp_path / "thermal.tif", kelvin))
    assert alone["extra_temperature_mean"] == pytest.approx(40, abs=0.1)

    bands = np.concatenate([rows_of(LEAVES, SOIL), kelvin])
    mosaic = write_raster(tmp_path / "altum.tif", bands, [*FIVE, "LWIR"])
    row = measure(mosaic, "--extra", f"temperature={mosaic}", "--plants-only")
    columns = ["extra_temperature_mean", "extra_temperature_plants_mean"]
    assert list(row[columns]) == pytest.approx([40, 25], abs=0.1)


def test_a_cube_gives_the_bands_nearest_to_the_usual_ones(measure, tmp_path):
    centres = np.arange(395, 1010, 6)  # 665 and 671 lie as near to 668
    cube = write_raster(
        tmp_path / "cube.dat", rows_of(centres / 2000, centres / 2000, 0), driver="ENVI"
    )
    cube.with_suffix(".dat.aux.xml").unlink(missing_ok=True)
    with cube.with_suffix(".hdr").open("a") as header:
        header.write(f"wavelength = {{{', '.join(map(str, centres))}}}\n")
    assert measure(cube, "--only", "rvi")["rvi"] == pytest.approx(839 / 665)


def test_copies_of_a_picture_give_its_features(measure, tmp_path):
    colours = np.random.default_rng(0).integers(40, 220, (3, 40, 48), np.uint8)
    expected = measure(write_raster(tmp_path / "bytes.tif", colours, RGB))
    south_up = Affine(1, 0, WEST, 0, 1, NORTH - 40)
    (tmp_path / "plain.prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"))
    copies = [
        write_raster(tmp_path / "floats.tif", np.float32(colours), RGB),
        write_raster(tmp_path / "shares.tif", np.float32(colours / 255), RGB),
        write_raster(tmp_path / "south.tif", colours[:, ::-1], RGB, transform=south_up),
        write_raster(tmp_path / "plain.tif", colours, RGB, crs=None),
    ]
    for copy in copies:
        pd.testing.assert_series_equal(measure(copy), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("sensor", "order"),
    [
        ("rededge-mx", [0, 1, 2, 4, 3]),
        ("rededge-mx", [2, 1, 0, 4, 3]),
        ("p4-multispectral", [2, 1, 0, 4, 3]),
        ("mavic-3m", [1, 2, 3, 4]),
        ("mavic-3m", [2, 1, 4, 3]),
    ],
)
def test_a_sensor_tells_its_own_order_from_opendronemaps(measure, tmp_path, sensor, order):
    image = write_raster(tmp_path / "a.tif", rows_of(LEAVES, SOIL)[order])
    ndvi = 0.25 * 0.46 / 0.54 + 0.75 * 0.08 / 0.42
    assert measure(image, "--sensor", sensor)["ndvi"] == pytest.approx(ndvi, abs=0.01)


@pytest.mark.parametrize("blank", [0, np.nan])
def test_soil_that_was_masked_out_still_counts_for_cover(measure, tmp_path, blank):
    row = measure(write_raster(tmp_path / "a.tif", rows_of(LEAVES, [blank] * 5), FIVE))
    assert list(row[["cover", "seen_share", "ndvi"]]) == pytest.approx([0.25, 1, 0.85], abs=0.01)


@pytest.mark.parametrize(("row", "cover"), [((85, 70, 50), 0.25), ((160, 135, 105), 0)])
def test_dark_rows_on_dry_soil_are_plants_and_furrows_are_not(measure, tmp_path, row, cover):
    colours = np.uint8(rows_of(row, (195, 165, 130)))
    image = write_raster(tmp_path / "a.tif", colours, RGB, cell=0.25)
    assert measure(image, "--tile-size", 16, cell=0.25)["cover"] == pytest.approx(cover, abs=0.01)


def test_grass_in_haze_is_no_second_kind_of_soil(measure, tmp_path):
    colours = np.uint8(rows_of((99, 113, 95), (171, 156, 139), noise=0.005))
    image = write_raster(tmp_path / "a.tif", colours, RGB)
    assert measure(image)["cover"] == pytest.approx(0.25, abs=0.01)
