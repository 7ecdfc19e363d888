import datetime

import pytest

from uavcrop.api import FarmlandOptions, FeatureOptions, ModelOptions, SegmentOptions
from uavcrop.runtime.errors import InputError
from uavcrop.season.file import read_season
from uavcrop.season.toml_text import parse_toml

CLEAN = """samples = "样本 a.csv"
scale = 10000
[[flight]]
date = 2022-06-05
image = "in/b.tif"
scale = 32768
[[flight]]
date = 2022-04-30
image = "in/a.tif"
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("样本 a.csv", "in/a.tif", "in/b.tif"):
        (tmp_path / name).touch()

    def season(text):
        (tmp_path / "season.toml").write_bytes(text.encode())
        return read_season(tmp_path / "season.toml")

    return season


def test_flights_are_sorted_located_and_inherit(read, tmp_path):
    first, second = read(CLEAN).flights
    assert (first.date, first.image, first.scale, second.scale) == (
        datetime.date(2022, 4, 30),
        (tmp_path / "in/a.tif",),
        10000,
        32768,
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("[[flight]]", "[[Flights]]")
        .replace("image", "Imagery")
        .replace("date", "DATE"),
        CLEAN.replace("2022-06-05", '"05/06/2022"').replace("2022-04-30", '"30/04/2022"'),
        CLEAN.replace('"in/a.tif"', r"['in\a.tif']"),
        CLEAN.replace("in/", "in\\") + '# "Copy as path" gives "C:\\x"',
        CLEAN.replace("in/", "in\\\\"),
        CLEAN.replace(" = ", "\u00a0=\u3000"),
        CLEAN.replace('"in/a.tif"', """'"\u202ain/a.tif" '"""),
        CLEAN + "[parcels]\nmethod = 'ＳＡＭ'",
    ],
)
def test_as_people_type_it(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            CLEAN + 'thermel = "in/a.tif"',
            "flight 2: There is no key `thermel`. .* `thermal`",
        ),
        (CLEAN.replace("a.tif", "c.tif"), "does not exist"),
        (CLEAN.replace("in/b", r"in\bb"), "does not exist"),
        (CLEAN.replace("in/b", r"Q:\flights\b"), r"Q:\\flights\\b.tif does not exist on"),
        (CLEAN.replace("06-05", "04-30"), "same date"),
        (CLEAN + "[parcels]\ndate = 2022-01-01", "no flight has that date"),
        (CLEAN + "[classify]\nload_model = 'in/a.tif'", "but not both"),
        (CLEAN + "[parcels]\nres = -1", r"\[parcels\]: `res` must be above 0, not -1"),
        (CLEAN + "[chm]\nground = 'dig'", "`ground` must be auto, find, classified or pdal"),
        (CLEAN + "[[flight]]\ndate = 2022-08-01", "flight 3: `image` is required"),
        ("version = 2\n" + CLEAN, "Upgrade"),
        ('version = "2"\n' + CLEAN, "Upgrade"),
        (CLEAN + "image = ", "not valid TOML"),
        (f"```toml\n{CLEAN}```", "line 1.*backticks"),
        (CLEAN + "thermal = “in/a.tif”", "straight quotes"),
        (CLEAN + "thermal = in/a.tif", "text in quotes"),
        (CLEAN + "offset = 0,5\n", "decimal point"),
        (CLEAN.replace("2022-06-05", "2022/6/5"), "Write a date as"),
        (CLEAN.replace("[[flight]]", "[flight]"), "double brackets"),
        ("register_dates = False\n" + CLEAN, "lower case"),
    ],
)
def test_mistakes_are_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r'"C:\Users\me\a.tif"', r"C:\Users\me\a.tif"),
        (r'"C:\\new\\b.tif"', r"C:\new\b.tif"),
        (r'"\\nas\flights\b.tif"', r"\\nas\flights\b.tif"),
        (r'"\\\\nas\\flights"', r"\\nas\flights"),
        (r'["D:\terra\", "D:\b\"]  # exports', ["D:\\terra\\", "D:\\b\\"]),
        (r'"Farm \"North\", 2022"', 'Farm "North", 2022'),
        (r'"Rows of 30\", north"', 'Rows of 30", north'),
        (r'"Caf\u00e9\nfields"', "Café\nfields"),
        (r"""'a "b\q" c'""", r'a "b\q" c'),
    ],
)
def test_backslashes_in_double_quotes(tmp_path, typed, meant):
    assert parse_toml(f"key = {typed}", tmp_path / "season.toml")["key"] == meant


def test_each_table_gives_its_stages_options(read):
    season = read(
        "seed = 3\ncrs = 32648\n"
        + CLEAN
        + "[farmland]\npreset = 'June'\nheight = [0, 2]\nmin-area = 9\n"
        + "[parcels]\nmethod = 'MRS'\nmrs_shape = 0.3\n"
        + "[features]\nwindow = 5\nrange = [0, 0.5]\n"
        + "[classify]\nmodel = 'svm'\ntop = 'All'\ntarget = 0.7\n"
    )
    assert season.farmland_options == FarmlandOptions("june", heights_m=((0, 2),), min_area_m2=9)
    assert season.segment_options == SegmentOptions("mrs", mrs_shape=0.3)
    assert season.feature_options == FeatureOptions(None, (0, 0.5), (5, 5))
    assert season.model_options == ModelOptions("svm", "all", seed=3)
    assert season.compare_options.target == 0.7
    assert season.flights[0].crs == "32648"
