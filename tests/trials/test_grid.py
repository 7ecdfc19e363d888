"""`grid`: where the plots lie."""

import geopandas as gpd
import numpy as np
import PIL.Image
import pytest
import shapely
from pyproj import CRS
from rasterio.features import rasterize
from shapely import affinity

from tests.builders import NORTH, UTM, WEST, transform, write_raster
from uavcrop.io.imagery.image import open_image
from uavcrop.runtime.errors import InputError
from uavcrop.trials.plots.corners import Corners, locate, parse_corners
from uavcrop.trials.plots.lattice import lay_out_plots
from uavcrop.trials.plots.nudge import find_nudges
from uavcrop.trials.plots.options import GridOptions
from uavcrop.trials.plots.table import plot_table

CELL = 0.1
RECTANGLE = np.array([(0, 0), (7.5, 0), (7.5, 14), (0, 14)])
"""Three rows of four plots of 1.5 by 4 m, with alleys of 0.5 and 1 m."""


def placed(points, degrees=0):
    """Turned, and moved to the middle of a raster of 30 m."""
    turned = affinity.rotate(shapely.MultiPoint(points), degrees, origin=(3.75, 7))
    return shapely.get_coordinates(turned) + np.array([WEST + 11, NORTH - 22])


def typed(points):
    return [f"{x:.9f},{y:.9f}" for x, y in points]


def write_trial(path, stands, names=("red", "nir")):
    is_green = rasterize(stands, (300, 300), transform=transform(CELL)) > 0
    noise = np.random.default_rng(0).normal(0, 0.005, (2, 300, 300))
    bands = np.where(is_green, [[[0.04]], [[0.5]]], [[[0.15]], [[0.25]]]) + noise
    return write_raster(path, bands.astype(np.float32), names, CELL)


@pytest.mark.parametrize("size", [{"plot_size_m": "1.5x4"}, {"alley_m": "0,5 x 1m"}])
@pytest.mark.parametrize("degrees", [0, 37, 200])
@pytest.mark.parametrize("mirror", [1, -1])
def test_plots_are_counted_from_the_first_corner_at_any_angle(size, degrees, mirror):
    corners = placed(RECTANGLE * [mirror, 1], degrees)
    lattice = lay_out_plots(corners, GridOptions(3, 4, **size))
    centres = [(mirror * (0.75 + 2 * col), 2 + 5 * row) for row in range(3) for col in range(4)]
    assert lattice.centres == pytest.approx(placed(centres, degrees), abs=1e-6)
    assert lattice.plot_size_m == pytest.approx((1.5, 4))


def test_a_quadrilateral_that_is_no_rectangle_is_filled_without_overlaps():
    corners = np.array([(0, 0), (20, 1), (24, 30), (-3, 26)])
    plots = shapely.polygons(lay_out_plots(corners, GridOptions(5, 7)).outlines)
    assert shapely.area(plots).sum() == pytest.approx(shapely.Polygon(corners).area)
    assert shapely.union_all(plots).area == pytest.approx(shapely.Polygon(corners).area)
    sized = lay_out_plots(corners, GridOptions(5, 7, plot_size_m=(2, 4)))
    assert np.linalg.norm(sized.sides, axis=2) == pytest.approx(np.tile([2, 4], (35, 1)), rel=0.02)


@pytest.mark.parametrize(
    ("corner", "point"),
    [
        ("-97.25,46.5", (-97.25, 46.5)),
        ("(−97.25, 46.5)", (-97.25, 46.5)),
        ("-97,25;46,5", (-97.25, 46.5)),
        ("46.5N,97.25W", (-97.25, 46.5)),
        ("46°30'00.0\"S 97°15'E", (97.25, -46.5)),
        ((1, 2), (1, 2)),
    ],
)
def test_corners_as_people_type_them(corner, point):
    assert parse_corners([corner] * 4)[0] == pytest.approx(point)


@pytest.mark.parametrize("corner", ["1,5,2,5", "12", "nan,1", "46N,47N", "a,b", ""])
def test_what_is_no_corner_is_refused(corner):
    with pytest.raises(InputError, match="is not a corner"):
        parse_corners([corner] * 4)


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
@pytest.mark.parametrize("order", [1, -1])
def test_degrees_and_north_first_are_read_where_nothing_else_fits(crs, order):
    corners = Corners(placed(RECTANGLE), CRS(UTM))
    located = locate(corners.to(CRS(crs)).points[:, ::order], CRS(UTM), None)
    assert located.to(CRS(UTM)).points == pytest.approx(corners.points, abs=1e-3)


