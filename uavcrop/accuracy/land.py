"""A map's land as shapes that do not overlap."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.geo.polygons import metric_crs_of, only_polygons

SLIVER_SHARE = 1e-4  # of a parcel: neighbours overlap this little from rounded coordinates alone


def own_land(parcels: gpd.GeoDataFrame) -> gpd.GeoSeries:
    """The part of each parcel that no smaller one covers, in metres. It may be empty.

    Args:
        parcels: Polygons, and perhaps their `crop`.
    """
    crs = metric_crs_of(parcels.geometry)
    shapes = only_polygons(parcels.geometry.to_crs(crs).to_numpy())
    areas = np.nan_to_num(shapely.area(shapes))
    # Among equals, the order of the rows must not decide between two crops.
    tie_break, _ = pd.factorize(parcels.get("crop", np.zeros(len(parcels))), sort=True)
    rank = np.argsort(np.lexsort((tie_break, areas.round(2))))

    larger, smaller = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    is_cover = rank[larger] > rank[smaller]
    # Most neighbours only touch, and that test is much cheaper than an intersection.
    is_cover[is_cover] = ~shapely.touches(shapes[larger[is_cover]], shapes[smaller[is_cover]])
    larger = larger[is_cover]
    covers = shapes[smaller[is_cover]]
    overlaps = shapely.area(shapely.intersection(shapes[larger], covers))
    is_real = overlaps > SLIVER_SHARE * areas[larger]
    left = uncovered(shapes, larger[is_real], covers[is_real])
    return gpd.GeoSeries(left, parcels.index, crs=crs)


def uncovered(shapes: np.ndarray, rows: np.ndarray, covers: np.ndarray) -> np.ndarray:
    """What is left of polygons when others are cut out of them.

    Args:
        shapes: The polygons.
        rows: For each cover, the place in `shapes` of the polygon that it is cut out of.
        covers: The polygons to cut out.
    """
    left = shapes.copy()
    for row, places in pd.Series(rows).groupby(rows).indices.items():
        left[row] = shapely.difference(shapes[row], shapely.union_all(covers[places]))
    return left
