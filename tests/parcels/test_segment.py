import subprocess
import sys
from unittest.mock import Mock

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from pyproj import CRS
from rasterio.warp import calculate_default_transform, reproject

from tests.builders import UTM, transform, write_raster, write_vector
from tests.parcels.fields import chequerboard
from uavcrop.accuracy.objects import score_parcels
from uavcrop.geo.grid import Grid
from uavcrop.parcels import mrs
from uavcrop.parcels.job import working_resolution
from uavcrop.parcels.mrs import heterogeneity, mrs_labels
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.protocol import Labelling
from uavcrop.parcels.segmenters import segmenter_for
from uavcrop.parcels.sieve import sieve
from uavcrop.runtime.options import options_of

MRS = ("--method", "mrs", "--mrs-scale", 60)


def test_every_method_and_preset_has_a_segmenter():
    choices = {option.name: option.choices for option in options_of(SegmentOptions)}
    for method in choices["method"]:
        for preset in choices["preset"]:
            segmenter = segmenter_for(SegmentOptions(method, preset=preset))
            assert set(segmenter.own_options) <= choices.keys()


def test_only_networks_import_torch():
    code = (
        "import sys, uavcrop.farmland.finders, uavcrop.parcels.segment as segment;"
        "segment.check_weights(segment.SegmentOptions('mrs'));"
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_heterogeneity_by_hand():
    two_pixels = np.array([2, 6, 0, 0, 1, 2, 10 + 20, 10**2 + 20**2], float)
    expected = 0.9 * 2 * 5 + 0.1 * (0.5 * 6 * 2**0.5 + 0.5 * 2)
    assert heterogeneity(two_pixels, 0.1, 0.5) == pytest.approx(expected)


@pytest.mark.parametrize(("scale", "regions"), [(2, range(101, 2401)), (40, [6]), (2000, [1])])
def test_a_larger_scale_merges_more(scale, regions):
    pixels, _ = chequerboard(2, 3, 20)
    labels = mrs_labels(np.moveaxis(pixels, 0, -1), np.ones((40, 60), bool), scale, 0.1, 0.5)
    assert labels.max() in regions


def test_fields_join_across_tiles_without_fusing(cli, tmp_path):
    pixels, truth = chequerboard(1, 5, 380)
    image = write_raster(tmp_path / "a.tif", pixels)
    cli("segment", image, "--method", "mrs", "-o", tmp_path / "p.gpkg")
    parcels = gpd.read_file(tmp_path / "p.gpkg")
    assert len(parcels) == 5
    assert score_parcels(parcels.geometry, truth).detection_rate > 0.99
    assert shapely.coverage_is_valid(parcels.geometry.to_numpy())


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=48 +units=us-ft", "rotated"]
)
def test_any_grid_gives_the_same_parcels(cli, tmp_path, crs):
    pixels, truth = chequerboard(2, 3, 60)
    if crs == "rotated":
        crs = UTM
        target = transform() @ Affine.translation(30, -80) @ Affine.rotation(30)
        width = height = 260
    else:
        target, width, height = calculate_default_transform(UTM, crs, 180, 120, *truth.total_bounds)
    warped = np.zeros((3, height, width), np.uint8)
    reproject(
        pixels, warped, src_transform=transform(), src_crs=UTM, dst_transform=target, dst_crs=crs
    )
    image = write_raster(tmp_path / "a.tif", warped, crs=crs, transform=target, nodata=0)
    cli("segment", image, *MRS, "-o", tmp_path / "p.gpkg")
    parcels = gpd.read_file(tmp_path / "p.gpkg")
    assert parcels["area_m2"].tolist() == pytest.approx([3600] * 6, rel=0.04)
    assert score_parcels(parcels.geometry, truth).f1 == 1


