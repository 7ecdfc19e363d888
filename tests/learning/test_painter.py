import numpy as np
import pytest

from uavcrop.learning.painter import other_land
from uavcrop.learning.painter.camera import photographed
from uavcrop.learning.painter.canvas import Canvas
from uavcrop.learning.painter.crops import SWATCH_PX, add_detail, sow, swatches_in, tint_fields
from uavcrop.learning.painter.land import make_up
from uavcrop.learning.painter.layouts import made_up_plan

GREY = 102


def plain_field(seed):
    pixels = np.full((96, 96, 3), GREY, np.uint8)
    return Canvas.of(pixels, np.ones((96, 96)), np.random.default_rng(seed))


def is_painted(canvas):
    return (np.abs(canvas.rgb - GREY / 255) > 1e-3).any(axis=0)


@pytest.mark.parametrize("name", ["track", "trees", "wood", "rough_ground", "yard", "bank"])
def test_painted_land_is_no_longer_a_field(name):
    canvases = [plain_field(seed) for seed in range(8)]
    for canvas in canvases:
        getattr(other_land, f"paint_{name}")(canvas, other_land.random_strip(canvas, 30))
    is_other_land = np.array([canvas.fields == 0 for canvas in canvases])
    assert all(np.isfinite(canvas.rgb).all() for canvas in canvases)
    assert is_other_land.mean() > 0.02
    assert np.array([is_painted(canvas) for canvas in canvases])[is_other_land].mean() > 0.9


@pytest.mark.parametrize("paint", [add_detail, tint_fields, lambda canvas: sow(canvas, 0, [])])
def test_crops_are_painted_on_fields_only(paint):
    for seed in range(12):
        canvas = plain_field(seed)
        canvas.fields[:, :30] = 0
        paint(canvas)
        assert not is_painted(canvas)[:, :30].any()
        assert is_painted(canvas)[:, 30:].mean() > 0.5
        assert canvas.fields[:, 30:].all()


def test_a_made_up_plan_covers_its_view_with_fields():
    ids = made_up_plan(512, np.random.default_rng(1)).ids
    assert (ids != 0).all()
    assert len(np.unique(ids[ids > 0])) > 3


def test_made_up_fields_are_not_taken_for_the_real_one_beside_them():
    for seed in range(20):
        canvas = plain_field(seed)
        make_up(canvas)
        pixels = photographed(canvas, np.ones((96, 96), bool))
        assert (pixels.shape, pixels.dtype) == ((96, 96, 3), np.uint8)
        if (canvas.fields > 1).any():
            assert (canvas.rgb[:, canvas.fields > 1] != GREY / 255).mean() > 0.9


def test_a_swatch_lies_within_one_wide_field():
    fields = np.zeros((150, 200), np.int32)
    fields[10:140, 10:140] = 1
    fields[:, 150:] = 2
    (swatch,) = swatches_in(np.dstack([fields] * 3).astype(np.uint8), fields)
    assert swatch.shape == (SWATCH_PX, SWATCH_PX, 3)
    assert (swatch == 1).all()
