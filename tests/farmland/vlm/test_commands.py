import json
from dataclasses import replace
from unittest.mock import Mock

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import torch
from safetensors.torch import load_file, save_file

from tests.builders import plot, read_raster, write_raster, write_vector
from uavcrop.farmland.finders import check_finder, find_farmland
from uavcrop.farmland.vlm import checkpoint, segment
from uavcrop.farmland.vlm.checkpoint import checkpoint_file, load_checkpoint, read_description
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import ModelConfig, VlmOptions
from uavcrop.farmland.vlm.train import vlm_train
from uavcrop.learning.checkpoints import save_checkpoint
from uavcrop.learning.options import Recipe
from uavcrop.runtime.errors import InputError


@pytest.fixture
def mosaic(tmp_path):
    """42×28 m at 7 cm. The western half is green, with a gap of 7×7 m in its corner."""
    rgb = np.full((400, 600, 3), (170, 90, 150), np.uint8)
    rgb[:, :300] = (40, 170, 50)
    rgb[:100, :100] = 0
    return write_raster(tmp_path / "a.tif", np.moveaxis(rgb, -1, 0), cell=0.07, nodata=0)


def with_description(checkpoint_folder, folder, **changes):
    """The same weights, with other options."""
    config, _ = read_description(checkpoint_folder)
    model = load_checkpoint(checkpoint_folder, torch.device("cpu"))
    save_checkpoint(model, folder / "model.safetensors", replace(config, **changes), {})
    return folder


@pytest.mark.usefixtures("windows")
def test_a_tiny_model_learns(cli, trained, dataset):
    assert trained.miou > 0.85
    assert [path.name for path in trained.path.iterdir()] == ["model.safetensors"]
    scores = cli("vlm-eval", dataset, "--checkpoint", trained.path)
    assert scores["miou"] == pytest.approx(trained.miou, abs=0.01)
    assert set(scores["regions"]) == {"north", "south"}


def test_a_plain_picture_is_segmented(cli, trained, dataset, tmp_path):
    picture = dataset / "val/north/img/3.png"
    result = cli("vlm-segment", picture, "--checkpoint", trained.path, "-o", tmp_path / "m.tif")
    truth = read_raster(dataset / "val/north/lbl/3.png") > 0
    assert (read_raster(tmp_path / "m.tif") == truth).mean() > 0.92
    assert result["resolution_m"] is None


@pytest.mark.usefixtures("windows")
def test_drone_imagery_with_gaps(cli, trained, mosaic, tmp_path):
    model = ["--checkpoint", trained.path, "--prompt", "Flat fields <image>."]
    extras = ["--probabilities", tmp_path / "p.tif", "--polygons", tmp_path / "f.gpkg"]
    result = cli("vlm-segment", mosaic, *model, *extras, "-o", tmp_path / "m.tif")
    assert result["resolution_m"] == pytest.approx(0.25)
    assert 0 <= result["confidence"] <= 1
    assert result["farmland_share"] == pytest.approx(11 / 23, abs=0.06)

    expected = np.uint8(read_raster(tmp_path / "p.tif") > 0.5)
    expected[:100, :100] = 255
    with rasterio.open(mosaic) as source, rasterio.open(tmp_path / "m.tif") as mask:
        assert (mask.transform, mask.crs, mask.nodata) == (source.transform, source.crs, 255)
        np.testing.assert_array_equal(mask.read(1), expected)
    outlined_m2 = gpd.read_file(tmp_path / "f.gpkg").area.sum()
    assert outlined_m2 == pytest.approx((expected == 1).sum() * 0.07**2, rel=0.05)


def test_the_network_is_a_finder_that_needs_only_the_image(trained, mosaic, tmp_path):
    options = VlmOptions(checkpoint=trained.path)
    check_finder(mosaic, options, has_thermal=False, has_height=False, has_samples=False)
    result = find_farmland(mosaic, tmp_path / "m.tif", options, chm=tmp_path / "unread.tif")
    assert result.farmland_share == pytest.approx(11 / 23, abs=0.06)


