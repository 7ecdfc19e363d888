"""`run` writes the series, and its report draws the curves."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.builders import plot, write_raster, write_vector

NIR = {"2022-05-01": (0.15, 0.15), "2022-06-01": (0.9, 0.3)}
"""Of the western and the eastern half. Red is 0.1."""
VARIETIES = ["<b>early</b>", "late"]


def write_trial(folder, by):
    shapes = [plot(x + 1, y + 1, x + 9, y + 9) for x in (0, 10) for y in (0, 10)]
    write_vector(folder / "plots.gpkg", shapes, variety=np.repeat(VARIETIES, 2))
    lines = ["parcels = 'plots.gpkg'", "register_dates = false", "[features]", "only = 'ndvi'"]
    lines += ["[series]", f"by = '{by}'"]
    for date, halves in NIR.items():
        bands = np.float32([np.full((20, 20), 0.1), np.tile(np.repeat(halves, 10), (20, 1))])
        write_raster(folder / f"{date}.tif", bands, ("red", "nir"))
        lines += ["[[flight]]", f"date = {date}", f"image = '{date}.tif'"]
    (folder / "trial.toml").write_text("\n".join(lines))
    return folder / "trial.toml"


def test_a_trial_without_samples_gets_its_series_and_curves(cli, tmp_path):
    out = tmp_path / "out"
    cli("run", write_trial(tmp_path, "variety"), "-o", out)
    series = pd.read_csv(out / "series.csv")
    assert list(series["ndvi"]) == pytest.approx([0.2, 0.8] * 2 + [0.2, 0.5] * 2)
    assert list(pd.read_excel(out / "series.xlsx", "Plots")["ndvi_peak"]) == pytest.approx(
        [0.8, 0.8, 0.5, 0.5]
    )

    page = (out / "report.html").read_text("utf-8")
    assert page.startswith("<!doctype html>")
    assert page.index('id="map"') < page.index('id="groups"') < page.index('id="curves"')
    assert "&lt;b&gt;early&lt;/b&gt;</bdi> (2)" in page
    early, late = re.findall(r'<polyline stroke="#\w+" points="0.0,[\d.]+ 100.0,([\d.]+)"', page)
    assert float(early) < float(late)  # from the top


def test_an_attribute_that_the_parcels_lack_is_refused_before_the_work(cli, tmp_path):
    message = cli.refuses("run", write_trial(tmp_path, "genotype"), "-o", tmp_path / "out")
    assert "no column 'genotype'" in message
    assert "`by` under [series]" in message
    assert not (tmp_path / "out").exists()
