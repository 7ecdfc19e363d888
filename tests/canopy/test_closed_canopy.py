"""What counts as soil in a cloud, and what happens where none shows."""

from dataclasses import replace

import laspy
import numpy as np
import pytest

from tests.builders import read_raster
from tests.canopy.laser import (
    Field,
    benches,
    cells_of,
    everywhere,
    incline,
    scan,
    write_flight,
    write_layers,
    write_mosaic,
)
from uavcrop.canopy.chm import chm
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.points import clean
from uavcrop.canopy.result import NoGroundError


@pytest.fixture
def measure(tmp_path):
    def heights(points, options=ChmOptions(), fields=None, **keywords):
        cloud = write_flight(tmp_path / "cloud.las", points, **(fields or {}))
        return chm(cloud, tmp_path / "chm.tif", options, overwrite=True, **keywords)

    return heights


def mesa(x, y):
    return 900 + 1.4 * MESA.holds(x, y)


MESA = Field(9, 6, 27, 18, 0)


@pytest.mark.parametrize("density", [4, 20, 64])
@pytest.mark.parametrize(("height_m", "depth_m"), [(2.4, 0.04), (1.8, 0.2), (0.6, 0.05)])
def test_a_cloud_of_canopy_alone_asks_for_a_terrain(measure, height_m, depth_m, density):
    with pytest.raises(NoGroundError, match="--dtm"):
        measure(scan([everywhere(height_m, depth_m=depth_m)], density=density))


@pytest.mark.parametrize("density", [20, 64])
@pytest.mark.parametrize("rise", [0.03, -0.05])
@pytest.mark.parametrize("height_m", [0.4, 2.0])
def test_a_closed_crop_that_runs_off_the_edge_is_no_terrace(measure, height_m, rise, density):
    crop = Field(12, 0, 36, 24, height_m)
    result = measure(scan([crop], lambda x, y: 900 + rise * x, density))
    assert crop.top_in(result.path) == pytest.approx(height_m, abs=0.07)
    assert result.ground_seen == pytest.approx(1 / 3, abs=0.04)


def test_one_track_shows_the_soil(measure):
    crops = [Field(0, 0, 36, 11, 1.9), Field(0, 13, 36, 24, 1.1)]
    result = measure(scan(crops))
    assert [crop.top_in(result.path) for crop in crops] == pytest.approx([1.9, 1.1], abs=0.07)


@pytest.mark.parametrize(("gaps", "density"), [(0.015, 64), (0.05, 20), (0.15, 4)])
@pytest.mark.parametrize("height_m", [0.5, 2.0])
def test_a_few_gaps_show_the_soil(measure, height_m, gaps, density):
    crop = everywhere(height_m, gaps=gaps)
    result = measure(scan([crop], density=density))
    assert crop.top_in(result.path) == pytest.approx(height_m, abs=0.07)


CLODS = np.random.default_rng(1).normal(size=64 * 36 * 24)
BARE_LAND = {
    "terraces": benches,
    "steep": lambda x, y: 900 + 0.45 * y,
    "noisy": lambda x, y: incline(x, y) + 0.06 * CLODS[: len(x)],
    "furrows": lambda x, y: incline(x, y) + 0.07 * np.sin(8 * x),
    "ploughed top terrace": lambda x, y: benches(x, y) + (x > 24) * 0.03 * CLODS[: len(x)],
    "ditches": lambda x, y: 900 - 0.9 * (x % 16 > 14),
}


@pytest.mark.parametrize("density", [15, 64])
@pytest.mark.parametrize("land", BARE_LAND)
def test_bare_land_stays_ground(measure, land, density):
    result = measure(scan([], BARE_LAND[land], density))
    assert result.ground_seen > 0.9
    assert np.percentile(everywhere(0).heights_in(result.path), 90) < 0.13


@pytest.mark.parametrize("density", [15, 64])
def test_beds_with_narrow_furrows_are_no_canopy(measure, density):
    result = measure(scan([], lambda x, y: 900 - 0.14 * (y % 1.4 < 0.3), density))
    assert everywhere(0).top_in(result.path) < 0.14 + 0.03


def test_the_image_shows_a_canopy_that_is_as_smooth_as_soil(cli, tmp_path):
    crop = Field(12, 0, 36, 24, 0.7, depth_m=0)
    cloud = write_flight(tmp_path / "cloud.las", scan([crop]))
    image = write_mosaic(tmp_path / "image.tif", [crop])
    result = cli("chm", cloud, "--image", image, "-o", tmp_path / "chm.tif")
    assert crop.top_in(result["path"]) == pytest.approx(0.7, abs=0.05)