def test_the_command_takes_negative_degrees_and_gives_true_metres(cli, tmp_path):
    corners = Corners(placed(RECTANGLE, 20), CRS("EPSG:32721")).to(CRS(4326)).points
    words = ["--rows", 3, "--columns", 4, "--plot-size", "1.5x4", "--order", "serpentine"]
    words += ["--crs", "EPSG:4326", "-o", tmp_path / "plots.gpkg"]
    summary = cli("grid", "--corners", *typed(corners), *words)
    plots = gpd.read_file(summary["path"])
    assert (corners < 0).all() and plots.crs == "EPSG:4326"
    assert list(plots["parcel_id"]) == list(range(1, 13))
    assert list(plots["row"]) == [1] * 4 + [2] * 4 + [3] * 4
    assert list(plots["column"][:8]) == [1, 2, 3, 4, 4, 3, 2, 1]
    assert plots["area_m2"].to_numpy() == pytest.approx(6, rel=0.002)
    assert plots.geometry[0].distance(shapely.Point(corners[0])) < 1e-9


@pytest.mark.parametrize("crs", [[], ["--crs", "EPSG:4326"]])
def test_an_image_with_unnamed_bands_gives_the_crs_and_the_preview(cli, tmp_path, crs):
    image = write_trial(tmp_path / "image.tif", [shapely.Polygon(placed(RECTANGLE))], names=None)
    degrees = Corners(placed(RECTANGLE), CRS(UTM)).to(CRS(4326)).points
    words = ["--rows", 3, "--columns", 4, "--like", image, *crs, "-o", tmp_path / "plots.shp"]
    summary = cli("grid", "--corners", *typed(degrees), *words)
    plots = gpd.read_file(summary["path"])
    assert plots.crs == UTM
    assert plots.total_bounds == pytest.approx(placed(RECTANGLE)[[0, 2]].ravel(), abs=1e-3)
    red, green, blue = np.moveaxis(np.asarray(PIL.Image.open(summary["preview"])), -1, 0)
    assert ((red > 150) & (green > 150) & (blue < 60)).sum() > 1000  # the yellow outlines


@pytest.mark.parametrize(
    ("points", "words", "message"),
    [
        (RECTANGLE[[0, 1, 3, 2]], [], "swap corners 3 and 4"),
        (RECTANGLE[[0, 2, 1, 3]], [], "swap corners 2 and 3"),
        (RECTANGLE[[0, 1, 1, 3]], [], "Corners 2 and 3 are 0.00 m apart"),
        ([(0, 0), (9, 0), (2, 2), (0, 9)], [], "Corner 3 lies between"),
        (RECTANGLE + 500, [], "do not lie on"),
        (RECTANGLE, ["--plot-size", "4x1.5"], "4 plots of 4 m"),
        (RECTANGLE, ["--plot-size", "1m50x4"], "--plot-size must be like AxB"),
        (RECTANGLE, ["--alley", 3], "leaves no room for 4 plots"),
        (RECTANGLE, ["--alley", 1, "--plot-size", 1], "not both"),
        (RECTANGLE, ["--rows", 1_000_000], "the limit is"),
    ],
)
def test_a_grid_that_cannot_be_is_refused(cli, tmp_path, points, words, message):
    image = write_trial(tmp_path / "image.tif", [shapely.Polygon(placed(RECTANGLE))])
    words = ["--rows", 3, "--columns", 4, *words, "--like", image, "-o", tmp_path / "plots.gpkg"]
    assert message in cli.refuses("grid", "--corners", *typed(placed(points)), *words)
    assert [path.name for path in tmp_path.iterdir()] == ["image.tif"]


@pytest.mark.parametrize("alley_m", [(0.5, 1), (0, 0)])
def test_nudged_plots_lie_on_their_stands_and_a_failed_one_follows_the_others(tmp_path, alley_m):
    sown = lay_out_plots(placed(RECTANGLE, 25), GridOptions(3, 4, alley_m=(0.5, 1)))
    errors = np.array([0.25, -0.2]) + np.random.default_rng(1).uniform(-0.06, 0.06, (12, 2))
    stands = sown.outlines + errors[:, None]
    stands[5, 2:] = (stands[5, 2:] + stands[5, 1::-1]) / 2  # only half of it came up
    image = open_image(write_trial(tmp_path / "image.tif", shapely.polygons(stands[:-1])))

    options = GridOptions(3, 4, alley_m=alley_m)
    lattice = lay_out_plots(placed(RECTANGLE, 25), options)
    nudges = find_nudges(lattice, CRS(UTM), image, reach_m=0.8)
    misses_m = np.linalg.norm(lattice.centres + nudges.steps_m - sown.centres - errors, axis=1)
    assert np.delete(misses_m, [5, 11]).max() < 0.05
    assert misses_m[[5, 11]].max() < 0.35
    plots = plot_table(lattice, CRS(UTM), options, None, nudges.steps_m)
    assert plots.union_all().area == pytest.approx(plots.area.sum(), abs=1e-4)


def test_no_plot_is_nudged_on_bare_soil(tmp_path):
    image = open_image(write_trial(tmp_path / "image.tif", [shapely.Point(WEST, NORTH)]))
    lattice = lay_out_plots(placed(RECTANGLE), GridOptions(3, 4))
    assert not find_nudges(lattice, CRS(UTM), image, reach_m=0.5).steps_m.any()
