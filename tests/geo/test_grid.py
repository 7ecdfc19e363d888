import geopandas as gpd
import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS

from tests.builders import UTM, plot, transform, write_raster
from uavcrop.geo.grid import Grid, Window
from uavcrop.geo.polygons import true_areas
from uavcrop.io.rasters.raster import Raster

sides = st.integers(1, 60)


@given(sides, sides, st.integers(1, 70))
def test_tiles_cover_every_pixel_once(height, width, size):
    seen = np.zeros((height, width), int)
    for tile in Window(0, 0, height, width).tiles(size):
        seen[tile.slices] += 1
    assert (seen == 1).all()


@given(st.floats(-1e6, 1e6), st.floats(0.5, 500), st.sampled_from([0.06, 0.07, 0.09, 0.25, 2.0]))
def test_covering_grids_hold_their_bounds_and_line_up(west, side, cell):
    grid = Grid.covering(None, (west, west, west + side, west + side), cell)
    assert grid.bounds[0] <= west + 1e-5 and grid.bounds[2] >= west + side - 1e-5
    assert grid.lines_up_with(Grid.covering(None, (west + 3.3, west, west + 9, west + 1), cell))


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857", "+proj=utm +zone=48 +units=us-ft"])
def test_areas_are_true_in_any_crs(crs):
    shapes = gpd.GeoSeries([plot(0, 0, 100, 100)], crs=UTM).to_crs(crs)
    assert true_areas(shapes)[0] == pytest.approx(10_000 / 0.9996**2, rel=1e-5)


def test_pixel_size_is_in_ground_metres():
    mercator = Grid(CRS(3857), Affine(2, 0, 0, 0, -2, 8_399_738), 10, 10)  # at 60° north
    assert mercator.pixel_m == pytest.approx(1, rel=0.005)


@given(st.integers(-8, 12), st.integers(-8, 12))
def test_reads_beyond_the_edge_are_nan(tmp_path_factory, row, col):
    values = np.arange(100, dtype=np.float32).reshape(10, 10)
    raster = Raster.open(write_raster(tmp_path_factory.mktemp("r") / "a.tif", values))
    expected = np.pad(values, 20, constant_values=np.nan)[row + 20 : row + 25, col + 20 : col + 26]
    np.testing.assert_array_equal(
        raster.read(raster.grid.part(Window(row, col, 5, 6)))[0], expected
    )


@pytest.mark.parametrize("change", [Affine.scale(0.3), Affine.scale(4), Affine.rotation(25)])
def test_resampling_keeps_a_plane(tmp_path, change):
    rows, cols = np.indices((80, 80)) + 0.5
    raster = Raster.open(write_raster(tmp_path / "a.tif", (2 * cols + rows).astype(np.float32)))
    grid = Grid(CRS(UTM), transform() @ Affine.translation(20.3, 20) @ change, 8, 8)
    cols, rows = raster.grid.pixels_of(grid, *np.indices((8, 8))[::-1] + 0.5)
    # OpenCV rounds to 1/32 of a pixel.
    np.testing.assert_allclose(raster.read(grid)[0], 2 * cols + rows, atol=0.2)


@pytest.mark.parametrize("cell_m", [0.1, 0.2, 0.5])
def test_resampled_tiles_equal_the_whole(tmp_path, cell_m):
    values = np.random.default_rng(0).random((400, 400), np.float32)
    raster = Raster.open(write_raster(tmp_path / "a.tif", values, cell=0.13024))
    grid = raster.grid.in_metres(cell_m)
    whole = raster.read(grid)[0]
    for tile in grid.window.tiles(97):
        np.testing.assert_array_equal(raster.read(grid.part(tile))[0], whole[tile.slices])
