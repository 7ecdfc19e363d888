"""A survey from the map to the field and back."""

from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from benchmarks.survey import biased_site, simulate
from tests.builders import crop_table, plot, sample_sheet, write_vector
from uavcrop.accuracy.confusion import Z_95
from uavcrop.accuracy.stratified import StratifiedSample, weighted_accuracy
from uavcrop.io.tables.files import write_table

TRUE = np.array(["maize"] * 9 + ["小麦"] * 6 + ["R&D soy"] * 3 + ["sesame"] * 2, object)
MAPPED = np.array(["maize"] * 11 + ["小麦"] * 4 + ["R&D soy"] * 5, object)
SHAPES = [plot(0, 30 * number, 20 + 5 * number, 30 * number + 30) for number in range(20)]
ADJUSTED = ["adjusted_low_ha", "adjusted_ha", "adjusted_high_ha"]


@pytest.fixture(scope="module")
def crop_map(tmp_path_factory):
    return write_vector(tmp_path_factory.mktemp("map") / "crops.gpkg", SHAPES, crop=MAPPED)


def draw(cli, crop_map, path):
    cli("survey", "--map", crop_map, "-n", 60, "-o", path)
    return path


@pytest.fixture(scope="module")
def filled(cli, crop_map):
    points = pd.read_csv(draw(cli, crop_map, crop_map.with_name("points.csv")))
    return points.assign(crop=TRUE[points["parcel_id"] - 1])


@pytest.fixture
def assess(cli, crop_map, tmp_path):
    def scores(points, on=crop_map, **saving):
        points.to_csv(tmp_path / "filled.csv", index=False, **saving)
        return cli("assess", on, "--truth", tmp_path / "filled.csv")

    return scores


def areas(scores):
    return pd.DataFrame(scores["areas"]).set_index("crop")


def by_hand(filled):
    weights = filled["stratum_m2"] / filled.groupby("stratum")["crop"].transform("count") / 1e4
    return weights.groupby(filled["crop"]).sum().to_dict()


def test_the_worked_example_of_olofsson_and_others():
    """Their Table 8: 21,158 ± 6,158 ha of deforestation."""
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    mapped, truth = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    sample = StratifiedSample(mapped, 0.09 * np.array([200e3, 150e3, 3200e3, 6450e3]))
    assert sample.area(truth == 0).value == pytest.approx(21_158, abs=1)
    scores = weighted_accuracy(sample, truth.astype(str), mapped.astype(str))
    assert scores.overall_accuracy == pytest.approx(0.95, abs=0.005)
    assert scores.classes["0"].users == pytest.approx(0.88)
    assert scores.classes["0"].producers == pytest.approx(0.75, abs=0.005)

    shares = counts[:, 0] / counts.sum(axis=1)
    error = np.sqrt(sample.areas**2 @ (shares * (1 - shares) / (100 * sample.counts)))
    larger = StratifiedSample(mapped.repeat(100), sample.areas).area(truth.repeat(100) == 0)
    assert (larger.high - larger.low) / 2 == pytest.approx(Z_95 * error, rel=0.01)


def test_areas_are_unbiased_and_their_intervals_hold():
    results = simulate(*biased_site(seed=4, count=60), points=80, surveys=40)
    by_crop = results.groupby("crop")
    means = by_crop[["true_ha", "area_ha", "adjusted_ha"]].mean()
    assert means.loc["maize", "area_ha"] > 1.2 * means.loc["maize", "true_ha"]
    assert (abs(means["adjusted_ha"] - means["true_ha"]) < 3 * by_crop["adjusted_ha"].sem()).all()
    assert by_crop["holds"].mean().min() >= 0.9


