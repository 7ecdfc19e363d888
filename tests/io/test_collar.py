import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from tests.builders import FIVE, read_raster, reflectance, write_raster
from uavcrop.geo.grid import Window
from uavcrop.io.imagery.image import open_image
from uavcrop.io.rasters import collar
from uavcrop.io.rasters.datasets import close_datasets
from uavcrop.io.rasters.nodata import with_gaps
from uavcrop.io.rasters.raster import Raster

SIDE = 300
ROWS, COLS = np.indices((SIDE, SIDE))
OUTSIDE = {
    "diamond": abs(ROWS - 150) + abs(COLS - 140) * 1.1 > 170,
    "margin": np.hypot(ROWS - 150, COLS - 150) > 131,
    "one corner": ROWS + COLS > 530,
    "notch": (ROWS < 40) & (abs(COLS - 150) < 70),
}
PATCH = (abs(ROWS - 200) < 30) & (abs(COLS - 150) < 30)


def colour(side=SIDE):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 30, (side, side)), 1)
    return np.uint8(np.array([70, 130, 50])[:, None, None] + noise)


def filled(values, where, fill):
    return np.where(where, np.reshape(fill, (-1, 1, 1)), values).astype(values.dtype)


def gaps(path, **options):
    image = open_image(path, **options)
    return np.isnan(image.read(image.grid, image.names[-1:])[0])


@pytest.mark.parametrize("shape", OUTSIDE)
@pytest.mark.parametrize("fill", [0, 255, 127, (255, 0, 255)])
def test_a_collar_is_a_gap_and_the_same_colour_inside_is_not(tmp_path, shape, fill):
    outside = OUTSIDE[shape]
    if shape == "one corner" and fill not in (0, 255):
        outside = ROWS + COLS > 480  # an unusual fill needs more to show
    path = write_raster(tmp_path / "a.tif", filled(colour(), outside | PATCH, fill))
    np.testing.assert_array_equal(gaps(path), outside)


@pytest.mark.parametrize(
    ("dtype", "fill"), [("uint16", 65535), ("uint16", 32767), ("float32", 1), ("float32", -1)]
)
def test_multispectral_collars_in_one_file_or_several(tmp_path, dtype, fill):
    values = reflectance(SIDE, SIDE) * (10000 if dtype == "uint16" else 1)
    values = filled(values.astype(dtype), OUTSIDE["one corner"] | PATCH, fill)
    stack = write_raster(tmp_path / "a.tif", values, FIVE)
    singles = [write_raster(tmp_path / f"{n}.tif", v) for n, v in zip(FIVE, values, strict=True)]
    for source in (stack, singles):
        np.testing.assert_array_equal(gaps(source), OUTSIDE["one corner"])


def test_a_hole_that_is_0_in_five_bands_is_a_gap_but_a_dark_band_is_not(tmp_path):
    values = filled(reflectance(SIDE, SIDE), OUTSIDE["diamond"] | PATCH, 0)
    values[4, 100:110, 100:110] = 0
    path = write_raster(tmp_path / "a.tif", values, FIVE)
    np.testing.assert_array_equal(gaps(path), OUTSIDE["diamond"] | PATCH)


def test_strips_of_film_that_run_off_a_cropped_image_are_data(tmp_path):
    film = (COLS % 37 < 20) & (abs(COLS - 150) < 110)
    assert not gaps(write_raster(tmp_path / "a.tif", filled(colour(), film, 255))).any()


def test_a_collar_that_a_blank_alpha_band_does_not_mark(tmp_path):
    values = np.uint8([*filled(colour(), OUTSIDE["diamond"], 255), np.full((SIDE, SIDE), 255)])
    np.testing.assert_array_equal(
        gaps(write_raster(tmp_path / "a.tif", values)), OUTSIDE["diamond"]
    )