def test_green_land_is_ground_where_the_laser_reaches_it(measure, tmp_path):
    crop = Field(0, 0, 18, 24, 0.6, gaps=0.2)
    grass = Field(18, 0, 36, 24, 0.04, depth_m=0.01)
    result = measure(scan([crop, grass]), image=write_mosaic(tmp_path / "i.tif", [crop, grass]))
    assert result.ground_seen > 0.95
    assert crop.top_in(result.path) == pytest.approx(0.6, abs=0.05)


def test_a_canopy_alone_stands_on_a_terrain_once_the_offset_is_given(measure, tmp_path):
    crop = everywhere(2.0)
    points = scan([crop])
    dtm = write_layers(tmp_path / "dtm.tif", lambda x, y: incline(x, y) - 7)
    with pytest.raises(NoGroundError, match="--offset"):
        measure(points, dtm=dtm)
    result = measure(points, ChmOptions(offset_m=7), dtm=dtm)
    assert crop.top_in(result.path) == pytest.approx(2.0, abs=0.05)
    assert result.ground_seen == 0


def test_a_leaning_cloud_is_tied_to_the_terrain(measure, tmp_path):
    crop = Field(3, 3, 33, 21, 1.2)
    points = scan([crop], lambda x, y: incline(x, y) + 0.01 * x)
    result = measure(points, dtm=write_layers(tmp_path / "dtm.tif", incline))
    assert result.tilt_m == pytest.approx(0.36, abs=0.02)
    assert crop.top_in(result.path) == pytest.approx(1.2, abs=0.05)


def test_a_terrain_that_lies_aside_draws_no_hedges(measure, tmp_path):
    def knolls(x, y):
        return 900 + np.sin(x / 3) * np.cos(y / 3)

    dtm = write_layers(tmp_path / "dtm.tif", lambda x, y: knolls(x - 1, y))
    result = measure(scan([], knolls), dtm=dtm)
    assert result.sideways_m == pytest.approx(1, abs=0.1)
    assert everywhere(0).top_in(result.path) < 0.05


def test_no_bridge_is_trusted_across_terraces(measure, tmp_path):
    crop = Field(4, 6, 32, 18, 1.6)
    points = scan([crop], benches)
    with pytest.raises(NoGroundError, match="--dtm"):
        measure(points)

    classed = tmp_path / "classed.las"
    measure(points, dtm_out=tmp_path / "dtm.tif", ground_out=classed)
    assert np.isnan(crop.heights_in(tmp_path / "chm.tif")).all()
    x, y, terrain = cells_of(tmp_path / "dtm.tif")
    assert np.isnan(terrain[crop.holds(x, y, margin=1)]).all()
    assert np.nanmedian(np.abs(terrain - benches(x, y))) < 0.01
    in_crop = crop.holds(*points[:2], margin=1)
    assert (np.asarray(laspy.read(classed).classification)[in_crop] != 2).all()


@pytest.mark.parametrize("density", [5, 64])
def test_a_bare_plateau_is_ground_if_it_has_the_soils_colour(measure, tmp_path, density):
    points = scan([], mesa, density)
    ripe = write_mosaic(tmp_path / "ripe.tif", [MESA], ndvi=0.35)
    for image in (None, ripe):
        with pytest.raises(NoGroundError, match="plateau"):
            measure(points, image=image)
    result = measure(points, image=write_mosaic(tmp_path / "bare.tif"))
    assert MESA.top_in(result.path) < 0.05


def test_a_plateau_that_bears_a_crop_is_ground(measure):
    crop = Field(9, 6, 27, 18, 0.7, gaps=0.25)
    assert crop.top_in(measure(scan([crop], mesa)).path) == pytest.approx(0.7, abs=0.05)


def test_a_smooth_block_at_the_edge_is_no_terrace(measure):
    with pytest.raises(NoGroundError, match="plateau"):
        measure(scan([Field(10, 8, 26, 24, 0.9, depth_m=0)]))


def test_a_barn_keeps_its_height(measure):
    barn = Field(12, 7, 24, 17, 4.0, depth_m=0)
    assert barn.top_in(measure(scan([barn])).path) == pytest.approx(4.0, abs=0.05)