def test_adjusted_areas_and_weighted_accuracy(filled, assess):
    scores = assess(filled)
    table = areas(scores)
    assert table["adjusted_ha"].to_dict() == pytest.approx(by_hand(filled))
    assert table.loc["sesame", "area_ha"] == 0 < table.loc["sesame", "adjusted_low_ha"]
    right = filled.assign(crop=filled["crop"] == MAPPED[filled["parcel_id"] - 1])
    assert scores["overall_accuracy"] == pytest.approx(by_hand(right)[True] / scores["surveyed_ha"])
    assert scores["notes"] == []


def test_a_perfect_map_is_not_certain(filled, assess):
    scores = assess(filled.assign(crop=MAPPED[filled["parcel_id"] - 1]))
    table = areas(scores)
    assert list(table["adjusted_ha"]) == pytest.approx(list(table["area_ha"]), abs=1e-5)
    assert (table[ADJUSTED].diff(axis=1).iloc[:, 1:] > 0.05).all(axis=None)
    assert scores["overall_interval"][0] < 0.95
    assert scores["classes"]["maize"]["producers_interval"][0] < 0.95


def test_a_spreadsheet_may_sort_round_and_copy_rows(filled, assess):
    resaved = filled.sort_values("crop").round({"longitude": 5, "latitude": 5, "stratum_m2": 0})
    resaved = pd.concat([resaved, resaved[:3], resaved[:1][["longitude", "latitude", "crop"]]])
    scores = assess(resaved.assign(crop=resaved["crop"].str.upper()), sep=";", decimal=",")
    assert scores["overall_accuracy"] == pytest.approx(assess(filled)["overall_accuracy"], abs=1e-4)
    assert areas(scores).loc["maize", "adjusted_ha"] == pytest.approx(
        by_hand(filled)["maize"], 1e-4
    )
    assert "no part of the random sample" in scores["notes"][0]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_blank_points_and_a_blank_stratum(filled, assess, is_deleted):
    is_blank = (MAPPED[filled["parcel_id"] - 1] == "小麦") | (filled.index % 7 == 0)
    kept = filled[~is_blank]
    scores = assess(kept if is_deleted else filled.assign(crop=kept["crop"]))
    assert scores["points_left_blank"] == is_blank.sum()
    table = areas(scores)
    unvisited_ha = table.loc["小麦", "area_ha"]
    assert scores["unvisited_ha"] == pytest.approx(unvisited_ha, abs=1e-5)
    assert table["adjusted_ha"].sum() == pytest.approx(table["area_ha"].sum(), abs=1e-5)
    assert table.loc["maize", "adjusted_ha"] == pytest.approx(by_hand(kept)["maize"])
    assert table.loc["maize", "adjusted_high_ha"] > by_hand(kept)["maize"] + unvisited_ha
    assert "mapped as 小麦" in scores["notes"][1]


def test_another_map_is_weighted_by_the_surveys_strata(filled, assess, tmp_path):
    better = write_vector(tmp_path / "better.gpkg", SHAPES[:-1], "EPSG:4326", crop=TRUE[:-1])
    scores = assess(filled, on=better)
    assert areas(scores)["adjusted_ha"].to_dict() == pytest.approx(by_hand(filled))
    missed_ha = by_hand(filled.assign(crop=filled["parcel_id"]))[20]
    assert scores["overall_accuracy"] == pytest.approx(1 - missed_ha / scores["surveyed_ha"])
    assert "survey's land" in scores["notes"][0]


