import numpy as np
import pytest

from tests.builders import transform, write_raster
from uavcrop.geo.grid import Window
from uavcrop.io.imagery.image import open_image
from uavcrop.parcels.job import Job
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.trim import read_bands
from uavcrop.parcels.working_copy import with_working_copy
from uavcrop.runtime.runner import LOCAL


@pytest.fixture
def mosaic(tmp_path):
    """Reflectance at 7 cm, with a gap."""
    pixels = np.random.default_rng(0).integers(500, 5000, (4, 300, 2100), np.uint16)
    pixels[:, 40:90, 1800:1900] = 0
    path = write_raster(tmp_path / "a.tif", pixels, transform=transform(0.07), nodata=0)
    return open_image(path, bands="nir,red,green,blue", scale=10000)


def test_a_copy_reads_like_its_mosaic(mosaic, tmp_path):
    job = Job.plan(mosaic, None, SegmentOptions("mrs"))
    copied = with_working_copy(job, tmp_path, LOCAL)
    across_blocks_and_the_edge = Window(-5, 450, 100, 150)
    expected = read_bands(job, across_blocks_and_the_edge)
    mosaic.paths[0].unlink()
    assert 0.5 < np.isfinite(expected).mean() < 0.8
    np.testing.assert_allclose(read_bands(copied, across_blocks_and_the_edge), expected, rtol=1e-6)
    assert (copied.enlargement, copied.min_area_m2) == (job.enlargement, job.min_area_m2)


def test_a_mosaic_near_the_working_size_is_not_copied(mosaic, tmp_path):
    job = Job.plan(mosaic, None, SegmentOptions("mrs", res_m=0.1))
    assert with_working_copy(job, tmp_path, LOCAL) is job
