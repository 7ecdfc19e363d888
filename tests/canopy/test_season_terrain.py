from dataclasses import replace

import numpy as np
import pytest

from tests.builders import hills, terraces
from tests.canopy.surface_scenes import CLOSED, MIXED, Fields, chequered, gentle, noise
from uavcrop.canopy.dtm.composite import Ground, lowest_ground
from uavcrop.canopy.dtm.season import GroundFile, season_terrain
from uavcrop.canopy.result import NoGroundError
from uavcrop.io.imagery.image import open_image
from uavcrop.io.rasters.measures import open_elevations

FIELDS = replace(chequered([[1.5, 0], [0, 0]], side=16), soil=hills, cell=0.5)
FIRST_PLOT = FIELDS.crop > 0
EVERYWHERE = np.ones(FIRST_PLOT.shape, bool)


def ground(name, extra=0.0, seen=EVERYWHERE):
    heights = FIELDS.ground + extra + 0.005 * noise(seen.shape, len(name))
    return Ground(name, heights.astype(np.float32), seen)


def joined(*grounds):
    """The result, and its worst error once the datum is allowed for."""
    lowest = lowest_ground(grounds, FIELDS.cell)
    errors = lowest.measured - FIELDS.ground
    return lowest, np.nanmax(np.abs(errors - np.nanmedian(errors)))


@pytest.mark.parametrize("order", [1, -1])
def test_a_canopy_that_passed_for_ground_gives_way(order):
    lean = 2 + 0.01 * FIELDS.places[0]
    flights = [ground("closed", FIELDS.crop), ground("bare")][::order]
    flights[1] = replace(flights[1], height=(flights[1].height + lean).astype(np.float32))
    lowest, error = joined(*flights)
    assert error < 0.04
    assert np.isfinite(lowest.measured).all()
    assert lowest.unimproved == ["bare"]


def test_a_leaning_flight_is_placed_by_its_soil_though_crops_passed_for_it():
    x, _ = FIELDS.places
    steps = np.clip(x // 8, 0, 2) * 0.6  # from bare soil to ever taller crops, like terraces
    lowest = lowest_ground([ground("bare"), ground("summer", 3 + 0.01 * x + steps)], FIELDS.cell)
    assert lowest.matched[1].height - FIELDS.ground == pytest.approx(steps, abs=0.05)


@pytest.mark.parametrize("is_green", [False, True])
def test_a_lasers_gap_takes_the_lowest_surface_unless_that_is_green(is_green):
    gap = np.zeros_like(EVERYWHERE)
    gap[20:44, 20:44] = True
    ripe = ground("ripe", 0.14 * gap)
    green = (gap * is_green).astype(np.float32)
    later = replace(ground("later"), canopy=FIELDS.ground.astype(np.float32), green=green)
    lowest, error = joined(ground("spring", seen=~gap), ripe, later)
    assert error < 0.15
    assert np.isnan(lowest.measured[24:40, 24:40]).mean() == is_green


def test_flights_fill_one_anothers_gaps():
    other_plot = FIRST_PLOT[::-1, ::-1]
    filled_too_low = ground("spring", -0.3 * FIRST_PLOT, ~FIRST_PLOT)
    lowest, error = joined(filled_too_low, ground("late", 0.7, ~other_plot))
    assert error < 0.04
    assert lowest.shares["late"] == pytest.approx(FIRST_PLOT.mean(), abs=0.01)
    assert lowest.unimproved == ["late"]


def test_a_gap_is_not_filled_with_a_canopy():
    lowest, _ = joined(ground("spring", seen=~FIRST_PLOT), ground("closed", FIELDS.crop / 3))
    assert np.isnan(lowest.measured[FIRST_PLOT]).all()


def test_a_pit_that_was_dug_later_stays_out():
    pit = np.zeros(FIRST_PLOT.shape)
    pit[50:58, 50:58] = -1
    _, error = joined(ground("spring"), ground("dug", pit))
    assert error < 0.04


@pytest.fixture
def terrain_of(tmp_path):
    def terrain_of(fields, surface=None, green=None):
        surface = fields.surface() if surface is None else surface
        dsm = open_elevations(fields.write(tmp_path / "dsm.tif", surface))
        image = open_image(fields.write_image(tmp_path / "image.tif", green))
        season_terrain([GroundFile("May", dsm, is_surface=True, image=image)], tmp_path / "dtm.tif")
        return open_elevations(tmp_path / "dtm.tif").read(dsm.grid)

    return terrain_of


@pytest.mark.parametrize("cell", [0.1, 0.5])
@pytest.mark.parametrize("is_ripe", [False, True])
def test_one_surface_gives_the_terrain_between_its_crops(terrain_of, cell, is_ripe):
    fields = replace(MIXED, cell=cell)
    terrain = terrain_of(fields, green=(fields.crop > 0) & (not is_ripe))
    assert np.abs(terrain - fields.ground).max() < 0.05


@pytest.mark.parametrize("soil", [gentle, hills, terraces])
def test_a_roof_is_left_out_and_the_relief_is_kept(terrain_of, soil):
    fields = Fields((60, 50), ((16, 10, 22, 18, 3),), soil)
    smooth = fields.ground + fields.crop + 0.008 * noise(fields.crop.shape, 1)
    errors = np.abs(terrain_of(fields, smooth, green=fields.crop < 0) - fields.ground)
    assert errors[fields.crop > 0].mean() < 0.1
    assert np.percentile(errors, 99) < 0.05


@pytest.mark.parametrize("is_ripe", [False, True])
def test_a_closed_canopy_gives_no_terrain(terrain_of, is_ripe):
    with pytest.raises(NoGroundError, match=r"closed canopy.*`dtm`"):
        terrain_of(CLOSED, green=(CLOSED.crop > 0) & (not is_ripe))


def test_soil_along_one_side_gives_no_terrain(terrain_of):
    with pytest.raises(NoGroundError, match="no soil near enough"):
        terrain_of(Fields((60, 40), ((4, 0, 60, 40, 1.2),)))


def banks(x, y):
    """Two terraces, with a bank of 0.9 m between them."""
    return 300 + 0.01 * x + np.interp(y, [19, 20.4], [0.9, 0])


def test_a_bridge_across_a_riser_is_a_gap(terrain_of):
    fields = Fields((56, 48), ((16, 18.5, 40, 36, 0.8),), banks, cell=0.5)
    errors = terrain_of(fields) - fields.ground
    assert np.isnan(errors[fields.crop > 0]).mean() > 0.9
    assert np.isnan(errors[fields.crop == 0]).mean() < 0.03
    assert np.nanmax(np.abs(errors[fields.places[1] > 22])) < 0.05


def test_a_field_within_one_terrace_is_bridged(terrain_of):
    fields = Fields((56, 48), ((16, 24, 40, 40, 0.8),), banks, cell=0.5)
    errors = terrain_of(fields) - fields.ground
    assert np.abs(errors[fields.crop > 0]).max() < 0.05