def test_a_flat_drawing_has_no_collar(tmp_path):
    drawing = filled(np.full((3, SIDE, SIDE), 90, np.uint8), PATCH, (20, 140, 30))
    assert not gaps(write_raster(tmp_path / "a.tif", drawing)).any()


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("fill", [0, 255])
@pytest.mark.parametrize("kind", ["tiff", "tagged", "jpg", "saved again"])
def test_the_fringe_of_a_jpeg_is_a_gap(tmp_path, quality, fill, kind):
    outside = OUTSIDE["diamond"]
    values = filled(colour(), outside, fill)
    if kind == "jpg":
        path = write_raster(tmp_path / "a.jpg", values, driver="JPEG", quality=quality)
    else:
        lossy = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": quality}
        nodata = fill if kind == "tagged" else None
        path = write_raster(tmp_path / "a.tif", values, tiled=True, nodata=nodata, **lossy)
    if kind == "saved again":
        path = write_raster(tmp_path / "b.tif", read_raster(path, None))
    found = gaps(path)
    assert found[outside].all()
    assert not found[ndimage.distance_transform_edt(~outside) > 6].any()


def test_nodata_names_the_fill_or_turns_the_search_off(cli, tmp_path):
    path = write_raster(tmp_path / "a.tif", filled(colour(), OUTSIDE["diamond"] | PATCH, 255))
    assert not gaps(path, nodata="none").any()
    cli("features", path, "--nodata", 255, "--only", "exg", "--stack", tmp_path / "s.tif")
    found = np.isnan(read_raster(tmp_path / "s.tif"))
    np.testing.assert_array_equal(found, OUTSIDE["diamond"] | PATCH)
    assert "a number or none" in cli.refuses("info", path, "--nodata", "white")


def test_a_tagged_colour_is_a_gap_only_where_every_channel_holds_it(tmp_path):
    values = filled(colour(), PATCH, 0)
    values[0, :20] = 0
    np.testing.assert_array_equal(gaps(write_raster(tmp_path / "a.tif", values, nodata=0)), PATCH)


@pytest.mark.parametrize(("level", "fill"), [(320, 0), (320, -1), (0, 0), (20, 255)])
def test_a_single_band_such_as_a_dsm(tmp_path, level, fill):
    heights = np.float32(level + np.random.default_rng(1).normal(size=(1, SIDE, SIDE)))
    path = write_raster(tmp_path / "a.tif", filled(heights, OUTSIDE["margin"] | PATCH, fill))
    found = np.isnan(with_gaps(Raster.open(path), "zero is fill").read()[0])
    np.testing.assert_array_equal(found, OUTSIDE["margin"] | PATCH)


def test_a_level_terrain_is_no_collar(tmp_path):
    raster = Raster.open(write_raster(tmp_path / "a.tif", np.zeros((40, 40), np.float32)))
    assert with_gaps(raster, "zero is fill").collar is None


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(5, 40))
def test_any_order_of_tiles_finds_the_collar_of_the_whole(tmp_path_factory, seed, tile):
    random = np.random.default_rng(seed)
    maze = random.random((70, 70)) < 0.58  # near percolation, so that patches wind far
    maze[:12, :12] = True
    labels, _ = ndimage.label(maze)
    on_rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    path = write_raster(tmp_path_factory.mktemp("c") / "a.tif", filled(colour(70), maze, 0))
    found = np.zeros(maze.shape, bool)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(collar, "SQUARE_SIDE", 8)
        raster = with_gaps(Raster.open(path), "imagery")
        for window in random.permutation(raster.grid.window.tiles(tile)):
            found[window.slices] = np.isnan(raster.read_window(window)[0])
    np.testing.assert_array_equal(found, maze & np.isin(labels, on_rim))


def test_finding_a_collar_reads_little_of_the_file(tmp_path, monkeypatch):
    rows, cols = np.ogrid[:3000, :3000]
    values = np.where(abs(rows - 1500) + abs(cols - 1500) > 1500, 65535, 1000 + cols % 7)
    path = write_raster(tmp_path / "red.tif", np.uint16(values), tiled=True, compress="zstd")
    read = rasterio.io.DatasetReader.read
    counts = []

    def counted(*arguments, **options):
        values = read(*arguments, **options)
        counts.append(values.size)
        return values

    close_datasets()
    monkeypatch.setattr(rasterio.io.DatasetReader, "read", counted)
    raster = with_gaps(Raster.open(path), "imagery")
    assert np.isnan(raster.read_window(Window(600, 600, 10, 10))).all()
    assert 0 < sum(counts) < 0.1 * values.size
