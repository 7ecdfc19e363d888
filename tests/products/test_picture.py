import numpy as np
import PIL.Image
import pytest
from matplotlib import font_manager
from pyproj import CRS

from tests.builders import plot, write_raster
from tests.products.maps import CHINESE_NAME, LONG_NAME, write_map
from uavcrop.drawing import lettering
from uavcrop.drawing.backdrop import backdrop, round_length
from uavcrop.drawing.colours import channels, crop_colours
from uavcrop.drawing.frame import Frame
from uavcrop.drawing.lettering import Lettering
from uavcrop.drawing.page import Box, Page
from uavcrop.io.imagery.image import open_image
from uavcrop.products.picture import draw_map

pytestmark = pytest.mark.filterwarnings("error:Glyph")
GROUND = (40, 90, 160)


@pytest.fixture
def ortho(tmp_path):
    values = np.broadcast_to(np.array(GROUND, np.uint8)[:, None, None], (3, 100, 100))
    return write_raster(tmp_path / "ortho.tif", values, ("red", "green", "blue"))


@pytest.fixture
def no_fonts_installed(monkeypatch):
    """Only the fonts that come with matplotlib."""
    own = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(lettering, "_add_new_system_fonts", lambda: None)
    lettering._add_chinese_font.cache_clear()
    yield
    lettering._add_chinese_font.cache_clear()


def where(path, colour):
    """The rows and columns that have exactly this colour."""
    return np.nonzero((np.asarray(PIL.Image.open(path)) == colour).all(axis=2))


def test_a_picture_shows_each_crop_in_its_colour_over_the_imagery(cli, ortho, tmp_path):
    crops = ["玉米", LONG_NAME]
    field = plot(0, 0, 100, 100).difference(plot(0, 0, 50, 50).buffer(-5))
    source = write_map(tmp_path / "in.gpkg", crops, [plot(60, 60, 90, 90), field])
    picture = tmp_path / "a.png"
    cli("export", source, "-o", picture, "--image", ortho, "--title", CHINESE_NAME)
    assert PIL.Image.open(picture).info["dpi"] == pytest.approx((300, 300), abs=0.1)

    plot_rows, plot_columns = where(picture, channels(crop_colours(crops)["玉米"]))
    field_rows, _ = where(picture, channels(crop_colours(crops)[LONG_NAME]))
    hole_rows, hole_columns = where(picture, GROUND)
    assert len(plot_rows) / len(field_rows) == pytest.approx(900 / 7500, rel=0.03)
    assert len(hole_rows) / len(field_rows) == pytest.approx(1600 / 7500, rel=0.03)
    # The hole lies to the north-west of the plot.
    assert np.median(hole_rows) < np.median(plot_rows)
    assert np.median(hole_columns) < np.median(plot_columns)


@pytest.mark.parametrize(("across", "down"), [(22, 1), (1, 22)])
def test_a_long_legend_fits_the_page_of_a_wide_or_a_tall_site(ortho, tmp_path, across, down):
    crops = [f"{number} {[LONG_NAME, CHINESE_NAME, 'rye'][number % 3]}" for number in range(22)]
    shapes = [plot(x, y, x + 4, y + 4) for x in np.arange(across) * 4 for y in np.arange(down) * 4]
    picture = tmp_path / "a.png"
    draw_map(write_map(tmp_path / "in.gpkg", crops, shapes), open_image([ortho]), "Farm", picture)
    pixels = np.array(PIL.Image.open(picture))
    assert max(pixels.shape) < 1600
    pixels[20:-20, 20:-20] = 255
    assert (pixels == 255).all()


def test_imagery_of_another_site_is_refused(cli, ortho, tmp_path):
    source = write_map(tmp_path / "in.gpkg", ["wheat"], [plot(5000, 0, 5100, 100)])
    assert "not overlap" in cli.refuses(
        "export", source, "-o", tmp_path / "a.png", "--image", ortho
    )


@pytest.mark.parametrize("text", [LONG_NAME, CHINESE_NAME, "W" * 50])
def test_a_long_name_is_wrapped_and_loses_nothing(text):
    letters = Lettering([text])
    lines = letters.lines(text, 10, 2)
    assert len(lines) > 1
    assert max(letters.width(line, 10) for line in lines) <= 2
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_an_endless_name_is_cut_short():
    lines = Lettering(["word"]).lines("word " * 5000, 10, 2)
    assert len(lines) == 6
    assert lines[-1].endswith("…")


def test_chinese_needs_no_installed_font_and_nothing_is_an_empty_box(no_fonts_installed):
    text = "玉米\x07\n옥수수 ข"
    letters = Lettering([text])
    assert letters.families == ["DejaVu Sans", "Noto Sans CJK SC"]
    assert letters.lines(text, 10, 5) == ["玉米 옥수수 [U+0E02]"]


def test_the_scale_bar_is_true_and_the_arrow_points_to_true_north():
    page = Page(7, 7, 100, Lettering(["N"]))
    # At 60° north and 3° east of a UTM zone's middle, true north is 2.6° west of the grid's.
    bounds = (667_000, 6_655_000, 667_500, 6_655_500)
    frame = Frame(page, Box(1, 1, 5, 5), bounds, CRS.from_epsg(32632))
    frame.draw_scale_bar(200)
    frame.draw_north_arrow()
    left, right, barb, _ = (shape.get_xy() for shape in page.figure.artists)
    assert right[:, 0].max() - left[:, 0].min() == pytest.approx(2)
    east, down = barb[0] - barb[2]
    assert np.degrees(np.arctan2(east, -down)) == pytest.approx(-2.6, abs=0.05)


def test_a_backdrop_is_read_small(ortho):
    rgb, grid = backdrop(open_image([ortho]), 25)
    assert grid.shape == (25, 25)
    assert (rgb == GROUND).all()


def test_round_length():
    assert [round_length(metres) for metres in (0.07, 1, 4.9, 999)] == [0.05, 1, 2, 500]
