import geopandas as gpd
import pandas as pd
import pytest

from tests.conftest import ROOT


def test_the_same_seed_gives_the_same_files(cli, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        cli(
            "sample",
            tmp_path / name,
            "--hectares",
            0.3,
            "--month",
            6,
            "--density",
            5,
            "--seed",
            seed,
        )
    for file in ("samples.csv", "2022-06-14/cloud.laz", "2022-06-14/bands.tif"):
        a, b, c = ((tmp_path / name / file).read_bytes() for name in "abc")
        assert a == b != c


def test_the_committed_season_file_is_the_generated_one(season):
    assert (ROOT / "sample_data" / "season.toml").read_text() == (
        season / "season.toml"
    ).read_text()


def test_ndvi_follows_the_papers_table(cli, season, tmp_path):
    assert gpd.read_file(season / "truth.gpkg")[["crop", "spring"]].stack().nunique() == 9
    cli(
        "features",
        season / "2022-07-20" / "bands.tif",
        "--parcels",
        season / "truth.gpkg",
        "--only",
        "ndvi",
        "--margin",
        1,
        "-o",
        tmp_path / "t.parquet",
    )
    means = pd.read_parquet(tmp_path / "t.parquet").groupby("crop")["ndvi"].mean()
    expected = {
        "millet": 0.55,
        "legumes": 0.22,
        "vegetables": 0.82,
        "sorghum": 0.78,
        "maize": 0.85,
        "buckwheat": 0.76,
    }
    assert dict(means[list(expected)]) == pytest.approx(expected, abs=0.05)
