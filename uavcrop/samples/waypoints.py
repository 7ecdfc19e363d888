"""A survey on a handheld or in Google Earth, where a person can edit only a name and a note."""

import html
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from uavcrop.io.tables.headers import find_label
from uavcrop.io.tables.sheets import find_column, texts_in

STOP = "stop"
"""A point's number along the walk."""
STRATUM = "stratum"
"""The number of the mapped class that a point was drawn from."""
STRATUM_AREA = "stratum_m2"
"""The land of that class."""
SURVEY_AREA = "survey_m2"
"""The land of all classes, which shows when the rows of one have been deleted."""
SURVEY_POINTS = "survey_points"
"""How many points were drawn."""
LABELLED = "labelled"
BY_EYE = "by eye"
"""What that column holds if a crop was read from imagery, and not seen on the ground."""

WAYPOINT_SUFFIXES = (".gpx", ".kml", ".kmz")
NOTE_COLUMNS = ("cmt", "desc", "description", "type")
NAME = re.compile(
    rf"\AStop-(?P<{STOP}>\d{{3,}})"
    rf"(?: S(?P<{STRATUM}>\d+):(?P<{STRATUM_AREA}>\d+)/(?P<{SURVEY_AREA}>\d+))?[\s:,;-]*",
    re.IGNORECASE,  # some handhelds turn names into capitals
)
HTML_TAG = re.compile(r"</?[a-z][^<>]*>", re.IGNORECASE)


def waypoint_name(row: Mapping[str, Any], *, with_stratum: bool) -> str:
    """Such as `Stop-007`, or `Stop-007 S2:5210/48377`.

    Args:
        row: A point of a survey.
        with_stratum: Whether to add any stratum, its square metres and the survey's. A handheld
            may drop every column that it does not know, but it keeps the name.
    """
    name = f"Stop-{row[STOP]:03d}"
    if with_stratum and STRATUM in row:
        name += f" S{row[STRATUM]}:{row[STRATUM_AREA]:.0f}/{row[SURVEY_AREA]:.0f}"
    return name


def with_typed_crops(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A survey's waypoints with the columns of its sheet. Any other table is returned as it is.

    A point's crop is in its `crop`, or else in its note, or else in its name.

    Args:
        table: The rows of a file of samples.
        path: That file.
    """
    name_column = find_column(table, "name")
    if name_column is None:
        return table
    names = texts_in(table, name_column)
    in_names = names.str.extract(NAME).apply(pd.to_numeric)
    has_stops = path.suffix.lower() in WAYPOINT_SUFFIXES and all(
        find_column(table, name) for name in (STOP, "parcel_id")
    )
    if not has_stops and in_names[STOP].isna().all():
        return table

    table = table.copy()
    for column, values in in_names.dropna(axis="columns", how="all").items():
        stated = pd.to_numeric(texts_in(table, column), errors="coerce")
        table[find_column(table, column) or column] = stated.fillna(values)

    crop_column = find_label(table) or "crop"
    crops = texts_in(table, crop_column)
    for column in NOTE_COLUMNS:
        notes = texts_in(table, column)
        crops = crops.where(crops != "", notes.map(_without_html))
    # A pin that the surveyor added has whatever name the device gave it.
    is_named_after_crop = (crops == "") & (texts_in(table, STOP) != "")
    table[crop_column] = crops.mask(is_named_after_crop, names.str.replace(NAME, "", regex=True))
    return table


def _without_html(note: str) -> str:
    """A KML description is HTML, and editors wrap what is typed in tags."""
    if "<table" in note.lower():  # another program has listed the columns there
        return ""
    return html.unescape(HTML_TAG.sub(" ", note)).strip()
