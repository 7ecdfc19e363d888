import pandas as pd
import pytest
import shapely

from tests.builders import NORTH, WEST, crop_field, crop_table, sample_sheet, write_cloud
from uavcrop.crops.comparison.periods import change_features

NAMES = ("玉米", "<script>alert(1)</script>", "=cmd")


@pytest.fixture
def tables(tmp_path):
    paths = []
    for date, noise in (("2022-07-01", 0.1), ("2022-04-01", 9.0)):
        table, crops = crop_table(crops=NAMES, noise=noise, seed=len(paths))
        table["ndvi"] += 1  # a crop that looks bare has no date
        paths.append(tmp_path / f"{date}.parquet")
        table.sample(frac=1, random_state=len(paths)).to_parquet(paths[-1])
    sample_sheet(table, crops).to_csv(tmp_path / "s.csv", index=False)
    return *paths, "--samples", tmp_path / "s.csv"


def test_the_timeline_the_tables_and_a_safe_report(cli, tables, tmp_path):
    result = cli("compare", *tables, "--classifiers", "svm", "-o", tmp_path / "out")
    assert result["best"] == result["earliest"] == dict.fromkeys(NAMES, "2022-07-01")
    assert pd.read_csv(tmp_path / "out" / "periods.csv")["kind"].tolist() == [
        "date",
        "date",
        "pair",
        "so far",
    ]
    assert "'=cmd" in set(pd.read_csv(tmp_path / "out" / "crops_by_date.csv")["crop"])
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "玉米" in page and "&lt;script&gt;" in page
    assert "<script>alert" not in page and "http" not in page.replace("http-equiv", "")
    assert "Support vector machine" in page


def test_other_parcels_are_scored_on_the_same_samples(cli, tables, tmp_path):
    crop_table(crops=NAMES, noise=9.0, seed=5)[0][2:].to_parquet(
        tmp_path / "mrs_2022-07-01.parquet"
    )
    cli(
        "compare",
        *tables,
        "--classifiers",
        "rf",
        "--against",
        tmp_path / "mrs_2022-07-01.parquet",
        "-o",
        tmp_path / "out",
    )
    rows = pd.read_csv(tmp_path / "out" / "classifiers.csv")
    assert (
        rows["samples"].tolist() == [36, 36]
        and rows["delta_low"][1] > 0.2
        and rows["p_value"][1] < 0.001
    )


def test_ratios_are_guarded_near_zero():
    changes = change_features(
        pd.DataFrame({"ndvi": [0.0, -1e-6, 0.4]}), pd.DataFrame({"ndvi": [0.8, 0.8, 0.4]})
    )
    assert changes["ndvi_ratio"].tolist() == pytest.approx([20.5, 20.5, 1], abs=0.1)


def test_a_chm_against_measured_heights(cli, tmp_path):
    chm = cli("chm", write_cloud(tmp_path / "a.laz", *crop_field(0.8)), "-o", tmp_path / "chm.tif")[
        "path"
    ]
    x, y = shapely.get_coordinates(shapely.points([15, 25, 20], [15, 12, 3])).T
    pd.DataFrame({"x": x + WEST, "y": y + NORTH - 100, "Height (cm)": [80, 80, 0]}).to_csv(
        tmp_path / "h.csv", index=False
    )
    scores = cli("assess", chm, "--truth", tmp_path / "h.csv")
    assert (scores["kind"], scores["samples"]) == ("chm", 3) and scores["rmse_m"] < 0.04
