"""The page for labelling by eye, in a real browser."""

import pandas as pd
import pytest

from tests.season.farm import CROPS, JUNE, MAY, Farm
from uavcrop import api

HOSTILE = '=<img src=x onerror=alert(1)>,"a"'


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    made = Farm(tmp_path_factory.mktemp("farm"))
    for date, metres in ((MAY, (0, 48)), (JUNE, (0, 96))):
        image = made.fly(date, metres=metres)
        api.features(image, image.with_suffix(".parquet"), parcels=made.folder / "fields.gpkg")
    return made


@pytest.fixture
def tab(cli, farm, browser, tmp_path):
    """Any error, dialog or request fails the test."""
    tables, images = (sorted(farm.folder.glob(f"*.{suffix}")) for suffix in ("parquet", "tif"))
    page = tmp_path / "stops.html"
    cli("survey", *tables, "--image", *images, "-n", 18, "--crops", "wheat,maize", "-o", page)
    opened = browser.new_page(viewport={"width": 1366, "height": 650})
    complaints = []
    for event in ("console", "pageerror", "dialog"):
        opened.on(event, lambda complaint: complaints.append(complaint))
    opened.on("request", lambda request: complaints.append(request.url))
    opened.goto(page.as_uri())
    yield opened
    opened.close()
    assert set(complaints) == {page.as_uri()}


def saved(tab, path):
    with tab.expect_download() as download:
        tab.click("#save")
    download.value.save_as(path)
    return pd.read_csv(path, keep_default_na=False)


def crop_at_stop(tab):
    return CROPS[int(tab.inner_text("#stop").rpartition(" ")[2]) - 1]


def test_labels_typed_on_the_keyboard_train_a_map(farm, tab, tmp_path):
    tab.focus("#name")
    tab.keyboard.type("peas\n")
    for _ in range(18):
        tab.keyboard.press({"wheat": "1", "maize": "2", "peas": "4"}[crop_at_stop(tab)])
    assert tab.inner_text("#count") == "All are labelled"
    saved(tab, tmp_path / "stops.csv")

    table = farm.folder / f"{JUNE}.parquet"
    result = api.classify(table, tmp_path / "crops.gpkg", samples=tmp_path / "stops.csv")
    assert result.parcels["observed"].tolist() == CROPS.tolist()
    assert any("18 samples were labelled by eye" in note for note in result.notes)


def test_the_mouse_undo_and_a_reload(tab, tmp_path):
    for name in ("maize", "other", "wheat"):
        tab.click(f"#crops button:has-text('{name}')")
    tab.reload()
    assert tab.inner_text("#count") == "3 labelled"
    tab.click("#undo")
    assert tab.inner_text("#stop").startswith("Stop 3 of 18")
    for key in ("ArrowLeft", "Delete", "ArrowLeft", "1", "z"):
        tab.keyboard.press(key)
    assert tab.inner_text("[aria-pressed=true]").endswith("maize")
    rows = saved(tab, tmp_path / "stops.csv")
    assert rows[["crop", "labelled"]][:2].to_numpy().tolist() == [["maize", "by eye"], ["", ""]]


def test_a_typed_name_stays_text(farm, tab, tmp_path):
    tab.fill("#name", HOSTILE)
    tab.click("#add button")
    tab.keyboard.press("4")
    assert saved(tab, tmp_path / "stops.csv")["crop"][0] == f"'{HOSTILE}"
    assert HOSTILE in str(api.info(tmp_path / "stops.csv"))


def test_every_date_and_the_curve_are_in_view(tab):
    captions = set()
    for _ in range(18):
        figures = tab.locator("figure").all()
        assert len(figures) == 3 and tab.locator(".curve circle").count() in (1, 2)
        box = figures[-1].bounding_box()
        assert box["y"] + box["height"] < tab.locator("footer").bounding_box()["y"]
        captions.add(figures[0].inner_text().partition(", ")[2])
        tab.keyboard.press("ArrowRight")
    assert captions == {"22 m across", "not flown"}


def test_the_page_and_its_images_go_together(cli, farm, tmp_path):
    table, image = (farm.folder / f"{JUNE}.{suffix}" for suffix in ("parquet", "tif"))
    assert "--image" in cli.refuses("survey", table, "-o", tmp_path / "a.html")
    assert ".html" in cli.refuses("survey", table, "--image", image, "-o", tmp_path / "a.csv")
    too_many = ("--image", image, "-n", 6000, "-o", tmp_path / "a.html")
    assert "5,000" in cli.refuses("survey", table, *too_many)
