"""The accuracy and the hectares describe the map that was written."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from tests.builders import UTM, crop_table, plot, sample_sheet
from uavcrop import api
from uavcrop.accuracy.areas import crop_areas
from uavcrop.io.tables.files import write_table


@pytest.fixture
def classify(tmp_path):
    def run(*tables, samples=None, **keywords):
        """Tables are dated a month apart, from May."""
        paths = [tmp_path / f"2022-0{5 + number}-10.parquet" for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_parquet(path)
        if samples is not None:
            samples.to_csv(tmp_path / "s.csv", index=False)
            keywords["samples"] = tmp_path / "s.csv"
        return api.classify(paths, tmp_path / "crops.parquet", overwrite=True, **keywords)

    return run


def foreign(rows=80, telling=0, noise=5, seed=0):
    """Another program's table, sorted by crop. Only its `telling` columns set the crops apart."""
    codes = np.repeat(range(4), rows // 4)
    values = np.random.default_rng(seed).normal(size=(rows, telling + noise))
    values[:, :telling] += 6 * (codes[:, None] == np.arange(telling))
    return pd.DataFrame(values).add_prefix("b").assign(crop=np.array(list("wxyz"))[codes])


def test_samples_in_merged_missing_and_empty_parcels_are_errors_of_the_parcels(classify):
    table, crops = crop_table(20, noise=0.05)
    samples = sample_sheet(table, crops)
    second_crop = samples[:4].assign(crop="wheat")  # ties in four parcels of maize
    table.loc[30:31, "ndvi":"red_con"] = np.nan
    result = classify(table[:-3], samples=pd.concat([samples, second_crop]))
    assert result.accuracy.samples == 64
    assert result.errors == {"parcels": 4 + 2 + 3, "classifier": 0}
    assert result.overall_accuracy == pytest.approx(55 / 64)


def test_other_land_is_right_to_lie_in_no_parcel(classify):
    table, crops = crop_table(10, crops=("maize", "wheat", "other"), noise=0.05)
    result = classify(table[:20], samples=sample_sheet(table, crops))
    assert (result.accuracy.samples, result.overall_accuracy) == (20, 1)
    assert (result.accuracy.no_crop_samples, result.accuracy.no_crop_accuracy) == (10, 1)


def test_a_crop_that_vanished_lowers_the_accuracy_and_is_named(classify):
    table, crops = crop_table(10, noise=0.05)
    result = classify(table[:20], samples=sample_sheet(table, crops))
    assert result.accuracy.classes["wheat"].producers == 0
    assert any(note.startswith("wheat was sampled but has no area") for note in result.notes)


def test_a_holdout_takes_a_fifth_of_the_lost_samples_too(classify):
    table, crops = crop_table(20, noise=0.05)
    result = classify(table[:40], samples=sample_sheet(table, crops), validation="holdout")
    assert (result.accuracy.samples, result.errors["parcels"]) == (12, 4)


@pytest.mark.parametrize("kind", ["rf", "svm"])
def test_the_order_of_rows_never_matters(classify, kind):
    table, crops = crop_table(15, noise=0.6)
    samples = sample_sheet(table, crops)[::2]
    options = api.ModelOptions(kind)
    first = classify(table, samples=samples, options=options)
    second = classify(table.sample(frac=1, random_state=1), samples=samples[::-1], options=options)
    assert first.accuracy.matrix.tolist() == second.accuracy.matrix.tolist()
    in_order = second.parcels.sort_values("parcel_id", ignore_index=True)
    pd.testing.assert_frame_equal(first.parcels, in_order)


@pytest.mark.parametrize(
    "leak",
    [
        {"Plot No": np.arange(80) ** 2},
        {"OBJECTID": np.arange(80)},
        {"perceel": 5000 + 10 * np.arange(80)},
        {"gewas": np.repeat([311, 201, 43, 901], 20)},
        {"variety": np.repeat(range(8), 10)},
        {"lon": np.linspace(4, 5, 80), "lat": np.linspace(51, 52, 80)},
    ],
)
def test_identifiers_and_copies_of_the_label_are_no_features(classify, leak):
    result = classify(foreign().assign(**leak), validation="none")
    assert result.features == [f"b{number}" for number in range(5)]
    assert all(name in " ".join(result.notes) for name in leak)


def test_whole_numbers_that_were_measured_stay_features(classify):
    table = foreign(telling=4)
    table.iloc[:, :-1] = (30 * table.iloc[:, :-1]).round()
    assert len(classify(table, validation="none").features) == 9


@pytest.mark.parametrize("odd_cells", [1, 30])
def test_numbers_with_odd_cells_are_named_not_dropped(classify, odd_cells):
    table = foreign().astype({"b2": str})
    table.loc[: odd_cells - 1, "b2"] = "<0.01"
    with pytest.raises(api.InputError, match=r"'<0\.01' in b2 is not a number"):
        classify(table)


def test_a_selection_from_elsewhere_is_scored_as_it_is(classify, tmp_path):
    foreign(120, telling=4).to_parquet(tmp_path / "last-year.parquet")
    selection = api.select(tmp_path / "last-year.parquet", tmp_path / "s.json", top=4).path
    swapped = foreign(telling=4, seed=1).set_axis(
        [*(f"b{8 - n}" for n in range(9)), "crop"], axis=1
    )
    assert classify(swapped, selection=selection).overall_accuracy < 0.45
    assert classify(foreign(telling=4, seed=1), selection=selection).overall_accuracy > 0.95


def test_a_parcel_that_a_flight_missed_is_named_from_the_others(classify, tmp_path):
    may, crops = crop_table(16, noise=0.05)
    june = crop_table(16, noise=0.02, seed=1)[0]
    june["nir_mean"] = june["ndvi"] = 2 - june["ndvi"]
    is_missed = may.index % 4 == 0
    june.loc[is_missed, "ndvi":"red_con"] = np.nan
    model = tmp_path / "m.safetensors"
    samples = sample_sheet(may, crops)[~is_missed]
    trained = classify(may, june, samples=samples, validation="none", save_model=model)
    assert trained.parcels["crop"].tolist() == crops.tolist()
    assert classify(may, june, load_model=model).parcels["crop"].tolist() == crops.tolist()


def test_a_wood_is_no_crop_even_if_only_its_height_gives_it_away(classify):
    table, crops = crop_table(12)
    table["extra_height_mean"] = np.r_[np.linspace(0.2, 2, 35), 7]
    mapped = classify(table, samples=sample_sheet(table, crops)[:35], validation="none").parcels
    assert mapped["crop"].tolist() == [*crops[:35], "unknown"]


def test_a_wood_is_no_crop_though_the_samples_lie_in_a_few_strips(classify):
    table, crops = crop_table(12)
    table.geometry = [plot(10 * n, 0, 10 * n + 10, 10) for n in range(36)]
    table["extra_height_mean"] = np.r_[np.linspace(0.2, 2, 35), 7]
    mapped = classify(table, samples=sample_sheet(table, crops)[:35], validation="none").parcels
    assert mapped["crop"].iloc[-1] == "unknown"


@pytest.mark.parametrize(
    ("date", "margin_m", "cause"),
    [("2023-05-25", 1, None), ("2023-08-20", 1, "time of year"), ("2023-05-10", 0, "margin 1 m")],
)
def test_a_saved_model_knows_its_margin_and_time_of_year(cli, tmp_path, date, margin_m, cause):
    table, crops = crop_table()
    then, now, model = tmp_path / "2022-05-10.gpkg", tmp_path / f"{date}.gpkg", tmp_path / "m"
    write_table(table.assign(crop=crops), then, {"margin_m": 1})
    write_table(table, now, {"margin_m": margin_m})
    cli("classify", then, "--validation", "none", "--save-model", model, "-o", tmp_path / "a.csv")
    command = ["classify", now, "--load-model", model, "-o", tmp_path / "b.csv"]
    if cause:
        assert cause in cli.refuses(*command)
        assert cause in cli(*command, "--allow-mismatch")["notes"][0]
    else:
        assert cli(*command)["notes"] == []


def test_each_piece_of_land_counts_once_and_only_if_it_was_seen():
    shapes = [
        plot(0, 0, 100, 100),
        plot(0, 0, 100, 100),
        plot(0, 0, 50, 50),
        plot(100, 0, 300, 100),
    ]
    parcels = gpd.GeoDataFrame(
        {"crop": list("aabc"), "seen_share": [1, 1, 1, 0.25]}, geometry=shapes
    )
    parcels = parcels.set_crs(UTM).assign(area_m2=lambda frame: frame.area)
    areas = crop_areas(parcels)
    hectares = areas.table.set_index("crop")["area_ha"].to_dict()
    assert hectares == pytest.approx({"a": 0.75, "b": 0.25, "c": 0.5})
    assert [note.split()[0] for note in areas.notes] == ["1.25", "1.5"]
    assert "adjusted_ha" not in areas.table
