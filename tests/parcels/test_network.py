"""The shipped boundary network, what it learns from, and teaching it."""

import geopandas as gpd
import numpy as np
import pytest
import torch

from tests.builders import UTM, plot, transform, write_raster, write_vector
from tests.parcels.fields import chequerboard
from uavcrop.accuracy.objects import score_parcels
from uavcrop.parcels import teach
from uavcrop.parcels.boundaries.examples import (
    UNSURE,
    Examples,
    LabelledScene,
    ViewOptions,
    targets,
)
from uavcrop.parcels.boundaries.network import SHIPPED, from_checkpoint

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
    fields = np.zeros((9, 20), np.int32)
    fields[:, :5] = 7
    fields[:, 17:] = UNSURE
    wanted = targets(fields)
    assert np.flatnonzero(wanted["boundary"][4, :15]).tolist() == [3, 4, 5, 6]
    assert wanted["boundary_weights"][4].tolist() == [1] * 7 + [0.25] * 8 + [0] * 5


def test_views_repeat_and_their_fields_follow_their_pixels():
    fields = np.ones((160, 160), np.int32)
    fields[:, 80:] = 2
    pixels = np.where(fields == 1, 60, 200).astype(np.uint8)[..., None].repeat(3, axis=2)
    options = ViewOptions(view_px=128, zoom_range=1.2, made_up_share=0, altered_share=0)
    examples = Examples([LabelledScene(pixels, fields)], options, seed=0)

    assert torch.equal(examples[8]["rgb"], examples[8]["rgb"])
    assert not torch.equal(examples[8]["rgb"], examples[9]["rgb"])
    seen, truth = (np.array(layers) for layers in zip(*map(examples.view, range(6)), strict=True))
    assert seen[truth == 2].mean() - seen[truth == 1].mean() > 0.25 * 255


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
