"""What the report says."""

import datetime
import html
import re
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from tests.builders import NORTH, UTM, WEST, crop_table, plot
from tests.products import report_farm as farm
from uavcrop.crops.dataset import Dataset, FlightTable
from uavcrop.crops.findings import Findings, from_looks
from uavcrop.crops.structure.calendar import Calendar, CropDates
from uavcrop.crops.structure.crop_record import record_crops
from uavcrop.drawing import wording
from uavcrop.geo.crs import LOCAL_GRID
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image, open_image
from uavcrop.io.rasters.raster import Raster
from uavcrop.products.report import pictures, render_report
from uavcrop.vocabulary.bands import REFLECTIVE
from uavcrop.vocabulary.features import MEASURES, meaning
from uavcrop.vocabulary.indices import PAPER_INDICES, VISIBLE_INDICES


def words(page):
    """The text that a reader sees."""
    page = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.DOTALL)
    page = re.sub(r"</?(b|bdi|a|code)\b[^>]*>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("farm")


@pytest.fixture(scope="module")
def findings(folder):
    return farm.findings_of(farm.write_farm(folder), folder / "samples.csv")


@pytest.fixture(scope="module")
def pages(folder, findings):
    return farm.reports_by_state(findings, folder)


def test_it_opens_with_the_crops_and_their_hectares(pages):
    opening = words(pages["validated"]).split("How sure we are")[0]
    assert "The map shows 4 crops on 0.230 ha." in opening
    assert "One crop followed another on 0.080 ha: wheat, then buckwheat." in opening
    assert "Sown area 0.310 ha" in opening
    assert "Cropping intensity 1.35" in opening
    assert "buckwheat 0.080 26% 8 west good" in opening
    assert f"{farm.LONG} 0.090 29% 9 mostly east" in opening


def test_it_says_how_sure_it_is_and_what_to_check(pages, findings):
    text = words(pages["validated"])
    right = np.trace(findings.comparison.validation.accuracy.matrix)
    assert "on 19 ground samples" in text
    assert f"right for {right} of them" in text
    assert "1 error came from the parcels" in text
    assert "1 unknown parcel (0.010 ha)" in text
    assert f"{farm.IDS[farm.MISLABELLED_ROW]} {farm.LONG} {farm.MAIZE}" in text
    assert "Sampled, but with no area on the map: rye." in text


def test_doubtful_parcels_come_in_order_of_the_land_at_stake(findings):
    layers = findings.structure.layers
    confidence = np.resize([0.6, 0.2, 0.9, 0.0, 0.69, 0.7] + [1.0] * 18, layers["crop"].shape)
    structure = replace(findings.structure, layers=layers | {"confidence": confidence})
    doubting = replace(findings, structure=structure)
    text = words(farm.report_of(doubting))
    assert "3 doubtful parcels (0.030 ha)" in text
    listed = text.split("Doubtful parcels")[1].split("Unknown parcels")[0]
    assert re.findall(r"<i>(\d+)</i>", listed) == ["1", "0", "4"]


def test_the_papers_figures_follow_and_the_method_comes_last(pages):
    text = words(pages["validated"])
    headings = [
        "What stood on each date",
        "From crop to crop",
        "What the model relies on",
        "What sets each crop apart",
        "How early each crop can be mapped",
        "Which crops are confused",
        "Method The site",
    ]
    assert sorted(headings, key=text.index) == headings
    assert "wheat buckwheat 0.080" in text
    assert "Classifiers compared" not in text
    assert "The samples have no dates." not in text


def test_a_saved_model_claims_no_accuracy(pages):
    text = words(pages["saved"])
    assert "Nothing in this report was validated." in text
    assert "Accuracy Unknown" in text
    assert "We tested" not in text


def test_before_sampling_the_kinds_are_described(pages):
    text = words(pages["unsampled"])
    assert "uavcrop survey */features.parquet" in text
    assert "Green only on 20 Aug (NDVI 0.8" in text
    assert "Green on every flight. Greenest on 10 May" in text


def test_it_holds_no_address_and_no_attribute_but_the_id(pages):
    for page in pages.values():
        assert not re.search(r"https?:|A\. Private", page)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda table: table.drop(columns="geometry"), "3 crops on 0.150 ha"),
        (lambda table: table.drop(columns=["geometry", "area_m2", "ndvi"]), "on 15 parcels"),
        (lambda table: table.set_crs(LOCAL_GRID, allow_override=True), "drawn in Local"),
        (lambda table: table.to_crs(4326), "drawn in WGS 84 / UTM"),
        (lambda table: table.set_geometry(table.centroid), "Map of the parcels"),
        (lambda table: table.set_geometry([None, *table.geometry[1:]]), "Map of the parcels"),
    ],
    ids=["no geometry", "no areas", "local grid", "degrees", "points", "a missing outline"],
)
def test_tables_that_lack_things(tmp_path, change, expected):
    table, crops = crop_table(per_crop=5)
    change(table.assign(crop=crops)).to_parquet(tmp_path / "2022-07-01.parquet")
    page = farm.report_of(farm.findings_of([tmp_path / "2022-07-01.parquet"]))
    assert expected in words(page) or expected in page
    assert not re.search(r"\b(nan|inf|None)\b", words(page))


