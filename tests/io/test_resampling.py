"""Rasters read on to other grids, and previews."""

from dataclasses import replace

import numpy as np
import pytest
from affine import Affine

from tests.builders import write_raster
from uavcrop.geo.grid import Window
from uavcrop.io.rasters import overview
from uavcrop.io.rasters.raster import Raster

ROWS, COLS = np.indices((60, 80), np.float32)
RAMP = ROWS + 2 * COLS


@pytest.mark.parametrize("factor", [0.3, 1, 3.4])
def test_upright_and_turned_grids_read_alike(tmp_path, factor):
    values = np.random.default_rng(0).random(RAMP.shape, np.float32)
    values[20:31, 30:37] = np.nan
    raster = Raster.open(write_raster(tmp_path / "a.tif", values))
    upright = raster.grid.moved(-7.3, 5.1).coarser(factor)
    turned = replace(upright, transform=upright.transform @ Affine.rotation(1e-9))
    np.testing.assert_allclose(raster.read(upright), raster.read(turned), atol=1e-6)


def test_a_tile_without_gaps_equals_its_part_of_the_whole(tmp_path):
    raster = Raster.open(write_raster(tmp_path / "a.tif", np.where(ROWS > 50, np.nan, RAMP / 7)))
    grid = raster.grid.moved(0.4, -0.3).coarser(2.9)
    window = Window(3, 4, 8, 9)
    whole = raster.read(grid)[:, *window.slices]
    np.testing.assert_array_equal(raster.read(grid.part(window)), whole)


def test_previews_decode_a_file_once_until_it_changes(tmp_path, monkeypatch):
    reads = []

    def counted(raster, window, read=Raster.read_window):
        reads.append(window)
        return read(raster, window)

    monkeypatch.setattr(overview, "OVERVIEW_SIDE", 40)
    monkeypatch.setattr(Raster, "read_window", counted)
    raster = Raster.open(write_raster(tmp_path / "a.tif", RAMP))
    grids = [raster.grid.coarser(4), raster.grid.coarser(10)]
    previews = [overview.read_preview(raster, grid) for grid in grids]
    assert len(reads) == 1
    for preview, grid in zip(previews, grids, strict=True):
        np.testing.assert_allclose(preview, raster.read(grid), atol=1e-3)

    write_raster(tmp_path / "a.tif", -RAMP, compress="deflate")
    np.testing.assert_allclose(overview.read_preview(raster, grids[0]), -previews[0])
