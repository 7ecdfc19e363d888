from dataclasses import replace

import numpy as np
import pytest
import rasterio

from tests.builders import hills, read_raster, terraces
from tests.canopy.surface_scenes import (
    CLOSED,
    MIXED,
    MIXED_HEIGHTS,
    Fields,
    chequered,
    level,
    noise,
)
from uavcrop.canopy import coregister as coregistration
from uavcrop.canopy.coregister import coregister
from uavcrop.canopy.from_dsm import chm_from_dsm
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.result import NoGroundError
from uavcrop.runtime.errors import InputError

FOOT = 0.3048
ONE_TRACK = Fields((70, 36), ((0, 0, 22, 36, 1.6), (23, 0, 70, 36, 0.7)))
ONE_BARE_PLOT = Fields((64, 48), ((0, 0, 30, 48, 0.3), (30, 0, 64, 48, 2.1), (44, 6, 50, 13, 0)))
ON_LEVEL_LAND = replace(MIXED, soil=level)


@pytest.fixture
def run(tmp_path):
    def run(fields, surface, terrain=None, image=None, **options):
        dsm = fields.write(tmp_path / "dsm.tif", surface)
        dtm = fields.write(tmp_path / "dtm.tif", fields.ground if terrain is None else terrain)
        output = tmp_path / "chm.tif"
        return chm_from_dsm(dsm, dtm, output, ChmOptions(**options), image=image, overwrite=True)

    return run


def warp(fields, tilt=(0, 0), dome=0):
    x, y = fields.places
    x = x - x.mean()
    y = y - y.mean()
    return tilt[0] * x + tilt[1] * y - dome * (x**2 + y**2) / (x**2 + y**2).max()


@pytest.mark.parametrize(
    ("cell", "tilt", "dome"),
    [(0.1, (0, 0.01), -0.5), (0.25, (0.02, -0.01), 0), (0.25, (0, 0), 0.8), (0.5, (0.01, 0), 0.6)],
)
def test_a_tilt_and_a_dome_are_removed_and_reported(run, cell, tilt, dome):
    fields = replace(MIXED, cell=cell)
    error = warp(fields, tilt, dome) - 31
    result = run(fields, fields.surface() + error)
    assert fields.worst_error(result.path) < 0.02
    assert result.offset_m == pytest.approx(error.mean(), abs=0.03)
    assert result.tilt_m == pytest.approx(np.ptp(warp(fields, tilt)), rel=0.05, abs=0.03)
    assert result.dome_m == pytest.approx(dome, rel=0.1)
    assert 0.003 < result.residual_m < 0.012
    assert result.sideways_m == 0


@pytest.mark.parametrize("fields", [ONE_TRACK, ONE_BARE_PLOT])
@pytest.mark.parametrize("offset", [0, -0.7])
def test_a_little_soil_gives_the_offset_and_no_more(run, fields, offset):
    result = run(fields, fields.surface() + offset)
    assert (result.offset_m, result.tilt_m, result.dome_m) == pytest.approx(
        (offset, 0, 0), abs=0.01
    )
    assert fields.worst_error(result.path) < 0.02


def test_one_track_shows_a_lean_along_itself(run):
    result = run(ONE_TRACK, ONE_TRACK.surface() + warp(ONE_TRACK, (0, 0.015)))
    assert ONE_TRACK.worst_error(result.path) < 0.02


def test_two_crossing_tracks_show_a_bend_along_each(run):
    corners = [(west, north) for west in (0, 22) for north in (0, 22)]
    fields = Fields((42, 42), tuple((x, y, x + 20, y + 20, 1.5) for x, y in corners))
    x, y = fields.places
    result = run(fields, fields.surface() + (x - 21) ** 2 / 600 - (y - 21) ** 2 / 1500)
    assert fields.worst_error(result.path) < 0.02


def test_a_lean_that_no_soil_can_check_is_refused(run):
    with pytest.raises(NoGroundError, match="too small a part to tell how it leans"):
        run(ONE_TRACK, ONE_TRACK.surface() + warp(ONE_TRACK, (0.015, 0)) + 1)


