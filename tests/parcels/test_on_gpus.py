"""The networks' paths for CUDA and for Apple's GPU, on fake tensors."""

import numpy as np
import pytest
import torch

from benchmarks.gpu.inputs import HIERA_TINY
from tests.parcels.fake_gpu import fake_gpu
from tests.parcels.tiny_sam import tiny_sam
from uavcrop.parcels.boundaries.evidence import answers
from uavcrop.parcels.boundaries.network import BoundaryNetwork
from uavcrop.parcels.protocol import DateImage
from uavcrop.parcels.sam.masks import rated_masks
from uavcrop.parcels.sam.predictors import Predictor
from uavcrop.parcels.sam.sam2 import Sam2
from uavcrop.runtime.devices import fast_dtype

CUDA = torch.device("cuda", 0)
MPS = torch.device("mps", 0)
TILE = np.zeros((256, 256, 3), np.uint8)

on_each_gpu = pytest.mark.parametrize("device", [CUDA, MPS], ids=str)


def check_answers(predictor, tile):
    embeddings = predictor.embed_all([tile, tile])
    logits, ious = predictor.answer(embeddings[1], torch.zeros(5, 2, device=predictor.device))
    assert logits.shape == (5, 3, len(tile) // 4, len(tile) // 4)
    assert ious.shape == (5, 3)
    assert logits.device == ious.device == predictor.device
    assert logits.dtype == torch.float32
    return embeddings[1]


@on_each_gpu
def test_sam_and_its_masks_stay_on_the_gpu(device):
    sam = tiny_sam()
    with fake_gpu():
        predictor = Predictor(sam, device, fast_dtype(device))
        embedding = check_answers(predictor, TILE)
        rated = rated_masks(predictor, embedding, np.zeros((5, 2), np.float32))
    assert [(len(part), part.device) for part in rated] == [(15, device)] * 3


@on_each_gpu
def test_the_boundary_network_stays_on_the_gpu(device):
    image = DateImage(TILE, np.ones((256, 256), bool))
    with torch.device("meta"):
        network = BoundaryNetwork().eval()
    with fake_gpu():
        looks = answers(network.to(device), image, finest=1)
    assert looks.shape == (2, 3, 256, 256)
    assert looks.device == device
    assert looks.dtype == torch.float32


@on_each_gpu
def test_sam2_stays_on_the_gpu(device):
    with torch.device("meta"):
        model = Sam2(HIERA_TINY)
    with fake_gpu():
        predictor = Predictor(model, device, fast_dtype(device))
        check_answers(predictor, np.zeros((1024, 1024, 3), np.uint8))


def test_a_larger_batch_takes_no_more_operations_on_cuda():
    sam = tiny_sam()
    with fake_gpu() as operations:
        predictor = Predictor(sam, CUDA, torch.float32)

        def operations_for(count):
            operations.names.clear()
            embeddings = predictor.embed_all([TILE] * count)
            predictor.answer(embeddings[0], torch.zeros(count, 2, device=CUDA))
            return len(operations.names)

        assert operations_for(2) == operations_for(4)
