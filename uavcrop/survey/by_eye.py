"""A page on which to label a survey's stops from the imagery."""

import datetime
import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.crops.dataset import Dataset
from uavcrop.crops.growth import GREENNESS
from uavcrop.drawing import web, wording
from uavcrop.geo.grid import Grid, require_one_site
from uavcrop.geo.polygons import burn, transformed
from uavcrop.io.imagery.greenness import read_greenness, shows_greenness
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.picture import Picture
from uavcrop.io.provenance import plain
from uavcrop.runtime.errors import LimitError
from uavcrop.runtime.runner import LOCAL
from uavcrop.samples.waypoints import BY_EYE, LABELLED
from uavcrop.survey.files import survey_sheet
from uavcrop.vocabulary.classes import OTHER, tidy_labels
from uavcrop.vocabulary.indices import greenness_index

FOLDER = Path(__file__).parent / "page"
INDEX_NAMES = {"ndvi": "NDVI", "exg": "Excess green"}
SIDE_PX = 384
SURROUNDINGS = 1.4  # a picture is this many times as wide as the parcel,
VIEW_M = (12, 100)  # within these limits, so that the rows of a large field still show
JPEG_QUALITY = 80
MOST_PICTURES = 5000  # about 150 MB, which a browser still opens


def require_small_page(points: int, images: int) -> None:
    """Refuse a page of so many `points` and `images` that no browser would open it."""
    if points * images > MOST_PICTURES:
        raise LimitError(
            f"The page would hold {points * images:,} pictures, and the limit is "
            f"{MOST_PICTURES:,}. Lower -n, or give fewer images."
        )


def labelling_page(
    stops: gpd.GeoDataFrame,
    outlines: np.ndarray,
    images: Sequence[Image],
    dataset: Dataset | None,
    crops: Sequence[str],
    name: str,
) -> str:
    """The page as HTML.

    Args:
        stops: The points in metres and in order, with the `row` of each one's parcel.
        outlines: All the parcels, in the same CRS.
        images: An orthomosaic for each date.
        dataset: The tables that give the curves. Without them, the images do.
        crops: The names that have a key from the start.
        name: That of the CSV file which the page saves.
    """
    flights = sorted(images, key=lambda image: image.named_dates[:1])
    shapes = outlines[stops["row"]]
    grids = list(map(partial(_view, stops.crs), stops.geometry, shapes))
    for image in flights:
        require_one_site(any(map(image.grid.overlaps, grids)), image, "the parcels")
    pictures = [
        list(LOCAL.map(partial(_jpeg, Picture.natural(image)), grids, "Pictures"))
        for image in flights
    ]
    index, curves = _curves(dataset, stops["row"], flights, shapes, grids)
    sheet = survey_sheet(stops.drop(columns="row")).assign(**{LABELLED: ""})
    data = {
        # Progress is stored under this, so a page that is drawn again finds its labels.
        "survey": hashlib.sha256(sheet.iloc[:, :4].to_csv().encode()).hexdigest(),
        "file": name,
        "columns": list(sheet),
        "byEye": [LABELLED, BY_EYE],
        "crops": list(dict.fromkeys(tidy_labels(pd.Series([*crops, OTHER])).dropna())),
        "flights": list(map(_caption, flights)),
        "index": INDEX_NAMES.get(index),
        "days": [[date.toordinal(), wording.day(date)] for date in curves],
        "stops": [
            {
                "cells": sheet.iloc[number].astype(object).fillna("").tolist(),
                "pictures": [of_flight[number] for of_flight in pictures],
                "curve": [values[number] for values in curves.values()],
                **_drawing(stops.geometry.iloc[number], shapes[number], grids[number]),
            }
            for number in range(len(stops))
        ],
    }
    style, script = (web.joined(FOLDER, [file]) for file in ("label.css", "label.js"))
    page = web.templates_in(FOLDER).get_template("label.html.j2")
    policy = web.security_policy(style, script)
    return page.render(data=plain(data), side=SIDE_PX, style=style, script=script, policy=policy)


def _view(crs: Any, point: shapely.Point, parcel: shapely.Geometry) -> Grid:
    """All of the parcel if it fits, and otherwise the land around the point."""
    west, south, east, north = parcel.bounds
    wanted_m = SURROUNDINGS * max(east - west, north - south)
    side_m = float(np.clip(wanted_m, *VIEW_M))
    x, y = (point if wanted_m > side_m else parcel.envelope.centroid).coords[0]
    corner = Grid.covering(crs, (0, -side_m, side_m, 0), side_m / SIDE_PX)
    return corner.moved(x - side_m / 2, y + side_m / 2)


def _jpeg(picture: Picture, grid: Grid) -> str | None:
    """None where the flight saw nothing."""
    rgb, has_data = picture.read(grid)
    if not has_data.any():
        return None
    _, jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return web.data_address(jpeg.tobytes(), "jpeg")


def _drawing(point: shapely.Point, parcel: shapely.Geometry, grid: Grid) -> dict[str, Any]:
    """In the picture's pixels."""
    point, parcel = transformed(np.array([point, parcel]), ~grid.transform)
    rings = shapely.get_rings(shapely.get_parts(parcel.simplify(0.5)))
    paths = ["M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring.coords) + "z" for ring in rings]
    side_m = round(SIDE_PX * grid.transform.a)
    return {"outline": "".join(paths), "point": [round(point.x), round(point.y)], "metres": side_m}


def _curves(
    dataset: Dataset | None,
    rows: pd.Series,
    images: Sequence[Image],
    shapes: np.ndarray,
    grids: list[Grid],
) -> tuple[str, dict[datetime.date, np.ndarray]]:
    """The name of an index of greenness, and by date its value at each stop."""
    for index in GREENNESS:
        curves = {
            flight.date: flight.features[index].to_numpy(float)[rows].round(2)
            for flight in (dataset.flights if dataset else [])
            if flight.date and index in flight.features
        }
        if curves:
            return index, {date: curves[date] for date in sorted(curves)}
    dated = [image for image in images if len(image.named_dates) == 1 and shows_greenness(image)]
    index = str(greenness_index(dated[0].names)) if dated else ""
    return index, {
        image.named_dates[0]: np.round(list(map(partial(_mean_greenness, image), shapes, grids)), 2)
        for image in dated
        if greenness_index(image.names) == index
    }


def _mean_greenness(image: Image, parcel: shapely.Geometry, grid: Grid) -> float:
    return float(pd.Series(read_greenness(image, grid)[burn([parcel], grid) > 0]).mean())


def _caption(image: Image) -> str:
    dates = image.named_dates
    return wording.day(dates[0], with_year=True) if len(dates) == 1 else image.paths[0].name
