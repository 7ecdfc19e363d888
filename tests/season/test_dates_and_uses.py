"""When a sample holds, what each class counts for, and what the accuracy then says."""

import datetime

import numpy as np
import pandas as pd
import pytest

from tests.season.farm import (
    APRIL,
    CROPS,
    JANUARY,
    JULY,
    JUNE,
    LOOKS,
    MAY,
    SOIL,
    Farm,
    fields_of,
    instead,
)
from uavcrop import api
from uavcrop.crops.growth import Growth
from uavcrop.vocabulary.uses import is_crop, is_other_land


@pytest.fixture
def farm(tmp_path):
    return Farm(tmp_path)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"Date": "12/05/2024"}, {"Date": "13/07/2024"}),
        ({"End_Date": "2024-06-20"}, {"start date": "2024-06-21"}),
        ({"to": "2024-06-20"}, {"survey_date": "2024-07-01 09:30"}),
    ],
)
def test_two_visits_show_two_crops(farm, first, second):
    farm.fly(MAY), farm.fly(JULY, instead(wheat="beet"))
    is_wheat = CROPS == "wheat"
    visits = farm.sheet(**first)[is_wheat], farm.sheet(instead(wheat="beet"), **second)[is_wheat]
    farm.sample(farm.sheet()[~is_wheat][:8], *(visit[:4] for visit in visits))
    assert fields_of(farm.run(MAY, JULY).areas) == dict.fromkeys([*CROPS, "beet"], 6)
    scores = api.assess(farm.out / "crops.gpkg", farm.folder / "samples.csv").scores
    assert scores["overall_accuracy"] == 1


def test_a_sample_says_nothing_of_the_time_before_the_field_lay_bare(farm):
    farm.fly(JANUARY, instead(maize="beet")), farm.fly(APRIL, instead(maize="soil")), farm.fly(JULY)
    farm.sample(farm.sheet(date="2024-07-10"))
    result = farm.run(JANUARY, APRIL, JULY)
    assert "maize" not in farm.at_fields(f"{JANUARY}/crops.gpkg")
    assert (result.earliest["maize"], result.earliest["wheat"]) == (JULY, JANUARY)


@pytest.mark.parametrize(
    ("looks", "seen_on", "speaks_of"),
    [
        ("--##-", 70, "xxxxx"),
        ("#--##", 100, ".xxxx"),
        ("##-##", 20, "xx..."),
        ("##--#", 72, "xx..."),  # a ripe crop has no green left
        ("#-?-?", 120, ".xxxx"),  # no flight has seen the crop yet
        ("#?#?#", 60, "xxxxx"),
    ],
)
def test_the_spell_of_growth_that_a_visit_found(looks, seen_on, speaks_of):
    """Flights are 30 days apart, and find the field green (#), bare (-) or not at all (?)."""
    greenness = np.array([[{"#": 1, "-": -0.2, "?": np.nan}[look]] for look in looks])
    dates = [datetime.date(2024, 3, 1) + datetime.timedelta(30 * n) for n in range(5)]
    seen = dates[0] + datetime.timedelta(seen_on)
    start, end = Growth(greenness, greenness < 0).spell_around(0, seen, dates)
    assert "".join("x" if start <= date <= end else "." for date in dates) == speaks_of


def test_last_years_samples_in_the_same_file_are_not_used(farm):
    farm.fly(JUNE)
    farm.sample(farm.sheet(np.roll(CROPS, 1), date="2023-06-15"), farm.sheet(date=JUNE)[:12])
    assert farm.run(JUNE).overall_accuracy == 1
    assert farm.at_fields().tolist() == CROPS.tolist()


def test_flights_of_two_years_are_refused(farm):
    farm.fly("2023-06-12"), farm.fly(JUNE)
    with pytest.raises(api.InputError, match="different years"):
        farm.run("2023-06-12", JUNE)


def test_the_uses_of_classes_as_people_name_them():
    names = [
        "Fallow land",
        "WOODS",
        "water_bodies",
        "Built-up",
        "林地",
        "Solar",
        "oats",
        "watermelon",
    ]
    assert is_crop(names, ["solar"]).tolist() == [False] * 6 + [True] * 2
    assert is_other_land(names).tolist() == [False] + [True] * 4 + [False] * 3


