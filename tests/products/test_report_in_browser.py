"""How the report behaves in a real browser."""

import re
from functools import cache

import cv2
import numpy as np
import pytest

from tests.products import report_farm as farm
from uavcrop.drawing.colours import crop_colours

DEVICES = {
    "laptop": {"viewport": {"width": 1000, "height": 720}},
    "phone": {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True},
    "preview": {"viewport": {"width": 600, "height": 600}, "java_script_enabled": False},
}
A4_TEXT_PIXELS = 688  # 182 mm between the margins
STICKING_OUT = """() => {
    const page = document.documentElement;
    const boxes = matchMedia("print").matches ? document.querySelectorAll(".scroll") : [];
    return [page, ...boxes].filter((box) => box.scrollWidth > box.clientWidth).length;
}"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    findings = farm.findings_of(farm.write_farm(folder), folder / "samples.csv")
    return farm.reports_by_state(findings, folder)


@pytest.fixture(scope="module")
def tabs(browser):
    """A tab for each kind of device, since opening one takes longer than most tests."""
    return cache(lambda device: browser.new_page(**DEVICES[device]))


@pytest.fixture
def visit(tabs, pages, tmp_path):
    """Opens a report from a file. Any error, dialog or request fails the test."""
    complaints = []

    def open_report(state="validated", device="laptop"):
        path = tmp_path / f"{state}.html"
        path.write_text(pages[state], "utf-8")
        tab = tabs(device)
        tab.emulate_media(media="null")
        tab.set_viewport_size(DEVICES[device]["viewport"])
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda complaint: complaints.append(complaint))
        tab.on("request", lambda request: complaints.append(request.url))
        tab.goto(path.as_uri())
        complaints.remove(path.as_uri())
        return tab

    yield open_report
    assert not complaints


def scrolls_past(tab, offset):
    """Scrolling is animated, so give it time."""
    for _ in range(200):
        if tab.evaluate("scrollY") > offset:
            return True
        tab.wait_for_timeout(25)
    return False


def parcel(tab, row):
    return tab.locator(f"#parcels path[data-row='{row}']")


def view_box(tab):
    return np.array(tab.get_attribute("#view", "viewBox").split(), float)


def middle_of_map(tab):
    tab.locator("#view").scroll_into_view_if_needed()
    box = tab.locator("#view").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def colour_of(element):
    """Of the pixel at its middle, as red, green and blue."""
    picture = cv2.imdecode(np.frombuffer(element.screenshot(), np.uint8), cv2.IMREAD_COLOR_RGB)
    return picture[picture.shape[0] // 2, picture.shape[1] // 2].tolist()


@pytest.mark.parametrize("state", ["validated", "saved", "unsampled"])
def test_it_fits_screens_and_paper_and_text_stays_text(visit, state):
    tab = visit(state)
    parcel(tab, 5).click()
    assert tab.title() == tab.inner_text("h1") == farm.TITLE
    assert tab.inner_text("#parcel-id") == farm.IDS[5]
    assert tab.locator("img[src=x], u, bdi *").count() == 0
    for width in (390, 730, 900, 1200, 1400):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(STICKING_OUT) == 0, width
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": A4_TEXT_PIXELS, "height": 800})
    assert tab.evaluate(STICKING_OUT) == 0
    if state == "validated":
        sheet = re.search(rb"/MediaBox \[0 0 (\S+) (\S+)\]", tab.pdf(prefer_css_page_size=True))
        assert list(map(float, sheet.groups())) == pytest.approx([595, 842], abs=1)


def test_a_click_describes_a_parcel_on_each_date(visit):
    tab = visit()

    def facts():
        return " ".join(tab.inner_text("#parcel-facts").split())

    parcel(tab, farm.WHEAT_ROW).click()
    assert re.fullmatch(
        r"Last crop buckwheat Source Predicted Confidence >?\d+% "
        r"Sequence wheat → buckwheat Area 100 m² Position 36.14525, 105.00006",
        facts(),
    )
    tips = tab.locator("#parcel circle title").all_text_contents()
    assert [float(tip.split(":")[1]) for tip in tips] == pytest.approx([0.8, 0.6], abs=0.03)
    tab.click("#later")
    assert facts().startswith("On 10 May wheat")

    tab.click(f"#contradicted ~ div a[data-parcel='{farm.MISLABELLED_ROW}']")
    assert f"{farm.LONG} Source Observed on the ground Looks like {farm.MAIZE}" in facts()
    assert view_box(tab)[2] < 40_000


def test_the_map_switches_between_dates_and_imagery(visit):
    tab = visit()
    colours = crop_colours([], [*farm.NDVI, "buckwheat", "rye"])
    west = parcel(tab, 2)
    east = parcel(tab, 3)
    tab.click("button[data-show=classes]")
    for number, crop in [(1, "wheat"), (2, "buckwheat")]:
        tab.select_option("#layer", index=number)
        assert bytes(colour_of(parcel(tab, farm.WHEAT_ROW))).hex() == colours[crop][1:]
    tab.click("button[data-show=imagery]")
    assert colour_of(west) == pytest.approx([60, 200, 60], abs=25)
    tab.click("#earlier")
    assert colour_of(west) == pytest.approx([200, 60, 60], abs=25)
    assert colour_of(east) == pytest.approx([200, 60, 200], abs=25)


def test_the_mouse_pans_and_zooms_but_the_wheel_scrolls_the_page(visit):
    tab = visit()
    whole = view_box(tab)
    x, y = middle_of_map(tab)
    tab.mouse.move(x, y)
    scrolled = tab.evaluate("scrollY")
    tab.mouse.wheel(0, 40)
    assert scrolls_past(tab, scrolled)
    assert (view_box(tab) == whole).all()

    tab.click("#zoom-in")
    assert view_box(tab)[2] == whole[2] / 2
    metres = float(tab.text_content("#scale-text").split()[0])
    pixels = tab.locator("#scale-bar").evaluate("bar => bar.getBBox().width")
    plot_pixels = parcel(tab, 9).evaluate("path => path.getBBox().width * path.getCTM().a")
    assert pixels / metres == pytest.approx(plot_pixels / 10, rel=0.01)

    before = view_box(tab)
    x, y = middle_of_map(tab)
    tab.mouse.move(x + 60, y + 60)
    tab.mouse.down()
    tab.mouse.move(x - 40, y + 60, steps=2)
    tab.mouse.up()
    units_a_pixel = before[2] / tab.locator("#view").bounding_box()["width"]
    assert view_box(tab) - before == pytest.approx([100 * units_a_pixel, 0, 0, 0], abs=50)
    assert tab.is_hidden("#parcel")

    tab.dispatch_event("#view", "wheel", {"deltaY": -40, "ctrlKey": True})
    assert view_box(tab)[2] < before[2]
    tab.click("#zoom-all")
    assert (view_box(tab) == whole).all()


def test_two_fingers_zoom_and_one_scrolls_the_page(visit):
    tab = visit(device="phone")
    screen = tab.context.new_cdp_session(tab)

    def swipe(*stages):
        for number, places in enumerate([*stages, []]):
            kind = "touchMove" if number else "touchStart"
            fingers = [{"x": x, "y": y} for x, y in places]
            event = {"type": kind if places else "touchEnd", "touchPoints": fingers}
            screen.send("Input.dispatchTouchEvent", event)

    whole = view_box(tab)
    parcel(tab, 8).tap()
    assert tab.inner_text("#parcel-id") == farm.IDS[8]
    x, y = middle_of_map(tab)
    swipe(*([(x - reach, y), (x + reach, y)] for reach in (30, 60, 90)))
    zoomed = view_box(tab)
    assert zoomed[2] == pytest.approx(whole[2] / 3, rel=0.02)

    scrolled = tab.evaluate("scrollY")
    swipe(*([(x, y - step)] for step in (0, 40, 80, 120)))
    assert scrolls_past(tab, scrolled)
    assert (view_box(tab) == zoomed).all()


def test_with_no_script_the_seasons_map_still_shows(visit):
    tab = visit(device="preview")
    assert parcel(tab, 0).is_visible()
    assert tab.is_hidden(".controls")


def is_on_screen(tab, selector):
    box = tab.locator(selector).bounding_box()
    return box["y"] >= -1 and box["y"] + box["height"] <= tab.viewport_size["height"] + 1


@pytest.mark.parametrize(("device", "width"), [("laptop", 1366), ("phone", 390)])
def test_the_map_and_a_parcels_panel_are_on_the_screen(visit, device, width):
    tab = visit(device=device)
    tab.set_viewport_size({"width": width, "height": 650})
    assert is_on_screen(tab, "#view")
    tab.click(f"a[data-parcel='{farm.MISLABELLED_ROW}']")
    assert is_on_screen(tab, "#view")
    assert is_on_screen(tab, "#parcel h4")


def test_a_parcel_is_found_by_keyboard_and_stays_in_view(visit):
    tab = visit()
    tab.fill("#find", farm.IDS[23].upper())
    tab.press("#find", "Enter")
    assert tab.inner_text("#parcel-id") == farm.IDS[23]
    for button in ("#zoom-all", "#zoom-in", "#zoom-in", "#zoom-in"):
        tab.click(button)
    left, top, width, height = view_box(tab)
    box = parcel(tab, 23).evaluate("path => { const {x, y} = path.getBBox(); return [x, y] }")
    assert left - width < box[0] < left + width / 2
    assert top - height < box[1] < top + height / 2
    tab.keyboard.press("Escape")
    assert tab.is_hidden("#parcel")


def test_the_legend_picks_out_a_crop_or_a_step_of_ndvi(visit):
    tab = visit()
    picked = tab.locator("#parcels path:not(.faded)")
    tab.locator(".layer-legend:visible button", has_text="buckwheat").click()
    assert picked.count() == 8
    tab.select_option("#colour-by", label="NDVI")
    assert picked.count() == 24
    tab.select_option("#layer", index=2)
    tab.locator(".layer-legend:visible button", has_text="up to").click()
    rows = picked.evaluate_all("paths => paths.map((path) => Number(path.dataset.row))")
    assert set(farm.CROPS[rows]) == {farm.LONG}


def test_on_paper_the_listed_parcels_are_numbered_on_the_map(visit):
    tab = visit()
    assert tab.locator("#numbers text:visible").count() == 0
    tab.emulate_media(media="print")
    listed = set(tab.locator(".number:visible").all_text_contents())
    assert listed and listed == set(tab.locator("#numbers text:visible").all_text_contents())
