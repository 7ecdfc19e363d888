"""From boundaries to parcels, on maps that are drawn by hand."""

import numpy as np
import pytest

from uavcrop.parcels.boundaries.regions import joined, parcels_between

SIDE = 200
EVERYWHERE = np.ones((SIDE, SIDE), bool)


def line(strength, col=100, rows=slice(None)):
    boundary = np.zeros((SIDE, SIDE), np.float32)
    boundary[rows, col - 2 : col + 2] = strength
    return boundary


def count(*dates, valid=EVERYWHERE):
    labels = parcels_between(np.stack(dates), valid, min_strength=0.4).labels
    assert ((labels > 0) == valid).all()
    return len(np.unique(labels[valid]))


@pytest.mark.parametrize(("strength", "parcels"), [(0, 1), (0.3, 1), (0.5, 2), (1, 2)])
def test_only_a_strong_boundary_parts_two_fields(strength, parcels):
    assert count(line(strength)) == parcels


def test_a_gateway_does_not_join_two_fields():
    boundary = line(0.9)
    boundary[98:102] = 0
    assert count(boundary) == 2


def test_a_boundary_that_ends_in_a_field_does_not_cut_it():
    assert count(line(0.9, rows=slice(0, 50))) == 1


def test_a_boundary_counts_on_whichever_date_it_shows():
    assert count(line(0.9, col=60), line(0.9, col=140), line(0)) == 3


def test_faint_patches_of_many_dates_do_not_add_up_to_a_boundary():
    quarters = [line(0.9, rows=slice(start, start + 50)) for start in range(0, SIDE, 50)]
    assert count(*quarters) == 1


def test_another_date_takes_no_parcel_away():
    confused = np.zeros((SIDE, SIDE), np.float32)
    confused[:, 100:] = 0.8
    assert count(line(0.9), confused) == 2


def test_land_outside_the_mask_is_in_no_parcel():
    valid = EVERYWHERE.copy()
    valid[90:110] = False
    assert count(line(0.9), valid=valid) == 4


def test_borders_add_up_as_regions_join():
    labels = np.array([[1, 1, 3], [2, 2, 3]], np.int32)
    boundary = np.array([[[0, 0, 0.3], [0, 0, 0.7]]], np.float32)
    result = joined(labels, boundary, min_strength=0.4)
    assert result.labels.tolist() == [[1, 1, 3], [1, 1, 3]]
    assert result.quality[[1, 3]] == pytest.approx([0.5, 0.5])
