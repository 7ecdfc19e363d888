"""SAM's networks and their files. Real weights are downloaded once."""

import subprocess
import sys
from unittest.mock import Mock

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import torch
from segment_anything import SamAutomaticMaskGenerator, sam_model_registry

from tests.builders import write_raster, write_vector
from tests.parcels.fields import chequerboard
from tests.parcels.tiny_sam import TINY_WIDTH, tiny_sam
from uavcrop.parcels.options import SAM_MODELS, SegmentOptions
from uavcrop.parcels.protocol import TileImage
from uavcrop.parcels.sam import attention, checkpoints, encoder, predictors, stock
from uavcrop.parcels.sam.decoder import as_tokens, decode, encode_points, prepare
from uavcrop.parcels.sam.sam2 import Sam2
from uavcrop.runtime import weights

CPU = torch.device("cpu")
# Unlike the default model's, these windows need no padding, as those of the largest model do not.
NARROW_HIERA = {
    "blocks_per_stage": [1, 1, 3, 1],
    "embed_dim_per_stage": [8, 16, 32, 64],
    "num_attention_heads_per_stage": [1, 2, 2, 4],
    "window_size_per_stage": [8, 4, 16, 8],
    "global_attention_blocks": [3],
    "window_positional_embedding_background_size": [14, 14],
}


@pytest.fixture
def tiny_file(tmp_path, monkeypatch):
    """Random weights in Meta's format, for a size of SAM that is known only to the tests."""
    monkeypatch.setitem(checkpoints.VARIANT_BY_WIDTH, TINY_WIDTH, "tiny")
    monkeypatch.setitem(sam_model_registry, "tiny", tiny_sam)
    torch.manual_seed(0)
    sam = tiny_sam()
    for name, parameter in sam.image_encoder.named_parameters():
        if "pos" in name:  # these start as zeros, which would hide a mistake
            torch.nn.init.normal_(parameter)
    torch.save(sam.state_dict(), tmp_path / "tiny.pth")
    return tmp_path / "tiny.pth"


@pytest.fixture
def image(tmp_path):
    pixels, _ = chequerboard(3, 3, 100)
    return write_raster(tmp_path / "a.tif", pixels)


def test_the_folded_decoder_equals_the_stock_one():
    sam = checkpoints.load_sam(weights.model_folder("facebook/sam-vit-base"))
    torch.manual_seed(0)
    embedding = torch.randn(1, 256, 64, 64) * 0.2
    positions = sam.prompt_encoder.get_dense_pe()
    points = torch.rand(2, 2) * 1024
    prompts, _ = sam.prompt_encoder((points[:, None], torch.ones(2, 1)), None, None)
    torch.testing.assert_close(encode_points(sam.prompt_encoder, points), prompts)
    [prepared] = prepare(sam.mask_decoder, [as_tokens(embedding)], as_tokens(positions))
    ours = decode(sam, prepared, as_tokens(positions), prompts)
    theirs = sam.mask_decoder(embedding, positions, prompts, 0 * embedding, multimask_output=True)
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)


def narrow_sam2(folder):
    from transformers import Sam2Config, Sam2Model

    torch.manual_seed(0)
    backbone = {"model_type": "sam2_hiera_det_model", "hidden_size": 8, **NARROW_HIERA}
    vision = {"backbone_config": backbone, "backbone_channel_list": [64, 32, 16, 8]}
    model = Sam2Model(Sam2Config(vision_config=vision))
    for parameter in model.parameters():  # many start as zeros, which would hide a mistake
        parameter.data += 0.05 * torch.randn_like(parameter)
    model.shared_image_embedding.load_state_dict(model.prompt_encoder.shared_embedding.state_dict())
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("is_default", [True, False])
def test_our_sam2_equals_that_of_transformers(is_default, tmp_path):
    from transformers import Sam2Model

    name = SegmentOptions().sam_model if is_default else str(narrow_sam2(tmp_path))
    tile = np.moveaxis(chequerboard(4, 4, 256)[0], 0, -1)
    points = torch.tensor([[100.0, 900], [700, 300]])
    ours = predictors.Predictor(checkpoints.load_sam2(weights.model_folder(name)), CPU, torch.float)
    answers = ours.answer(*ours.embed_all([tile]), points)

    pixels = torch.tensor((tile - checkpoints.PIXEL_MEAN) / checkpoints.PIXEL_STD).float()
    model = weights.load_pretrained(Sam2Model, name, dtype=torch.float)
    with torch.no_grad():
        theirs = model(pixels.permute(2, 0, 1)[None], input_points=points[None, :, None])
    expected = theirs.pred_masks[0], theirs.iou_scores[0]
    torch.testing.assert_close(answers, expected, atol=2e-3, rtol=1e-3)