@pytest.mark.usefixtures("windows")
def test_a_stopped_run_resumes_to_the_same_weights(tiny, dataset, tmp_path):
    recipe = Recipe(steps=4, accumulation=2, batch_size=2, validate_every=2, cached_views=0)
    whole = vlm_train(dataset, tmp_path / "whole", config=tiny, recipe=recipe)
    steps = []

    def stop_once_after_three(stage, done, total):
        if stage == "Training":
            steps.append(done)
            if len(steps) == 3:
                raise KeyboardInterrupt

    settings = {"config": tiny, "recipe": recipe, "progress": stop_once_after_three}
    with pytest.raises(KeyboardInterrupt):
        vlm_train(dataset, tmp_path / "resumed", **settings)
    assert not checkpoint_file(tmp_path / "resumed").exists()
    resumed = vlm_train(dataset, tmp_path / "resumed", **settings)
    assert steps == [1, 2, 3, 3, 4]
    assert read_description(resumed.path) == read_description(whole.path)
    torch.testing.assert_close(
        load_file(checkpoint_file(resumed.path)), load_file(checkpoint_file(whole.path))
    )


@pytest.mark.parametrize(("lost", "cause"), [("lbl", "has no mask"), ("img", "has no image")])
def test_unpaired_files_are_named(cli, dataset, tmp_path, lost, cause):
    (dataset / "train" / "north" / lost / "1.png").unlink()
    assert f"1.png {cause}" in cli.refuses("vlm-train", dataset, "-o", tmp_path / "model")


def test_a_mosaic_tunes_the_shipped_model_at_a_finer_resolution(
    cli, trained, tmp_path, monkeypatch
):
    monkeypatch.setattr(checkpoint, "SHIPPED", trained.path)
    pixels = np.random.default_rng(0).integers(60, 140, (3, 200, 256), np.uint8)
    image = write_raster(tmp_path / "a.tif", pixels, cell=0.05)
    polygons = write_vector(tmp_path / "f.gpkg", [plot(0, 0, 12, 4)])
    recipe = ["--steps", 1, "--batch-size", 1, "--learning-rate", 1e-4]
    cli("vlm-train", image, "--polygons", polygons, *recipe, "-o", tmp_path / "model")

    before = load_file(checkpoint_file(trained.path))["decoder.narrow.weight"]
    after = load_file(checkpoint_file(tmp_path / "model"))["decoder.narrow.weight"]
    assert 0 < (after - before).abs().max() < 1e-3
    config, _ = read_description(tmp_path / "model")
    # 12.8 m make two tiles of 64 pixels.
    assert config.resolution_m == pytest.approx((0.1, 0.1))


def test_a_mask_teaches_the_opposite_of_what_the_model_knew(cli, trained, tmp_path):
    is_purple = (np.random.default_rng(0).random((4, 8)) < 0.5).repeat(24, 0).repeat(24, 1)
    rgb = np.uint8(np.where(is_purple[..., None], (170, 90, 150), (40, 170, 50)))
    image = write_raster(tmp_path / "a.tif", np.moveaxis(rgb, -1, 0), cell=0.25)
    western_half = write_raster(tmp_path / "rule.tif", np.uint8(is_purple[:, :96]), cell=0.25)
    recipe = ["--steps", 40, "--learning-rate", 0.05, "--cached-views", 16, "--warmup-steps", 2]
    start = ["--start", trained.path]
    cli("vlm-train", image, "--mask", western_half, *start, *recipe, "-o", tmp_path / "model")

    cli("vlm-segment", image, "--checkpoint", tmp_path / "model", "-o", tmp_path / "m.tif")
    is_right = read_raster(tmp_path / "m.tif") == is_purple
    assert is_right[:, 96:].mean() > 0.8


