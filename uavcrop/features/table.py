"""From the tiles' sums to a table with a row per parcel."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.features.seen import HEIGHT_SEEN, SEEN
from uavcrop.features.sums import MEAN_POWERS, SKEW_POWERS
from uavcrop.features.tiles import TileResult
from uavcrop.features.zones import Tile
from uavcrop.io.tables.parcels import set_aside
from uavcrop.vocabulary.features import is_feature
from uavcrop.vocabulary.indices import OWN_PREFIX

DARKEST = 0.005  # the least mean that grain is divided by, as for red in a ratio index
FLAT_VARIANCE = 1e-10  # of the squared mean: below this, a variance is only the sums' rounding
GRAIN_NAME = re.compile(r"(\w+)_grain\d")

Totals = dict[str, np.ndarray]


class ParcelTotals:
    """For each layer and parcel, the sums of the powers of its pixels."""

    def __init__(self, parcel_count: int) -> None:
        """Start at 0 for a table of `parcel_count` parcels."""
        self._means: Totals = defaultdict(lambda: np.zeros((parcel_count, MEAN_POWERS)))
        self._moments: Totals = defaultdict(lambda: np.zeros((parcel_count, SKEW_POWERS)))

    def add(self, tile: Tile, result: TileResult) -> None:
        """Add the `result` of one `tile`."""
        for name, sums in result.means.items():
            self._means[name][tile.parcels] += sums
        for name, sums in result.moments.items():
            self._moments[name][tile.parcels] += sums

    def features(self, names: Sequence[str]) -> pd.DataFrame:
        """A column for each of `names`, NaN where a parcel has no data.

        They are float32, which also hides the last digits that the order of summing changes.
        """
        return pd.DataFrame({name: self._feature(name).astype(np.float32) for name in names})

    def seen_shares(self) -> np.ndarray:
        """Of each parcel's pixels, the share that is no gap."""
        return np.asarray(np.nan_to_num(self._mean(SEEN)))

    def lacks_height(self) -> np.ndarray:
        """For each parcel, whether most of what the image shows of it has no height.

        A field whose ground is unknown keeps heights along its rim, which are not the field's.
        """
        return np.asarray(self._mean(HEIGHT_SEEN) < self._mean(SEEN) / 2)

    def has_pixels(self, bands: Sequence[str]) -> np.ndarray:
        """For each parcel, whether any of these `bands` has a value in it."""
        return np.asarray(np.any([self._moments[band][:, 0] > 0 for band in bands], axis=0))

    def _feature(self, name: str) -> np.ndarray:
        if name.startswith(OWN_PREFIX):  # whatever it ends on
            return self._mean(name)
        if name.endswith("_sd"):
            return self._spread(name.removesuffix("_sd"))
        if name.endswith("_skew"):
            return self._skew(name.removesuffix("_skew"))
        if name.startswith("extra_"):
            return self._moment(name.removesuffix("_mean"), 1)
        grain = GRAIN_NAME.fullmatch(name)
        if grain:  # relative to the band's mean, so that the light does not matter
            brightness = self._moment(grain[1], 1).astype(np.float32)
            return np.asarray(self._mean(name) / np.maximum(brightness, DARKEST))
        return self._mean(name)

    def _mean(self, layer: str) -> np.ndarray:
        counts, sums = self._means[layer].T
        with np.errstate(invalid="ignore"):
            return np.asarray(sums / counts)

    def _moment(self, layer: str, power: int) -> np.ndarray:
        sums = self._moments[layer]
        with np.errstate(invalid="ignore"):
            return np.asarray(sums[:, power] / sums[:, 0])

    def _spread(self, layer: str) -> np.ndarray:
        squared_mean = self._moment(layer, 1) ** 2
        variance = self._moment(layer, 2) - squared_mean
        return np.asarray(np.sqrt(np.where(variance < FLAT_VARIANCE * squared_mean, 0, variance)))

    def _skew(self, layer: str) -> np.ndarray:
        """0 in a flat parcel."""
        mean = self._moment(layer, 1)
        spread = self._spread(layer)
        third_central = self._moment(layer, 3) - 3 * mean * spread**2 - mean**3
        return np.asarray(third_central / np.where(spread == 0, np.inf, spread**3))


def feature_table(
    parcels: gpd.GeoDataFrame,
    seen_shares: np.ndarray,
    values: pd.DataFrame,
    date: datetime.date | None,
) -> gpd.GeoDataFrame:
    """The parcels' attributes, the flight's date and the features, side by side.

    Args:
        parcels: As the user gave them. An attribute that would pass for a feature is renamed.
        seen_shares: How much of each the image shows, from 0 to 1.
        values: The features, in the same order.
        date: The flight's, if it is known.
    """
    clashing = [name for name in parcels if is_feature(str(name).lower())]
    parcels = set_aside(parcels, [*clashing, "seen_share", "flight_date"])
    attributes = parcels.drop(columns="geometry")
    attributes["seen_share"] = seen_shares.round(4)
    if date:
        attributes["flight_date"] = date.isoformat()
    return gpd.GeoDataFrame(pd.concat([attributes, values], axis=1), geometry=parcels.geometry)
