import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from rasterio.warp import calculate_default_transform, reproject

from tests.builders import UTM, plot, transform, write_raster, write_vector
from uavcrop.accuracy.objects import score_parcels
from uavcrop.parcels import delineate
from uavcrop.parcels.mrs import heterogeneity, mrs_labels
from uavcrop.parcels.tidy import tidy

MRS = ("--method", "mrs", "--mrs-scale", 60)


def fields(rows, cols, side, seed=0):
    """A chequerboard of fields of distinct colours."""
    random = np.random.default_rng(seed)
    colours = (
        40
        + 70 * (np.indices((rows, cols)).sum(axis=0) % 2)
        + random.integers(0, 50, (3, rows, cols))
    )
    pixels = colours.repeat(side, 1).repeat(side, 2)
    shapes = [
        plot(col * side, row * side, (col + 1) * side, (row + 1) * side)
        for row in range(rows)
        for col in range(cols)
    ]
    return np.uint8(pixels + random.integers(0, 6, pixels.shape)), gpd.GeoSeries(shapes, crs=UTM)


def test_heterogeneity_by_hand():
    two_pixels = np.array([2, 6, 0, 0, 1, 2, 10 + 20, 10**2 + 20**2], float)
    assert heterogeneity(two_pixels, 0.1, 0.5) == pytest.approx(
        0.9 * 2 * 5 + 0.1 * (0.5 * 6 * 2**0.5 + 0.5 * 2)
    )


def test_a_larger_scale_merges_more():
    pixels, valid = np.moveaxis(fields(2, 3, 20)[0], 0, -1), np.ones((40, 60), bool)
    counts = [mrs_labels(pixels, valid, scale, 0.1, 0.5).max() for scale in (2, 40, 2000)]
    assert counts[0] > 100 and counts[1:] == [6, 1]


def test_fields_join_across_tiles_without_fusing(cli, tmp_path):
    pixels, truth = fields(1, 5, 380)
    cli(
        "segment",
        write_raster(tmp_path / "a.tif", pixels),
        *MRS[:3],
        200,
        "-o",
        tmp_path / "p.gpkg",
    )
    parcels = gpd.read_file(tmp_path / "p.gpkg")
    assert len(parcels) == 5 and score_parcels(parcels.geometry, truth).detection_rate > 0.99
    assert shapely.coverage_is_valid(parcels.geometry.to_numpy())


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=48 +units=us-ft", "rotated"]
)
def test_any_grid_gives_the_same_parcels(cli, tmp_path, crs):
    pixels, truth = fields(2, 3, 60)
    if crs == "rotated":
        crs, target, width, height = (
            UTM,
            transform() @ Affine.translation(30, -80) @ Affine.rotation(30),
            260,
            260,
        )
    else:
        target, width, height = calculate_default_transform(UTM, crs, 180, 120, *truth.total_bounds)
    warped = np.zeros((3, height, width), np.uint8)
    reproject(
        pixels, warped, src_transform=transform(), src_crs=UTM, dst_transform=target, dst_crs=crs
    )
    cli(
        "segment",
        write_raster(tmp_path / "a.tif", warped, crs=crs, transform=target, nodata=0),
        *MRS,
        "-o",
        tmp_path / "p.gpkg",
    )
    parcels = gpd.read_file(tmp_path / "p.gpkg")
    assert parcels["area_m2"].tolist() == pytest.approx([3600] * 6, rel=0.04)
    assert score_parcels(parcels.geometry, truth).f1 == 1


def test_a_mask_restricts_parcels_and_spares_empty_tiles(cli, tmp_path, monkeypatch):
    pixels, _ = fields(1, 20, 100)
    mask = np.zeros(pixels.shape[1:], np.uint8)
    mask[:, :150] = 1
    calls = []
    monkeypatch.setattr(
        delineate, "mrs_labels", lambda *arguments: calls.append(1) or mrs_labels(*arguments)
    )
    result = cli(
        "segment",
        write_raster(tmp_path / "a.tif", pixels),
        "--mask",
        write_raster(tmp_path / "m.tif", mask),
        *MRS,
        "-o",
        tmp_path / "p.shp",
    )
    assert (len(calls), result["parcels"], result["area_ha"]) == (
        1,
        2,
        pytest.approx(1.5, rel=0.01),
    )


@pytest.mark.parametrize(("min_width", "parcels"), [(16, 1), (4, 10)])
def test_the_minimum_width_decides_whether_strips_are_one_field(min_width, parcels):
    strips = np.repeat(np.arange(1, 11), 8)[:, None] * np.ones((1, 200), np.int32)
    labels, _ = tidy(strips, np.ones(11), np.ones(strips.shape, bool), 300, min_width)
    assert len(np.unique(labels)) == parcels and labels.all()


def test_a_sweep_and_assess_agree(cli, tmp_path):
    pixels, truth = fields(2, 3, 40)
    image, reference = (
        write_raster(tmp_path / "a.tif", pixels),
        write_vector(tmp_path / "truth.gpkg", truth),
    )
    result = cli(
        "sweep",
        image,
        "--truth",
        reference,
        "--method",
        "mrs",
        "--vary",
        "mrs-scale=60,5000",
        "-o",
        tmp_path / "s.csv",
    )
    assert (result["best"]["mrs_scale"], pd.read_csv(tmp_path / "s.csv")["f1"].tolist()) == (
        60,
        [1, 0],
    )
    cli("segment", image, *MRS, "-o", tmp_path / "p.gpkg")
    assert cli("assess", tmp_path / "p.gpkg", "--truth", reference)[
        "detection_rate"
    ] == pytest.approx(result["best"]["detection_rate"])


@pytest.mark.parametrize(
    ("pixel_m", "side", "expected"),
    [
        (0.02, 30_000, 0.25),
        (0.07, 11_000, 0.25),
        (2.0, 5000, 2.0),
        (1.0, 1024, 1.0),
        (0.02, 1500, 0.1),
    ],
)
def test_the_working_resolution_shows_fields(pixel_m, side, expected):
    from pyproj import CRS

    assert delineate.working_resolution(
        delineate.Grid(CRS(UTM), transform(pixel_m), side, side)
    ) == pytest.approx(expected)


def test_the_real_trial_from_image_to_shapefile(cli, data, tmp_path):
    folder = data / "uav-crops"
    plots = gpd.read_file(folder / "plots.geojson")
    plots[plots["fold"] != 2].to_file(tmp_path / "samples.gpkg")
    cli("segment", folder / "ortho.tif", "-o", tmp_path / "p.gpkg")
    cli(
        "features",
        folder / "ortho.tif",
        "--parcels",
        tmp_path / "p.gpkg",
        "-o",
        tmp_path / "t.parquet",
    )
    cli(
        "classify",
        tmp_path / "t.parquet",
        "--samples",
        tmp_path / "samples.gpkg",
        "--label",
        "name",
        "-o",
        tmp_path / "c.gpkg",
    )
    cli("export", tmp_path / "c.gpkg", "-o", tmp_path / "c.shp")
    assert score_parcels(gpd.read_file(tmp_path / "c.shp").geometry, plots.geometry).matched >= 60
    plots[plots["fold"] == 2].to_file(tmp_path / "unseen.gpkg")
    assert (
        cli("assess", tmp_path / "c.shp", "--truth", tmp_path / "unseen.gpkg", "--label", "name")[
            "overall_accuracy"
        ]
        > 0.5
    )
