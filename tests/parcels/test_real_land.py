"""The shipped network and scorers on real land that they have not learnt from.

Each floor lies about one field below the score in the benchmarks.
"""

import pytest

from benchmarks.parcel_scores import site_scores
from uavcrop.api import SegmentOptions, segment


@pytest.mark.parametrize(
    ("method", "scenes", "f1", "strict_f1", "coverage"),
    [
        ("fast", "world-fields/val/img/brittany-*.jpg", 0.87, 0.82, 0.97),
        ("fast", "world-fields/val/img/castile-*.jpg", 0.82, 0.72, 0.97),
        ("fast", "world-fields/val/img/namie-*.jpg", 0.93, 0.9, 0.95),
        ("fast", "naip-fields/val/img/*.jpg", 0.76, 0.65, 0.97),
        ("sam", "world-fields/val/img/namie-*.jpg", 0.96, 0.93, 0.96),
    ],
)
def test_fields_are_found_and_other_land_is_left(
    data, tmp_path, method, scenes, f1, strict_f1, coverage
):
    options = SegmentOptions(method)
    images = sorted(data.glob(scenes))
    parcels = {
        image: segment(image, tmp_path / f"{image.stem}.gpkg", options).path for image in images
    }
    scores = site_scores(parcels)
    assert scores.f1 >= f1
    assert scores.strict_f1 >= strict_f1
    assert scores.coverage >= coverage
    assert scores.mean_iou >= 0.85
    assert scores.vertices <= 20