def test_each_model_has_its_own_thresholds_unless_they_are_given():
    options = SegmentOptions(stability_score_thresh=0.6)
    first, second = (options.sam_parameters(is_sam2=is_sam2) for is_sam2 in (False, True))
    assert first["pred_iou_thresh"] > second["pred_iou_thresh"]
    assert first["stability_score_thresh"] == second["stability_score_thresh"] == 0.6
    assert SegmentOptions(preset="paper").sam_model == "facebook/sam-vit-base"


@pytest.mark.parametrize("at_once", [2**12, 2**20])
@pytest.mark.parametrize(
    "form",
    [
        attention._fused_with_written_bias,
        attention._fused_with_wide_heads,
        attention._unfused_with_wide_heads,
    ],
)
def test_our_encoder_equals_the_stock_one(tiny_file, monkeypatch, form, at_once):
    monkeypatch.setattr(encoder, "attend", form)
    monkeypatch.setattr(attention, "SCORES_AT_ONCE", at_once)
    monkeypatch.setattr(attention, "BIASES_AT_ONCE", at_once)
    stock_encoder = checkpoints.load_sam(tiny_file).image_encoder
    pixels = torch.randn(2, 3, 256, 256)
    ours = encoder.encode(stock_encoder, pixels)
    torch.testing.assert_close(ours, stock_encoder(pixels), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("is_sam2", [False, True])
def test_bfloat16_answers_like_float32(tiny_file, is_sam2):
    tile = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)
    tile = np.tile(tile, (4, 4, 1)) if is_sam2 else tile
    points = torch.tensor([[30.0, 200], [128, 7]])

    def logits_in(dtype):
        torch.manual_seed(0)
        sam = Sam2(NARROW_HIERA) if is_sam2 else checkpoints.load_sam(tiny_file)
        predictor = predictors.Predictor(sam, CPU, dtype)
        [embedding] = predictor.embed_all([tile])
        return predictor.answer(embedding, points)[0].float()

    exact = logits_in(torch.float32)
    assert 0 < (logits_in(torch.bfloat16) - exact).norm() < 0.05 * exact.norm()


def test_metas_files_load_but_run_no_code(cli, tiny_file, image, tmp_path):
    loaded = checkpoints.load_sam(tiny_file)
    torch.testing.assert_close(loaded.state_dict(), torch.load(tiny_file))
    torch.save({"weights": pd.Series([1])}, tmp_path / "pickled.pth")
    arguments = ["--model", tmp_path / "pickled.pth", "-o", tmp_path / "p.gpkg"]
    assert "SAM weights (UnpicklingError)" in cli.refuses("segment", image, *arguments)


def test_no_weights_and_no_network_says_how_to_supply_them(cli, image, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "snapshot_download", Mock(side_effect=ConnectionError))
    arguments = ["--model", "facebook/sam-vit-huge", "-o", tmp_path / "p.gpkg"]
    assert "UAVCROP_WEIGHTS" in cli.refuses("segment", image, *arguments)
    (tmp_path / "sam-vit-huge").mkdir()
    monkeypatch.setenv("UAVCROP_WEIGHTS", str(tmp_path))
    assert weights.model_folder("facebook/sam-vit-huge") == tmp_path / "sam-vit-huge"


@pytest.mark.skipif(torch.cuda.is_available(), reason="This computer has CUDA.")
def test_cuda_without_one_is_an_error(cli, image, tmp_path):
    arguments = ["--device", "cuda", "-o", tmp_path / "p.gpkg"]
    assert "no CUDA device" in cli.refuses("segment", image, *arguments)


def test_the_papers_way_refuses_sam2(cli, image, tmp_path):
    settings = ["--model", "facebook/sam2.1-hiera-tiny", "--preset", "paper"]
    assert "first SAM" in cli.refuses("segment", image, *settings, "-o", tmp_path / "p.gpkg")


