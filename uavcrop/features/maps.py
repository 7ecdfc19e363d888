"""The features of an index map or a thermal mosaic that comes without an image."""

from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.features.extras import extra_columns
from uavcrop.features.options import TABLE_TILE, FeatureOptions
from uavcrop.features.seen import shares_within
from uavcrop.features.table import ParcelTotals
from uavcrop.features.tiles import measure_map_tile
from uavcrop.features.zones import Layout
from uavcrop.geo.grid import require_one_site
from uavcrop.io.imagery.value_map import ValueMap
from uavcrop.io.rasters.measures import Measure
from uavcrop.runtime.errors import require
from uavcrop.runtime.runner import Runner
from uavcrop.vocabulary.features import TEMPERATURE


def measure_map(
    values: ValueMap,
    extras: dict[str, Measure],
    parcels: gpd.GeoDataFrame,
    options: FeatureOptions,
    runner: Runner,
) -> tuple[np.ndarray, pd.DataFrame]:
    """The share of each parcel that the map shows, and the features.

    Args:
        values: The map.
        extras: Further rasters, by name.
        parcels: The polygons to measure.
        options: Their margin, and the size of a tile.
        runner: Who works on the tiles.
    """
    require(
        not (options.plants_only or options.index or options.like or options.only),
        f"{values.measure} has no bands of light, which --plants-only, --index, --only and --like "
        "need.",
    )
    grid = values.measure.grid
    tile_px = options.tile_px or TABLE_TILE
    layout = Layout.of(parcels.geometry, options.margin_m or 0, grid, tile_px, everywhere=False)
    require_one_site(bool(layout.tiles), "The parcels' file", values.measure)
    layers = {values.name: values.measure} | extras
    totals = ParcelTotals(len(parcels))
    results = runner.map(
        partial(measure_map_tile, layers, values.measure), layout.tiles, "Features"
    )
    for tile, result in zip(layout.tiles, results, strict=True):
        totals.add(tile, result)
    table = pd.concat(extra_columns(layers, grid, layout, totals, runner), axis=1)
    if values.name != TEMPERATURE:  # so that it joins the same index from other flights' bands
        table = table.rename(columns={f"extra_{values.name}_mean": values.name})
    return totals.seen_shares() * shares_within(layout.zones, grid), table
