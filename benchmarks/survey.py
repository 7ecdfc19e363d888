"""Whether a survey's adjusted areas are unbiased, and how often their 95% intervals hold."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

from benchmarks.measure import public_data, row
from uavcrop.accuracy.map_claims import CropMap
from uavcrop.accuracy.surveyed import score_by_survey
from uavcrop.geo.polygons import M2_PER_HECTARE, true_areas
from uavcrop.samples.drawn import DrawnSurvey
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.read import describe_rows
from uavcrop.survey.by_area import points_by_area

CRS = "EPSG:32648"
SURVEYS = 200
SIZES = (30, 100)
CROPS = {"maize": 0.45, "wheat": 0.3, "soy": 0.2, "sesame": 0.05}
BANK_M = 1.5
BLOCK_PX = 4
NAME = Path("simulated")


def run(folder: Path) -> None:
    sites = {"Synthetic": biased_site(seed=0)}
    if flanders := public_data("flanders-season"):
        sites["Flanders' declared crops, mapped in 40 m squares"] = _coarse_site(flanders)
    for name, (crop_map, truth) in sites.items():
        print(f"\n{name}: {len(crop_map)} parcels, {SURVEYS} surveys of each size.\n")
        row("Points", "Class", "True ha", "Mapped ha", "Mean adjusted ha", "Width ha", "Held")
        for size in SIZES:
            results = simulate(crop_map, truth, size, SURVEYS)
            for crop, found in results.groupby("crop"):
                row(
                    size,
                    crop,
                    f"{found['true_ha'].mean():.2f}",
                    f"{found['area_ha'].mean():.2f}",
                    f"{found['adjusted_ha'].mean():.2f} ± {found['adjusted_ha'].sem():.2f}",
                    f"{(found['adjusted_high_ha'] - found['adjusted_low_ha']).mean():.2f}",
                    f"{found['holds'].mean():.1%}",
                )


def biased_site(seed: int, count: int = 150) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """A map and the truth. Large fields are often taken for maize, and parcels hold their banks."""
    random = np.random.default_rng(seed)
    sides = np.clip(random.lognormal(np.log(40), 0.5, count), 10, 150)
    rows, columns = np.divmod(np.arange(count), 12)
    west = 500_000 + 160 * columns
    south = 4_000_000 + 160 * rows
    outlines = shapely.box(west, south, west + sides, south + sides)
    crops = random.choice(list(CROPS), count, p=list(CROPS.values()))

    mapped = crops.copy()
    mapped[random.random(count) < np.where(sides > np.median(sides), 0.35, 0.05)] = "maize"
    mapped[random.random(count) < 0.05] = "soy"
    fields = shapely.buffer(outlines, -BANK_M)
    truth = gpd.GeoDataFrame(
        {"crop": [*crops, *["other"] * count]},
        geometry=[*fields, *shapely.difference(outlines, fields)],
        crs=CRS,
    )
    return _as_map(mapped, outlines, CRS), truth


def simulate(
    parcels: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, points: int, surveys: int
) -> pd.DataFrame:
    """A row for each survey and true class. A survey that never met a class gives it no area."""
    crop_map = CropMap.read(parcels, NAME)
    true_ha = pd.Series(true_areas(truth.geometry) / M2_PER_HECTARE).groupby(truth["crop"]).sum()
    results = []
    for seed in range(surveys):
        drawn, _ = points_by_area(parcels, NAME, points, seed)
        _, fields = truth.sindex.nearest(drawn.geometry, return_all=False)
        drawn["crop"] = truth["crop"].to_numpy()[fields]
        filled = drawn.assign(**describe_rows(drawn, NAME, SampleOptions()))
        survey = DrawnSurvey(NAME, filled, drawn["survey_m2"].max(), points, [])
        areas = pd.DataFrame(score_by_survey(crop_map, survey, None)["areas"]).set_index("crop")
        hectares = areas.filter(like="_ha").reindex(true_ha.index, fill_value=0)
        results.append(hectares.assign(true_ha=true_ha))
    table = pd.concat(results).reset_index()
    holds = table["true_ha"].between(table["adjusted_low_ha"], table["adjusted_high_ha"])
    return table.assign(holds=holds)


def _coarse_site(folder: Path) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """Real fields, under a map that gives each square its commonest crop, and so loses some."""
    with rasterio.open(folder / "crop_type.tif") as file:
        codes = file.read(1)
        rows, columns = np.indices(codes.shape).reshape(2, -1)
        pixels = shapely.box(
            *file.xy(rows, columns, offset="ll"), *file.xy(rows, columns, offset="ur")
        )
        truth = gpd.GeoDataFrame({"crop": codes.ravel().astype(str)}, geometry=pixels, crs=file.crs)
    squares = truth.dissolve([rows // BLOCK_PX, columns // BLOCK_PX], lambda crops: crops.mode()[0])
    return _as_map(squares["crop"].to_numpy(), squares.envelope.to_numpy(), truth.crs), truth


def _as_map(crops: np.ndarray, outlines: np.ndarray, crs: object) -> gpd.GeoDataFrame:
    parcels = gpd.GeoDataFrame({"crop": crops}, geometry=outlines, crs=crs)
    return parcels.assign(parcel_id=parcels.index + 1, area_m2=true_areas(parcels.geometry))