@pytest.mark.parametrize("model", SAM_MODELS.values())
def test_both_sams_outline_fields(cli, image, tmp_path, model):
    _, truth = chequerboard(3, 3, 100)
    cli("segment", image, "--model", model, "--points-per-side", 3, "-o", tmp_path / "p.gpkg")
    reference = write_vector(tmp_path / "truth.gpkg", truth)
    assert cli("assess", tmp_path / "p.gpkg", "--truth", reference)["matched"] == 9


def test_the_papers_way_is_the_stock_generator_with_each_crop_encoded_once(tiny_file):
    parameters = {
        "points_per_side": 2,
        "pred_iou_thresh": 0,
        "stability_score_thresh": 0,
        "crop_n_layers": 0,
        "min_mask_region_area": 0,
    }
    pixels, _ = chequerboard(2, 2, 32)
    rgb = np.ascontiguousarray(np.moveaxis(pixels, 0, -1))
    masks = SamAutomaticMaskGenerator(checkpoints.load_sam(tiny_file), **parameters).generate(rgb)
    smallest = min(masks, key=lambda mask: mask["area"])

    segmenter = stock.StockSam(SegmentOptions(preset="paper", model=tiny_file, **parameters))
    tile = TileImage.of_farmland(0, rgb, 1.0)
    memory = {}
    [(labels, quality, _)] = segmenter.look([tile], memory)
    assert len(quality) == len(masks) + 1
    np.testing.assert_array_equal(labels == len(masks), smallest["segmentation"])
    assert quality[-1] == pytest.approx(smallest["predicted_iou"])

    [(key, embedding)] = memory.items()
    segmenter.look([tile], memory)
    assert memory[key] is embedding


def test_the_papers_way_survives_a_tile_without_masks(tiny_file):
    sam = checkpoints.load_sam(tiny_file)
    parameters = {"points_per_side": 1, "pred_iou_thresh": 1, "crop_n_layers": 1}
    assert stock.generate_masks(sam, np.zeros((64, 64, 3), np.uint8), parameters) == []


def test_the_paper_preset_draws_smaller_masks_over_larger(cli, tiny_file, image, monkeypatch):
    def western(columns):
        """In the generator's run lengths, which go down the columns."""
        area = 1024 * columns
        runs = {"size": [1024, 1024], "counts": [0, area, 1024**2 - area]}
        return {"segmentation": runs, "area": area, "predicted_iou": columns / 1000}

    generator = Mock()
    generator.return_value.generate.side_effect = [
        torch.OutOfMemoryError,
        [western(256), western(1024)],
    ]
    monkeypatch.setattr(stock, "_Generator", generator)
    output = image.with_name("p.gpkg")
    cli("segment", image, "--preset", "paper", "--model", tiny_file, "-o", output)

    parcels = gpd.read_file(output).sort_values("quality")
    assert parcels["quality"].tolist() == [0.256, 1]
    assert parcels["area_m2"].tolist() == pytest.approx([22_500, 67_500], rel=0.01)
    first, second = (call.kwargs for call in generator.call_args_list)
    assert (first["points_per_side"], first["crop_n_layers"]) == (128, 1)
    assert second["points_per_batch"] == first["points_per_batch"] / 2


def test_the_networks_and_their_training_import_without_gdal():
    modules = [
        "benchmarks.gpu",
        "scripts.train_boundaries",
        "uavcrop.parcels.sam.guided",
        "uavcrop.parcels.sam.stock",
        "uavcrop.farmland.vlm.checkpoint",
        "uavcrop.farmland.vlm.loss",
        "uavcrop.learning.loop",
    ]
    geographic = {"rasterio", "pyogrio", "shapely", "geopandas", "pyproj"}
    code = f"import sys, {', '.join(modules)}; print({geographic} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_tiles_embedding_does_not_depend_on_its_batch(tiny_file, monkeypatch):
    monkeypatch.setitem(predictors.TILES_AT_ONCE, "cpu", 2)
    predictor = predictors.Predictor(checkpoints.load_sam(tiny_file), CPU, torch.float32)
    tiles = list(np.random.default_rng(0).integers(256, size=(3, 256, 256, 3), dtype=np.uint8))
    one_by_one = [predictor.embed_all([tile])[0] for tile in tiles]
    torch.testing.assert_close(predictor.embed_all(tiles), one_by_one)
