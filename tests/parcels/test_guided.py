"""Guided SAM, with stand-ins for the two networks that know the fields."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from tests.builders import write_raster, write_vector
from tests.parcels.fields import chequerboard
from uavcrop.parcels.boundaries.evidence import Evidence
from uavcrop.parcels.boundaries.regions import parcels_between
from uavcrop.parcels.options import MIN_BOUNDARY, SegmentOptions
from uavcrop.parcels.protocol import TileImage
from uavcrop.parcels.sam import guided
from uavcrop.parcels.sam.prompts import choose_prompts

EVERYWHERE = np.ones((1024, 1024), bool)
TILE = TileImage.of_farmland(0, np.full((1024, 1024, 3), 100, np.uint8), 1.0)


class Oracle:
    """Offers the field under each point, and also the whole tile."""

    device = torch.device("cpu")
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


def cross(upright, level, farmland=1.0):
    """The network's view of four square fields, with the strengths of the two lines."""
    boundary = torch.zeros(1024, 1024)
    boundary[506:518] = level
    boundary[:, 506:518] = upright
    return Evidence(boundary[None], torch.full((1024, 1024), farmland))


def boundaries(oracle, evidence):
    options = SegmentOptions(points_per_side=16)
    return guided.guided_boundaries([TILE], [evidence], oracle, options)[0]


def parcels(seen):
    return len(np.unique(parcels_between(seen, EVERYWHERE, MIN_BOUNDARY["sam"]).labels))


def test_sam_confirms_a_boundary_that_the_network_doubts():
    evidence = cross(upright=0.9, level=0.25)
    assert parcels(evidence.boundaries.numpy()) == 2
    assert parcels(boundaries(Oracle(squares(2)), evidence)) == 4


def test_a_mask_across_firm_boundaries_is_not_believed_however_well_it_is_rated():
    assert parcels(boundaries(Oracle(squares(2), whole_tile_iou=1.0), cross(0.7, 0.7))) == 4


def test_masks_that_end_where_the_network_sees_nothing_do_not_cut_a_field():
    assert parcels(boundaries(Oracle(squares(8)), cross(0.9, 0.9))) == 4


def test_land_that_is_surely_no_farmland_is_not_even_embedded():
    oracle = Oracle(squares(2))
    assert parcels(boundaries(oracle, cross(0.9, 0.9, farmland=0.0))) == 4
    assert oracle.embeddings == 0


@pytest.mark.parametrize("batches", [{"prompts_at_once": 64}, {"max_batch": 1}])
def test_the_batch_and_running_out_of_memory_change_nothing(batches):
    evidence = cross(0.9, 0.25)
    usual = boundaries(Oracle(squares(2)), evidence)
    assert np.abs(boundaries(Oracle(squares(2), **batches), evidence) - usual).max() < 1e-5


def test_every_region_is_asked_about_before_any_is_asked_twice():
    boundary = np.zeros((1, 256, 256), np.float32)
    boundary[0, 20:22, :22] = 1
    boundary[0, :22, 20:22] = 1
    everywhere = np.ones((256, 256), bool)
    prompts = choose_prompts(boundary, everywhere.astype(np.float32), everywhere, 3)
    is_in_plot = (prompts < 80).all(axis=1)
    assert is_in_plot.tolist() == [False, True]


def test_a_sweep_encodes_each_tile_once(cli, tmp_path, monkeypatch):
    oracle = Oracle(squares(2))
    monkeypatch.setattr(guided, "load_predictor", lambda model, device: oracle)
    network = Mock(return_value=cross(0.9, 0.25))
    monkeypatch.setattr("uavcrop.parcels.boundaries.evidence.evidence_for", network)
    pixels, truth = chequerboard(2, 2, 512)
    image = write_raster(tmp_path / "a.tif", pixels)
    reference = write_vector(tmp_path / "truth.gpkg", truth)
    settings = ["--model", tmp_path, "--points-per-side", 8, "--vary", "pred-iou-thresh=0.95,0.4"]
    best = cli("sweep", image, "--truth", reference, *settings, "-o", tmp_path / "s.csv")["best"]
    assert oracle.embeddings == network.call_count == 1
    assert (best["pred_iou_thresh"], best["matched"]) == (0.4, 4)