def test_classes_that_are_no_crop_keep_their_names_and_are_scored_apart(farm):
    farm.fly(JUNE, instead(peas="soil"))
    names = instead(peas="Fallow", maize="Solar park")
    names[np.flatnonzero(CROPS == "wheat")[:3]] = "barley"  # which looks just like wheat
    farm.sample(farm.sheet(names))
    result = farm.run(JUNE, samples="no_crop = ['solar park']")
    assert farm.at_fields(f"{JUNE}/crops.gpkg").tolist() == names.tolist()
    exported = api.export(farm.out / "crops.shp", farm.folder / "map.xlsx")
    assert fields_of(result.areas) == fields_of(exported.areas) == {"wheat": 3, "barley": 3}

    options = api.SampleOptions(no_crop=("solar park",))
    table, samples = farm.out / JUNE / "features.parquet", farm.folder / "samples.csv"
    scores = api.classify(table, farm.folder / "c.gpkg", samples=samples, sample_options=options)
    assert (scores.accuracy.samples, scores.accuracy.no_crop_samples) == (6, 12)
    assert scores.accuracy.no_crop_accuracy == 1
    assert scores.overall_accuracy == result.overall_accuracy < 0.85


def test_a_thin_crop_stands_while_it_looks_as_its_samples_do(farm):
    thin = LOOKS | {"peas": (0.14, 0.16, 0.23), "soil": (0.14, 0.2, 0.21)}
    farm.fly(APRIL, instead(peas="soil", maize="soil"), looks=thin), farm.fly(JUNE, looks=thin)
    farm.run(APRIL, JUNE)
    assert farm.at_fields(f"{JUNE}/crops.gpkg").tolist() == CROPS.tolist()
    assert farm.at_fields(f"{APRIL}/crops.gpkg").tolist() == list(
        instead(peas="bare", maize="bare")
    )


def test_the_earliest_date_is_one_whose_map_shows_the_crop(farm):
    soils = {crop: np.multiply(SOIL, 0.7 + 0.3 * n) for n, crop in enumerate(LOOKS)}
    farm.fly(APRIL, looks=soils), farm.fly(JUNE)
    result = farm.run(APRIL, JUNE)
    assert set(result.earliest.values()) == set(result.best.values()) == {JUNE}


def test_pieces_of_one_field_are_validated_together(farm):
    """Each column of three parcels is one field, whose looks say nothing of its crop."""
    columns = np.arange(18) % 6
    looks = dict(enumerate(np.random.default_rng(0).uniform(0.05, 0.5, (6, 3))))
    farm.fly(JUNE, columns, looks=looks)
    farm.sample(farm.sheet(np.array(["wheat", "maize", "peas"])[columns % 3]))
    assert farm.run(JUNE).overall_accuracy < 0.6


def test_samples_that_the_outlines_placed_say_nothing_of_those(farm):
    farm.fly(JUNE)
    assert farm.run(JUNE).errors["parcels"] == 0
    api.survey(farm.out / JUNE / "features.parquet", farm.folder / "stops.csv", points=18)
    stops = pd.read_csv(farm.folder / "stops.csv")
    crops = CROPS[stops["parcel_id"] - 1]
    crops[0] = "peas" if crops[0] == "wheat" else "wheat"
    farm.sample(stops.assign(crop=crops).rename(columns=str.upper))
    assert farm.run(JUNE).errors["parcels"] is None
    assert "from the parcels" not in (farm.out / "report.html").read_text("utf-8")


@pytest.mark.parametrize("spelt", [str.upper, lambda name: f" {name.replace('_', ' ').title()}"])
def test_a_survey_keeps_its_weights_however_its_headings_are_typed(farm, spelt):
    farm.fly(JUNE)
    farm.run(JUNE)
    drawn, crop_map = farm.folder / "drawn.csv", farm.out / "crops.gpkg"
    api.survey(None, drawn, crop_map=crop_map, points=15)
    pd.read_csv(drawn).assign(crop="wheat").rename(columns=spelt).to_csv(drawn, index=False)
    scores = api.assess(crop_map, drawn).scores
    assert scores["overall_accuracy"] == pytest.approx(1 / 3, abs=0.01) and scores["surveyed_ha"]
