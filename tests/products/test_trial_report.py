"""A trial's report, and maps that are coloured by a value."""

from xml.etree import ElementTree
from zipfile import ZipFile

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

from tests.builders import NORTH, WEST, plot, write_raster, write_vector
from uavcrop import api
from uavcrop.drawing.colours import channels
from uavcrop.drawing.scale import RAMP, Scale
from uavcrop.trials.replicates import outliers

VARIETIES = np.tile(["Ada", "<b>Bo</b>", "Cy", "Di"], 4)
NDVI = np.tile([0.6, 0.8, 0.5, 0.7], 4) + np.repeat([-0.01, 0, 0.01, 0], 4)
FAILED = 6
SHAPES = [plot(4 * (n % 4), 6 * (n // 4), 4 * (n % 4) + 4, 6 * (n // 4) + 6) for n in range(16)]


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    write_vector(folder / "plots.gpkg", SHAPES, plot=range(101, 117), variety=VARIETIES)
    flights = ""
    for day, ndvi in (("05-20", NDVI / 2), ("06-20", np.where(np.arange(16) == FAILED, 0.2, NDVI))):
        red = np.kron(((1 - ndvi) / (1 + ndvi)).reshape(4, 4), np.ones((12, 8))) * 0.4
        write_raster(folder / f"{day}.tif", np.float32([red, red * 0 + 0.4]), ["red", "nir"], 0.5)
        flights += f'[[flight]]\ndate = 2024-{day}\nimage = "{day}.tif"\n'
    settings = 'parcels = "plots.gpkg"\nregister_dates = false\n[series]\nsown = "1.5.2024"\n'
    (folder / "trial.toml").write_text(settings + flights)
    assert api.run(folder / "trial.toml", folder / "out").notes == []
    return folder / "out"


def test_a_trial_opens_on_its_plots_and_compares_its_varieties(browser, trial):
    tab = browser.new_page(viewport={"width": 1366, "height": 650})
    tab.goto((trial / "report.html").as_uri())

    def rows(table):
        return [row.split() for row in tab.locator(f"{table} tbody tr").all_inner_texts()]

    assert "No crop" not in tab.inner_text("body")
    assert tab.inner_text(".layer-legend:visible h4").split() == [
        "NDVI",
        "on",
        "20",
        "Jun,",
        "day",
        "50",
    ]
    assert rows(".groups")[0] == ["<b>Bo</b>", "4", "0.800", "0.008"]
    [odd] = rows(".parcel-list")
    assert odd[:2] + odd[-4:-2] == ["107", "Cy", "0.200", "0.500"]
    assert tab.locator("#curves text", has_text="50 d").count()

    tab.click("#earlier")
    assert rows(".groups")[0] == ["<b>Bo</b>", "4", "0.400", "0.004"]
    tab.fill("#find", "ada")
    tab.press("#find", "Enter")
    assert tab.locator("#parcels path:not(.faded)").count() == 4
    tab.click(".parcel-list a")
    assert tab.inner_text("#parcel-id") == "107"
    assert "NDVI 0.200" in " ".join(tab.inner_text("#parcel-facts").split())
    assert list(pd.read_csv(trial / "series.csv")["days_after_sowing"][:2]) == [19, 50]


@pytest.mark.parametrize("replicates", [2, 3, 5])
def test_only_the_odd_plot_stands_out_and_not_its_replicates(replicates):
    groups = np.repeat(np.arange(30), replicates)
    values = np.random.default_rng(0).normal(0.6 + groups / 300, 0.01)
    values[7] = 0.2
    assert list(outliers(values[:, None], pd.Categorical(groups))["plot"]) == [7]


@pytest.mark.parametrize("values", [[3.0], [0, 0, 0, 1e-9], [-5, 1e6], np.linspace(0.61, 0.69, 50)])
def test_a_scale_has_a_colour_for_every_value(values):
    values = np.array(values, float)
    scale = Scale.of(values)
    assert len(set(scale.colours.values())) == len(scale.labels) <= len(RAMP)
    assert scale.classes(values)[[0, -1]].tolist() == [scale.labels[0], scale.labels[-1]]


@pytest.fixture
def heights(tmp_path):
    values = [*np.linspace(0.2, 0.9, 15), np.nan]
    return write_vector(tmp_path / "t.gpkg", SHAPES, extra_height_p90=values, variety=VARIETIES)


def test_a_value_is_exported_as_itself_and_as_colours(cli, heights, tmp_path):
    for ending in ("tif", "png", "kmz", "shp"):
        cli("export", heights, "--by", "EXTRA_height_p90", "-o", tmp_path / f"map.{ending}")
    with rasterio.open(tmp_path / "map.tif") as raster:
        first, last = raster.sample([(WEST + 2, NORTH - 3), (WEST + 14, NORTH - 21)])
        assert (first[0], np.isnan(last[0]), raster.units) == (0.2, True, ("m",))
    picture = cv2.imread(str(tmp_path / "map.png"), cv2.IMREAD_COLOR_RGB)
    assert (picture == channels(RAMP[-1])).all(axis=-1).mean() > 0.01
    assert "0.3 to 0.4 m" in ZipFile(tmp_path / "map.kmz").read("doc.kml").decode()

    renderer = ElementTree.parse(tmp_path / "map.qml").find("renderer-v2")
    assert gpd.read_file(tmp_path / "map.shp")[renderer.get("attr")][0] == 0.2
    assert [step.get("upper") for step in renderer.iter("range")][:2] == ["0.3", "0.4"]


def test_names_take_the_users_colours_and_areas_their_unit(cli, heights, tmp_path):
    style = ["--colour", "ADA=gold", "--units", "acres"]
    cli("export", heights, "--by", "variety", *style, "-o", tmp_path / "map.kmz")
    legend = ZipFile(tmp_path / "map.kmz").read("doc.kml").decode()
    assert "#ffd700" in legend
    assert f"{4 * 24 / 4046.856:.4f}" in legend
    assert (
        "no column" in cli.invoke("export", heights, "--by", "x", "-o", tmp_path / "x.png").stderr
    )
