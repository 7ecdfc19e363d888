"""How long `series` takes to merge 15 dates of 5,000 synthetic plots, into each format."""

import datetime
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from benchmarks.measure import UAVCROP, row, timed
from uavcrop.io.tables.files import write_table
from uavcrop.vocabulary.features import MEASURES
from uavcrop.vocabulary.indices import PAPER_INDICES, VISIBLE_INDICES

ROWS = 50
COLUMNS = 100
DATES = [datetime.date(2022, 4, 1) + datetime.timedelta(weeks=week) for week in range(15)]
BANDS = ("blue", "green", "red", "rededge", "nir")
FEATURES = (
    *PAPER_INDICES,
    *VISIBLE_INDICES,
    *(f"{band}_{measure}" for band in BANDS for measure in MEASURES),
    *(f"{band}_{measure}" for band in BANDS for measure in ("skew", "grain1", "grain2", "grain4")),
    *("ndvi_sd", "exg_sd", "cover"),
    *(f"extra_height_{statistic}" for statistic in ("mean", "sd", "p50", "p90")),
)
MISSED_SHARE = 0.02


def run(folder: Path) -> None:
    """Print the time and memory of the whole command. Files go in `folder`."""
    tables = write_tables(folder)
    print(f"{len(DATES)} dates of {ROWS * COLUMNS:,} plots, with {len(FEATURES)} features\n")
    row("Output", "Cost", "Size")
    for name in ("series.parquet", "series.csv", "series.xlsx"):
        cost = timed(*UAVCROP, "series", *tables, "--by", "variety", "-o", folder / name)
        row(name, cost, f"{(folder / name).stat().st_size / 1e6:.0f} MB")


def write_tables(folder: Path) -> list[Path]:
    """Write a table of random values for each date in `folder`."""
    random = np.random.default_rng(0)
    count = ROWS * COLUMNS
    rows, columns = np.divmod(np.arange(count), COLUMNS)
    west = 500_000 + 2 * columns
    south = 4_000_000 + 6 * rows
    plots = gpd.GeoDataFrame(
        {
            "parcel_id": np.arange(count) + 1,
            "row": rows + 1,
            "column": columns + 1,
            "variety": [f"V{number}" for number in random.integers(0, count // 3, count)],
            "area_m2": 7.5,
        },
        geometry=shapely.box(west, south, west + 1.5, south + 5),
        crs="EPSG:32648",
    )
    paths = []
    for date in DATES:
        is_seen = random.random(count) > MISSED_SHARE
        values = random.random((count, len(FEATURES)), np.float32)
        values[~is_seen] = np.nan
        dated = plots.assign(seen_share=is_seen.astype(float), flight_date=str(date))
        paths.append(folder / f"{date}.parquet")
        write_table(dated.join(pd.DataFrame(values, columns=FEATURES)), paths[-1], {"format": 1})
    return paths
