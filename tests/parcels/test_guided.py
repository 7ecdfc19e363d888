"""Guided SAM, with stand-ins for the two networks that know the fields."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from tests.builders import write_raster, write_vector
from tests.parcels.fields import chequerboard
from uavcrop.parcels.boundaries.evidence import LOOKS, Evidence
from uavcrop.parcels.boundaries.fields import Sight
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.protocol import TileImage
from uavcrop.parcels.sam import guided
from uavcrop.parcels.sam.masks import sure_masks
from uavcrop.parcels.segmenters import segmenter_for

TILE = TileImage.of_farmland(0, np.full((1024, 1024, 3), 100, np.uint8), 1.0)
PARAMETERS = SegmentOptions().sam_parameters(is_sam2=True)


class Oracle:
    """Offers the field under each point, and also the whole tile."""

    device = torch.device("cpu")
    is_sam2 = True
    tiles_at_once = 1

    def __init__(self, fields, whole_tile_iou=0.0, prompts_at_once=4, max_batch=64):
        self.fields = torch.as_tensor(fields)
        self.ious = torch.tensor([0.9, whole_tile_iou, 0])
        self.prompts_at_once = prompts_at_once
        self.max_batch = max_batch
        self.embeddings = 0

    def embed_all(self, tiles):
        self.embeddings += len(tiles)
        return [None] * len(tiles)

    def answer(self, embedding, points):
        if len(points) > self.max_batch:
            raise torch.OutOfMemoryError
        cols, rows = (points / 4).long().T
        logits = torch.full((len(points), 3, 256, 256), 9.0)
        logits[:, 0][self.fields != self.fields[rows, cols, None, None]] = -9
        return logits, self.ious.expand(len(points), -1)


def squares(per_side):
    side = 256 // per_side
    return np.arange(per_side**2).reshape(per_side, per_side).repeat(side, 0).repeat(side, 1)


def cross(upright, level):
    """The network's view of four square fields, with the strengths of the two lines."""
    boundary = np.full((1024, 1024), 0.005, np.float32)
    boundary[506:518] = level
    boundary[:, 506:518] = upright
    farmland = np.stack([0.99 - 0.3 * boundary] * len(LOOKS))
    return Evidence(boundary, farmland, other_boundaries=farmland[:0])


def masks(oracle, valid=TILE.valid):
    return sure_masks(oracle, None, valid, PARAMETERS)


def parcels(evidence, oracle=None):
    sight = Sight(evidence, masks(oracle)) if oracle else Sight.without_sam(evidence)
    segmenter = segmenter_for(SegmentOptions("sam" if oracle else "fast"))
    return np.count_nonzero(np.unique(segmenter.label(TILE, sight).labels))  # 0 is the banks


@pytest.mark.parametrize("level", [0.15, 0.05])
def test_sam_shows_a_boundary_that_the_network_all_but_missed(level):
    evidence = cross(upright=0.9, level=level)
    assert parcels(evidence) == 2
    assert parcels(evidence, Oracle(squares(2))) == 4


def test_a_mask_across_firm_boundaries_is_not_believed_however_well_it_is_rated():
    assert parcels(cross(0.7, 0.7), Oracle(squares(2), whole_tile_iou=1.0)) == 4


def test_a_mask_of_a_patch_within_a_field_does_not_cut_it():
    patchy = squares(2)
    rows, cols = np.indices(patchy.shape)
    patchy[np.hypot(rows - 64, cols - 64) < 20] = 9
    assert len(masks(Oracle(patchy))) == 5
    assert parcels(cross(0.9, 0.9), Oracle(patchy)) == 4


def test_each_mask_counts_once_and_only_valid_land_is_asked_about():
    valid = TILE.valid.copy()
    assert len(masks(Oracle(squares(2)), valid)) == 4
    valid[512:] = False
    assert len(masks(Oracle(squares(2)), valid)) == 2
    valid[5:] = False
    assert masks(Oracle(squares(2)), valid).shape == (0, 256, 256)


@pytest.mark.parametrize("batches", [{"prompts_at_once": 64}, {"max_batch": 1}])
def test_the_batch_and_running_out_of_memory_change_nothing(batches):
    assert np.array_equal(masks(Oracle(squares(2), **batches)), masks(Oracle(squares(2))))


@pytest.mark.parametrize(("farmland", "embeddings"), [(0.01, 0), (0.3, 1)])
def test_land_that_is_surely_no_farmland_is_not_even_embedded(monkeypatch, farmland, embeddings):
    oracle = Oracle(squares(2))
    evidence = cross(0.9, 0.9)
    evidence.farmland[:] = farmland
    monkeypatch.setattr(guided, "load_predictor", lambda model, device: oracle)
    monkeypatch.setattr("uavcrop.parcels.boundaries.evidence.evidence_for", lambda *_: evidence)
    (sight,) = segmenter_for(SegmentOptions()).look([TILE], None)
    assert (oracle.embeddings, len(sight.masks)) == (embeddings, 4 * embeddings)


def test_a_sweep_encodes_each_tile_once(cli, tmp_path, monkeypatch):
    oracle = Oracle(squares(2))
    monkeypatch.setattr(guided, "load_predictor", lambda model, device: oracle)
    network = Mock(return_value=cross(0.9, 0.1))
    monkeypatch.setattr("uavcrop.parcels.boundaries.evidence.evidence_for", network)
    _, truth = chequerboard(2, 2, 512)
    pixels = np.random.default_rng(0).integers(90, 110, (3, 1024, 1024), np.uint8)
    image = write_raster(tmp_path / "a.tif", pixels)
    reference = write_vector(tmp_path / "truth.gpkg", truth)
    settings = ["--model", tmp_path, "--points-per-side", 8, "--vary", "pred-iou-thresh=0.95,0.4"]
    best = cli("sweep", image, "--truth", reference, *settings, "-o", tmp_path / "s.csv")["best"]
    assert oracle.embeddings == network.call_count == 1
    assert (best["pred_iou_thresh"], best["matched"]) == (0.4, 4)
