"""The shipped model's words, and its masks of real land."""

import pytest
import torch

from uavcrop.farmland.vlm.checkpoint import load_checkpoint
from uavcrop.farmland.vlm.kinds import Kinds
from uavcrop.farmland.vlm.prompts import understood
from uavcrop.farmland.vlm.words import embedded
from uavcrop.runtime.errors import InputError


@pytest.fixture(scope="module")
def shipped(data):
    return load_checkpoint(None, torch.device("cpu"))


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        (None, "farmland"),
        ("Segment the vineyards.", "vineyard"),
        ("where is the rice", "paddy"),
        ("Segment the bare fields and the green crops.", "bare and green"),
        ("Segment the farmland without the pastures.", "farmland without grass"),
        ("The vineyards lie on a slope. Segment the meadows.", "grass"),
        ("There is no farmland here.", "nothing"),
    ],
)
def test_instructions(shipped, prompt, words):
    assert Kinds(shipped.config.kinds).in_words(understood(shipped, prompt).wanted) == words


def test_a_description_goes_before_the_plain_prompt(shipped):
    read = understood(shipped, "Maize terraces with some vineyards.")
    assert read.text == "Maize terraces with some vineyards. Segment the farmland."
    assert Kinds(shipped.config.kinds).in_words(read.wanted) == "farmland"


@pytest.mark.parametrize(
    "prompt",
    ["Segment the maize.", "Segment the roads.", "Segment the farmland without the wheat."],
)
def test_what_it_never_learnt_is_refused_with_what_it_knows(shipped, prompt):
    with pytest.raises(InputError, match="bare, grass, green, greenhouse, paddy, vineyard"):
        understood(shipped, prompt)


@torch.no_grad()
def test_confidence_falls_for_nonsense(shipped):
    texts = [understood(shipped, prompt).text for prompt in (None, "qzx vrrk blorp")]
    _, (of_plain, of_nonsense) = shipped.ugaa(embedded(shipped, texts))
    assert of_plain > 0.9
    assert of_nonsense < 0.2


def test_no_vineyard_is_found_among_paddies(cli, data, tmp_path):
    image = data / "world-fields/val/img/namie-south.jpg"
    asked = ["--prompt", "Segment the vineyards."]
    assert cli("vlm-segment", image, *asked, "-o", tmp_path / "m.tif")["farmland_share"] < 0.005


def test_its_scores_on_real_land(cli, data):
    scores = cli("vlm-eval", data / "world-fields")
    assert scores["miou"] >= 0.89
    assert set(scores["kinds"]) == {"bare", "grass", "green", "paddy", "vineyard"}
    assert scores["kinds_iou"] >= 0.77
    assert scores["kinds_not_learnt"] == ["orchard"]
