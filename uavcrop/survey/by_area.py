"""Points for checking a map: a random sample of its land, with its classes as the strata."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.accuracy.areas import counted_areas
from uavcrop.accuracy.land import own_land
from uavcrop.geo.polygons import M2_PER_HECTARE
from uavcrop.runtime.errors import require
from uavcrop.samples.waypoints import STRATUM, STRATUM_AREA, SURVEY_AREA, SURVEY_POINTS
from uavcrop.survey.placing import allocate, edge_distances, random_points
from uavcrop.vocabulary.classes import class_names

FEWEST_PER_STRATUM = 2  # one point has no variance
FEW_PER_STRATUM = 5
EQUAL_SHARE = 1 / 3
"""Each stratum gets at least its equal part of this share of the points, and FEW_PER_STRATUM.

Equal shares are best for each class's accuracy, and shares by area for the areas. Olofsson and
others (2014) advise a compromise. These two values are a judgement.
"""
LEAST_STRATUM_M2 = 1.0  # less is a rounding error, and nobody could stand on it


def points_by_area(
    parcels: gpd.GeoDataFrame, path: Path, count: int, seed: int
) -> tuple[gpd.GeoDataFrame, pd.DataFrame]:
    """The points in metres, and a table of each `stratum` with its `crop`, area and `points`.

    Args:
        parcels: The map, with a `parcel_id`, a `crop` and an `area_m2` for each.
        path: Its file, for messages.
        count: How many points to draw.
        seed: That of every random choice.
    """
    parcels = parcels.assign(crop=class_names(parcels["crop"]))
    land = own_land(parcels)
    shapes = land.to_numpy()
    frame = pd.DataFrame(
        {"crop": parcels["crop"], "m2": counted_areas(parcels), "outline": shapely.to_wkb(shapes)}
    )
    # Sorted, so that the order of the map's rows does not change the draw.
    frame = frame.reset_index(drop=True).query("m2 > 0").sort_values("outline")
    strata = _strata(frame, path, count)

    random = np.random.default_rng(seed)
    drawn = []
    for stratum in strata.itertuples():
        areas = frame["m2"][frame["crop"] == stratum.crop]
        hits = pd.Series(random.multinomial(stratum.points, areas / areas.sum()), areas.index)
        for row, hit_count in hits[hits > 0].items():
            for point in random_points(shapes[row], hit_count, random):
                drawn.append((row, point, stratum.stratum, stratum.m2))
    points = pd.DataFrame(drawn, columns=["row", "geometry", STRATUM, STRATUM_AREA])

    rows = points["row"].to_numpy()
    points.insert(0, "parcel_id", parcels["parcel_id"].to_numpy()[rows])
    points.insert(1, "edge_m", edge_distances(points["geometry"].to_numpy(), shapes[rows]).round(1))
    points[SURVEY_AREA] = round(strata["m2"].sum(), 2)
    points[SURVEY_POINTS] = count
    strata["area_ha"] = strata.pop("m2") / M2_PER_HECTARE
    return gpd.GeoDataFrame(points, crs=land.crs), strata


def _strata(frame: pd.DataFrame, path: Path, count: int) -> pd.DataFrame:
    """A file names a stratum by its number, so that the surveyor is not told what to expect."""
    areas = frame.groupby("crop")["m2"].sum().round(2)
    areas = areas[areas >= LEAST_STRATUM_M2].sort_values(ascending=False, kind="stable")
    require(len(areas), f"{path} holds no land that the imagery saw, so there is nothing to check.")
    require(
        count >= FEWEST_PER_STRATUM * len(areas),
        f"{path} has {len(areas)} classes, and each needs {FEWEST_PER_STRATUM} points or more. "
        f"Raise -n to at least {FEWEST_PER_STRATUM * len(areas)}.",
    )
    least = max(FEW_PER_STRATUM, int(EQUAL_SHARE * count / len(areas)))
    strata = areas.reset_index()
    strata.insert(0, STRATUM, strata.index + 1)
    strata["points"] = allocate(count, areas.to_numpy(), least, np.full(len(areas), count))
    return strata