def test_a_crop_at_a_risers_foot_keeps_its_height_in_any_tiling(measure, monkeypatch):
    def ground(x, y):
        return benches(x + 0.2, y)

    points = scan([Field(0, 0, 11.8, 24, 0.6, gaps=0.2)], ground, density=200)
    x, _, heights = cells_of(measure(points).path)
    assert np.median(heights[(x > 11.2) & (x < 11.7)]) == pytest.approx(0.6, abs=0.08)
    assert np.nanpercentile(heights[(x > 12) & (x < 35)], 99.9) < 0.1
    monkeypatch.setattr(clean, "TILE_POINTS", 7000)
    np.testing.assert_allclose(read_raster(measure(points).path), heights, atol=1e-3)


@pytest.mark.parametrize(
    ("height_m", "gaps", "density"), [(0.25, 0.15, 64), (0.35, 0, 64), (0.4, 0.25, 5)]
)
def test_a_ground_class_on_a_low_crop_is_overruled(measure, height_m, gaps, density):
    crop = Field(6, 4, 24, 20, height_m, gaps, depth_m=0.03)
    points = scan([crop], density=density)
    all_ground = {"classification": np.full(len(points[0]), 2)}
    result = measure(points, fields=all_ground)
    assert result.ground == "corrected"
    assert crop.top_in(result.path) == pytest.approx(height_m, abs=0.05)
    trusted = measure(points, ChmOptions(ground="classified"), all_ground)
    assert crop.top_in(trusted.path) < height_m / 2


def test_a_ground_class_on_the_lowest_leaves_of_a_closed_canopy_is_refused(measure):
    x, y, z = scan([everywhere(2.0, depth_m=0.15)])
    classes = np.where(z - incline(x, y) < 1.5, 2, 1)
    with pytest.raises(NoGroundError):
        measure((x, y, z), fields={"classification": classes})


@pytest.mark.parametrize(
    "plot", [Field(0, 8, 5, 16, 0.6, depth_m=0), Field(29, 0, 36, 5, 0.9, 0, 0)]
)
def test_a_smooth_plot_that_the_edge_cuts_has_no_height(measure, plot):
    assert np.isnan(plot.heights_in(measure(scan([plot])).path)).mean() > 0.9


def test_a_bank_that_the_edge_cuts_is_ground(measure):
    result = measure(scan([], lambda x, y: incline(x, y) + np.interp(x + y, [50, 52], [0, 0.9])))
    assert result.ground_unknown == 0


@pytest.mark.parametrize("density", [5, 20, 64])
@pytest.mark.parametrize("depth_m", [0, 0.005])
def test_one_sheer_step_may_be_a_smooth_crop_unless_it_has_the_soils_colour(
    measure, tmp_path, density, depth_m
):
    crop = Field(24, 0, 36, 24, 0.8, depth_m=depth_m)
    points = scan([crop], density=density)
    with pytest.raises(NoGroundError, match="--dtm"):
        measure(points)
    result = measure(points, dtm_out=tmp_path / "dtm.tif")
    assert np.isnan(crop.heights_in(result.path)).mean() > 0.9
    assert result.ground_seen < 0.72
    assert measure(points, image=write_mosaic(tmp_path / "bare.tif")).ground_seen > 0.95


def test_a_gap_in_the_terrain_is_not_filled_with_a_crops_top(measure, tmp_path):
    crop = Field(22, 0, 36, 24, 0.8)
    smooth = replace(crop, depth_m=0)
    dtm = write_layers(tmp_path / "dtm.tif", lambda x, y: np.where(x < 22, incline(x, y), np.nan))
    assert crop.top_in(measure(scan([crop]), dtm=dtm).path) == pytest.approx(0.8, abs=0.05)
    assert np.isnan(crop.heights_in(measure(scan([smooth]), dtm=dtm).path)).all()
    assert crop.top_in(measure(scan([]), dtm=dtm).path) < 0.05


@pytest.mark.parametrize("density", [20, 64])
def test_mown_grass_is_the_ground_of_a_vineyard(measure, tmp_path, density):
    grass = everywhere(0.04, depth_m=0.01)
    vines = [Field(3, south, 33, south + 0.7, 1.8, 0.1, 0.15) for south in np.arange(2, 22, 2.5)]
    image = write_mosaic(tmp_path / "image.tif", [grass])
    result = measure(scan([grass, *vines], density=density), image=image)
    assert Field(4, 3, 32, 21, 0).top_in(result.path) == pytest.approx(1.8, abs=0.1)
