import json
import shutil

import laspy
import numpy as np
import pytest
import rasterio
from pyproj import Transformer

from benchmarks.ground import measure_errors
from tests.builders import (
    NORTH,
    UTM,
    WEST,
    crop_field,
    hills,
    in_field,
    read_raster,
    slope,
    terraces,
    write_cloud,
    write_raster,
)
from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.points import clean
from uavcrop.canopy.points.density import default_resolution


def top(path):
    return np.nanpercentile(in_field(path), 90)


@pytest.fixture
def run(cli, tmp_path):
    def chm(points, *options, name="a", **cloud):
        source = write_cloud(tmp_path / f"{name}.laz", *points, **cloud)
        return cli("chm", source, "-o", tmp_path / f"{name}.tif", *options)

    return chm


@pytest.mark.parametrize("ground", [slope, terraces])
@pytest.mark.parametrize("height", [0.2, 0.3, 1.0, 2.5])
def test_canopy_tops_are_within_five_centimetres(run, ground, height):
    path = run(crop_field(height, ground, density=100))["path"]
    assert top(path) == pytest.approx(height, abs=0.05)
    assert (in_field(path, bare=True) > 0.1).mean() < 0.01
    assert np.nanmin(read_raster(path)) >= 0


@pytest.mark.parametrize("res", [0.07, 0.5])
def test_noise_does_not_lift_bare_ground(run, res):
    result = run(crop_field(0, noise=0.05), "--res", res)
    assert result["noise_m"] == pytest.approx(0.05, abs=0.01)
    assert (read_raster(result["path"]) > 0.1).mean() < 0.03


@pytest.mark.parametrize("height", [0.3, 2.0])
def test_a_closed_canopy_is_bridged_and_reported(run, tmp_path, height):
    result = run(crop_field(height, gaps=0, density=100), "--distance-out", tmp_path / "d.tif")
    assert top(result["path"]) == pytest.approx(height, abs=0.05)
    assert result["ground_seen"] == pytest.approx(1 - 24 * 14 / 1200, abs=0.03)
    assert in_field(tmp_path / "d.tif").max() == pytest.approx(7, abs=0.6)


def test_a_bare_flight_is_reused_at_another_height(run, tmp_path):
    run(crop_field(0, hills, seed=1), "--dtm-out", tmp_path / "dtm.tif", name="bare")
    x, y, z = crop_field(1.0, hills, gaps=0)
    result = run((x, y, z + 31.4), "--dtm", tmp_path / "dtm.tif")
    assert result["offset_m"] == pytest.approx(31.4, abs=0.01)
    assert top(result["path"]) == pytest.approx(1.0, abs=0.05)


def test_a_dsm_loses_its_offset_even_when_crops_cover_most_of_it(cli, tmp_path):
    ground = slope(*np.indices((100, 100))).astype(np.float32)
    crop = np.pad(np.full((90, 90), 0.8, np.float32), 5)
    dsm = write_raster(tmp_path / "dsm.tif", ground + crop - 2)
    dtm = write_raster(tmp_path / "dtm.tif", ground)
    result = cli("chm", "--dsm", dsm, "--dtm", dtm, "-o", tmp_path / "c.tif")
    assert result["offset_m"] == pytest.approx(-2, abs=1e-3)
    np.testing.assert_allclose(read_raster(tmp_path / "c.tif"), crop, atol=1e-3)


def test_strays_near_and_far_are_classed_and_leave_the_grid_alone(run, tmp_path):
    x, y, z = crop_field(1.0)
    z[:20] += np.r_[np.linspace(-40, -2, 10), np.linspace(5, 90, 10)]
    x[20] += 5000
    result = run((x, y, z), "--ground-out", tmp_path / "g.laz")
    assert read_raster(result["path"]).shape == pytest.approx((300, 400), abs=2)
    assert np.nanmax(read_raster(result["path"])) < 1.15
    classed = laspy.read(tmp_path / "g.laz")
    np.testing.assert_allclose(classed.z, z, atol=1e-3)
    strays, others = np.split(np.array(classed.classification), [21])
    above = (z - slope(x, y))[21:]
    assert (strays == 7).all()
    assert (others == 7).sum() < 5
    assert (others[above < 0.05] == 2).mean() > 0.99
    assert (others[above > 0.3] == 1).all()


@pytest.mark.parametrize("surface", ["highest", "tin"])
def test_order_files_and_tiles_do_not_change_the_result(cli, run, tmp_path, monkeypatch, surface):
    x, y, z = crop_field(0.8, hills, density=70)
    options = ["--surface", surface, "--res", 0.2]
    whole = read_raster(run((x, y, z), *options)["path"])
    blocks = tmp_path / "lidars" / "terra_las"
    for number, part in enumerate(np.array_split(np.argsort(x), 3)):
        write_cloud(blocks / f"cloud{number}.las", x[part], y[part], z[part])
    monkeypatch.setattr(clean, "TILE_POINTS", 8000)
    cli("chm", tmp_path / "lidars", *options, "-o", tmp_path / "tiled.tif")
    assert (np.abs(read_raster(tmp_path / "tiled.tif") - whole) > 0.005).mean() < 1e-3
    assert top(tmp_path / "tiled.tif") == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=48 +units=ft"])
