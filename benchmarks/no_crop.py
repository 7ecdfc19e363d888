"""Both errors of `unknown`: fields that lose their crop, and other land that gets one.

Only crops are sampled, and there is no mask.
"""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

from benchmarks.measure import public_data, row
from uavcrop import api
from uavcrop.vocabulary.classes import OTHER, UNKNOWN

SEEDS = 5
FEW = 3
SQUARE_PX = 3
ALLEY_M = 1.0


def run(folder: Path) -> None:
    row("Data", "Samples a crop", "Fields called unknown", "Other land given a crop")
    if data := public_data("flanders-season"):
        land = _flanders_squares(data)
        images = [api.open_image(path, scale=10_000) for path in sorted(data.glob("s2_*.tif"))]
        tables = _measured(land, images, folder / "flanders")
        _report("flanders-season, 22 dates", land, tables, folder)
        _report("flanders-season, 3 dates", land, tables[4::6], folder)
    if data := public_data("uav-crops"):
        land = _plots_and_alleys(data)
        _report("uav-crops", land, _measured(land, [data / "ortho.tif"], folder / "uav"), folder)

    season = api.sample(folder / "season", api.SampleSeason(res_m=0.2, density=20, seed=1)).path
    land = gpd.read_file(season / "truth.gpkg")[["crop", "geometry"]]
    flights = sorted(season.glob("2022-*"))
    heights = [api.chm(flight / "cloud.laz", flight / "chm.tif").path for flight in flights]
    images = [flight / "bands.tif" for flight in flights]
    tables = _measured(land, images, folder / "synthetic", heights)
    _report("synthetic, 6 dates with heights", land, tables, folder)
    _report("synthetic, July's image alone", land, _measured(land, images[3:4], folder), folder)


def _flanders_squares(data: Path) -> gpd.GeoDataFrame:
    """Squares of 30 m that hold one declared crop, or only undeclared land."""
    squares = []
    with rasterio.open(data / "crop_type.tif") as file:
        codes = file.read(1)
        for top, left in np.ndindex(file.height // SQUARE_PX, file.width // SQUARE_PX):
            window = rasterio.windows.Window(
                left * SQUARE_PX, top * SQUARE_PX, SQUARE_PX, SQUARE_PX
            )
            inside = np.unique(codes[window.toslices()])
            if len(inside) == 1:
                crop = f"crop {inside[0]}" if inside[0] else OTHER
                squares.append((crop, shapely.box(*file.window_bounds(window))))
        return gpd.GeoDataFrame(squares, columns=["crop", "geometry"], crs=file.crs)


def _plots_and_alleys(data: Path) -> gpd.GeoDataFrame:
    """The trial has no woods or yards. Its other land is the alleys and grass around the plots."""
    plots = gpd.read_file(data / "plots.geojson")
    plots = plots.to_crs(plots.estimate_utm_crs())
    covered = plots.union_all()
    between = covered.convex_hull.difference(covered.buffer(ALLEY_M / 4))
    side = plots.area.median() ** 0.5
    west, south, east, north = between.bounds
    x, y = np.mgrid[west:east:side, south:north:side].reshape(2, -1)
    pieces = shapely.get_parts(shapely.intersection(between, shapely.box(x, y, x + side, y + side)))
    pieces = pieces[shapely.area(pieces) > side * ALLEY_M]
    crops = [*plots["name"], *[OTHER] * len(pieces)]
    return gpd.GeoDataFrame({"crop": crops}, geometry=[*plots.geometry, *pieces], crs=plots.crs)


def _measured(land: gpd.GeoDataFrame, images: list, folder: Path, heights=None) -> list[Path]:
    folder.mkdir(exist_ok=True)
    land[["geometry"]].to_file(folder / "land.gpkg")
    tables = []
    for number, image in enumerate(images):
        extras = {"height": heights[number]} if heights else None
        output = folder / f"{number}.parquet"
        tables.append(api.features(image, output, parcels=folder / "land.gpkg", extras=extras).path)
    return tables


def _report(name: str, land: gpd.GeoDataFrame, tables: list[Path], folder: Path) -> None:
    fields = land[land["crop"] != OTHER]
    sizes = fields.groupby("crop")["crop"].transform("size")
    wanted = {"half": np.ceil(sizes / 2)}
    if sizes.max() > 2 * FEW:
        wanted[f"{FEW}"] = pd.Series(FEW, fields.index)
    for label, counts in wanted.items():
        lost, named = [], []
        for seed in range(SEEDS):
            turn = fields.sample(frac=1, random_state=seed).groupby("crop").cumcount()
            sampled = fields[turn.sort_index() < counts]
            sampled.set_geometry(sampled.representative_point()).to_file(folder / "samples.gpkg")
            mapped = api.classify(
                tables,
                folder / "crops.gpkg",
                api.ModelOptions(top=25),
                samples=folder / "samples.gpkg",
                validation="none",
                overwrite=True,
            ).parcels["crop"]
            lost.append((mapped[fields.index.difference(sampled.index)] == UNKNOWN).mean())
            named.append((mapped[land["crop"] == OTHER] != UNKNOWN).mean())
        others = (land["crop"] == OTHER).sum()
        row(name, label, f"{np.mean(lost):.1%}", f"{np.mean(named):.0%} of {others}")
