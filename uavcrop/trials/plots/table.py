"""A trial's plots as a table with outlines."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from uavcrop.geo.polygons import true_areas
from uavcrop.io.tables.parcels import set_aside
from uavcrop.io.tables.sheets import find_column
from uavcrop.trials.plots.lattice import Lattice, walking_order
from uavcrop.trials.plots.options import GridOptions

TOUCHING_M2 = 1e-6  # an overlap this small is only the rounding of coordinates


def plot_table(
    lattice: Lattice,
    crs: CRS,
    options: GridOptions,
    book: pd.DataFrame | None,
    nudges_m: np.ndarray | None,
) -> gpd.GeoDataFrame:
    """A row for each plot, in the order in which they are numbered. Borders and fillers have none.

    Args:
        lattice: The plots.
        crs: Their coordinate system.
        options: The order of their numbers.
        book: The field book's columns for each plot, if there is one.
        nudges_m: (plots, 2): how far each moves east and north, if they were nudged.
    """
    places = walking_order(options)
    row, column = np.divmod(np.arange(len(places)), options.book_shape[1])
    table = pd.DataFrame({"parcel_id": places + 1, "row": row + 1, "column": column + 1})
    table = table[places >= 0]
    if book is not None:
        table = _with_book(table, book[places >= 0])

    columns_aside, rows_aside = options.border
    cells = ((row + rows_aside) * options.shape[1] + column + columns_aside)[places >= 0]
    if nudges_m is None:
        shapes = shapely.polygons(lattice.outlines[cells])
    else:
        shapes = _without_overlaps(shapely.polygons((lattice.outlines + nudges_m[:, None])[cells]))
        table["nudge_m"] = np.linalg.norm(nudges_m[cells], axis=1).round(3)
    outlines = gpd.GeoSeries(shapely.orient_polygons(shapes), table.index, crs=crs)
    table["area_m2"] = true_areas(outlines)
    plots = gpd.GeoDataFrame(table, geometry=outlines)
    return plots.iloc[np.argsort(places[places >= 0])].reset_index(drop=True)


def _with_book(table: pd.DataFrame, book: pd.DataFrame) -> pd.DataFrame:
    """The book's own ids are taken if they tell every plot apart. None of its values is lost."""
    ids = find_column(book, "parcel_id")
    if ids and book[ids].notna().all() and book[ids].is_unique:
        table["parcel_id"] = book[ids]
    repeated = []
    for name in book:
        ours = table.get(str(name).lower())
        stated = book[name].dropna()
        if ours is not None and stated.tolist() == ours[stated.index].tolist():
            repeated.append(name)
    reserved = [*table.columns, "nudge_m", "area_m2", "geometry"]
    return table.join(set_aside(book.drop(columns=repeated), reserved))


def _without_overlaps(shapes: np.ndarray) -> np.ndarray:
    """Ground that two plots were moved on to stays with the first."""
    firsts, seconds = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    trimmed = shapes.copy()
    for first, second in zip(firsts[firsts < seconds], seconds[firsts < seconds], strict=True):
        if shapes[first].intersection(trimmed[second]).area > TOUCHING_M2:
            trimmed[second] = trimmed[second].difference(shapes[first])
    return trimmed
