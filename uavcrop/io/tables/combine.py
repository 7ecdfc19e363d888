"""Several layers of a file as one table."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.io.tables.headers import DATE_COLUMNS, find_axes, find_label, find_position
from uavcrop.io.tables.layers import Layer, Wanted
from uavcrop.io.tables.shapes import LINE, is_on_earth
from uavcrop.io.tables.sheets import column_key, find_column
from uavcrop.runtime.errors import InputError

YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
HELD_OUT = re.compile(r"valid|(?<![a-z])(val(?![a-z])|test|check)|验证|测试", re.IGNORECASE)
"""In a layer's name, these mark samples that the user keeps back from training."""


def are_parts_of_one(layers: list[Layer], wanted: Wanted) -> bool:
    """Whether layers add to one another, as the days of a survey do, and are not alternatives.

    Args:
        layers: Two or more layers that each could be what is wanted.
        wanted: What the file is read for.
    """
    if wanted.kind == "parcels":
        # Folders only sort placemarks. A GIS's layers may as well be ponds and buildings.
        is_kml = all(layer.kind == "folder" for layer in layers)
        return is_kml and not _repeat_places(layers, wanted)

    if len({_layout(layer, wanted) for layer in layers}) > 1:
        return False
    first = layers[0]
    if not first.dimensions and not find_position(first.start, wanted.xy):
        return False
    if first.kind == "layer" and not find_label(first.start, wanted.label):
        return False  # nothing says that they are samples
    if len({bool(HELD_OUT.search(layer.name)) for layer in layers}) > 1:
        return False
    if _differ_by_period(layers):
        return True
    return not _differ_by_year(layers) and not _repeat_places(layers, wanted)


def _layout(layer: Layer, wanted: Wanted) -> object:
    """What must be the same in layers that are read together."""
    if layer.kind == "layer":
        columns = frozenset(column_key(str(name)) for name in layer.start)
        return frozenset(layer.dimensions), columns
    if layer.dimensions:
        return frozenset(layer.dimensions - {LINE})
    return find_axes(layer.start, wanted.xy)


def _differ_by_period(layers: list[Layer]) -> bool:
    """Whether every layer has `from` or `to` dates, and none that another has."""
    periods = [_stated_periods(layer.table) for layer in layers]
    return all(periods) and len(set().union(*periods)) == sum(map(len, periods))


def _stated_periods(table: pd.DataFrame) -> set[tuple[str, str]]:
    stated = set()
    for end, names in DATE_COLUMNS.items():
        column = find_column(table, *names)
        if column:
            stated |= {(end, str(date)) for date in table[column].dropna()}
    return stated


def _differ_by_year(layers: list[Layer]) -> bool:
    names = {layer.name for layer in layers}
    return len({YEAR.sub("", name) for name in names}) < len(names)


def _repeat_places(layers: list[Layer], wanted: Wanted) -> bool:
    """Whether most rows lie where another layer has one, as in a copy or a second version."""
    table = combined(layers, wanted, layers[0].name)
    sources = np.repeat(np.arange(len(layers)), [len(layer.table) for layer in layers])
    if isinstance(table, gpd.GeoDataFrame):
        shapes = table.geometry.to_numpy()
        middles = shapely.point_on_surface(shapes)
        rows, met = shapely.STRtree(shapes).query(middles, predicate="intersects")
        repeats = len(np.unique(rows[sources[rows] != sources[met]]))
    else:
        east, north = find_position(table, wanted.xy)
        places = pd.Series(sources, table.index).groupby([table[east], table[north]])
        repeats = (places.transform("nunique") > 1).sum()
    return bool(repeats > len(table) / 2)


def combined(layers: list[Layer], wanted: Wanted, subject: object) -> pd.DataFrame:
    """One table, whose index names each row's layer, and which has a column of those names.

    Args:
        layers: Two or more layers.
        wanted: What the file is read for.
        subject: The file, for messages.
    """
    first = layers[0].table
    spellings: dict[str, str] = {}
    parts = []
    for layer in layers:
        part = _placed_like(first, layer.table, wanted)
        if part is None:
            raise InputError(
                f"{subject}: {layers[0].name!r} and {layer.name!r} give their positions in "
                "different ways, so they cannot be read together. Name one with --layer."
            )
        part = _spelt_alike(part, spellings, wanted)
        if not find_column(part, layers[0].kind):
            part[layers[0].kind] = layer.name.rpartition("/")[2]
        part.index = pd.Index([f"{row} of {layer.name!r}" for row in part.index])
        part.attrs = {}
        parts.append(part)
    return pd.concat(parts)


def _placed_like(first: pd.DataFrame, table: pd.DataFrame, wanted: Wanted) -> pd.DataFrame | None:
    """The table with its positions given as the first one's are, if they can be."""
    has_shapes = isinstance(table, gpd.GeoDataFrame)
    if has_shapes != isinstance(first, gpd.GeoDataFrame):
        return None
    if not has_shapes:
        return table if find_axes(table, wanted.xy) == find_axes(first, wanted.xy) else None
    if table.crs == first.crs:
        return table
    if is_on_earth(table) and is_on_earth(first):
        return table.to_crs(first.crs)
    return None


def _spelt_alike(table: pd.DataFrame, spellings: dict[str, str], wanted: Wanted) -> pd.DataFrame:
    """Give each column the name that it had where it was first met, and note the new ones."""
    roles = {find_label(table, wanted.label): "<crop>"}
    for axis, column in enumerate(find_position(table, wanted.xy)):
        roles[column] = f"<axis {axis}>"
    for end, names in DATE_COLUMNS.items():
        roles[find_column(table, *names)] = f"<{end}>"

    new_names: dict[str, str] = {}
    for name in table.columns:
        key = roles.get(name) or column_key(str(name))
        spelling = spellings.setdefault(key, name)
        if spelling not in table.columns and spelling not in new_names.values():
            new_names[name] = spelling
    return table.rename(columns=new_names)