@pytest.mark.parametrize(
    "plots",
    [
        [],
        [(0, 0, 20, 36, 0.45)],
        [(west, 0, west + 2.5, 36, 0.7) for west in range(3, 44, 8)],
    ],
    ids=["one crop", "two crops", "strips"],
)
def test_a_closed_canopy_needs_its_offset(run, plots):
    fields = replace(CLOSED, plots=(*CLOSED.plots, *plots))
    with pytest.raises(NoGroundError, match="--offset"):
        run(fields, fields.surface())
    assert fields.worst_error(run(fields, fields.surface() + 3, offset_m=3).path) < 0.02


def test_a_roof_above_a_closed_canopy_is_no_soil(run):
    surface = CLOSED.surface()
    surface[20:70, 30:90] = CLOSED.ground[20:70, 30:90] + 4
    with pytest.raises(NoGroundError):
        run(CLOSED, surface)


def test_the_image_shows_that_a_smooth_surface_is_a_crop(run, tmp_path):
    smooth = CLOSED.ground + 0.6 + 0.008 * noise(CLOSED.crop.shape, 1)
    assert run(CLOSED, smooth).offset_m == pytest.approx(0.6, abs=0.01)
    with pytest.raises(NoGroundError):
        run(CLOSED, smooth, image=CLOSED.write_image(tmp_path / "image.tif"))


def test_a_ripe_crop_is_no_soil_for_not_being_green(run, tmp_path):
    image = CLOSED.write_image(tmp_path / "image.tif", green=CLOSED.crop < 0)
    with pytest.raises(NoGroundError):
        run(CLOSED, CLOSED.surface(), image=image)


def test_tracks_under_grass_still_tie(run, tmp_path):
    fields = chequered([[1.1, 2.0], [0.6, 1.5]])
    image = fields.write_image(tmp_path / "image.tif", green=fields.crop >= 0)
    assert run(fields, fields.surface() + 1, image=image).offset_m == pytest.approx(1, abs=0.01)


def test_noisy_soil_between_rougher_crops(run):
    fields = chequered([[1.1, 2.0, 0.9], [0.6, 1.5, 1.0]])
    result = run(fields, fields.surface(soil_noise=0.03) - 4)
    assert result.offset_m == pytest.approx(-4, abs=0.015)
    assert result.residual_m == pytest.approx(0.03, abs=0.006)


@pytest.mark.parametrize("lumpy", [False, True])
@pytest.mark.parametrize("spring", [[0.4, 0, 0], [0.3, 0.8, 0.55]])
def test_crops_that_stood_in_the_terrain_do_not_lower_the_tie(run, spring, lumpy):
    heights = np.zeros((3, 4))
    heights[np.array(MIXED_HEIGHTS) == 0] = spring
    earlier = chequered(heights, seed=5)
    terrain = earlier.surface() if lumpy else earlier.ground + earlier.crop
    result = run(MIXED, MIXED.surface() + warp(MIXED, (0.006, 0)) - 2.2, terrain)
    assert result.sideways_m == 0
    assert MIXED.worst_error(result.path) < 0.02


def test_a_new_pit_is_not_the_soil(run):
    surface = MIXED.surface() + 1.5
    surface[16:32, 130:150] -= 0.9
    assert run(MIXED, surface).offset_m == pytest.approx(1.5, abs=0.01)


@pytest.mark.parametrize("soil", [hills, terraces])
def test_a_terrain_that_lies_to_one_side_is_moved(run, soil):
    fields = replace(MIXED, soil=soil)
    x, y = fields.places
    result = run(fields, fields.surface() + 0.5, soil(x + 1.25, y))
    assert result.sideways_m == pytest.approx(1.25, abs=0.2)
    errors = np.abs(read_raster(result.path) - fields.crop)
    assert np.nanpercentile(errors[fields.crop == 0], 95) < 0.05


def test_a_large_surface_is_thinned_and_still_tied(run, monkeypatch):
    monkeypatch.setattr(coregistration, "MAX_CELLS", 5000)
    result = run(MIXED, MIXED.surface() + warp(MIXED, (0.01, 0.004), 0.4))
    assert MIXED.worst_error(result.path) < 0.02


