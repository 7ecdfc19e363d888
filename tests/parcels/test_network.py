"""The shipped boundary network, what it learns from, and teaching it."""

import geopandas as gpd
import numpy as np
import pytest
import torch

from tests.builders import UTM, plot, transform, write_raster, write_vector
from tests.parcels.fields import chequerboard
from uavcrop.accuracy.objects import score_parcels
from uavcrop.parcels import teach
from uavcrop.parcels.boundaries.network import SHIPPED, from_checkpoint
from uavcrop.parcels.boundaries.training.fit import boundary_target
from uavcrop.parcels.boundaries.training.layouts import Mark, Plan, made_up_plan
from uavcrop.parcels.boundaries.training.options import ViewOptions
from uavcrop.parcels.boundaries.training.views import LabelledScene, ViewMaker, Views

FAST = ("--method", "fast")


def drone_image(path, pixels, **details):
    """Pixels of 0.25 m."""
    return write_raster(path, pixels, transform=transform(0.25), **details)


def found_in(path):
    return gpd.read_file(path).geometry


def test_fields_are_found_across_tiles(cli, tmp_path):
    pixels, _ = chequerboard(2, 7, 200)
    image = drone_image(tmp_path / "a.tif", pixels)
    result = cli("segment", image, *FAST, "-o", tmp_path / "p.gpkg")
    assert result["parcels"] == 14
    assert found_in(tmp_path / "p.gpkg").area.tolist() == pytest.approx([2500] * 14, rel=0.05)


def test_fields_that_look_alike_are_parted_by_another_date(cli, tmp_path):
    may, _ = chequerboard(2, 2, 200)
    july = may.copy()
    july[:, :200, 200:] = july[:, :200, :200]
    july_image = drone_image(tmp_path / "july.tif", july)
    # The other flight covers only the top of the site, and its edge is no field's.
    may_image = drone_image(tmp_path / "may.tif", may[:, :300])
    alone = cli("segment", july_image, *FAST, "-o", tmp_path / "a.gpkg")
    both = cli("segment", july_image, "--also", may_image, *FAST, "-o", tmp_path / "b.gpkg")
    assert (alone["parcels"], both["parcels"]) == (3, 4)


def test_other_dates_are_checked_first(cli, tmp_path):
    pixels, _ = chequerboard(2, 2, 20)
    image = write_raster(tmp_path / "a.tif", pixels)
    far = write_raster(tmp_path / "far.tif", pixels, crs="EPSG:32631")
    segment = ["segment", image, "-o", tmp_path / "p.gpkg"]
    assert "far.tif" in cli.refuses(*segment, *FAST, "--also", far)
    assert "one date" in cli.refuses(*segment, "--method", "mrs", "--also", image)
    assert "does not exist" in cli.refuses(*segment, *FAST, "--network", tmp_path / "none")
    assert "no checkpoint" in cli.refuses(*segment, *FAST, "--network", image)


def test_the_real_trials_plots_are_found(cli, data, tmp_path):
    cli("segment", data / "uav-crops" / "ortho.tif", *FAST, "-o", tmp_path / "p.gpkg")
    plots = found_in(data / "uav-crops" / "plots.geojson")
    assert score_parcels(found_in(tmp_path / "p.gpkg"), plots).matched >= 50


def test_the_target_by_hand():
    fields = torch.zeros(1, 1, 9, 20)
    fields[..., :5] = 7
    is_known = torch.ones_like(fields, dtype=torch.bool)
    is_known[..., 17:] = False
    target, weights = boundary_target(Views(None, fields, is_known))
    assert target[0, 0, 4].nonzero().flatten().tolist() == [3, 4, 5, 6]
    assert weights[0, 0, 4].tolist() == [1] * 7 + [0.25] * 8 + [0] * 5


def test_a_made_up_plan_covers_its_scene_with_fields():
    ids, marks = made_up_plan(np.random.default_rng(1))
    assert (ids != 0).all()
    assert (marks != Mark.UNKNOWN).all()
    assert len(np.unique(ids[ids > 0])) > 3


def test_views_repeat_and_their_fields_follow_their_pixels():
    ids = np.ones((1024, 1024), np.int16)
    ids[:, 512:] = 2
    marks = np.full_like(ids, Mark.UNKNOWN)
    marks[480:544, 480:544] = Mark.PLAIN
    rgb = np.where(ids == 1, 60, 200).astype(np.uint8)[..., None].repeat(3, axis=2)
    options = ViewOptions(view_px=128, zoom_range=1.2, made_up_share=0, altered_share=0)
    maker = ViewMaker([LabelledScene(rgb, Plan(ids, marks))], options, 1, 0, torch.device("cpu"))

    views = maker.batch(8, 6)
    assert torch.equal(views.rgb, maker.batch(8, 6).rgb)
    assert not torch.equal(views.rgb, maker.batch(14, 6).rgb)
    brightness = views.rgb.mean(dim=1, keepdim=True)
    dark, light = (brightness[views.is_known & (views.fields == n)].mean() for n in (1, 2))
    assert light - dark > 0.25


def test_teaching_writes_a_network_that_segment_takes(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(teach, "BATCH_SIZE", 2)
    pixels, truth = chequerboard(2, 2, 60)
    image = write_raster(tmp_path / "a.tif", pixels)
    parcels = write_vector(tmp_path / "p.gpkg", truth)
    taught = tmp_path / "taught"
    result = cli("segment-train", image, "--parcels", parcels, "--steps", 2, "-o", taught)
    assert result["parcels"] == 4
    assert not torch.equal(
        from_checkpoint(taught).head.weight, from_checkpoint(SHIPPED).head.weight
    )
    assert (
        cli("segment", image, *FAST, "--network", taught, "-o", tmp_path / "q.gpkg")["parcels"] == 4
    )


@pytest.mark.parametrize(("west", "message"), [(0, "at least 3"), (9000, "one site")])
def test_teaching_needs_parcels_on_the_image(cli, tmp_path, west, message):
    image = write_raster(tmp_path / "a.tif", chequerboard(2, 2, 20)[0])
    lone = gpd.GeoSeries([plot(west, 0, west + 20, 20)], crs=UTM)
    parcels = write_vector(tmp_path / "p.gpkg", lone)
    assert message in cli.refuses(
        "segment-train", image, "--parcels", parcels, "-o", tmp_path / "t"
    )
