"""Rasters that are measured as they are: heights, temperatures and other programs' indices."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from uavcrop.features.percentiles import PERCENTILES, cells_of, parcel_percentiles
from uavcrop.features.seen import HEIGHT
from uavcrop.features.table import ParcelTotals
from uavcrop.features.zones import Layout, make_tiles, parcel_zones
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.naming import stated_names, with_coverage
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.rasters.measures import Measure, open_measure, open_thermal
from uavcrop.io.rasters.raster import Raster, crs_if_missing
from uavcrop.runtime.errors import require
from uavcrop.runtime.runner import Runner

Extras = Mapping[str, PathLike | Measure]


def open_extras(
    extras: Extras, image: Image | None, thermal_unit: str | None, crs: str | None = None
) -> dict[str, Measure]:
    """Each extra raster by its name.

    Args:
        extras: Their files, unless they are open already.
        image: The orthomosaic that they belong to, if there is one.
        thermal_unit: The unit of the one that holds temperatures, if the user named it.
        crs: Without an image, the CRS of any that states none.
    """
    measures = {}
    for name, source in extras.items():
        require(
            re.fullmatch(r"\w+", name),
            f"{name!r} cannot name an extra raster. Use letters, digits and _.",
        )
        if not isinstance(source, Measure):
            source = _open(name, as_path(source), image, thermal_unit, crs)
        if image:
            source.raster.require_overlap(image.grid, image)
        measures[name] = source
    return measures


def _open(
    name: str, path: Path, image: Image | None, thermal_unit: str | None, crs: str | None
) -> Measure:
    crs = image.crs_for(path) if image else crs_if_missing(path, crs)
    band = image.thermal_band_in(path) if image else None
    names = stated_names(with_coverage(Raster.open(path, crs)))
    is_in_mosaic = band or (len(names) > 1 and "thermal" in names)
    if is_in_mosaic or (thermal_unit and re.search("temp|therm|lwir", name.lower())):
        return open_thermal(path, thermal_unit, crs, band)
    return open_measure(path, crs)


def extra_columns(
    extras: Mapping[str, Measure],
    grid: Grid,
    layout: Layout,
    totals: ParcelTotals,
    runner: Runner,
    *,
    plants_only: bool = False,
) -> list[pd.DataFrame]:
    """Each raster's mean, spread and percentiles in every parcel.

    Args:
        extras: The rasters by name.
        grid: The pixels on which they were summed.
        layout: Where the parcels lie on those.
        totals: The sums.
        runner: Who works on the tiles of the percentiles.
        plants_only: Whether they were also summed over the plants alone.
    """
    parts = []
    tiles_by_grid = {grid: [tile for tile in layout.tiles if len(tile.parcels)]}
    for name, extra in extras.items():
        cells = cells_of(extra, grid)
        if cells not in tiles_by_grid:
            zones = parcel_zones(layout.shapes, cells)
            tiles_by_grid[cells] = make_tiles(cells, zones, layout.tile_px, everywhere=False)
        found = parcel_percentiles(extra, cells, tiles_by_grid[cells], len(layout.zones), runner)
        columns = [f"extra_{name}_p{percentile}" for percentile in PERCENTILES]
        part = totals.features([f"extra_{name}_mean", f"extra_{name}_sd"])
        part[columns] = found.astype(np.float32)
        if plants_only:
            part = part.join(totals.features([f"extra_{name}_plants_mean"]))
        if name == HEIGHT:
            part.loc[totals.lacks_height()] = np.nan
        parts.append(part)
    return parts
