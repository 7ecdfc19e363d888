"""What a map says at the place of each ground sample."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.geo.polygons import metric_crs_of
from uavcrop.vocabulary.classes import UNKNOWN

NO_PARCEL = "no parcel"
"""What the map says of land that lies in none of its parcels."""
OUTSIDE = -1
"""The row of that land."""


def overlay(samples: gpd.GeoSeries, parcels: gpd.GeoSeries, links: pd.DataFrame) -> pd.DataFrame:
    """The pieces of each sample: its `sample`, a parcel's `row` or OUTSIDE, and its `share`.

    Args:
        samples: Points and polygons.
        parcels: The map's polygons.
        links: The `sample` and `row` of each point that speaks for a parcel.
    """
    crs = metric_crs_of(parcels)
    shapes = samples.to_crs(crs).to_numpy()
    fields = parcels.to_crs(crs).to_numpy()
    areas = shapely.area(shapes)
    is_polygon = np.isfinite(areas) & (areas > 0)

    points = links[links["sample"].isin(samples.index[~is_polygon])]
    polygons = np.where(is_polygon, shapes, None)
    polygon, row = shapely.STRtree(fields).query(polygons, predicate="intersects")
    share = shapely.area(shapely.intersection(shapes[polygon], fields[row])) / areas[polygon]
    inside = pd.concat(
        [
            points[["sample", "row"]].assign(share=1.0),
            pd.DataFrame({"sample": samples.index[polygon], "row": row, "share": share}),
        ]
    )
    covered = inside.groupby("sample")["share"].sum().reindex(samples.index, fill_value=0)
    outside = pd.DataFrame(
        {"sample": samples.index, "row": OUTSIDE, "share": 1 - covered.to_numpy()}
    )
    pieces = pd.concat([inside, outside], ignore_index=True)
    return pieces[pieces["share"] > 0]


def mapped_at(pieces: pd.DataFrame, parcel_crops: np.ndarray, samples: pd.DataFrame) -> pd.Series:
    """For each sample, the class that is mapped over most of it.

    Args:
        pieces: What `overlay` returns.
        parcel_crops: The map's class for each row.
        samples: Their `crop`. One that `is_other_land` is rightly `unknown`, or in no parcel.
    """
    classes = np.append(parcel_crops, NO_PARCEL)[pieces["row"]]
    shares = pieces.assign(crop=classes).groupby(["sample", "crop"], as_index=False)["share"].sum()
    largest = shares.sort_values("share", kind="stable").drop_duplicates("sample", keep="last")
    mapped = largest.set_index("sample")["crop"].reindex(samples.index).astype(object)
    is_left_out = samples["is_other_land"] & mapped.isin([UNKNOWN, NO_PARCEL])
    return mapped.mask(is_left_out, samples["crop"])


def main_rows(pieces: pd.DataFrame) -> pd.Series:
    """For each sample, the row of the parcel that holds most of it; OUTSIDE if it meets none."""
    ranked = pieces.assign(share=pieces["share"].where(pieces["row"] != OUTSIDE, 0))
    largest = ranked.sort_values("share", kind="stable").drop_duplicates("sample", keep="last")
    return largest.set_index("sample")["row"]
