import numpy as np

from uavcrop.crops.structure.crop_record import _is_passing_likeness


def test_land_that_is_mostly_unknown_has_no_crop_for_one_flights_likeness():
    by_parcel = [
        ["unknown", "wheat", "wheat", "wheat"],  # no map shows wheat on the first flight
        ["unknown", "unknown", "wheat", "wheat"],
        ["unknown", "unknown", "unknown", "wheat"],
        ["unknown", "unknown", "unknown", "wheat"],  # only the last flight saw it
    ]
    seen = np.ones((4, 4))
    seen[:3, 3] = 0
    is_passing = _is_passing_likeness(np.array(by_parcel, object).T, seen)
    assert is_passing.tolist() == [False, False, True, False]