def test_a_mask_restricts_parcels_and_spares_empty_tiles(cli, tmp_path, monkeypatch):
    pixels, _ = chequerboard(1, 20, 100)
    farmland = np.zeros(pixels.shape[1:], np.uint8)
    farmland[:, :150] = 1
    image = write_raster(tmp_path / "a.tif", pixels)
    mask = write_raster(tmp_path / "m.tif", farmland)
    counted = Mock(wraps=mrs_labels)
    monkeypatch.setattr(mrs, "mrs_labels", counted)
    result = cli("segment", image, "--mask", mask, *MRS, "-o", tmp_path / "p.shp")
    assert counted.call_count == 1
    assert result["parcels"] == 2
    assert result["area_ha"] == pytest.approx(1.5, rel=0.01)


@pytest.mark.parametrize(("min_width", "parcels"), [(16, 1), (4, 10)])
def test_the_minimum_width_decides_whether_strips_are_one_field(min_width, parcels):
    strips = np.repeat(np.arange(1, 11), 8)[:, None] * np.ones((1, 200), np.int32)
    raw = Labelling.of_any_land(strips, np.ones(11))
    labels = sieve(raw, np.ones(strips.shape, bool), 300, min_width).labels
    assert len(np.unique(labels)) == parcels
    assert labels.all()


@pytest.mark.parametrize("between", [0, 2])
@pytest.mark.parametrize(("farmland", "stays_open"), [(np.nan, False), (0.9, False), (0.1, True)])
def test_seams_and_slivers_join_their_fields_but_tracks_and_banks_do_not(
    between, farmland, stays_open
):
    labels = np.ones((100, 100), np.int32)
    labels[:, 47:53] = between
    raw = Labelling(labels, np.ones(3), np.array([farmland, 0.9, farmland]))
    sieved = sieve(raw, np.ones(labels.shape, bool), 300, 16)
    assert np.bincount(sieved.labels.ravel())[0] == (600 if stays_open else 0)
    assert sieved.farmland[sieved.labels[0, [0, -1]]] == pytest.approx([0.9, 0.9])


def test_a_sweep_and_assess_agree(cli, tmp_path):
    pixels, truth = chequerboard(2, 3, 40)
    image = write_raster(tmp_path / "a.tif", pixels)
    reference = write_vector(tmp_path / "truth.gpkg", truth)
    sweep = ["sweep", image, "--truth", reference, "--method", "mrs", "-o", tmp_path / "s.csv"]
    assert "mrs-shape" in cli.refuses(*sweep, "--vary", "points-per-side=8,16")
    best = cli(*sweep, "--vary", "mrs-scale=60,5000")["best"]
    assert best["mrs_scale"] == 60
    assert pd.read_csv(tmp_path / "s.csv")["f1"].tolist() == [1, 0]

    cli("segment", image, *MRS, "-o", tmp_path / "p.gpkg")
    scores = cli("assess", tmp_path / "p.gpkg", "--truth", reference)
    assert scores["detection_rate"] == pytest.approx(best["detection_rate"])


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
    grid = Grid(CRS(UTM), transform(pixel_m), side, side)
    assert working_resolution(grid) == pytest.approx(expected)


def test_the_real_trial_from_image_to_shapefile(cli, data, tmp_path, monkeypatch):
    image = data / "uav-crops" / "ortho.tif"
    plots = gpd.read_file(data / "uav-crops" / "plots.geojson")
    monkeypatch.chdir(tmp_path)
    plots[plots["fold"] != 2].to_file("samples.gpkg")
    plots[plots["fold"] == 2].to_file("unseen.gpkg")

    cli("segment", image, "-o", "p.gpkg")
    cli("features", image, "--parcels", "p.gpkg", "-o", "t.parquet")
    cli("classify", "t.parquet", "--samples", "samples.gpkg", "--label", "name", "-o", "c.gpkg")
    cli("export", "c.gpkg", "-o", "c.shp")

    assert score_parcels(gpd.read_file("c.shp").geometry, plots.geometry).matched >= 60
    scores = cli("assess", "c.shp", "--truth", "unseen.gpkg", "--label", "name")
    assert scores["overall_accuracy"] > 0.5
