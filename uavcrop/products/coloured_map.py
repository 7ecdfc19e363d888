"""Parcels with all that an output shows of them: their classes, colours and areas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import area_table, counted_areas
from uavcrop.accuracy.edited_map import EditedMap
from uavcrop.accuracy.sequences import with_sown_areas
from uavcrop.drawing.colours import NEUTRALS, crop_colours
from uavcrop.drawing.options import AreaUnit, StyleOptions
from uavcrop.drawing.scale import NO_VALUE, Scale
from uavcrop.io.tables.layers import RECORD_KEY
from uavcrop.runtime.errors import require
from uavcrop.vocabulary.classes import UNKNOWN
from uavcrop.vocabulary.features import unit_of
from uavcrop.vocabulary.text import as_text

MOST_CODES = 12  # a column of so few whole numbers, such as blocks, gets a colour for each


@dataclass(frozen=True)
class ColouredMap:
    """A map, ready to be written in any format."""

    parcels: gpd.GeoDataFrame
    """The parcels with their attributes, in one spelling of each crop."""
    classes: np.ndarray | None
    """Each parcel's entry in the legend, such as its crop. None if nothing colours the parcels."""
    areas: pd.DataFrame | None
    """A row for each class. A season's map also has `sown_parcels`, `sown_ha` and `sown_mu`."""
    colours: dict[str, str]
    """The colour of each class of the season, on this map or not."""
    legend: list[str]
    """The classes that were sampled in the season, if the map's record lists them."""
    unit: AreaUnit
    """That in which a legend shows areas."""
    column: str = "crop"
    """What the parcels are coloured by."""
    scale: Scale | None = None
    """The steps of that column, if it is measured."""

    @classmethod
    def of(cls, parcels: gpd.GeoDataFrame, record: Mapping[str, Any] | None = None) -> ColouredMap:
        """Colour some `parcels` by crop, in the style of a `record` or else of their own."""
        record = record or parcels.attrs.get(RECORD_KEY, {})
        style = StyleOptions.from_record(record)
        if "crop" not in parcels:
            return cls(parcels, None, None, {}, [], style.area_unit)
        edited = EditedMap.of(parcels, record.get("no_crop", ()))
        areas = edited.last_areas()
        if edited.sequences:
            areas = with_sown_areas(areas, edited.sown_areas())
        if style.units == "acres":
            for name in areas.filter(regex="_ha$"):
                areas[name.replace("_ha", "_acres")] = areas[name] * style.area_unit.per_hectare
        colours = crop_colours(areas["crop"], edited.legend, style.chosen)
        return cls(edited.tidied(), edited.crops, areas, colours, edited.legend, style.area_unit)

    @classmethod
    def by(cls, column: str, parcels: gpd.GeoDataFrame, style: StyleOptions) -> ColouredMap:
        """Colour some `parcels` by any other `column`, in a `style`."""
        cells = parcels[column]
        require(not is_blank(cells).all(), f"No parcel has a value in {column}.")
        is_code = pd.api.types.is_any_real_numeric_dtype(cells) and not (cells % 1).any()
        is_name = not pd.api.types.is_any_real_numeric_dtype(cells)
        scale = None
        if is_name or (is_code and cells.nunique() <= MOST_CODES):
            classes = np.where(is_blank(cells), NO_VALUE, np.array(as_text(cells), object))
            colours = crop_colours(set(classes) - {NO_VALUE}, (), style.chosen)
            if pd.to_numeric(pd.Series(list(colours)), errors="coerce").notna().all():
                colours = {name: colours[name] for name in sorted(colours, key=float)}
        else:
            values = cells.to_numpy(float, na_value=np.nan)
            scale = Scale.of(values, unit_of(column))
            classes = scale.classes(values)
            colours = dict(reversed(scale.colours.items()))
        if NO_VALUE in classes:
            colours[NO_VALUE] = NEUTRALS[UNKNOWN]
        areas = area_table(classes, counted_areas(parcels)).set_index("crop")
        areas = areas.reindex(list(colours), fill_value=0).assign(is_crop=True).reset_index()
        return cls(parcels, classes, areas, colours, [], style.area_unit, column, scale)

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
