"""One Dask worker against two, on this computer, for a season's dates and for one image's tiles."""

import logging
from pathlib import Path

from distributed import LocalCluster

from benchmarks.measure import UAVCROP, Cost, row, timed
from uavcrop.api import SampleSeason, sample

SEASON = SampleSeason(3, res_m=0.1, density=40, months=(5, 6, 7, 8))
WARM_UP = SampleSeason(0.5, res_m=0.25, density=40, months=(6, 8))
"""Has each worker load its libraries and kernels, as those of a lasting cluster have."""


def season_file(folder: Path, options: SampleSeason) -> Path:
    """With the true parcels and no samples, so that the work of each date is most of the run."""
    sample(folder, options)
    lines = ["parcels = 'truth.gpkg'"]
    for image in sorted(folder.glob("*/bands.tif")):
        date = image.parent.name
        lines += ["[[flight]]", f"date = {date}"]
        lines += [f"image = '{date}/bands.tif'", f"cloud = '{date}/cloud.laz'"]
    (folder / "season.toml").write_text("\n".join(lines), "utf-8")
    return folder / "season.toml"


def costs(season: Path, output: Path, address: str) -> tuple[Cost, Cost]:
    """Of the whole season, and of every feature of one flight as a raster."""
    where = ("--scheduler", address)
    image = next(season.parent.glob("*/bands.tif"))
    dates = timed(*UAVCROP, "run", season, "-o", output, *where)
    tiles = timed(*UAVCROP, "features", image, "--stack", output / "stack.tif", *where)
    return dates, tiles


def run(folder: Path) -> None:
    season = season_file(folder / "season", SEASON)
    warm_up = season_file(folder / "warm-up", WARM_UP)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    ) as cluster:
        address = cluster.scheduler_address
        costs(warm_up, folder / "warm", address)
        row("Workers", "`run`, four dates", "`features --stack`, one date")
        row(*["---"] * 3)
        for workers in (2, 1):
            cluster.scale(workers)
            cluster.sync(lambda: cluster)  # awaiting it waits until the other worker has gone
            row(workers, *costs(season, folder / f"out-{workers}", address))
