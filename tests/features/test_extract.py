import numpy as np
import pandas as pd
import pytest
import rasterio

from tests.builders import FIVE, plot, read_raster, reflectance, write_raster, write_vector
from uavcrop.vocabulary.indices import vegetation_index

SIX = ("blue", "green", "red", "rededge", "rededge2", "nir")


@pytest.fixture
def table(cli, tmp_path):
    def make(shapes, *options, values=None, names=FIVE, crs="EPSG:32648", **columns):
        image = write_raster(tmp_path / "a.tif", reflectance() if values is None else values, names)
        parcels = write_vector(tmp_path / "p.gpkg", shapes, crs, **columns)
        cli(
            "features",
            image,
            "--parcels",
            parcels,
            "-o",
            tmp_path / "t.parquet",
            "--overwrite",
            *options,
        )
        return pd.read_parquet(tmp_path / "t.parquet").drop(columns="geometry")

    return make


def test_indices_worked_by_hand():
    bands = {
        name: np.float32([value])
        for name, value in zip(FIVE, (0.04, 0.08, 0.1, 0.3, 0.5), strict=True)
    }
    expected = {
        "ndvi": 0.4 / 0.6,
        "evi": 1 / 1.8,
        "ndre": 0.25,
        "savi": 0.6 / 1.1,
        "msavi": (2 - 0.8**0.5) / 2,
        "gndvi": 0.42 / 0.58,
        "rvi": 5,
        "sr": 5,
        "bndvi": 0.46 / 0.54,
        "dvi": 0.4,
        "mnli": 0.225 / 0.85,
        "exg": 0.02 / 0.22,
        "ngrdi": -1 / 9,
        "vari": -1 / 7,
    }
    assert {name: vegetation_index(name, bands)[0] for name in expected} == pytest.approx(
        expected, abs=1e-6
    )


def test_the_table_holds_the_means_of_the_59_band_stack(table, tmp_path):
    values = reflectance()[[0, 1, 2, 3, 3, 4]]
    values[:, 5:8, 5:8] = np.nan
    rows = table([plot(2, 3, 30, 20)], "--stack", tmp_path / "s.tif", values=values, names=SIX)
    row = rows.iloc[0]
    with rasterio.open(tmp_path / "s.tif") as stack:
        inside = dict(zip(stack.descriptions, stack.read()[:, 3:20, 2:30], strict=True))
    assert len(inside) == 59
    assert dict(row[list(inside)]) == pytest.approx(
        {name: np.nanmean(band) for name, band in inside.items()}, rel=1e-4, abs=1e-6
    )
    assert row["ndvi_sd"] == pytest.approx(np.nanstd(inside["ndvi"]), rel=1e-4)


@pytest.mark.parametrize("window", [3, 7])
def test_tiles_and_workers_change_nothing(table, tmp_path, window):
    shapes = [plot(0, 0, 48, 17), plot(3, 17, 31, 40).buffer(-2)]
    whole = table(shapes, "--window", window, "--workers", 1, "--stack", tmp_path / "whole.tif")
    tiled = table(
        shapes,
        "--window",
        window,
        "--tile-size",
        11,
        "--workers",
        3,
        "--stack",
        tmp_path / "tiled.tif",
    )
    pd.testing.assert_frame_equal(tiled, whole, rtol=1e-6)
    np.testing.assert_array_equal(
        *(read_raster(tmp_path / name, None) for name in ("whole.tif", "tiled.tif"))
    )


def test_overlapping_tiny_and_outside_parcels(table):
    alone = table([plot(0, 0, 20, 20)])
    rows = table(
        [
            plot(0, 0, 20, 20),
            plot(5, 5, 25, 25),
            plot(30.1, 30.1, 30.3, 30.3),
            plot(900, 0, 910, 10),
        ],
        crs="EPSG:4326",
    )
    red, nir = reflectance()[[2, 4], 30, 30]
    assert rows["ndvi"].tolist()[::2] == pytest.approx(
        [alone["ndvi"][0], (nir - red) / (nir + red)]
    )
    assert np.isnan(rows["ndvi"][3])


def test_a_parcel_may_have_holes_and_several_parts(table):
    values = np.full((5, 40, 48), 0.1, np.float32)
    values[4, 5:15, 5:15] = 0.9
    values[4, :, 30:] = 0.3
    ring = plot(0, 0, 20, 20).difference(plot(5, 5, 15, 15))
    rows = table([ring, ring.union(plot(30, 0, 40, 30))], "--only", "ndvi", values=values)
    assert rows["ndvi"].tolist() == pytest.approx([0, 0.25])


def test_a_margin_drops_edges_but_no_narrow_plot(table):
    values = np.full((5, 40, 48), 0.1, np.float32)
    values[4, 3:17, 3:17] = 0.5
    rows = table(
        [plot(0, 0, 20, 20), plot(30, 0, 32, 40)], "--margin", 3, "--only", "ndvi", values=values
    )
    assert list(rows) == ["parcel_id", "area_m2", "seen_share", "ndvi"]
    assert rows["ndvi"].tolist() == pytest.approx([2 / 3, 0])


def test_extras_join_and_attributes_never_become_features(table, tmp_path):
    height = write_raster(tmp_path / "h.tif", np.full((10, 12), 1.5, np.float32), cell=4)
    rows = table([plot(0, 0, 20, 20)], "--extra", f"height={height}", ndvi=[9.0], owner=["李"])
    row = rows.iloc[0]
    assert (row["extra_height_mean"], row["ndvi_in"], row["owner"]) == (1.5, 9.0, "李")


def test_negative_reflectance_does_not_explode_ratios(table):
    values = reflectance()
    values[2, ::2] = -1e-5
    assert table([plot(0, 0, 40, 40)], values=values)["rvi"][0] < 100


def test_rgb_gets_visible_indices(table):
    rows = table([plot(0, 0, 20, 20)], values=np.uint8(reflectance()[:3] * 255), names=None)
    assert {"exg", "vari", "green_ent"} <= set(rows) and "ndvi" not in rows


def test_like_copies_the_settings(table, tmp_path):
    first = table([plot(0, 0, 20, 20)], "--range", 0, 0.5, "--levels", 16, "--window", 5)
    (tmp_path / "t.parquet").rename(tmp_path / "first.parquet")
    pd.testing.assert_frame_equal(
        table([plot(0, 0, 20, 20)], "--like", tmp_path / "first.parquet"), first
    )


def test_seen_share_leaves_out_gaps_and_land_beyond_the_image_but_not_specks(table):
    values = reflectance(40, 48)
    values[:, 18:40, 0:20] = np.nan
    values[:, 5:8, 30:33] = np.nan
    half_in_a_gap = plot(10, 20, 30, 35)
    with_a_speck = plot(25, 0, 40, 15)
    mostly_beyond = plot(38, 0, 78, 10)
    shapes = [half_in_a_gap, with_a_speck, mostly_beyond, plot(60, 20, 70, 30)]
    for options in ([], ["--tile-size", 16]):
        shares = table(shapes, *options, values=values)["seen_share"]
        assert shares.tolist() == pytest.approx([0.5, 1, 0.25, 0])
