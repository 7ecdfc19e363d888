"""Labels, requests and wordings, and a tiny model that is taught a user's crops."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import torch

from tests.builders import plot, read_raster, write_raster, write_vector
from uavcrop.farmland.vlm.checkpoint import load_checkpoint, take_over
from uavcrop.farmland.vlm.kinds import (
    ALL_FARMLAND,
    IGNORE,
    OTHER_LAND,
    THE_REST,
    UNLABELLED,
    Kinds,
    target_for,
)
from uavcrop.farmland.vlm.meaning import embedding_of, wording_of
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.train import vlm_train
from uavcrop.farmland.vlm.wordings import Wording, Wordings
from uavcrop.io.imagery.image import open_image
from uavcrop.learning.options import Recipe
from uavcrop.learning.scene_folders import scenes_in
from uavcrop.learning.scenes import hold_out, in_strips, mosaic_scene

KINDS = Kinds(("grass", "maize", "wheat"))
COLOURS = {"maize": (40, 170, 50), "wheat": (220, 200, 60), "road": (170, 90, 150)}
CELL_M = 0.25
SIDE_PX = 32


@pytest.mark.parametrize(
    ("label", "for_maize", "without_grass"),
    [
        ("Maize", 1, 1),
        ("grass", 0, 0),
        ("maize or wheat", IGNORE, 1),
        ("olives", 0, 1),
        (None, IGNORE, IGNORE),
    ],
)
def test_a_field_is_a_target_only_where_its_label_settles_that(label, for_maize, without_grass):
    land = torch.tensor([KINDS.of_label(label), OTHER_LAND, UNLABELLED])
    assert target_for(land, KINDS.of_label("maize")).tolist() == [for_maize, 0, IGNORE]
    assert target_for(land, ALL_FARMLAND - KINDS.of_label("grass"))[0] == without_grass
    assert target_for(land, ALL_FARMLAND).tolist() == [1, 0, IGNORE]


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        (ALL_FARMLAND, "farmland"),
        (0, "nothing"),
        (0b110, "maize and wheat"),
        (ALL_FARMLAND - 0b001, "farmland without grass"),
    ],
)
def test_a_request_comes_back_from_its_embedding_and_is_put_in_words(wanted, words):
    wording = Wording("text", wanted)
    assert wording_of("text", embedding_of(wording, KINDS), KINDS) == wording
    assert KINDS.in_words(wanted) == words


def test_a_users_crop_takes_its_synonyms_and_is_never_taught_as_unknown():
    wordings = Wordings(Kinds(("Corn", "pasture", "meadow", "wheat_{2}")), seed=0)
    corn, pasture, _, wheat = wordings.synonyms
    assert "maize" in corn
    assert set(pasture) == {"pasture"}  # these labels tell it from a meadow
    assert "wheat {2}" in wheat
    unknown = {name for names in wordings.unknown_crops for name in names}
    assert "vineyard" in unknown
    assert unknown.isdisjoint({"corn", "maize", "pasture", "meadow", "grass"})
    drawn = [wordings[number] for number in range(300)]
    assert drawn[7] == Wordings(wordings.kinds, seed=0)[7]
    assert {0b1, 0b1000, ALL_FARMLAND - 0b1, ALL_FARMLAND} <= {each.wanted for each in drawn}


def site(folder, crops):
    """A mosaic of square fields, and their polygons. `crops` has a row of names for each row."""
    rgb = np.uint8([[COLOURS.get(crop, COLOURS["maize"]) for crop in row] for row in crops])
    rgb = rgb.repeat(SIDE_PX, 0).repeat(SIDE_PX, 1)
    image = write_raster(folder / "img/a.tif", np.moveaxis(rgb, -1, 0), cell=CELL_M)
    side_m = SIDE_PX * CELL_M
    corners = side_m * np.array(list(np.ndindex(np.shape(crops))))
    squares = [plot(left, top, left + side_m, top + side_m) for top, left in corners]
    (folder / "fields").mkdir()
    return image, write_vector(folder / "fields/a.gpkg", squares, crop=np.ravel(crops))


def test_what_labels_make_of_the_land(tmp_path):
    image, polygons = site(tmp_path, [["Maize", "maize ", "Road", "unsure", "", "olives", "wheat"]])
    gpd.read_file(polygons)[:-1].to_file(tmp_path / "some.gpkg")
    scene = mosaic_scene(open_image(image), tmp_path / "some.gpkg", label="CROP")
    land = KINDS.drawn(scene, open_image(image).grid)[SIDE_PX // 2, SIDE_PX // 2 :: SIDE_PX]
    # The last field lies beyond all the polygons.
    assert land.tolist() == [2, 2, OTHER_LAND, UNLABELLED, ALL_FARMLAND, THE_REST, UNLABELLED]
    assert Kinds.shown_in([scene]).names == ("Maize", "olives")


def test_the_only_field_of_a_kind_is_not_set_aside(tmp_path):
    image, polygons = site(tmp_path, [["maize"] * 10 + ["wheat"] + ["maize"] * 7])
    split = hold_out(in_strips(mosaic_scene(open_image(image), polygons, label="crop")), 0.15)
    assert len(split.validation) == 1
    assert Kinds.shown_in(split.training).names == ("maize", "wheat")


def test_a_folder_may_hold_polygons_in_place_of_masks(tmp_path):
    site(tmp_path, [["maize", "road"]])
    (scene,) = scenes_in(tmp_path, ["val"], "crop")
    assert scene.kinds == ["maize"]
    assert scene.farmland(scene.grid).mean() == 0.5


def random_crops(seed):
    return np.random.default_rng(seed).choice(list(COLOURS), (4, 12))


@pytest.fixture(scope="module")
def taught(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    image, polygons = site(folder, random_crops(0))
    config = replace(tiny, rectified=True, lora_dropout=0, lora_targets=("v_proj", "down_proj"))
    recipe = Recipe(
        steps=150, batch_size=4, learning_rate=0.02, validate_every=500, cached_views=40
    )
    settings = {"polygons": polygons, "label": "crop", "word_steps": 500}
    return vlm_train(image, folder / "model", config=config, recipe=recipe, **settings)


def test_a_users_crops_are_found_by_name_on_another_site(cli, taught, tmp_path):
    assert taught.kinds == ("maize", "wheat")
    assert [path.name for path in taught.path.iterdir()] == ["model.safetensors"]
    crops = random_crops(1)
    image, polygons = site(tmp_path, crops)
    model = ["--checkpoint", taught.path]
    asked = ["--prompt", "Segment the wheat."]
    result = cli("vlm-segment", image, *model, *asked, "-o", tmp_path / "m.tif")
    assert (result["prompt"], result["understood_as"]) == ("Segment the wheat.", "wheat")
    middles = read_raster(tmp_path / "m.tif")[SIDE_PX // 2 :: SIDE_PX, SIDE_PX // 2 :: SIDE_PX]
    np.testing.assert_array_equal(middles, crops == "wheat")

    scores = cli("vlm-eval", image, *model, "--polygons", polygons, "--label", "crop")
    assert scores["kinds"]["maize"]["prompt"] == "Segment the maize."
    assert min(scores["kinds"][crop]["iou"] for crop in ("maize", "wheat")) > 0.8
    assert scores["miou"] > 0.8


def test_taught_farmland_alone_it_no_longer_claims_its_kinds(cli, taught, tmp_path):
    image, polygons = site(tmp_path, random_crops(1))
    recipe = ["--steps", 1, "--start", taught.path]
    result = cli("vlm-train", image, "--polygons", polygons, *recipe, "-o", tmp_path / "model")
    assert result["kinds"] == []
    arguments = ["vlm-segment", image, "--checkpoint", tmp_path / "model", "-o", tmp_path / "m.tif"]
    assert "knows only farmland" in cli.refuses(*arguments, "--prompt", "Segment the wheat.")
    assert cli(*arguments)["understood_as"] == "farmland"


@torch.no_grad()
def test_with_other_kinds_a_model_begins_by_finding_the_same_farmland(taught):
    first = load_checkpoint(taught.path, torch.device("cpu"))
    second = UgffVlm(replace(first.config, kinds=KINDS.names), first.dense.backbone.dtype).eval()
    take_over(second, taught.path)
    pixels = torch.randint(255, (1, 3, 64, 64), dtype=torch.uint8)

    def farmland(model):
        text = embedding_of(Wording(""), Kinds(model.config.kinds))[None]
        return model({"pixels": pixels, "text": text}, [""]).logits

    torch.testing.assert_close(farmland(second), farmland(first), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--label", "variety"], "has no column 'variety'"),
        (["--label", "crop", "--no-language"], "needs the language model"),
    ],
)
def test_labels_that_cannot_be_taught_are_refused(cli, tmp_path, flags, cause):
    image, polygons = site(tmp_path, random_crops(0))
    arguments = ["vlm-train", image, "--polygons", polygons, "-o", tmp_path / "model"]
    assert cause in cli.refuses(*arguments, *flags)
