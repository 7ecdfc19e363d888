import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS
from scipy import ndimage
from shapely import affinity

from tests.builders import UTM, plot, transform
from uavcrop.geo.grid import Grid
from uavcrop.geo.outlines import _coverage, outline
from uavcrop.geo.polygons import burn

GRID = Grid(CRS(UTM), transform(), 300, 300)
MIDDLE = shapely.box(*GRID.bounds).centroid


def outlined(labels):
    return outline(labels, Grid(CRS(UTM), transform(), *labels.shape[::-1])).geometry


def vertices(shapes):
    return (shapes.count_coordinates() - 1).tolist()


@given(st.integers(0, 1000))
def test_outlines_form_a_valid_coverage(seed):
    cells = np.random.default_rng(seed).integers(0, 4, (9, 9), np.int32)
    shapes = outlined(cells.repeat(3, 0).repeat(2, 1))
    assert shapes.is_valid.all()
    assert shapely.coverage_is_valid(shapes.to_numpy())


@given(st.integers(0, 1000))
def test_patches_that_fill_an_image_leave_no_gap(seed):
    noise = np.random.default_rng(seed).normal(size=(4, 80, 120))
    labels = 1 + ndimage.gaussian_filter(noise, 6, axes=(1, 2)).argmax(axis=0).astype(np.int32)
    shapes = outlined(labels)
    assert shapely.coverage_is_valid(shapes.to_numpy())
    assert shapes.union_all().area == pytest.approx(shapes.area.sum())
    assert shapes.area.sum() == pytest.approx(labels.size, rel=0.002)
    assert not shapely.get_num_interior_rings(shapes.union_all())


def test_outlines_have_no_staircase():
    rows, cols = np.indices((60, 60))
    assert vertices(outlined(1 + (rows > 0.6 * cols + 10).astype(np.int32))) == [4, 4]


@pytest.mark.parametrize("degrees", [0, 3, 20, 45])
def test_a_ragged_rectangle_with_worn_corners_gets_its_four_corners_back(degrees):
    true = affinity.rotate(plot(80, 110, 220, 190), degrees)
    worn = ndimage.gaussian_filter(burn([true], GRID).astype(float), 2.5)
    ragged = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.6, worn.shape), 2)
    shapes = outlined((worn + ragged > 0.5).astype(np.int32))
    assert vertices(shapes) == [4]
    assert shapes[0].hausdorff_distance(true) < 1


def test_a_round_field_stays_round():
    true = MIDDLE.buffer(140, quad_segs=64)
    (found,) = outlined(burn([true], GRID))
    assert found.hausdorff_distance(true) < 2.5
    assert found.area == pytest.approx(true.area, rel=0.005)


def test_neighbours_share_one_edge_and_a_bank_stays_open():
    plots = [plot(50, 100, 120, 200), plot(120, 100, 190, 200), plot(193, 100, 260, 200)]
    true = [affinity.rotate(shape, 17, MIDDLE) for shape in plots]
    found = outline(burn(true, GRID), GRID).sort_values("label").geometry
    left, middle, right = found
    assert vertices(found) == [4, 4, 4]
    assert left.intersection(middle).length == pytest.approx(100, abs=0.5)
    assert middle.distance(right) == pytest.approx(3, abs=0.3)


def test_a_field_within_a_field_fills_its_hole():
    inner = affinity.rotate(plot(100, 120, 200, 180), 30)
    outer, found = sorted(outlined(1 + burn([inner], GRID)), key=shapely.area, reverse=True)
    assert shapely.Polygon(outer.interiors[0]).equals(found)


def test_sides_that_cross_at_a_slight_angle_lose_no_patch():
    shared = [
        (684.0313131514703, 774.1660702934954),
        (683.9434434633299, 769.3074124888707),
        (684.1389018937592, 1010.5500078515133),
        (681.737766670828, 1024),
    ]
    west = [(343, 1024), (343, 686), (682.0612696155804, 685.6044568119855)]
    east = [(1024, 1024), (1024, 684), (685.196450927537, 684.1982600574745)]
    shapes = np.array([shapely.Polygon(shared + side) for side in (west, east)])
    assert shapely.area(_coverage(shapes)) == pytest.approx(shapely.area(shapes), abs=10)
