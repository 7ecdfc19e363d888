import numpy as np
import pytest

from tests.builders import WEST, write_raster
from uavcrop.io.imagery.image import open_image
from uavcrop.learning.scenes import masked_scenes
from uavcrop.learning.views import RandomViews
from uavcrop.runtime.errors import InputError


@pytest.fixture
def image(tmp_path):
    """120×30 m at 0.5 m."""
    pixels = np.random.default_rng(0).integers(60, 140, (3, 60, 240), np.uint8)
    return open_image(write_raster(tmp_path / "a.tif", pixels, cell=0.5))


def northern_fields(width_m=120):
    mask = np.zeros((30, width_m), np.uint8)
    mask[:10] = 1
    return mask


def extent_m(scenes):
    return scenes[0].grid.bounds[0] - WEST, scenes[-1].grid.bounds[2] - WEST


def test_only_the_part_that_a_coarser_mask_covers_is_cut_into_strips(image, tmp_path):
    scenes = masked_scenes(image, write_raster(tmp_path / "m.tif", northern_fields(60)))
    assert len(scenes) == 6
    assert extent_m(scenes) == (0, 60)
    assert scenes[0].farmland(scenes[0].grid).mean() == pytest.approx(1 / 3)


def test_nothing_is_learnt_where_the_mask_has_no_data(image, tmp_path):
    mask = northern_fields()
    mask[:, :30] = 255
    mask[:, 60:90] = 255
    mask[20:25] = 255
    scenes = masked_scenes(image, write_raster(tmp_path / "m.tif", mask, nodata=255))
    assert len(scenes) == 4
    assert extent_m(scenes) == (30, 120)

    view = RandomViews(scenes, 64, (0.5, 0.5), seed=0).draw(0)
    values = view.scene.labels.read(view.grid, nearest=True)[0]
    assert set(values[view.is_labelled]) == {0, 1}


def test_a_mask_with_0_for_no_data_still_shows_other_land(image, tmp_path):
    scenes = masked_scenes(image, write_raster(tmp_path / "m.tif", northern_fields(), nodata=0))
    assert extent_m(scenes) == (0, 120)
    assert scenes[0].has_labels(scenes[0].grid).all()


@pytest.mark.parametrize(("value", "cause"), [(0, "both"), (1, "both"), (7, "values such as 7")])
def test_a_mask_that_teaches_nothing_is_refused(image, tmp_path, value, cause):
    mask = write_raster(tmp_path / "m.tif", np.full((30, 120), value, np.uint8))
    with pytest.raises(InputError, match=cause):
        masked_scenes(image, mask)
