"""Every command through the CLI and the API, on a synthetic farm and on one 100 times as large.

It takes half an hour. `UAVCROP_COMMANDS=chm,classify` picks rows, and `UAVCROP_HECTARES=0.5` sizes.
"""

import os
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import geopandas as gpd
import numpy as np

from benchmarks.measure import UAVCROP, row, timed
from uavcrop import api

SEED = 4711  # chose no setting
MAY_AND_JUNE = (5, 6)
PLOTS_PER_HECTARE = 400
LEAST_IMPORTS = "import rasterio, geopandas"
CALL = """
import sys, time
from uavcrop import api
call = compile(sys.argv[1], "call", "eval")
names = {name: getattr(api, name) for name in call.co_names if name in api.__all__}
start = time.perf_counter()
eval(call, names)
print(time.perf_counter() - start)
"""
COMMANDS = {
    "sample": (
        "sample new/a --hectares {hectares} --month 6",
        "sample('new/a', SampleSeason({hectares}, months=[6]))",
    ),
    "info": ("info {cloud}", "info('{cloud}')"),
    "chm": (
        "chm {cloud} --dtm-out new/b.tif -o new/a.tif",
        "chm('{cloud}', 'new/a.tif', dtm_out='new/b.tif')",
    ),
    "register": (
        "register {image} --to {earlier} -o new/a.tif",
        "register_image('{image}', '{earlier}', 'new/a.tif')",
    ),
    "farmland": (
        "farmland {image} --thermal {thermal} --preset june -o new/a.tif",
        "farmland('{image}', 'new/a.tif', FarmlandOptions(preset='june'), thermal='{thermal}')",
    ),
    "segment": ("segment {image} -o new/a.gpkg", "segment('{image}', 'new/a.gpkg')"),
    "segment --method fast": (
        "segment {image} --method fast -o new/a.gpkg",
        "segment('{image}', 'new/a.gpkg', SegmentOptions('fast'))",
    ),
    "sweep": (
        "sweep {image} --method fast --truth truth.gpkg --vary min-width=4,6 -o new/a.csv",
        "sweep('{image}', 'truth.gpkg', 'new/a.csv', dict(min_width_m=[4, 6]), "
        "SegmentOptions('fast'))",
    ),
    "segment-train": (
        "segment-train {image} --parcels truth.gpkg --steps 5 -o new/a",
        "segment_train('{image}', 'truth.gpkg', 'new/a', TeachingOptions(steps=5))",
    ),
    "grid": (
        "grid --like {image} --corners {corners} --rows {side} --columns {side} -o new/a.gpkg",
        "grid('{corners}', 'new/a.gpkg', GridOptions({side}, {side}), like='{image}')",
    ),
    "features": (
        "features {image} --parcels truth.gpkg -o new/a.parquet",
        "features('{image}', 'new/a.parquet', parcels='truth.gpkg')",
    ),
    "series": ("series {tables} -o new/a.xlsx", "series({table_list}, 'new/a.xlsx')"),
    "survey": (
        "survey {tables} -n 8 -o new/a.gpx",
        "survey({table_list}, 'new/a.gpx', points=8)",
    ),
    "select": (
        "select {tables} --samples samples.csv -o new/a.json",
        "select({table_list}, 'new/a.json', samples='samples.csv')",
    ),
    "classify": (
        "classify {tables} --samples samples.csv -o new/a.gpkg",
        "classify({table_list}, 'new/a.gpkg', samples='samples.csv')",
    ),
    "assess": ("assess june.gpkg --truth truth.gpkg", "assess('june.gpkg', 'truth.gpkg')"),
    "compare": (
        "compare {tables} --samples samples.csv -o new/a",
        "compare({table_list}, 'new/a', samples='samples.csv')",
    ),
    "change": (
        "change may.gpkg june.gpkg -o new/a.gpkg",
        "change('may.gpkg', 'june.gpkg', 'new/a.gpkg')",
    ),
    "export": ("export june.gpkg -o new/a.shp", "export('june.gpkg', 'new/a.shp')"),
    "vlm-segment": (
        "vlm-segment {image} -o new/a.tif",
        "vlm_segment('{image}', 'new/a.tif')",
    ),
    "vlm-train": (
        "vlm-train {image} --polygons truth.gpkg --steps 2 --cached-views 4 -o new/a",
        "vlm_train('{image}', 'new/a', polygons='truth.gpkg', "
        "recipe=Recipe(steps=2, cached_views=4))",
    ),
    "vlm-eval": (
        "vlm-eval {image} --polygons truth.gpkg",
        "vlm_eval('{image}', polygons='truth.gpkg')",
    ),
    "run": ("run season.toml -o new/a", "run('season.toml', 'new/a')"),
}
"""The same work as a command line and as a call. Each writes into `new`."""


def run(folder: Path) -> None:
    """Print a row for each command and size. The API's time leaves out importing it.

    Args:
        folder: An empty folder to work in.
    """
    names = os.environ.get("UAVCROP_COMMANDS", ",".join(COMMANDS)).split(",")
    sizes = map(float, os.environ.get("UAVCROP_HECTARES", "0.5,50").split(","))
    farms = {hectares: _farm(folder / str(hectares), hectares) for hectares in sizes}
    print("Only importing rasterio and geopandas:", timed(sys.executable, "-c", LEAST_IMPORTS))
    row("Command", *(f"{hectares:g} ha: {way}" for hectares in farms for way in ("CLI", "API")))
    for name in names:
        cells = []
        for hectares, inputs in farms.items():
            line, call = (form.format(**inputs) for form in COMMANDS[name])
            with chdir(folder / str(hectares)):
                cells.append(timed(*UAVCROP, *shlex.split(line)))
                shutil.rmtree("new", ignore_errors=True)
                seconds = timed(sys.executable, "-c", CALL, call).output.split()[-1]
                shutil.rmtree("new", ignore_errors=True)
            cells.append(f"{float(seconds):.1f} s")
        row(f"`{name}`", *cells)


def _farm(folder: Path, hectares: float) -> dict[str, object]:
    """Simulate and map a farm, and name the inputs of the commands."""
    api.sample(folder, api.SampleSeason(hectares, months=MAY_AND_JUNE, seed=SEED))
    with chdir(folder):
        may, june = sorted(Path().glob("20*"))
        for name, flight in {"may": may, "june": june}.items():
            api.features(flight / "bands.tif", f"{name}.parquet", parcels="truth.gpkg")
            api.classify([f"{name}.parquet"], f"{name}.gpkg", samples="samples.csv")
        west, south, east, north = gpd.read_file("truth.gpkg").total_bounds
    return {
        "hectares": hectares,
        "image": june / "bands.tif",
        "earlier": may / "bands.tif",
        "thermal": june / "thermal.tif",
        "cloud": may / "cloud.laz",
        "tables": "may.parquet june.parquet",
        "table_list": ["may.parquet", "june.parquet"],
        "corners": f"{west},{south} {east},{south} {east},{north} {west},{north}",
        "side": round(np.sqrt(PLOTS_PER_HECTARE * hectares)),
    }