def test_five_thousand_detailed_parcels_on_22_dates_stay_under_15_mb(monkeypatch):
    random = np.random.default_rng(0)
    centres = np.column_stack(np.divmod(np.arange(5000), 71)) * 30 + [WEST, NORTH]
    turns = np.exp(1j * np.linspace(0, 2 * np.pi, 120)) * random.uniform(13, 14.5, (5000, 120))
    shapes = shapely.polygons(centres[:, None] + np.dstack([turns.real, turns.imag]))
    parcels = gpd.GeoDataFrame({"area_m2": shapely.area(shapes)}, geometry=shapes, crs=UTM)
    dates = [datetime.date(2022, 3, 1) + datetime.timedelta(10 * n) for n in range(22)]
    flights = [
        FlightTable(Path(), date, pd.DataFrame({"ndvi": random.random(5000)}), {}, None, None)
        for date in dates
    ]
    dataset = Dataset(parcels, flights)
    structure = record_crops(dataset, [None] * 22, Calendar([CropDates()] * 22), None)
    legend = [f"crop {number}" for number in range(15)]
    for mapped in structure.by_date.values():
        mapped["crop"] = random.choice(legend, 5000)
        mapped["confidence"] = random.random(5000)
    noise = random.integers(0, 255, (1000, 1000, 3), np.uint8)  # no imagery compresses worse
    grid = Grid.covering(parcels.crs, (WEST, NORTH, WEST + 2000, NORTH + 2000), 2)
    monkeypatch.setattr(pictures, "backdrop", lambda image: (noise, grid))
    image = Image({}, grid, is_picture=True)
    findings = Findings(dataset, [], legend, structure)
    page = render_report(findings, None, dict.fromkeys(dates, image), [], {})
    assert page.count("data-row") == 5000
    assert page.count("data:image/jpeg") == 22
    assert len(page.encode()) < 15_000_000


def test_only_the_imagery_around_the_flown_parcels_is_decoded(folder, findings, monkeypatch):
    parcels = findings.dataset.parcels.assign(seen_share=[0.0] + [1.0] * 23)
    parcels.loc[0, "geometry"] = plot(9000, 0, 9010, 10)
    state = from_looks(replace(findings.dataset, parcels=parcels), 0)
    images = {date: open_image(folder / f"{date}.tif") for date in farm.DATES}
    windows = []
    read_window = Raster.read_window

    def noting(raster, window):
        windows.append(window)
        return read_window(raster, window)

    monkeypatch.setattr(Raster, "read_window", noting)
    render_report(state, None, images, [], {})
    assert len(windows) == len(images)
    assert all(window.width < 80 and window.height < 60 for window in windows)  # of 100 by 100


def test_undated_samples_and_untested_crops_are_named(tmp_path):
    table, crops = crop_table(per_crop=5)
    crops[0] = "flax"
    tables = [tmp_path / f"{date}.parquet" for date in farm.DATES]
    for path in tables:
        table.assign(crop=crops).to_parquet(path)
    text = words(farm.report_of(farm.findings_of(tables)))
    assert "for 3 of the 4 crops" in text
    assert "That leaves out flax, which could not be tested." in text
    assert "The samples have no dates." in text


def test_every_feature_is_explained():
    textures = [f"{band}_{measure}" for band in REFLECTIVE for measure in (*MEASURES, "grain2")]
    for name in (*PAPER_INDICES, *VISIBLE_INDICES, *textures, "ndvi_sd", "extra_height_mean"):
        assert meaning(name) != name
    assert meaning("b13_mean") == "b13_mean"


def test_rounding_never_claims_all_or_nothing():
    shares = [0, 0.002, 0.5, 0.998, 1, np.nan]
    assert list(map(wording.percent, shares)) == ["0%", "<1%", "50%", ">99%", "100%", "–"]
    assert wording.rounded(0.004, 2) == "<0.01"