def test_the_tie_holds_on_another_cell_size(run):
    result = run(MIXED, MIXED.surface() + warp(MIXED, (0.01, 0.02), 0.5), res_m=1)
    coarse = replace(MIXED, cell=1)
    assert read_raster(result.path)[coarse.crop == 0].max() < 0.03
    assert read_raster(result.path)[coarse.crop == 2].mean() == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(
    ("fields", "surface_unit", "terrain_unit", "options"),
    [
        (ON_LEVEL_LAND, FOOT, 1, {}),
        (ON_LEVEL_LAND, 1, FOOT, {}),
        (ON_LEVEL_LAND, FOOT, 1, {"z_unit": "ft"}),
        (ON_LEVEL_LAND, FOOT, FOOT, {"z_unit": "ft"}),
        (replace(MIXED, soil=lambda x, y: 4 + 0.1 * x), FOOT, 1, {}),
    ],
)
def test_feet_that_the_heights_prove_are_converted(
    run, fields, surface_unit, terrain_unit, options
):
    result = run(fields, fields.surface() / surface_unit, fields.ground / terrain_unit, **options)
    assert fields.worst_error(result.path) < 0.02


def test_feet_that_could_be_a_datum_are_asked_about(run):
    fields = replace(MIXED, soil=lambda x, y: 12 + 0.001 * x)
    with pytest.raises(InputError, match="--z-unit ft"):
        run(fields, fields.surface() / FOOT)
    assert run(fields, fields.surface() + 28, z_unit="m").offset_m == pytest.approx(28, abs=0.01)


@pytest.mark.parametrize("offset", [-180, -45, 60])
def test_a_large_offset_is_not_taken_for_feet(run, offset):
    result = run(ON_LEVEL_LAND, ON_LEVEL_LAND.surface() + offset)
    assert result.offset_m == pytest.approx(offset, abs=0.01)


def test_a_stated_unit_that_the_slopes_contradict_is_refused(run):
    fields = replace(MIXED, soil=lambda x, y: 90 + 0.25 * x)
    with pytest.raises(InputError, match="feet and metres"):
        run(fields, fields.surface(), z_unit="m", dtm_unit="ft")


def test_a_given_offset_does_not_hide_feet(run):
    with pytest.raises(InputError, match="feet"):
        run(MIXED, MIXED.surface() / FOOT, offset_m=0)


@pytest.mark.parametrize(("fill", "altitude"), [(0, 400), (0, 0.5), (9999, 400), (-1, 30)])
def test_a_plain_border_is_a_gap(run, fill, altitude):
    fields = replace(MIXED, soil=lambda x, y: altitude + 0.003 * x)
    x, y = fields.places
    outside = np.hypot(x - 29, y - 22) > 26
    surface = np.where(outside, fill, fields.surface())
    result = run(fields, surface, np.where(x + y < 25, fill, fields.ground))
    np.testing.assert_array_equal(np.isnan(read_raster(result.path)), outside | (x + y < 25))
    assert fields.worst_error(result.path) < 0.02


@pytest.mark.parametrize(
    ("kind", "white"), [(np.uint8, 255), (np.float32, 255), (np.uint16, 65535)]
)
def test_a_grey_picture_is_no_surface(run, kind, white):
    surface = MIXED.surface()
    picture = np.interp(surface, np.percentile(surface, [1, 99]), [0, white]).round()
    with pytest.raises(InputError, match="picture"):
        run(MIXED, picture.astype(kind))


def test_the_file_records_the_fit(cli, tmp_path):
    dsm = MIXED.write(tmp_path / "dsm.tif", MIXED.surface() + warp(MIXED, (0.01, 0)))
    dtm = MIXED.write(tmp_path / "dtm.tif", MIXED.ground)
    summary = cli("chm", "--dsm", dsm, "--dtm", dtm, "-o", tmp_path / "chm.tif")
    assert summary["tilt_m"] == pytest.approx(0.58, abs=0.02)
    with rasterio.open(summary["path"]) as file:
        assert f'"residual_m": {summary["residual_m"]}' in file.tags()["UAVCROP"]