def test_a_map_that_learnt_from_the_survey_gets_no_accuracy(cli, assess, tmp_path):
    parcels, _ = biased_site(seed=0)
    parcels.to_file(tmp_path / "first.gpkg")
    points = pd.read_csv(draw(cli, tmp_path / "first.gpkg", tmp_path / "p.csv")).assign(crop="soy")
    is_visited = parcels["parcel_id"].isin(points["parcel_id"])
    parcels.assign(observed=parcels["crop"][is_visited]).to_file(tmp_path / "second.gpkg")
    scores = assess(points, on=tmp_path / "second.gpkg")
    assert scores["overall_accuracy"] is None
    assert areas(scores).loc["soy", "adjusted_ha"] == pytest.approx(scores["surveyed_ha"])

    parcels.assign(observed=parcels["crop"][::3]).to_file(tmp_path / "third.gpkg")
    assert assess(points, on=tmp_path / "third.gpkg")["overall_accuracy"] > 0


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda points: points.assign(crop=None), "Fill in"),
        (lambda points: points.drop(columns="stratum"), "has lost stratum"),
        (lambda points: points.assign(stratum_m2=points["stratum_m2"].iloc[1:]), "row 2"),
        (lambda points: points.assign(stratum=1), "contradict"),
        (lambda points: pd.concat([points, points[:1].assign(crop="rye")]), "two crops"),
    ],
)
def test_a_spoilt_survey_is_refused(cli, crop_map, filled, tmp_path, spoil, cause):
    spoil(filled).to_csv(tmp_path / "p.csv", index=False)
    assert cause in cli.refuses("assess", crop_map, "--truth", tmp_path / "p.csv")


def fill_in(path, crops, field):
    """Type each crop as a device lets one. A handheld then drops the columns it does not know."""
    if path.suffix == ".gpkg":
        gpd.read_file(path).assign(crop=list(crops)).to_file(path)
        return
    tree = ElementTree.parse(path)
    ElementTree.register_namespace("", tree.getroot().tag[1:].partition("}")[0])
    points = tree.findall(".//{*}wpt") + tree.findall(".//{*}Placemark")
    for point, crop in zip(points, crops, strict=True):
        element = point.find("{*}" + field)
        if field == "name":
            element.text = f"{element.text} {crop}" if path.suffix == ".gpx" else crop
        else:
            element.text = f"<div>{crop}</div>" if field == "description" else crop
        for extensions in point.findall("{*}extensions"):
            point.remove(extensions)
    tree.write(path, "UTF-8")


FILLINGS = [("gpx", "cmt"), ("gpx", "name"), ("kml", "description"), ("kml", "name"), ("gpkg", "")]


@pytest.mark.parametrize(("suffix", "field"), FILLINGS)
def test_every_format_comes_back_from_the_field(cli, crop_map, filled, tmp_path, suffix, field):
    path = draw(cli, crop_map, tmp_path / f"points.{suffix}")
    assert len(gpd.read_file(path, layer=0)) == 60
    crops = filled["crop"].copy()
    crops[5] = ""
    fill_in(path, crops, field)
    scores = cli("assess", crop_map, "--truth", path)
    assert areas(scores)["adjusted_ha"].to_dict() == pytest.approx(by_hand(filled.drop(5)), 1e-4)
    assert "blank in row 6" in scores["notes"][0]


@pytest.mark.parametrize(("suffix", "field"), FILLINGS)
def test_every_format_trains_a_map(cli, tmp_path, suffix, field):
    parcels, crops = crop_table(per_crop=4)
    table = tmp_path / "t.parquet"
    parcels.to_parquet(table)
    path = tmp_path / f"points.{suffix}"
    cli("survey", table, "-o", path)
    rows = pd.read_csv(cli("survey", table, "-o", tmp_path / "p.csv")["path"])["parcel_id"] - 1
    crops[rows[0]] = ""
    fill_in(path, crops[rows], field)
    output = tmp_path / "c.gpkg"
    done = cli.invoke("classify", table, "--samples", path, "--validation", "none", "-o", output)
    assert "no crop name in row 1;" in done.stderr
    assert list(gpd.read_file(output)["observed"].fillna("")) == list(crops)


@pytest.mark.parametrize("suffix", ["csv", "gpx", "kml"])
def test_a_parcels_id_stays_text(cli, tmp_path, suffix):
    path = write_vector(tmp_path / "m.gpkg", SHAPES[:1], crop=["soy"], parcel_id=["=<b>\x01&"])
    text = draw(cli, path, tmp_path / f"p.{suffix}").read_text("utf-8")
    assert (",'=<b>" if suffix == "csv" else ">=&lt;b&gt; &amp;<") in text