def test_degrees_feet_and_mercator_give_metres(run, crs):
    x, y, z = crop_field(1.0, density=70)
    to_crs = Transformer.from_crs(UTM, crs, always_xy=True)
    east, north = to_crs.transform(x + WEST, y + NORTH - 100)
    points = east - east[0], north - north[0], z / (0.3048 if "ft" in crs else 1)
    scale = 1e-9 if "4326" in crs else 0.001
    result = run(points, crs=crs, origin=(east[0], north[0]), scale=scale)
    assert result["density"] == pytest.approx(70, rel=0.15)
    assert np.nanpercentile(read_raster(result["path"]), 97) == pytest.approx(1.0, abs=0.05)


def test_the_producers_ground_class_is_used(run):
    x, y, z = crop_field(0.5, density=70)
    result = run((x, y, z), classes=np.where(z - slope(x, y) < 0.1, 2, 1))
    assert result["ground"] == "classified"
    assert top(result["path"]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_a_short_cloud_is_an_error(cli, tmp_path, suffix):
    path = write_cloud(tmp_path / f"a{suffix}", *crop_field(1, density=100))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "cut short" in cli.refuses("chm", path, "-o", tmp_path / "c.tif")
    assert list(tmp_path.iterdir()) == [path]


def test_a_huge_grid_is_refused(cli, tmp_path):
    path = write_cloud(tmp_path / "a.las", *crop_field(1, density=5))
    assert "limit" in cli.refuses("chm", path, "--res", 0.0001, "-o", tmp_path / "c.tif")


def test_without_pdal_the_option_says_how_to_get_it(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    message = cli.refuses("chm", "a.las", "--ground", "pdal", "-o", tmp_path / "c.tif")
    assert "conda-forge" in message


@pytest.mark.skipif(not shutil.which("pdal"), reason="The pdal program is not on PATH.")
def test_pdal_classes_the_ground(run, tmp_path):
    points = crop_field(2.5, density=30)
    assert top(run(points, "--ground", "pdal")["path"]) == pytest.approx(2.5, abs=0.08)
    first_thousand = {
        "type": "filters.assign",
        "value": "Classification = 2 WHERE Intensity < 1000",
    }
    pipeline = tmp_path / "p.json"
    pipeline.write_text(json.dumps({"pipeline": ["in.las", first_thousand, "out.las"]}))
    options = ["--ground", "pdal", "--pipeline", pipeline, "--ground-out", tmp_path / "g.las"]
    run(points, *options, name="b")
    assert np.flatnonzero(laspy.read(tmp_path / "g.las").classification == 2).max() == 999


def test_a_bridge_continues_a_slope():
    plane = slope(*np.indices((200, 170))) - 1300
    holed = plane.copy()
    holed[23:171, 31:140] = np.nan
    np.testing.assert_allclose(fill_voids(holed), plane, atol=0.02)


def test_the_papers_density_gives_its_cell_size():
    assert default_resolution(540) == 0.07


def test_ground_on_public_clouds(data, tmp_path):
    samples = (data / "isprs-ground").glob("*.laz")
    assert np.mean([measure_errors(path, "find", tmp_path).total for path in samples]) < 0.043
    farmland = measure_errors(data / "lidar-farmland" / "ign_farmland.laz", "find", tmp_path)
    assert farmland.ground_lost < 0.002
    assert farmland.taken_for_ground < 0.3


def test_public_las_formats(cli, data, tmp_path):
    without_usable_crs = ("extra", "simple.las", "simple.laz", "simple1", "vegetation")
    in_metres = ("fullwave", "simple1_3", "simple1_4")
    outside_its_zone = "simple1_3.las"
    terrain = tmp_path / "d.tif"
    classed = tmp_path / "g.laz"
    outputs = ["-o", tmp_path / "c.tif", "--dtm-out", terrain, "--ground-out", classed]
    for path in sorted((data / "las-formats").iterdir()):
        arguments = ["chm", path, *outputs, "--overwrite"]
        if path.name.startswith(without_usable_crs):
            assert "--crs" in cli.refuses(*arguments), path.name
            arguments += ["--crs", "EPSG:32632" if path.name == outside_its_zone else "EPSG:2992"]
        cli(*arguments)

        source = laspy.read(path)
        assert len(laspy.read(classed)) == len(source)
        heights = np.asarray(source.z) * (1 if path.name.startswith(in_metres) else 0.3048)
        with rasterio.open(terrain) as dtm:
            assert heights.min() - 1 < np.nanmedian(dtm.read()) < heights.max(), path.name
            is_in_own_crs = dtm.bounds.left < np.median(source.x) < dtm.bounds.right
        assert is_in_own_crs == (path.name != outside_its_zone)
