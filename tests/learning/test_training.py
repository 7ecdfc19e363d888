"""Training, checkpoints, views and tiles, with a network that has two outputs and no prompt."""

import json
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from tests.builders import plot, write_raster, write_vector
from uavcrop.geo.overlapping import Blend
from uavcrop.io.imagery.image import open_image
from uavcrop.learning import checkpoints
from uavcrop.learning.draws import pick_in_turn
from uavcrop.learning.history import History
from uavcrop.learning.loop import Trainer, learning_rate_factor
from uavcrop.learning.options import Recipe
from uavcrop.learning.scenes import hold_out, in_strips, mosaic_scene
from uavcrop.learning.views import RandomViews, read_tile
from uavcrop.learning.work_folder import WorkFolder
from uavcrop.runtime.errors import InputError, OutputError
from uavcrop.runtime.options import Options, option
from uavcrop.runtime.progress import silent

TILE_PX = 24
RECIPE = Recipe(steps=40, learning_rate=0.05, warmup_steps=2, validate_every=10, cached_views=32)


@dataclass(frozen=True)
class EdgeNetConfig(Options):
    channels: int = option(8, "The width.", at_least=1)


class EdgeNet(nn.Sequential):
    """Logits of fields and of their boundaries. Its first layer is frozen, like a backbone."""

    def __init__(self, config):
        identity = nn.Conv2d(3, 3, 1, bias=False).requires_grad_(False)
        nn.init.dirac_(identity.weight)
        super().__init__(
            identity,
            nn.Conv2d(3, config.channels, 3, padding=1, padding_mode="replicate"),
            nn.BatchNorm2d(config.channels),
            nn.ReLU(),
            nn.Dropout(0.05),
            nn.Conv2d(config.channels, 2, 3, padding=1, padding_mode="replicate"),
        )


def as_input(rgb):
    return torch.from_numpy(rgb).permute(2, 0, 1).contiguous() / 255


def fields_and_boundaries(scene, grid):
    fields = scene.farmland(grid).astype(np.uint8)
    boundaries = cv2.morphologyEx(fields, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.float32([fields, boundaries])


def prepared(views, number):
    view = views.draw(number)
    return {
        "pixels": as_input(view.rgb),
        "target": torch.from_numpy(fields_and_boundaries(view.scene, view.grid)),
        "weight": torch.from_numpy(view.is_labelled)[None].float(),
    }


@torch.no_grad()
def accuracies(network, scene):
    """Of each output, over a scene of several tiles."""
    blend = Blend(scene.grid.window, TILE_PX, outputs=2)
    for window in blend.windows:
        rgb, _ = read_tile(scene.picture, scene.grid.part(window))
        blend.add(window, network(as_input(rgb)[None])[0].sigmoid().float().numpy())
    truth = fields_and_boundaries(scene, scene.grid)
    return (blend.finish().round() == truth).mean(axis=(1, 2))


@dataclass
class FindEdges:
    scene: object
    metric: str = "accuracy"

    def loss(self, network, batch):
        logits = network(batch["pixels"])
        return nn.functional.binary_cross_entropy_with_logits(
            logits, batch["target"], batch["weight"]
        )

    def score(self, network):
        return float(accuracies(network, self.scene).mean())


@dataclass
class CachedExamples(torch.utils.data.Dataset):
    cache: object

    def __getitem__(self, index):
        return self.cache.load(pick_in_turn(0, "order", index, self.cache.count))


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """A mosaic with a green field of 12×12 m in each 20×20 m, in six strips of 40×60 m."""
    folder = tmp_path_factory.mktemp("mosaic")
    corners = [(left, top) for left in range(4, 240, 20) for top in range(4, 60, 20)]
    rgb = np.full((60, 240, 3), (170, 90, 150), np.uint8)
    for left, top in corners:
        rgb[top : top + 12, left : left + 12] = (40, 170, 50)
    image = open_image(write_raster(folder / "a.tif", np.moveaxis(rgb, -1, 0)))
    fields = [plot(left, top, left + 12, top + 12) for left, top in corners]
    return hold_out(in_strips(mosaic_scene(image, write_vector(folder / "f.gpkg", fields))), 0.15)


def train(scenes, folder, progress=silent):
    trainer = Trainer(RECIPE, torch.device("cpu"), folder, progress)
    trainer.begin({"job": "edges"}, overwrite=False)
    config = EdgeNetConfig(channels=12)
    network = EdgeNet(config)
    views = RandomViews(scenes.training, TILE_PX, (1.0, 1.0), RECIPE.seed)
    cache = trainer.cache_views(partial(prepared, views))
    history = trainer.fit(network, CachedExamples(cache), FindEdges(scenes.validation[0]))
    checkpoints.save_checkpoint(network, folder / "model.safetensors", config, history.as_record())
    trainer.finish()
    return history


def load(folder):
    config, _ = checkpoints.read_description(folder, EdgeNetConfig)
    network = EdgeNet(config)
    checkpoints.load_learnt_state(network, folder)
    return network.eval()


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, train(scenes, folder)


def test_a_saved_network_finds_fields_and_boundaries_across_tiles(scenes, trained):
    folder, history = trained
    fields, boundaries = accuracies(load(folder), scenes.validation[0])
    # Always answering "no" would score 0.64 and 0.76.
    assert fields > 0.95
    assert boundaries > 0.85
    assert (fields + boundaries) / 2 == pytest.approx(history.best_score, abs=0.01)
    assert [path.name for path in folder.iterdir()] == ["model.safetensors"]


def test_a_stopped_run_resumes_to_the_same_weights(scenes, trained, tmp_path):
    steps = []

    def stop_once_after_25_steps(stage, done, total):
        if stage == "Training":
            steps.append(done)
            if len(steps) == 25:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(scenes, tmp_path, stop_once_after_25_steps)
    history = train(scenes, tmp_path, stop_once_after_25_steps)
    whole_folder, whole_history = trained
    assert steps[25:] == list(range(21, 41))
    assert history == whole_history
    torch.testing.assert_close(load(tmp_path).state_dict(), load(whole_folder).state_dict())


def test_frozen_parts_are_not_stored_and_batch_statistics_are():
    state = checkpoints.learnt_state(EdgeNet(EdgeNetConfig()))
    assert "0.weight" not in state
    assert {"1.weight", "2.running_mean", "2.running_var"} <= state.keys()


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ({"format": 4}, "Upgrade uavcrop"),
        ({"format": 1, "config": {"tile_px": 448}, "training": {}}, "no checkpoint of this"),
        ({"format": 1, "config": {"channels": 0}, "training": {}}, "no checkpoint of this"),
    ],
)
def test_checkpoints_that_cannot_be_used_are_refused(tmp_path, description, cause):
    save_file({}, tmp_path / "model.safetensors", {"uavcrop": json.dumps(description)})
    with pytest.raises(InputError, match=cause):
        load(tmp_path)


