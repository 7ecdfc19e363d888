"""Where the rows of a sample sheet lie, and the mistakes that people make in saying so."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from uavcrop.geo.crs import WGS84, parse_crs, same_crs
from uavcrop.io.tables.headers import find_position
from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.sheets import column_list, require_column
from uavcrop.runtime.errors import InputError, require
from uavcrop.vocabulary.text import MISSING

ANGLE = re.compile(
    r"""
    (?P<side_before>[NSEW])? \s*
    (?P<degrees>-?[\d.]+) \s* [°ºD:]? \s*
    (?: (?P<minutes>[\d.]+) \s* (?: ['′’:] | (?=\s|[NSEW]?$) ) \s* )?
    (?: (?P<seconds>[\d.]+) \s* (?: "|″|”|'' )? )? \s*
    (?P<side_after>[NSEW])?
    """,
    re.VERBOSE,
)
LARGEST_DEGREES = 180
SITE_MARGIN = 0.05
"""A sample is on the site within this share of its length: enough for one on a track around it."""


def sheet_points(
    sheet: pd.DataFrame,
    subject: object,
    columns: tuple[str, str] | None,
    crs: str | None,
    site_crs: CRS,
) -> gpd.GeoSeries:
    """A point for each row, or None for a row with no position.

    Args:
        sheet: The rows.
        subject: The file, for messages.
        columns: Those that hold the positions, east first, if the user named them.
        crs: The positions' CRS, if the user named it. Otherwise degrees are WGS 84.
        site_crs: The CRS of positions that are not degrees.
    """
    if columns:
        names = [require_column(sheet, name, subject, "--xy") for name in columns]
    else:
        names = find_position(sheet)
    require(
        names,
        f"{subject} has no longitude and latitude, or easting and northing, among "
        f"{column_list(sheet)}. Name the two columns with --xy.",
    )
    east_name, north_name = names
    x = _coordinates(sheet[east_name], subject)
    y = _coordinates(sheet[north_name], subject)
    is_placed = np.isfinite(x + y)
    require(is_placed.any(), f"{subject} holds no sample with a position.")

    in_degrees = np.nanmedian(np.abs([x, y])) <= LARGEST_DEGREES
    if crs:
        stated_crs = parse_crs(crs)
    elif in_degrees and not site_crs.is_engineering:
        stated_crs = WGS84
    else:
        require(
            not site_crs.is_geographic,
            f"{subject} is not in degrees. Name its CRS with --samples-crs.",
        )
        stated_crs = site_crs
    points = np.where(is_placed, shapely.points(x, y), None)
    return gpd.GeoSeries(points, index=sheet.index, crs=stated_crs)


def placed_on_site(shapes: gpd.GeoSeries, site: gpd.GeoSeries, subject: object) -> gpd.GeoSeries:
    """The shapes in the site's CRS, after checking for swapped axes and a mistaken CRS.

    Args:
        shapes: The samples, indexed by their rows.
        site: The parcels, or the outline of a raster.
        subject: The samples' file, for messages.
    """
    shapes = _convertible(shapes, site.crs, subject)
    west, south, east, north = site.total_bounds
    length = max(east - west, north - south)
    area = shapely.box(west, south, east, north).buffer(SITE_MARGIN * length)

    placed = shapes.to_crs(site.crs)
    is_inside = placed.intersects(area)
    mirrored = shapes.transform(lambda points: points[:, ::-1]).to_crs(site.crs)
    is_swapped = ~is_inside & mirrored.intersects(area)

    # Where eastings and northings are much alike, a stray sample may mirror on to the site by luck.
    axes_differ = shapes.crs.is_geographic or abs(west - south) > 2 * length
    if is_swapped.any() and (axes_differ or not is_inside.any()):
        rows = f" in row {listed(shapes.index[is_swapped])}" if is_inside.any() else ""
        raise InputError(
            f"{subject}: the two coordinates are swapped{rows}. Put longitude or easting in its "
            "own column, or name the columns, east first, with --xy."
        )

    first = shapes.iloc[0].representative_point()
    require(
        is_inside.any(),
        f"No sample of {subject} lies inside any parcel or on the site: the first is at "
        f"{first.x:.7g}, {first.y:.7g}, read as {shapes.crs.name}. "
        "Check the signs, or name the CRS with --samples-crs.",
    )
    return placed


def _convertible(shapes: gpd.GeoSeries, site_crs: CRS, subject: object) -> gpd.GeoSeries:
    """The shapes, in a CRS that can be converted to the site's."""
    if not (shapes.crs.is_engineering or site_crs.is_engineering):
        return shapes
    require(
        same_crs(shapes.crs, site_crs),
        f"{subject} is in {shapes.crs.name} and the site is in {site_crs.name}. One is a local "
        "grid with no place on Earth, so give the samples in the site's own coordinates.",
    )
    return shapes.set_crs(site_crs, allow_override=True)


def _coordinates(column: pd.Series, subject: object) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return np.asarray(column, float)
    coordinates = []
    for row, cell in column.items():
        if pd.isna(cell) or str(cell).lower() in MISSING:
            coordinates.append(np.nan)
            continue
        try:
            coordinates.append(_degrees(str(cell)))
        except ValueError:
            raise InputError(
                f"{subject}, row {row}: {cell!r} in {column.name} is not a coordinate. "
                "Write a number, or an angle such as 36°13'12\"N."
            ) from None
    return np.array(coordinates)


def _degrees(text: str) -> float:
    """Such as 36°13'12.5"N. Raises ValueError for anything else."""
    angle = ANGLE.fullmatch(text.strip().upper().replace(",", ".").replace("−", "-"))
    if not angle:
        raise ValueError(text)
    minutes = float(angle["minutes"] or 0)
    seconds = float(angle["seconds"] or 0)
    if minutes > 60 or seconds > 60:
        raise ValueError(text)

    size = abs(float(angle["degrees"])) + minutes / 60 + seconds / 3600
    side = angle["side_before"] or angle["side_after"]
    is_negative = angle["degrees"].startswith("-") or side in ("S", "W")
    return -size if is_negative else size
