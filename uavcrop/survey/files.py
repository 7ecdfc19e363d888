"""Write a survey in the formats that people take into the field."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import geopandas as gpd
import pandas as pd
import shapely

from uavcrop.geo.crs import WGS84
from uavcrop.io.tables import kml_writing as kml
from uavcrop.io.tables.files import write_table
from uavcrop.io.tables.shapes import is_on_earth
from uavcrop.io.tables.sheets import write_csv
from uavcrop.io.xml_text import FORBIDDEN_IN_XML
from uavcrop.runtime.errors import require
from uavcrop.samples.waypoints import STOP, waypoint_name

SURVEY_SUFFIXES = (".csv", ".gpx", ".kml", ".gpkg", ".html")
DEGREE_DECIMALS = 7  # about a centimetre, and short enough for a spreadsheet to keep
METRE_DECIMALS = 2


def require_writable(parcels: gpd.GeoDataFrame, path: Path) -> None:
    """Refuse a format that cannot say where the parcels are.

    Args:
        parcels: Those that the survey goes to.
        path: The survey's file.
    """
    require(
        is_on_earth(parcels) or path.suffix.lower() not in (".gpx", ".kml"),
        f"{path} cannot be written: that format holds only longitude and latitude, and these "
        "parcels are on a local grid with no place on Earth. Write a .csv or a .gpkg.",
    )


def write_survey(points: gpd.GeoDataFrame, path: Path, record: Mapping[str, Any]) -> None:
    """Write the points with their numbers, their positions and an empty `crop`.

    Args:
        points: In the order of the walk, with a `parcel_id` and any further columns.
        path: The file, whose suffix is in SURVEY_SUFFIXES.
        record: How the survey was made. Only a GeoPackage has room for it.
    """
    sheet = survey_sheet(points)
    suffix = path.suffix.lower()
    if suffix == ".csv":
        # It gets no record beside it, which would vouch for an encoding that Excel may change.
        write_csv(sheet, path)
    elif suffix == ".gpkg":
        write_table(gpd.GeoDataFrame(sheet, geometry=points.geometry.array), path, record)
    elif suffix == ".gpx":
        _write_gpx(sheet, path)
    else:
        advice = "Type the crop as each pin's description."
        path.write_text("".join(kml.document(path.stem, advice, _pins(sheet))), "utf-8")


def survey_sheet(points: gpd.GeoDataFrame) -> pd.DataFrame:
    """A row for each of the `points`, as a person fills it in."""
    points = points.reset_index(drop=True)
    if is_on_earth(points):
        position = points.to_crs(WGS84).get_coordinates().round(DEGREE_DECIMALS)
        position.columns = ["longitude", "latitude"]
    else:
        position = points.get_coordinates().round(METRE_DECIMALS)
        position.columns = ["easting", "northing"]
    first = pd.DataFrame({STOP: points.index + 1, "parcel_id": points["parcel_id"]})
    crops = pd.Series(None, points.index, dtype="str", name="crop")
    rest = pd.DataFrame(points.drop(columns=["parcel_id", "geometry"]))
    return pd.concat([first, position, crops, rest], axis=1)


def _write_gpx(sheet: pd.DataFrame, path: Path) -> None:
    names = [waypoint_name(row, with_stratum=True) for row in sheet.to_dict("records")]
    texts = sheet.astype(str).fillna("").replace(FORBIDDEN_IN_XML, " ", regex=True)
    points = gpd.points_from_xy(sheet["longitude"], sheet["latitude"], crs=WGS84)
    waypoints = gpd.GeoDataFrame(texts.assign(name=names, cmt=""), geometry=points)
    options = {
        "GPX_USE_EXTENSIONS": "YES",
        "CREATOR": "uavcrop",
        "METADATA_DESCRIPTION": "Type the crop as each waypoint's note.",
    }
    written = io.BytesIO()  # pyogrio takes a ! in a folder's name for the end of an archive's
    waypoints.to_file(written, driver="GPX", layer="waypoints", dataset_options=options)
    path.write_bytes(written.getvalue())


def _pins(sheet: pd.DataFrame) -> Iterator[Element]:
    yield kml.style(STOP, "$[name]: $[description]")
    for row in sheet.to_dict("records"):
        name = waypoint_name(row, with_stratum=False)
        point = shapely.Point(row["longitude"], row["latitude"])
        yield kml.placemark(name, "", STOP, kml.plain_data(row), point)