def test_the_history_of_a_format_1_run_is_read(tmp_path):
    validations = [
        {"step": 2, "loss": 0.9, "miou": 0.7},
        {"step": 4, "loss": 0.5, "miou": 0.8},
        {"step": 6, "loss": 0.4, "miou": 0.8},
    ]
    stored = {"step": 6, "best_step": 4, "best_miou": 0.8, "validations": validations}
    (tmp_path / "history.json").write_text(json.dumps(stored))
    assert History.read(tmp_path / "history.json", "miou").as_record() == stored


def test_another_jobs_work_goes_only_with_overwrite_and_the_users_files_never(tmp_path):
    work = WorkFolder(tmp_path / "unfinished")
    work.claim({"steps": 1}, overwrite=False)
    work.views.mkdir()
    with pytest.raises(InputError, match="--overwrite"):
        work.claim({"steps": 2}, overwrite=False)
    work.claim({"steps": 2}, overwrite=True)
    assert not work.views.exists()

    with pytest.raises(InputError):
        WorkFolder(tmp_path).claim({}, overwrite=True)
    assert work.path.exists()


def test_an_unfinished_run_that_is_held_open_stays_whole(windows, tmp_path):
    work = WorkFolder(tmp_path / "unfinished")
    work.claim({"seed": 1}, overwrite=False)
    work.best_weights(5).write_text("weights")
    windows.hold(work.best_weights(5))
    with pytest.raises(OutputError, match="open in another program"):
        work.claim({"seed": 2}, overwrite=True)
    assert len(list(work.path.iterdir())) == 2


def test_warm_up_then_decay():
    assert [learning_rate_factor(step, 2, 6) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


def test_every_item_is_picked_once_before_any_is_picked_again():
    picks = [pick_in_turn(3, "scene", number, 7) for number in range(14)]
    assert sorted(picks[:7]) == sorted(picks[7:]) == list(range(7))
    assert picks[:7] != picks[7:]
