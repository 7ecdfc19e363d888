"""`cover` against the leaf cover of the synthetic season, whose pixels mix leaves and soil."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

from benchmarks.measure import row
from uavcrop import api
from uavcrop.geo.polygons import burn
from uavcrop.simulate.layout import make_site
from uavcrop.simulate.phenology import DATES
from uavcrop.simulate.render import make_scene

SEASON = api.SampleSeason(hectares=1.5, density=0.01, seed=1)
MARGIN_M = 0.5  # wider than the flights' errors of position
CAMERAS = {"Six bands": None, "Red, green and blue": "blue=1,green=2,red=3"}
BARE = 0.02


def run(folder: Path) -> None:
    season = api.sample(folder / "season", SEASON)
    truth = _true_cover()
    options = api.FeatureOptions(only=("cover",), margin_m=MARGIN_M)
    table = folder / "cover.parquet"
    row("Bands", "Plots and dates", "r", "Mean error", "Largest cover of a bare plot")
    for camera, bands in CAMERAS.items():
        by_date = []
        for date in DATES:
            image = api.open_image(season.path / str(date) / "bands.tif", bands=bands)
            api.features(image, table, options, parcels=season.truth, overwrite=True)
            by_date.append(pd.read_parquet(table)["cover"])
        cover = np.concatenate(by_date)
        row(
            camera,
            len(cover),
            f"{np.corrcoef(cover, truth)[0, 1]:.2f}",
            f"{np.abs(cover - truth).mean():.2f}",
            f"{cover[truth < BARE].max():.2f}",
        )


def _true_cover() -> np.ndarray:
    """Every plot's on the first date, then on the second, and so on."""
    site = make_site(SEASON.hectares, np.random.default_rng(SEASON.seed))
    grid = site.grid(SEASON.res_m, 0)
    plots = burn(shapely.buffer(site.plots, -MARGIN_M), grid)
    numbers = np.arange(len(site.plots)) + 1
    by_date = []
    for flight in range(len(DATES)):
        fractions = make_scene(site, flight, SEASON.seed).cover(grid).fraction
        by_date.append(ndimage.mean(fractions, plots, numbers))
    return np.concatenate(by_date)
