"""Colours, edges and training tiles, none of which needs a network."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.builders import write_raster
from uavcrop.farmland.vlm.colours import picture_for
from uavcrop.farmland.vlm.edges import EdgeFitter
from uavcrop.farmland.vlm.kinds import UNLABELLED
from uavcrop.farmland.vlm.options import ModelConfig, preset
from uavcrop.farmland.vlm.tiles import TrainingTiles
from uavcrop.io.imagery.image import open_image
from uavcrop.learning.scene_folders import scenes_in
from uavcrop.learning.views import GAP_COLOUR

WHEAT = {"blue": 0.02, "green": 0.06, "red": 0.03, "nir": 0.5}
SOIL = {"blue": 0.1, "green": 0.13, "red": 0.16, "nir": 0.22}


def wheat_and_soil(path, names, config):
    """The colours in which a model sees each."""
    values = np.float32([[[WHEAT[name]] * 20 + [SOIL[name]] * 10] * 30 for name in names])
    image = open_image(write_raster(path, values, names))
    rgb, _ = picture_for(image, config).read(image.grid)
    return rgb[0, 0].astype(int), rgb[0, -1].astype(int)


@pytest.mark.parametrize("names", [("blue", "green", "red", "nir"), ("green", "red", "nir")])
def test_reflectance_shows_green_wheat_and_brown_soil(tmp_path, names):
    wheat, soil = wheat_and_soil(tmp_path / "a.tif", names, ModelConfig())
    assert wheat[1] > wheat[0] > wheat[2] > 50
    assert 255 > soil[0] > soil[1] > soil[2]


def test_an_older_model_still_sees_each_band_stretched(tmp_path):
    wheat, soil = wheat_and_soil(tmp_path / "a.tif", tuple(WHEAT), ModelConfig(true_colour=False))
    assert (wheat.tolist(), soil.tolist()) == ([0, 0, 0], [255, 255, 255])


def field_with_a_track(zoom):
    """The colours, the truth, and a blurred answer that lies most of a working pixel aside."""
    rows, cols = np.indices((40 * zoom, 40 * zoom)) / zoom
    is_farmland = np.abs(cols - 15 - rows / 4) > 3
    grain = np.random.default_rng(0).normal(0, 12, (*rows.shape, 1))
    rgb = np.uint8(np.where(is_farmland[..., None], (70, 110, 60), (170, 150, 120)) + grain)
    answer = np.float32(np.abs(cols - 15.8 - rows / 4) > 3)
    return rgb, is_farmland, cv2.GaussianBlur(answer, (0, 0), zoom / 2)


@pytest.mark.parametrize("zoom", [2, 7])
def test_edges_move_on_to_the_track(zoom):
    rgb, is_farmland, answer = field_with_a_track(zoom)
    fitted = EdgeFitter(zoom).fit(answer, rgb, np.ones(answer.shape, bool))
    assert ((answer > 0.5) != is_farmland).mean() > 0.035
    assert ((fitted > 0.5) != is_farmland).mean() < 0.01


def test_a_tile_with_its_halo_equals_the_whole_and_gaps_have_no_say():
    rgb, _, answer = field_with_a_track(zoom=4)
    has_data = np.ones(answer.shape, bool)
    has_data[20:40, 50:70] = False
    edges = EdgeFitter(4)
    whole = edges.fit(answer, rgb, has_data)

    rgb[~has_data] = 255
    answer[~has_data] = np.nan
    tile = np.s_[:, : 75 + edges.halo_px]
    part = edges.fit(answer[tile], rgb[tile], has_data[tile])
    counts = has_data[:, :75]
    np.testing.assert_allclose(part[:, :75][counts], whole[:, :75][counts], atol=1e-3)


def one_scene(folder, side_px, cell_m):
    """Its western half is farmland. With no `cell_m` it is a plain picture."""
    is_farmland = np.zeros((side_px, side_px), np.uint8)
    is_farmland[:, : side_px // 2] = 1
    rgb = np.uint8(np.where(is_farmland[..., None], (40, 170, 50), (170, 90, 150)))
    write_raster(folder / "lbl/a.tif", is_farmland)
    (folder / "img").mkdir()
    if cell_m:
        write_raster(folder / "img/a.tif", np.moveaxis(rgb, -1, 0), cell=cell_m)
    else:
        Image.fromarray(rgb).save(folder / "img/a.png")
    return scenes_in(folder, ["train"])


@pytest.mark.parametrize(("cell_m", "is_imitated"), [(2, True), (0.1, False), (None, False)])
def test_only_aerial_scenes_imitate_a_drone(tmp_path, cell_m, is_imitated):
    scenes = one_scene(tmp_path, 400, cell_m)
    tiles = TrainingTiles(scenes, ModelConfig(tile_px=64, drone_share=1), seed=0)
    plain = replace(tiles, config=ModelConfig(tile_px=64, drone_share=0))
    for number in range(6):
        tile = tiles.draw(number)
        assert np.array_equal(tile.rgb, plain.draw(number).rgb) != is_imitated
        assert np.array_equal(tile.rgb, tiles.draw(number).rgb)
        if is_imitated:
            assert (tile.rgb[tile.land == UNLABELLED] == GAP_COLOUR).all()


@pytest.mark.parametrize("cell_m", [None, 0.5, 1, 2])
def test_the_paper_preset_enlarges_a_patch_to_fill_its_tile(tmp_path, cell_m):
    config, _ = preset("paper")
    assert config.tile_px == 2 * 512
    tiles = TrainingTiles(one_scene(tmp_path, 32, cell_m), replace(config, tile_px=64), seed=0)
    filled = [(tiles.draw(number).land != UNLABELLED).mean() for number in range(10)]
    assert np.mean(filled) > 0.7  # at its own size, it would fill about a quarter
