"""`segment` points a field trial to `grid`, and no other ground."""

import geopandas as gpd
import numpy as np
import pytest

from tests.builders import UTM, plot, write_raster
from tests.parcels.lattices import greenness
from uavcrop.io.imagery.image import open_image
from uavcrop.parcels.field_trials import PIXEL_M, advise_on_trials, plot_pitch


@pytest.mark.parametrize("degrees", [0, 33])
@pytest.mark.parametrize(
    ("pitch_m", "size_m"), [((1.6, 4), (1.25, 2.6)), ((3.5, 11), (3, 10)), ((4, 4), (3, 3))]
)
def test_a_trial_is_noticed_at_any_angle(pitch_m, size_m, degrees):
    assert plot_pitch(greenness(pitch_m, size_m, degrees)) == pytest.approx(pitch_m, rel=0.03)


@pytest.mark.parametrize(
    ("pitch_m", "size_m", "is_round"),
    [
        ((6, 6), (4, 4), True),  # an orchard
        ((3, 5), (3.3, 3.3), True),  # one whose crowns touch
        ((0.8, 1), (0.5, 0.7), False),  # vegetables
        ((1.5, 60), (1, 60), False),  # beds
        ((12, 60), (11, 60), False),  # tramlines
    ],
)
def test_orchards_and_rows_are_no_trial(pitch_m, size_m, is_round):
    assert plot_pitch(greenness(pitch_m, size_m, 20, is_round=is_round)) is None


@pytest.fixture
def trial(tmp_path):
    ndvi = greenness((2, 6), (1.5, 5), 15)
    bands = np.float32([0.05 + 0 * ndvi, 0.05 * (1 + ndvi) / (1 - ndvi)])
    return write_raster(tmp_path / "trial.tif", bands, ("red", "nir"), PIXEL_M)


def test_segment_says_so_even_when_it_finds_no_parcel(cli, trial, tmp_path):
    words = ["--method", "mrs", "--res", 1, "--min-area", 1e6, "-o", tmp_path / "parcels.gpkg"]
    message = cli.refuses("segment", trial, *words)
    assert "No parcel" in message
    assert "Lay them out with `uavcrop grid`" in message


@pytest.mark.parametrize(("side_m", "warnings"), [(50, 1), (3, 0)])
def test_plots_that_were_outlined_need_no_advice(trial, monkeypatch, side_m, warnings):
    said = []
    monkeypatch.setattr(
        "uavcrop.parcels.field_trials.log.warning", lambda *words: said.append(words)
    )
    corners = [(x, y) for x in range(0, 50, side_m) for y in range(0, 50, side_m)]
    shapes = [plot(x, y, x + side_m, y + side_m) for x, y in corners]
    advise_on_trials(open_image(trial), gpd.GeoDataFrame(geometry=shapes, crs=UTM))
    assert len(said) == warnings