def test_language_can_be_added_with_the_other_parts_left_as_they_were(tiny, dataset, tmp_path):
    without = replace(tiny, language=False)
    first = tmp_path / "first.safetensors"
    save_checkpoint(UgffVlm(without), first, without, {})
    settings = {"config": tiny, "language_only": True, "recipe": Recipe(steps=2, batch_size=1)}
    second = vlm_train(dataset, tmp_path / "second", start=first, **settings).path

    before = load_file(first)
    after = load_checkpoint(second, torch.device("cpu")).state_dict()
    torch.testing.assert_close({name: after[name] for name in before}, before, rtol=0, atol=0)
    assert any(value.any() for name, value in after.items() if "lora_B" in name)
    with pytest.raises(InputError, match="--start"):
        vlm_train(dataset, tmp_path / "third", **settings)


def test_fitted_edges_do_not_depend_on_the_tiles(cli, trained, mosaic, tmp_path, monkeypatch):
    model = with_description(trained.path, tmp_path, refine_edges=True)
    results = []
    for side_px in (1024, 290):
        monkeypatch.setattr(segment, "WRITE_TILE_PX", side_px)
        outputs = ["-o", tmp_path / "m.tif", "--probabilities", tmp_path / "p.tif", "--overwrite"]
        cli("vlm-segment", mosaic, "--checkpoint", model, *outputs)
        results.append(read_raster(tmp_path / "p.tif"))
    np.testing.assert_allclose(*results, atol=1e-3)
    is_farmland = read_raster(tmp_path / "m.tif")[100:] == 1
    assert is_farmland[:, 290:300].mean() > 0.95
    assert is_farmland[:, 300:310].mean() < 0.05


def test_a_checkpoint_of_format_1_gets_none_of_the_later_behaviour(tmp_path):
    description = {"format": 1, "config": {"resolution_m": [1.5, 2.5]}, "training": {}}
    save_file({}, tmp_path / "model.safetensors", {"uavcrop": json.dumps(description)})
    config, _ = read_description(tmp_path)
    assert not (config.true_colour or config.refine_edges or config.drone_share)
    assert config.enlargement == 1


@pytest.mark.parametrize("command", ["vlm-segment", "vlm-eval", "vlm-train"])
def test_running_out_of_memory_gets_a_message(
    cli, trained, dataset, mosaic, tmp_path, monkeypatch, command
):
    monkeypatch.setattr(UgffVlm, "frozen_features", Mock(side_effect=torch.OutOfMemoryError))
    arguments = {
        "vlm-segment": [mosaic, "--checkpoint", trained.path, "-o", tmp_path / "m.tif"],
        "vlm-eval": [dataset, "--checkpoint", trained.path],
        "vlm-train": [dataset, "--start", trained.path, "-o", tmp_path / "model"],
    }
    message = cli.refuses(command, *arguments[command])
    assert "ran out of memory" in message
    assert ("--batch-size" in message) == (command == "vlm-train")


def test_training_never_replaces_the_checkpoint_that_it_starts_from(cli, trained, dataset):
    arguments = ["--start", trained.path, "-o", trained.path, "--overwrite"]
    assert "is also an input" in cli.refuses("vlm-train", dataset, *arguments)


def test_the_shipped_checkpoint_is_the_small_preset():
    config, _ = read_description(None)
    assert config.kinds == ("bare", "grass", "green", "greenhouse", "paddy", "vineyard")
    assert config == ModelConfig(kinds=config.kinds)
    assert checkpoint_file(None).stat().st_size < 7e6


def test_an_earlier_checkpoint_refuses_an_instruction(cli, trained, mosaic, tmp_path):
    arguments = ["vlm-segment", mosaic, "--checkpoint", trained.path, "-o", tmp_path / "m.tif"]
    message = cli.refuses(*arguments, "--prompt", "Flat land. Segment the vineyards.")
    assert "knows only farmland" in message
    assert not (tmp_path / "m.tif").exists()
    assert cli(*arguments, "--prompt", "Find the fields")["understood_as"] == "farmland"


def test_the_shipped_model_on_real_scenes(cli, data):
    scores = cli("vlm-eval", data / "naip-fields" / "val")
    assert scores["scenes"] == 8
    assert scores["miou"] >= 0.89
    assert scores["accuracy"] >= 0.92
