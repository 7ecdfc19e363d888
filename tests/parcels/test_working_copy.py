import numpy as np
import pytest

from tests.builders import transform, write_raster
from uavcrop.geo.grid import Window
from uavcrop.geo.overlapping import Tile
from uavcrop.io.imagery.image import open_image
from uavcrop.io.rasters.measures import open_mask
from uavcrop.parcels.job import Job
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.tiles import read_tile
from uavcrop.parcels.working_copy import with_working_copies
from uavcrop.runtime.runner import LOCAL


@pytest.fixture
def mosaic(tmp_path):
    """Reflectance at 7 cm, with a gap."""
    pixels = np.random.default_rng(0).integers(500, 5000, (4, 300, 2100), np.uint16)
    pixels[:, 40:90, 1800:1900] = 0
    path = write_raster(tmp_path / "a.tif", pixels, transform=transform(0.07), nodata=0)
    return open_image(path, bands="nir,red,green,blue", scale=10000)


def test_copies_read_like_their_originals(mosaic, tmp_path):
    farmland = np.random.default_rng(1).choice(np.uint8([0, 1, 255]), (1, 300, 2100))
    mask = write_raster(tmp_path / "m.tif", farmland, transform=transform(0.07), nodata=255)
    job = Job.plan(mosaic, [open_mask(mask)], SegmentOptions("mrs"), also=[mosaic.moved(3, 0)])
    copied = with_working_copies(job, tmp_path, LOCAL)
    across_blocks_and_the_edge = Window(-5, 450, 100, 130)
    tile = Tile(across_blocks_and_the_edge, across_blocks_and_the_edge)
    expected = read_tile(job, tile)
    mosaic.paths[0].unlink()
    mask.unlink()

    assert 0.5 < expected.dates[0].has_data.mean() < 0.9
    assert len(expected.dates) == 2
    np.testing.assert_equal(read_tile(copied, tile), expected)
    assert copied.min_area_m2 == job.min_area_m2


def test_a_mosaic_near_the_working_size_is_not_copied(mosaic, tmp_path):
    job = Job.plan(mosaic, (), SegmentOptions("mrs", res_m=0.1))
    assert with_working_copies(job, tmp_path, LOCAL) is job
