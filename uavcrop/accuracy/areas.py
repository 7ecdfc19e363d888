"""The area of each crop on a map. Each piece of land counts once, and only if it was seen."""

from collections.abc import Collection
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.accuracy.land import own_land
from uavcrop.geo.polygons import M2_PER_HECTARE, only_polygons
from uavcrop.io.tables.schema import MU_PER_HECTARE
from uavcrop.vocabulary.classes import UNKNOWN
from uavcrop.vocabulary.uses import is_crop

NOTED_SHARE = 0.001  # of the map: less would not show in the hectares as they are printed


@dataclass(frozen=True)
class CropAreas:
    """A map's hectares."""

    table: pd.DataFrame
    """A row per class, crops first and largest first. It is empty if the parcels have no area."""
    notes: list[str]
    """Why the hectares add up to less than the parcels do."""
    m2: np.ndarray
    """The `counted_areas` of the parcels."""


def crop_areas(parcels: pd.DataFrame, no_crop: Collection[str] = ()) -> CropAreas:
    """The areas of `parcels` with a `crop`, an `area_m2`, and perhaps a `seen_share`."""
    if "area_m2" not in parcels:
        return CropAreas(pd.DataFrame(columns=["crop"]), [], counted_areas(parcels))
    whole_m2 = parcels["area_m2"].to_numpy(float)
    own_m2 = whole_m2 * _own_shares(parcels)
    counted_m2 = own_m2 * seen_shares(parcels)
    losses = {
        "lie in more than one parcel, and count once, for the smaller": whole_m2 - own_m2,
        "of the parcels lie outside the imagery, and are not counted": own_m2 - counted_m2,
    }
    notes = [
        f"{np.nansum(lost_m2) / M2_PER_HECTARE:.3g} ha {reason}."
        for reason, lost_m2 in losses.items()
        if np.nansum(lost_m2) > NOTED_SHARE * np.nansum(whole_m2)
    ]
    return CropAreas(area_table(parcels["crop"].to_numpy(), counted_m2, no_crop), notes, counted_m2)


def counted_areas(parcels: pd.DataFrame) -> np.ndarray:
    """The square metres that each parcel adds to its crop; NaN if parcels have no area."""
    if "area_m2" not in parcels:
        return np.full(len(parcels), np.nan)
    return np.asarray(parcels["area_m2"] * _own_shares(parcels) * seen_shares(parcels), float)


def area_table(
    crops: np.ndarray, counted_m2: np.ndarray, no_crop: Collection[str] = ()
) -> pd.DataFrame:
    """Sums by class. `is_crop` is False for what is not sown, which includes those in `no_crop`."""
    names = pd.Series(crops, dtype=object).fillna(UNKNOWN).astype(str)
    by_crop = pd.Series(counted_m2 / M2_PER_HECTARE).groupby(names)
    table = pd.DataFrame({"parcels": by_crop.size(), "area_ha": by_crop.sum(min_count=1)})
    table["area_mu"] = table["area_ha"] * MU_PER_HECTARE
    table["is_crop"] = is_crop(table.index, no_crop)
    table = table.rename_axis("crop").sort_values(["is_crop", "area_ha"], ascending=False)
    return table.reset_index()


def seen_shares(parcels: pd.DataFrame) -> np.ndarray:
    """The part of each of the `parcels` that a flight saw. It is 1 if the map does not say."""
    if "seen_share" not in parcels:
        return np.ones(len(parcels))
    return np.asarray(pd.to_numeric(parcels["seen_share"], errors="coerce").fillna(1).clip(0, 1))


def _own_shares(parcels: pd.DataFrame) -> np.ndarray:
    """The part of each parcel that no smaller one covers, such as a plot within a field."""
    shares = np.ones(len(parcels))
    if not isinstance(parcels, gpd.GeoDataFrame) or parcels.crs is None:
        return shares
    land = own_land(parcels)
    whole_m2 = shapely.area(only_polygons(parcels.geometry.to_crs(land.crs).to_numpy()))
    return np.asarray(np.divide(land.area.to_numpy(), whole_m2, out=shares, where=whole_m2 > 0))
