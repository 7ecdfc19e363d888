"""Parcels with all that an output shows of them: their classes, colours and areas."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.edited_map import EditedMap
from uavcrop.accuracy.sequences import with_sown_areas
from uavcrop.drawing.colours import crop_colours


@dataclass(frozen=True)
class ColouredMap:
    """A map, ready to be written in any format."""

    parcels: gpd.GeoDataFrame
    """The parcels with their attributes, in one spelling of each crop."""
    classes: np.ndarray | None
    """Each parcel's `crop` as text, and `unknown` for a blank. None if there is no such column."""
    areas: pd.DataFrame | None
    """A row for each class. A season's map also has `sown_parcels`, `sown_ha` and `sown_mu`."""
    colours: dict[str, str]
    """The colour of each class of the season, on this map or not."""
    legend: list[str]
    """The classes that were sampled in the season, if the map's record lists them."""

    @classmethod
    def of(cls, parcels: gpd.GeoDataFrame, no_crop: Collection[str] = ()) -> ColouredMap:
        """Colour and measure some `parcels`, from `read_parcels`. `no_crop` is not sown area."""
        if "crop" not in parcels:
            return cls(parcels, None, None, {}, [])
        edited = EditedMap.of(parcels, no_crop)
        areas = edited.last_areas()
        if edited.sequences:
            areas = with_sown_areas(areas, edited.sown_areas())
        colours = crop_colours(areas["crop"], edited.legend)
        return cls(edited.tidied(), edited.crops, areas, colours, edited.legend)

    @property
    def is_season(self) -> bool:
        """Whether it shows each parcel's last crop, and knows the earlier ones."""
        return self.areas is not None and "sown_ha" in self.areas

    @property
    def shown(self) -> dict[str, str]:
        """The colour of each class that some parcel has."""
        present = set() if self.classes is None else set(self.classes)
        return {crop: colour for crop, colour in self.colours.items() if crop in present}

    @property
    def painting_order(self) -> np.ndarray:
        """The rows, largest first, so that a plot shows on top of the field around it."""
        return np.argsort(-self.parcels["area_m2"].to_numpy(), kind="stable")


def is_blank(values: pd.Series) -> pd.Series:
    """Which of the `values` are missing, or are text with nothing but spaces."""
    return values.isna() | (values.astype(str).str.strip() == "")