def test_the_areas_are_printed(cli, crop_map, filled, tmp_path):
    filled.replace("sesame", "[red]sesame").to_csv(tmp_path / "p.csv")
    lines = cli.invoke("assess", crop_map, "--truth", tmp_path / "p.csv").stdout.splitlines()
    [line] = [line for line in lines if "[red]sesame" in line]
    assert line.split()[1:3] == ["0.00", f"{by_hand(filled)['sesame']:.2f}"]


def small_map(path, record, **columns):
    shapes = SHAPES[: len(columns["crop"])]
    parcels = gpd.read_file(write_vector(path.with_name("raw.gpkg"), shapes, **columns))
    write_table(parcels, path, record)
    return parcels


def test_ordinary_samples_on_observed_parcels(assess, tmp_path):
    path = tmp_path / "m.gpkg"
    parcels = small_map(path, {}, crop=["a", "b", "a", "b"], observed=["a", "b", None, None])
    scores = assess(sample_sheet(parcels, ["a", "b", "a", "a"]), on=path)
    assert (scores["overall_accuracy"], scores["accuracy_off_training_parcels"]) == (0.75, 0.5)
    assert scores["samples_on_training_parcels"] == 2
    assert not set(ADJUSTED) & set(areas(scores))


def test_a_seasons_map_is_scored_on_every_crop(assess, tmp_path):
    path = tmp_path / "m.gpkg"
    sequences = ["wheat > millet", "wheat > millet", "millet"]
    record = {"dates": ["2024-05-10", "2024-08-20"]}
    parcels = small_map(path, record, crop=["millet"] * 3, sequence=sequences)
    first = sample_sheet(parcels, "Wheat").assign(to=["2024-06-20", None, "2024-06-20"])
    second = sample_sheet(parcels, "millet").assign(**{"from": "2024-07-01"})
    scores = assess(pd.concat([first, second]), on=path)
    assert (scores["labels"], scores["matrix"]) == (["millet", "wheat"], [[3, 0], [2, 1]])
    assert "1 samples name an earlier crop" in scores["notes"][0]
    assert areas(scores).loc["wheat", "area_ha"] == pytest.approx(0.135, rel=0.002)


def test_a_dates_map_is_scored_on_what_stood_then(assess, tmp_path):
    path = tmp_path / "m.gpkg"
    mapped = ["wheat", "bare", "bare", "harvested", "wheat"]
    parcels = small_map(path, {"date": "2024-05-10"}, crop=mapped)
    samples = sample_sheet(parcels, ["wheat", "maize", "wheat", "Bare", "millet"])
    samples["from"] = [None, None, "2024-03-01", None, "2024-07-01"]
    scores = assess(samples, on=path)
    assert (scores["labels"], scores["matrix"]) == (["bare", "wheat"], [[1, 0], [1, 1]])
    assert scores["samples_on_empty_fields"] == 1


@pytest.mark.parametrize(
    ("true", "hectares", "margin"),
    [(0, 21_158, 6_158), (1, 11_686, 3_756), (2, 285_770, 15_510), (3, 581_386, 16_282)],
)
def test_olofssons_worked_example(true, hectares, margin):
    """Table 8 of Olofsson and others (2014). A rare class's interval reaches further upwards."""
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    strata, classes = np.divmod(np.repeat(np.arange(16), counts.ravel()), 4)
    sample = StratifiedSample(strata, np.array([18_000, 13_500, 288_000, 580_500]))
    value, low, high = sample.area(classes == true)
    assert value == pytest.approx(hectares, abs=1)
    assert value - low == pytest.approx(margin, rel=0.1)
    assert margin <= high - value <= (1.8 if true < 2 else 1.1) * margin
