"""`info`: what uavcrop makes of a file or a folder, before a long run.

It looks at every kind of input, the season file included, so it stands above all the packages.
"""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np

from uavcrop.geo.crs import unit_in_metres
from uavcrop.io.imagery.image import open_image
from uavcrop.io.imagery.naming import stated_names, with_coverage
from uavcrop.io.imagery.vendors import image_files
from uavcrop.io.options import LengthUnit, TableOptions, UnitOptions
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.points.cloud import CLOUD_SUFFIXES, open_cloud
from uavcrop.io.provenance import plain
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES
from uavcrop.io.rasters.measures import open_thermal
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.remote import exists
from uavcrop.io.tables.files import READABLE_SUFFIXES, read_table
from uavcrop.io.tables.headers import find_label
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.runtime.errors import InputError, require
from uavcrop.season.file import read_season
from uavcrop.vocabulary.classes import tidy_labels
from uavcrop.vocabulary.features import features_in

Facts = dict[str, Any]


def info(
    path: PathLike,
    *,
    z_unit: LengthUnit | None = UnitOptions.z_unit,
    encoding: str | None = TableOptions.encoding,
    layer: str | None = TableOptions.layer,
    **reading: Any,
) -> list[Facts]:
    """An entry for each image, cloud or table found. `needs` lists what a command would ask for.

    Args:
        path: A file, or a folder that a photogrammetry program exported.
        z_unit: The unit of a cloud's heights, if it states none or a wrong one.
        encoding: The text encoding of a table, if it is not UTF-8.
        layer: The layer of a table to read, if it has several.
        reading: The keywords of `open_image`.
    """
    path = as_path(path)
    require(exists(path), f"{path} does not exist. Check the path.")
    if path.suffix.lower() == ".toml":
        found = [_season(path)]
    elif path.suffix.lower() in READABLE_SUFFIXES:
        found = [_table(path, encoding, layer)]
    else:
        files = path.rglob("*") if path.is_dir() else [path]
        suffixes = {file.suffix.lower() for file in files}
        has_cloud = not suffixes.isdisjoint(CLOUD_SUFFIXES)
        found = []
        if not has_cloud or not suffixes.isdisjoint(RASTER_SUFFIXES):
            found.append(_raster(path, reading))
        if has_cloud:
            found.append(_cloud(path, reading.get("crs"), z_unit))
    return [plain({"path": path, **facts}) for facts in found]


def _raster(path: Path, reading: dict[str, Any]) -> Facts:
    files = image_files([path])
    raster = with_coverage(Raster.open(files[0], reading.get("crs"), georeferenced=False))
    grid = raster.grid
    facts: Facts = {
        "kind": "raster",
        "files": [file.name for file in files],
        "width": grid.width,
        "height": grid.height,
        "crs": grid.crs.name if grid.crs else None,
        "pixel_m": round(grid.pixel_m, 5) if grid.crs else None,
        "alpha": raster.alpha,
        "stored_range": np.nanpercentile(raster.sample(), [1, 99]).round(4),
    }
    is_one_band = len(files) == len(raster.indexes) == 1
    if is_one_band and not reading.get("bands") and stated_names(raster)[0] in (None, "thermal"):
        return facts | {"unit_if_thermal": _thermal_unit(files[0], reading.get("crs"))}
    return facts | _as_image(path, reading)


def _thermal_unit(path: Path, crs: str | None) -> str | None:
    try:
        return open_thermal(path, crs=crs).unit
    except InputError:
        return None


def _as_image(path: Path, reading: dict[str, Any]) -> Facts:
    """As much as can be told before something is missing."""
    facts: Facts = {}
    try:
        image = open_image(path, **reading)
        facts |= {"kind": "image", "width": image.grid.width, "height": image.grid.height}
        facts |= {"bands": image.names, "band_sources": image.mapping}
        image.require_scale()
    except InputError as error:
        return facts | {"needs": [str(error)]}
    gain = image.bands[image.names[0]].gain or 1
    values = "8-bit colour" if image.is_picture else "reflectance"
    return facts | {"scale": round(1 / gain, 6), "values": values, "needs": []}


def _cloud(path: Path, crs: str | None, z_unit: str | None) -> Facts:
    from uavcrop.canopy.points.density import describe_points

    cloud = open_cloud([path], crs, z_unit)
    first = cloud.files[0]
    return {
        "kind": "cloud",
        "files": [file.name for file in cloud.paths],
        "points": cloud.count,
        "format": f"LAS {first.header.version}, point format {first.header.point_format.id}",
        "crs": first.crs.name,
        "metres_per_xy": None if first.crs.is_geographic else unit_in_metres(first.crs),
        "metres_per_z": first.metres_per_z,
        **describe_points(cloud),
    }


def _table(path: Path, encoding: str | None, layer: str | None) -> Facts:
    table = read_table(path, encoding, layer)
    others = list(table.columns.drop(features_in(table)))
    features = table.shape[1] - len(others)
    facts: Facts = {"kind": "table", "rows": len(table), "features": features, "columns": others}
    if isinstance(table, gpd.GeoDataFrame):
        facts["geometry"] = sorted(set(table.geom_type.dropna()))
        facts["crs"] = table.crs.name if table.crs else None
    label = find_label(table)
    if label:
        facts["crops"] = tidy_labels(table[label]).value_counts().sort_index().to_dict()
    if table.attrs[RECORD_KEY]:
        facts["made_by"] = table.attrs[RECORD_KEY]
    return facts


def _season(path: Path) -> Facts:
    season = read_season(path)
    images = {flight.date: open_image(flight.image, **flight.reading) for flight in season.flights}
    return {
        "kind": "season",
        "flights": {date: image.mapping for date, image in images.items()},
        "samples": season.samples.name if season.samples else None,
        "farmland_mask": bool(season.farmland),
    }
