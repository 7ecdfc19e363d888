"""From the networks' answers to fields, on answers that are drawn by hand."""

import numpy as np
import pytest

from uavcrop.parcels.boundaries.evidence import LOOKS, Evidence
from uavcrop.parcels.boundaries.fields import Sight, fields_in
from uavcrop.parcels.boundaries.regions import Regions
from uavcrop.parcels.boundaries.scorers import Scorer, shipped_scorers
from uavcrop.parcels.protocol import TileImage

SIDE = 200
EVERYWHERE = np.ones((SIDE, SIDE), bool)
TILE = TileImage.of_farmland(0, np.full((SIDE, SIDE, 3), 100, np.uint8), 1.0)
BY_STRENGTH = shipped_scorers("fast")._replace(border=Scorer(0, {"boundary": 1}))
UNSEEN = np.full((SIDE, SIDE), np.nan, np.float32)


def line(strength, col=100, rows=slice(None)):
    boundary = np.zeros((SIDE, SIDE), np.float32)
    boundary[rows, col - 2 : col + 2] = strength
    return boundary


def labelling(own, *others, valid=EVERYWHERE, farmland=1.0):
    looks = (len(LOOKS), SIDE, SIDE)
    evidence = Evidence(
        own,
        np.full(looks, farmland, np.float32),
        np.reshape(others, (-1, SIDE, SIDE)),
    )
    return fields_in(TILE._replace(valid=valid), Sight.without_sam(evidence), BY_STRENGTH, 0.4)


def count(*dates, valid=EVERYWHERE):
    labels = labelling(*dates, valid=valid).labels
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


def test_with_two_dates_a_boundary_counts_on_either():
    assert count(line(0.9, col=60), line(0.9, col=140)) == 3


@pytest.mark.parametrize(
    ("showing", "plain", "parcels"), [(1, 1, 1), (1, 5, 1), (2, 0, 2), (2, 3, 2), (2, 19, 1)]
)
def test_other_dates_must_agree_to_cut_a_field(showing, plain, parcels):
    assert count(line(0), *[line(0.9)] * showing, *[line(0)] * plain) == parcels


def test_a_date_that_did_not_see_a_border_has_no_say_in_it():
    assert count(line(0), line(0.9), UNSEEN, UNSEEN) == 2


def test_other_dates_take_no_boundary_of_the_first_away():
    assert count(line(0.9), line(0), line(0)) == 2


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


def test_a_bank_goes_to_neither_field():
    labels = labelling(line(0.9), farmland=1 - line(0.9)).labels
    assert ((labels == 0) == (line(1) > 0)).all()


def test_doubtful_land_is_kept_whole_and_rated_lower():
    farmland = np.where(np.arange(SIDE) < 100, 0.98, 0.2 + 0.15 * np.sin(np.arange(SIDE)))
    labels, _, ratings = labelling(line(0.9), farmland=farmland)
    assert (labels[:, 103:] == labels[0, -1]).all()
    assert ratings[labels[0, -1]] < 0.5 < ratings[labels[0, 0]]


def test_sums_add_up_as_regions_join():
    labels = np.array([[1, 1, 3], [2, 2, 3]], np.int32).repeat(4, 0).repeat(4, 1)
    rows = np.indices(labels.shape)[:1]
    cells = np.array([[[1, 1, 5], [3, 3, 5]]], np.float32)
    regions = Regions.of(labels, {"value": cells}, {"row": rows}).joined(np.array([0, 1, 1, 2]))
    assert regions.mean_inside("value")[1:, 0].tolist() == [2, 5]
    assert regions.areas[1:].tolist() == [64, 32]
    assert regions.perimeters[1:].tolist() == [32, 24]
    assert regions.pairs.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert regions.mean_along("row")[2, 0] == 3.5
