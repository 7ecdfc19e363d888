"""Whether the tables of a series are of the same parcels, measured in the same way."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.geo.crs import same_crs
from uavcrop.geo.polygons import only_polygons
from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.schema import FeatureSettings, require_same_settings
from uavcrop.io.tables.shapes import is_on_earth
from uavcrop.runtime.errors import require
from uavcrop.trials.series.flights import Flight

LEAST_SHARED = 0.5
"""Of the ids in the smaller table, and of a parcel's ground: more can be shared with only one."""
AREA_TOLERANCE = 0.1  # without outlines: a judgement, which allows for a grid that was laid anew


def require_same_parcels(flights: list[Flight], *, trust_ids: bool) -> None:
    """Refuse tables of different parcels. One that merely lacks some parcels is accepted.

    Args:
        flights: All the dates.
        trust_ids: Whether an id means the same parcel whatever its outline is.
    """
    fullest = max(flights, key=lambda flight: len(flight.rows))
    outlined = [flight for flight in flights if flight.outlines is not None]
    best_outlined = max(outlined, key=lambda flight: len(flight.rows), default=fullest)
    for flight in flights:
        unknown = flight.rows.index.difference(fullest.rows.index, sort=False)
        require(
            len(unknown) < LEAST_SHARED * len(flight.rows),
            f"{flight.path} and {fullest.path} hold different parcels: only the first has "
            f"{listed(unknown)}. Make every table with the same --parcels.",
        )
        if trust_ids:
            continue
        other = fullest if flight.outlines is None else best_outlined
        differing = _differing(flight, other)
        require(
            differing.empty,
            f"{flight.path} and {other.path} hold different parcels: {listed(differing)} do not "
            "have the same outline in both. Make every table with the same --parcels. If you "
            "moved the plots to fit each flight, give --allow-mismatch.",
        )


def compare_settings(flights: list[Flight], *, allow_mismatch: bool) -> list[str]:
    """Refuse indices that mean different things, and return a note on any other difference.

    Args:
        flights: All the dates.
        allow_mismatch: Whether a note is enough for the indices too.
    """
    known = [(flight.path, flight.settings) for flight in flights if flight.settings]
    if not known:
        return []
    first_path, first = known[0]
    if not allow_mismatch:
        require_same_settings((path, _with_texture_of(first, own)) for path, own in known)
    for path, settings in known:
        differences = first.differences(settings)
        if differences:
            return [
                f"{first_path.name} and {path.name} were measured differently ({differences[0]}), "
                "so the features which that affects cannot be compared between the dates."
            ]
    return []


def _with_texture_of(model: FeatureSettings, settings: FeatureSettings) -> FeatureSettings:
    """Flights at different heights differ in texture, which few who follow plots have a use for."""
    return replace(
        model, values=settings.values, plants_only=settings.plants_only, indices=settings.indices
    )


def _differing(flight: Flight, other: Flight) -> pd.Index:
    """The ids that stand for different ground in the two."""
    shared = flight.rows.index.intersection(other.rows.index)
    if flight.outlines is not None and other.outlines is not None:
        return shared[~_share_ground(flight.outlines[shared], other.outlines[shared])]
    if "area_m2" not in flight.rows or "area_m2" not in other.rows:
        return shared[:0]
    own_m2 = pd.to_numeric(flight.rows["area_m2"][shared], errors="coerce")
    other_m2 = pd.to_numeric(other.rows["area_m2"][shared], errors="coerce")
    return shared[(own_m2 - other_m2).abs() > AREA_TOLERANCE * other_m2]


def _share_ground(own: gpd.GeoSeries, other: gpd.GeoSeries) -> np.ndarray:
    if not same_crs(own.crs, other.crs) and is_on_earth(own) and is_on_earth(other):
        own = own.to_crs(other.crs)
    firsts = own.to_numpy()
    seconds = other.to_numpy()
    is_same = shapely.equals_exact(firsts, seconds) | own.isna() | other.isna()
    is_same = np.array(is_same)

    firsts = only_polygons(firsts[~is_same])
    seconds = only_polygons(seconds[~is_same])
    common = shapely.area(shapely.intersection(firsts, seconds))
    larger = np.maximum(shapely.area(firsts), shapely.area(seconds))
    is_same[~is_same] = common >= LEAST_SHARED * larger
    return is_same