@pytest.mark.parametrize("canopy_is_in_terrain", [False, True])
def test_ground_of_which_part_is_canopy_ties_on_the_rest(canopy_is_in_terrain):
    fields = chequered([[1.9, 1.9], [1.9, 1.9]], side=20)
    true = fields.ground + 0.005 * noise(fields.crop.shape, 1)
    false = fields.ground + fields.crop
    ground, terrain = (true, false) if canopy_is_in_terrain else (false, true)
    error = warp(fields, (0.005, 0)) + 0.3
    everywhere = np.ones(error.shape, bool)
    fit = coregister(np.float32(ground + error), np.float32(terrain), everywhere, fields.cell)
    np.testing.assert_allclose(fit.bias(error.shape, fields.cell), error, atol=0.01)


@pytest.mark.parametrize(("soil_noise", "error_m"), [(0.008, 0.5), (0.025, 1.0)])
def test_slivers_where_the_terrain_is_wrong_do_not_outvote_the_soil(
    run, tmp_path, soil_noise, error_m
):
    fields = chequered([[0, 1.2, 0], [0.6, 0, 0], [0, 0, 1.8]], side=16)
    x, y = fields.places
    terrain = fields.ground
    for west, north in [(4, 4), (42, 22), (6, 42)]:  # ramps, as interpolation makes of a riser
        is_wrong = (x > west) & (x < west + 8) & (y > north) & (y < north + 6)
        terrain += is_wrong * error_m * (y - north) / 6
    image = fields.write_image(tmp_path / "image.tif")
    result = run(fields, fields.surface(soil_noise) + 2, terrain, image)
    assert (result.offset_m, result.tilt_m, result.dome_m) == pytest.approx((2, 0, 0), abs=0.03)
    assert result.ground_seen > 0.4


def test_a_speck_that_meets_the_terrain_by_chance_does_not_outvote_the_soil(run, tmp_path):
    fields = chequered([[0, 1.2, 0], [0.6, 0, 0], [0, 0, 1.8]], side=18)
    surface = fields.surface() + 0.45
    surface[20:32, 20:32] -= 0.45
    result = run(fields, surface, image=fields.write_image(tmp_path / "image.tif"))
    assert result.offset_m == pytest.approx(0.45, abs=0.02)


VINES = tuple((3, north, 33, north + 0.75, 1.9) for north in np.arange(2, 28, 2.25))
TREES = tuple((x, y, x + 3, y + 3, 3.2) for x in range(2, 32, 6) for y in range(2, 26, 6))


@pytest.mark.parametrize("plants", [VINES, TREES], ids=["vines", "trees"])
@pytest.mark.parametrize("has_image", [False, True])
def test_a_surface_alone_stands_on_the_grass_between_its_plants(cli, tmp_path, plants, has_image):
    fields = Fields((36, 30), plants, hills)
    dsm = fields.write(tmp_path / "dsm.tif", fields.surface())
    image = fields.write_image(tmp_path / "image.tif", green=fields.crop >= 0)
    summary = cli("chm", "--dsm", dsm, *["--image", image] * has_image, "-o", tmp_path / "chm.tif")
    assert np.isfinite(read_raster(summary["path"])).all()
    assert fields.worst_error(summary["path"]) < 0.04
    assert summary["ground_seen"] == pytest.approx((fields.crop == 0).mean(), abs=0.15)


def test_a_closed_canopy_alone_asks_for_a_terrain(cli, tmp_path):
    dsm = CLOSED.write(tmp_path / "dsm.tif", CLOSED.surface())
    assert "--dtm" in cli.refuses("chm", "--dsm", dsm, "-o", tmp_path / "chm.tif")


def test_rough_land_that_lies_on_the_terrain_needs_no_offset(run):
    fields = Fields((44, 36), ((0, 0, 20, 36, 1.4),))
    assert run(fields, fields.surface(soil_noise=0.03)).offset_m == pytest.approx(0, abs=0.02)
