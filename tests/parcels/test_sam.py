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
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.protocol import TileImage
from uavcrop.parcels.sam import attention, checkpoints, encoder, predictors, stock
from uavcrop.parcels.sam.decoder import decode, encode_points
from uavcrop.parcels.sam.int8 import Int8Linear, has_int8_kernels
from uavcrop.runtime import weights
from uavcrop.runtime.threads import one_torch_thread

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(not has_int8_kernels(), reason="No AVX2.")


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
    ours = decode(sam.mask_decoder, embedding.flatten(2).mT, positions.flatten(2).mT, prompts)
    theirs = sam.mask_decoder(embedding, positions, prompts, 0 * embedding, multimask_output=True)
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)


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


@pytest.mark.parametrize("dtype", [torch.bfloat16, pytest.param(torch.int8, marks=needs_int8)])
def test_faster_number_types_answer_like_float32(tiny_file, dtype):
    tile = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)
    points = torch.tensor([[30.0, 200], [128, 7]])

    def logits_in(dtype):
        predictor = predictors.SamPredictor(checkpoints.load_sam(tiny_file), CPU, dtype)
        [embedding] = predictor.embed_all([tile])
        return predictor.answer(embedding, points)[0].float()

    exact = logits_in(torch.float32)
    assert 0 < (logits_in(dtype) - exact).norm() < 0.05 * exact.norm()


@needs_int8
def test_int8_keeps_small_values_beside_outliers():
    torch.manual_seed(0)
    layer = torch.nn.Linear(200, 90).requires_grad_(False)
    layer.weight[:, 3] /= 100
    tokens = torch.randn(1, 500, 200)
    tokens[:, 1] *= 100  # a large token
    tokens[..., 3] *= 100  # a wide channel
    tokens[..., 4] += 100  # one far from zero
    tokens[..., 5] = 2  # a flat one
    exact = layer(tokens)
    errors = (Int8Linear(layer)(tokens) - exact).norm(dim=2)
    assert (errors < 0.04 * (exact - exact.median(dim=1).values).norm(dim=2)).all()


@needs_int8
def test_int8_does_not_saturate_or_fail_on_a_flat_tile():
    layer = torch.nn.Linear(256, 64).requires_grad_(False)
    signs = torch.tensor([1.0, -1]).repeat(34)[:, None]
    layer.weight[:] = signs[:64]
    for tokens in (signs.expand(-1, 256), torch.ones(68, 256)):
        torch.testing.assert_close(Int8Linear(layer)(tokens), layer(tokens))


@needs_int8
def test_int8_is_the_same_on_any_number_of_threads():
    torch.manual_seed(0)
    layer = Int8Linear(torch.nn.Linear(768, 768).requires_grad_(False))
    tokens = torch.randn(1000, 768)
    with one_torch_thread():
        alone = layer(tokens)
        torch.set_num_threads(3)
        assert torch.equal(layer(tokens), alone)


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


def test_sam2_outlines_fields(cli, image, tmp_path):
    _, truth = chequerboard(3, 3, 100)
    settings = ["--model", "facebook/sam2.1-hiera-tiny", "--points-per-side", 3]
    output = ["-o", tmp_path / "p.gpkg"]
    assert "first SAM" in cli.refuses("segment", image, *settings, "--preset", "paper", *output)
    cli("segment", image, *settings, *output)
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
    predictor = predictors.SamPredictor(checkpoints.load_sam(tiny_file), CPU, torch.float32)
    tiles = list(np.random.default_rng(0).integers(256, size=(3, 256, 256, 3), dtype=np.uint8))
    one_by_one = [predictor.embed_all([tile])[0] for tile in tiles]
    torch.testing.assert_close(predictor.embed_all(tiles), one_by_one)
