"""Further indices, by name and by formula."""

import numpy as np
import pandas as pd
import pytest
import torch

from tests.builders import FIVE, plot, read_raster, reflectance, write_raster, write_vector
from uavcrop.features.options import FeatureOptions
from uavcrop.runtime.errors import InputError
from uavcrop.vocabulary.indices import FORMULAS, PAPER_INDICES, VISIBLE_INDICES, vegetation_index

LEAF = {"blue": 0.04, "green": 0.1, "red": 0.05, "rededge": 0.25, "nir": 0.5, "swir1": 0.2}
BY_HAND = {
    "osavi": 0.45 / 0.71,
    "gosavi": 0.4 / 0.76,
    "evi2": 1.125 / 1.62,
    "arvi": 0.44 / 0.56,
    "rdvi": 0.45 / 0.74162,
    "wdrvi": 0,
    "msr": 9 / 3.31662,
    "nirv": 0.225 / 0.55,
    "mtvi2": 0.9075 / 1.27202,
    "cig": 4,
    "cire": 1,
    "cvi": 2.5,
    "mcari": 0.85,
    "tcari": 0.15,
    "sipi": 0.46 / 0.45,
    "ari": 6,
    "ndwi": -0.4 / 0.6,
    "ndmi": 0.3 / 0.7,
    "tgi": 5.35,
    "gcc": 0.1 / 0.19,
    "ndyi": 0.06 / 0.14,
}


def of_leaf(index, array=np.array):
    return float(vegetation_index(index, {band: array([value]) for band, value in LEAF.items()})[0])


def test_each_named_index_has_its_published_value():
    further = set(FORMULAS) - {*PAPER_INDICES, *VISIBLE_INDICES}
    assert {name: of_leaf(name) for name in further} == pytest.approx(BY_HAND, abs=1e-4)


@pytest.mark.parametrize("array", [np.array, torch.tensor])
@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("(NIR − Red_edge) / (N + RE)", 1 / 3),
        ("-2^2 * r + 1/2", 0.3),
        ("sqrt(rededge) + ln(exp(b)) + log10(g) + abs(r - g)", -0.41),
        ("min(0.3, nir) + max(red, green) + min(1, 2)", 1.4),
        ("nir / (red - red)", np.nan),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_formula_is_plain_arithmetic(formula, value, array):
    assert of_leaf(formula, array) == pytest.approx(value, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(
    "typed",
    [
        "x=__import__('os').getcwd()",
        "x=nir.real",
        "x=[nir][0]",
        "x=nir if red else 1",
        "x=9**9**9**9*nir",
        "x=(-1)**0.5*nir",
        "x=0,5*nir",
        "x=" + "-" * 400 + "(" * 40,
        "x=2",
        "x=nri/red",
        "x y=nir",
        "osavy",
    ],
)
def test_anything_else_is_refused(typed):
    with pytest.raises(InputError):
        FeatureOptions(index=typed)


def test_indices_reach_the_stack_the_next_flight_and_the_series(cli, tmp_path):
    bands = reflectance()
    image = write_raster(tmp_path / "a.tif", bands, FIVE)
    parcels = write_vector(tmp_path / "p.gpkg", [plot(0, 0, 48, 40)])

    def measure(date, *options):
        table = tmp_path / f"{date}.csv"
        summary = cli("features", image, "--parcels", parcels, "-o", table, *options)
        return table, summary["features"]

    _, default = measure("2024-04-01")
    typed = ["--index", "OSAVI, CI-re", "--index", "wet_sd=green/nir"]
    may, names = measure("2024-05-01", *typed, "--stack", tmp_path / "s.tif")
    assert [name for name in names if name not in default] == ["osavi", "cire", "vi_wet_sd"]
    wet = bands[1] / bands[4]
    np.testing.assert_allclose(read_raster(tmp_path / "s.tif", names.index("vi_wet_sd") + 1), wet)

    june, like_may = measure("2024-06-01", "--like", may)
    assert like_may == names
    assert "vi_wet_sd" in cli("series", may, june, "-o", tmp_path / "series.csv")["curves"]
    followed = pd.read_csv(tmp_path / "series.csv")["vi_wet_sd"]
    assert list(followed) == pytest.approx([wet.mean()] * 2)

    july, _ = measure("2024-07-01", "--index", "wet_sd=nir/green")
    refusal = cli.invoke("series", may, july, "-o", tmp_path / "mixed.csv")
    assert "vi_wet_sd green / nir against nir / green" in refusal.stderr
