"""What the synthetic site really grows, and the ground samples that a survey would bring back."""

import datetime
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.geo.crs import WGS84
from uavcrop.geo.polygons import true_areas
from uavcrop.simulate.flights import Flight
from uavcrop.simulate.phenology import NOT_FARMED, WHEAT_UNTIL
from uavcrop.simulate.site import CORNER, SITE_CRS, Site
from uavcrop.vocabulary.classes import OTHER

SAMPLED_SHARE = 0.6
SAMPLES_PER_USE = (2, 20)
MIDDLE_TOLERANCE_M = 0.5
POSITION_ERROR_M = 1
DEGREE_DECIMALS = 8
"""About a millimetre."""


def height_column(date: datetime.date) -> str:
    """The name of the truth's column of canopy heights on a date.

    Args:
        date: The day of a flight.
    """
    return f"height_{date:%Y_%m_%d}"


def true_parcels(site: Site, flights: Sequence[Flight]) -> gpd.GeoDataFrame:
    """Every plot, with its crop in `spring` and on the last flight, and its heights in metres.

    An intercrop has the height of its taller strips. Woods and yards have none.

    Args:
        site: The site.
        flights: The season's flights, in order.
    """
    is_farmed = ~np.isin(site.uses, NOT_FARMED)
    spring = np.where(is_farmed, site.uses, OTHER)
    crop = spring
    if flights[-1].date > WHEAT_UNTIL:
        crop = np.where(spring == "wheat", "buckwheat", spring)

    shapes = gpd.GeoSeries(site.plots, crs=SITE_CRS).translate(*CORNER)
    columns = {
        "parcel_id": np.arange(len(shapes)) + 1,
        "area_m2": true_areas(shapes),
        "crop": crop,
        "spring": spring,
    }
    for flight in flights:
        heights_m = flight.scene.surfaces.plot_heights_m.astype(float).round(3)
        columns[height_column(flight.date)] = np.where(is_farmed, heights_m, np.nan)
    return gpd.GeoDataFrame(columns, geometry=shapes)


def ground_samples(site: Site, random: np.random.Generator) -> pd.DataFrame:
    """A sheet with a point near the middle of some plots of each use.

    Args:
        site: The site.
        random: The source of the choice of plots, and of the error in each position.
    """
    rows = []
    for use in dict.fromkeys(site.uses):
        plots = random.permutation(site.plots[site.uses == use])
        count = np.clip(round(SAMPLED_SHARE * len(plots)), *SAMPLES_PER_USE)
        for plot in plots[:count]:
            radius = shapely.maximum_inscribed_circle(plot, MIDDLE_TOLERANCE_M)
            middle = shapely.get_coordinates(radius)[0]
            error = random.uniform(-POSITION_ERROR_M, POSITION_ERROR_M, 2)
            x, y = middle + error + CORNER
            rows += [{"x": x, "y": y, **sighting} for sighting in _sightings(use)]

    table = pd.DataFrame(rows, columns=["x", "y", "crop", "from", "to"])
    points = gpd.GeoSeries.from_xy(table.pop("x"), table.pop("y"), crs=SITE_CRS).to_crs(WGS84)
    table.insert(0, "longitude", points.x.round(DEGREE_DECIMALS))
    table.insert(1, "latitude", points.y.round(DEGREE_DECIMALS))
    return table


def _sightings(use: str) -> list[dict[str, object]]:
    """What the surveyor writes down for one plot. Wheat's is visited again after the harvest."""
    if use == "wheat":
        day_after = WHEAT_UNTIL + datetime.timedelta(days=1)
        return [{"crop": "wheat", "to": WHEAT_UNTIL}, {"crop": "buckwheat", "from": day_after}]
    return [{"crop": OTHER if use in NOT_FARMED else use}]
