"""The names that people give to the columns for a crop, a position and a period."""

from typing import NamedTuple

import pandas as pd

from uavcrop.io.tables.sheets import find_column

LABEL_COLUMNS = ("crop", "crop_type", "crop_name", "label", "class", "作物", "作物类型", "culture")
DATE_COLUMNS = {
    "from": ("from", "valid_from", "start_date", "date_from", "from_date", "开始日期"),
    "to": ("to", "valid_to", "end_date", "date_to", "to_date", "结束日期"),
    "seen": (
        *("date", "sample_date", "sampling_date", "survey_date", "visit_date", "date_seen"),
        *("observation_date", "obs_date", "datum", "fecha", "日期", "调查日期", "采样日期"),
    ),
}


class Axes(NamedTuple):
    """The spellings of one pair of coordinates."""

    east: tuple[str, ...]
    north: tuple[str, ...]


AXES = (
    Axes(("longitude", "lon", "long", "lng", "经度"), ("latitude", "lat", "纬度")),
    Axes(
        ("easting", "east", "utmx", "utm_e", "东坐标"),
        ("northing", "north", "utmy", "utm_n", "北坐标"),
    ),
    Axes(("x", "point_x", "xcoord", "coord_x"), ("y", "point_y", "ycoord", "coord_y")),
    Axes(("e",), ("n",)),
)


def find_label(table: pd.DataFrame, label: str | None = None) -> str | None:
    """The column that names the crop, if there is one.

    Args:
        table: The table.
        label: The column's name, if the user gave it.
    """
    if label:
        return find_column(table, label)
    return find_column(table, *LABEL_COLUMNS)


def find_axes(table: pd.DataFrame, xy: tuple[str, str] | None = None) -> Axes | None:
    """The first pair of coordinates that the table has both columns of.

    Args:
        table: The table.
        xy: The columns' names, east first, if the user gave them.
    """
    candidates: tuple[Axes, ...] = AXES
    if xy:
        east, north = xy
        candidates = (Axes((east,), (north,)),)
    for axes in candidates:
        if find_column(table, *axes.east) and find_column(table, *axes.north):
            return axes
    return None


def find_position(table: pd.DataFrame, xy: tuple[str, str] | None = None) -> list[str]:
    """The two columns that hold positions, east first, or none.

    Args:
        table: The table.
        xy: The columns' names, east first, if the user gave them.
    """
    axes = find_axes(table, xy)
    if axes is None:
        return []
    return [str(find_column(table, *spellings)) for spellings in axes]
