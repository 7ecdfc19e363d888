"""Fold slivers, wet spots and waterways into the field that they belong to."""

import geopandas as gpd
import numpy as np
import shapely

SPOT_RATIO, SPOT_ENCLOSED = 0.03, 0.5
STRIP_RATIO, STRIP_ENCLOSED, STRIP_PX = 0.15, 0.35, 10


def absorb(
    patches: gpd.GeoDataFrame, min_area_m2: float, pixel_m: float, *, blemishes: bool
) -> gpd.GeoDataFrame:
    """A piece joins the neighbour with which it shares its longest edge, if it is under the minimum
    area or, with `blemishes`, a spot or a strip in a far larger field. A lone sliver is dropped."""
    shapes = patches.geometry.to_numpy().copy()
    areas, outlines = shapely.area(shapes), shapely.length(shapes)
    gone = areas < max(min_area_m2, 1e-9)
    pieces, hosts = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    possible = ~gone[hosts] & (gone[pieces] | (areas[pieces] < STRIP_RATIO * areas[hosts]))
    pieces, hosts = pieces[possible], hosts[possible]
    lengths = shapely.length(shapely.intersection(shapes[pieces], shapes[hosts]))
    longest = {pieces[pair]: pair for pair in np.argsort(lengths, kind="stable") if lengths[pair]}
    for piece in sorted(longest, key=lambda piece: areas[piece]):  # a host may itself join later
        host, enclosed = hosts[longest[piece]], lengths[longest[piece]] / outlines[piece]
        is_spot = areas[piece] < SPOT_RATIO * areas[host] and enclosed > SPOT_ENCLOSED
        is_strip = 2 * areas[piece] / outlines[piece] < STRIP_PX * pixel_m
        if gone[piece] or (blemishes and (is_spot or (is_strip and enclosed > STRIP_ENCLOSED))):
            shapes[host], gone[piece] = shapely.union(shapes[host], shapes[piece]), True
    return patches.set_geometry(shapes, crs=patches.crs)[~gone]
