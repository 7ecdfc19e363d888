"""What the user made lasts while flights come and go, and no two outputs disagree."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from tests.builders import UTM, plot
from tests.season.farm import (
    APRIL,
    CROPS,
    FIELDS,
    JULY,
    JUNE,
    MAY,
    Farm,
    fields_of,
    hectares,
    instead,
)
from uavcrop import api
from uavcrop.season.numbering import kept_ids

FAST = "method = 'fast'"


@pytest.fixture
def farm(tmp_path):
    return Farm(tmp_path)


def check_outputs_agree(farm, result, dates):
    sown = hectares(result.areas)
    areas = pd.read_csv(farm.out / "areas.csv").to_dict("records")
    exported = pd.read_csv(farm.out / "crops.shp.areas.csv").to_dict("records")
    assessed = api.assess(farm.out / "crops.gpkg", farm.folder / "samples.csv").scores["areas"]
    for other in (hectares(areas), hectares(exported, "sown_ha"), hectares(assessed)):
        assert other == pytest.approx(sown, abs=1e-4)

    record = pd.read_csv(farm.out / "crop_record.csv")
    by_date = pd.read_csv(farm.out / "areas_by_date.csv")
    for date in dates:
        crops = gpd.read_file(farm.out / date / "crops.gpkg")["crop"]
        assert record["crop"][record["date"] == date].tolist() == crops.tolist()
        counts = by_date[by_date["date"] == date].set_index("crop")["parcels"]
        assert counts.to_dict() == crops.value_counts().to_dict()
    assert farm.at_fields().tolist() == farm.at_fields(f"{max(dates)}/crops.gpkg").tolist()
    for crop, date in result.earliest.items():
        assert date is None or crop in farm.at_fields(f"{date}/crops.gpkg")


@pytest.mark.parametrize("seed", range(3))
def test_flights_and_edits_in_any_order(farm, seed):
    random = np.random.default_rng(seed)
    every_date = [APRIL, MAY, JUNE, JULY]
    for date, cover in zip(every_date, random.permutation([0.6, 0.7, 0.85, 1]), strict=True):
        farm.fly(date, cover=cover)
    dates = [str(random.choice(every_date))]
    result = farm.run(*dates, parcels=FAST)
    ids = farm.at_fields(column="parcel_id").tolist()
    typed = {}
    owners = None

    for change in random.permutation(["add", "add", "drop", "crop", "crop", "parcels"]):
        if change == "crop":
            field = int(random.integers(15, 18))
            typed[field] = f"rye {len(typed)}{random.integers(100)}"
            name = random.choice(["crops.gpkg", f"{max(dates)}/crops.gpkg"])
            farm.type_in(name, **{f"field_{field}": typed[field]})
        elif change == "parcels":
            path = farm.out / str(result.parcel_date) / "parcels.gpkg"
            gpd.read_file(path).assign(owner="Li").to_file(path)
            owners = ["Li"] * 18
        elif change == "drop" and len(dates) > 1:
            dates.remove(str(result.parcel_date))
        else:
            dates.append(str(random.choice(sorted(set(every_date) - set(dates)))))
        result = farm.run(*random.permutation(dates), parcels=FAST)

        assert farm.at_fields(column="parcel_id").tolist() == ids
        assert {field: farm.at_fields(column="sequence")[field] for field in typed} == typed
        assert owners is None or farm.at_fields(column="owner").tolist() == owners
        check_outputs_agree(farm, result, dates)


def test_a_typed_crop_lasts_in_any_letter_case_and_lifts_no_accuracy(farm):
    farm.fly(MAY), farm.fly(JULY)
    wrongly = CROPS.copy()
    wrongly[0] = "peas"
    farm.sample(farm.sheet(wrongly)[:12])
    before = farm.run(MAY, JULY)
    farm.type_in(field_0="WHEAT", field_12="Maize ", field_13="Fallow")
    exported = api.export(farm.out / "crops.gpkg", farm.folder / "typed.gpkg")

    after = farm.run(MAY, JULY)
    assert (
        fields_of(after.areas) == {"maize": 7, "wheat": 5, "peas": 5} == fields_of(exported.areas)
    )
    assert after.overall_accuracy == before.overall_accuracy < 1
    for name in ("crops.gpkg", f"{MAY}/crops.gpkg"):
        assert farm.at_fields(name)[[0, 12, 13]].tolist() == ["wheat", "maize", "Fallow"]
        assert (farm.at_fields(name, "crop_source") == "corrected").sum() == 3
    assert "3 parcels got a crop by hand" in (farm.out / "report.html").read_text("utf-8")

    farm.type_in(field_12="", field_13="peas")
    farm.run(MAY, JULY)
    assert farm.at_fields()[[0, 12, 13]].tolist() == ["wheat", CROPS[12], "peas"]
    assert len(gpd.read_file(farm.out / "corrections.gpkg")) == 2


def test_a_correction_replaces_one_crop_of_a_sequence(farm):
    farm.fly(MAY), farm.fly(JULY, instead(wheat="beet"))
    later = farm.sheet(instead(wheat="beet"), date=JULY)
    farm.sample(farm.sheet(date=MAY)[:12], later[:12])
    farm.run(MAY, JULY)
    farm.type_in(field_13="millet")
    farm.type_in(f"{MAY}/crops.gpkg", field_16="rye", field_14="bare")
    farm.run(MAY, JULY)
    sequences = farm.at_fields(column="sequence")[[13, 16, 14]].tolist()
    assert sequences == ["wheat > millet", "rye > beet", "maize"]
    assert farm.at_fields(f"{MAY}/crops.gpkg")[[13, 16, 14]].tolist() == ["wheat", "rye", "bare"]


def test_corrections_made_from_check_samples_do_not_flatter(farm):
    farm.fly(MAY)
    farm.run(MAY)
    truth = CROPS.copy()
    truth[[13, 16]] = "peas"
    farm.sheet(truth).to_csv(farm.folder / "check.csv", index=False)
    api.survey(None, farm.folder / "drawn.gpkg", crop_map=farm.out / "crops.gpkg", points=90)
    drawn = gpd.read_file(farm.folder / "drawn.gpkg")
    drawn.assign(crop=truth[drawn["parcel_id"] - 1]).to_file(farm.folder / "drawn.gpkg")

    def accuracies():
        checked, surveyed = (
            api.assess(farm.out / "crops.gpkg", farm.folder / name).scores
            for name in ("check.csv", "drawn.gpkg")
        )
        return checked["accuracy_off_training_parcels"], surveyed["overall_accuracy"]

    before = accuracies()
    farm.type_in(field_13="peas", field_16="peas")
    assert accuracies() == before and max(before) < 0.95
    farm.run(MAY)
    assert accuracies() == before


def test_ids_follow_the_fields_through_splits_and_joins():
    known = [plot(0, 0, 10, 10), plot(10, 0, 20, 10), plot(20, 0, 24, 10), plot(50, 0, 60, 10)]
    now = [plot(0, 0, 3, 10), plot(10, 0, 24, 10), plot(3, 0, 10, 10), plot(30, 0, 40, 10)]
    ids = kept_ids(
        gpd.GeoDataFrame(geometry=now, crs=UTM),
        gpd.GeoDataFrame({"parcel_id": [7, 3, 4, 9]}, geometry=known, crs=UTM),
    )
    assert ids.tolist() == [10, 3, 7, 11]


def test_two_edited_files_of_parcels_are_not_chosen_between(farm):
    farm.fly(MAY)
    for date in (APRIL, MAY):
        (farm.out / date).mkdir(parents=True)
        FIELDS.to_file(farm.out / date / "parcels.gpkg")
    with pytest.raises(api.InputError, match="Several files of parcels were edited"):
        farm.run(MAY, parcels=FAST)
