"""What every section of the report needs to know of the parcels."""

from __future__ import annotations

import datetime
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import counted_areas
from uavcrop.crops.findings import Findings
from uavcrop.drawing import wording
from uavcrop.drawing.options import AreaUnit, StyleOptions
from uavcrop.geo.crs import WGS84
from uavcrop.geo.polygons import M2_PER_HECTARE
from uavcrop.products.report.frame import Frame
from uavcrop.products.report.palette import Paint, palette
from uavcrop.vocabulary.text import as_text


@dataclass(frozen=True)
class Site:
    """The season's parcels. Every array has a value for each, in their order."""

    parcels: pd.DataFrame
    """The season's map, or before sampling the parcels with their `kind`."""
    dates: list[datetime.date]
    """Of the flights."""
    ids: list[str]
    """Each `parcel_id`, or else the row's number from 1."""
    classes: np.ndarray
    """Each sequence of crops, or before sampling each kind."""
    amounts: np.ndarray
    """The area that each adds to its crop, in the `unit`, or 1 if the parcels have no areas."""
    has_areas: bool
    """Whether amounts are areas."""
    unit: AreaUnit
    has_crops: bool
    """False before anyone has sampled."""
    paints: dict[str, Paint]
    """By the name of a crop, sequence or kind."""
    frame: Frame | None
    """None if the parcels do not say where they lie."""
    no_crop: Collection[str]
    """The user's own classes that are not sown."""

    @classmethod
    def of(cls, findings: Findings, style: StyleOptions) -> Site:
        """The site that the `findings` are about, shown in a `style`."""
        structure = findings.structure
        if structure:
            parcels = structure.parcels
            classes = parcels["sequence"].to_numpy(object)
            names = {*parcels["crop"], *structure.areas["crop"], *structure.areas_by_date["crop"]}
        else:
            assert findings.kinds is not None
            parcels = findings.kinds
            classes = parcels["kind"].to_numpy(object)
            names = set(classes)
        if findings.comparison:
            samples = findings.comparison.validation.samples
            names |= {*samples["crop"], *samples["mapped"]}
        counted_m2 = structure.counted.m2 if structure else counted_areas(parcels)
        hectares = np.nan_to_num(counted_m2) / M2_PER_HECTARE
        has_areas = bool(hectares.any())
        row_numbers = pd.Series(range(1, len(parcels) + 1))
        return cls(
            parcels=parcels,
            dates=findings.dates,
            ids=list(as_text(parcels.get("parcel_id", row_numbers))),
            classes=classes,
            unit=style.area_unit,
            amounts=hectares * style.area_unit.per_hectare if has_areas else np.ones(len(parcels)),
            has_areas=has_areas,
            has_crops=structure is not None,
            paints=palette(names | set(findings.legend), classes, findings.legend, style.chosen),
            frame=Frame.around(parcels),
            no_crop=structure.no_crop if structure else (),
        )

    @property
    def total(self) -> float:
        """The amount of all parcels together."""
        return float(self.amounts.sum())

    @cached_property
    def positions(self) -> list[str]:
        """A place inside each parcel, to about a metre. The site must have a frame."""
        points = self.parcels.geometry.make_valid().representative_point()
        if points.crs.is_engineering:
            return [f"{point.x:.1f}, {point.y:.1f}" if point else "" for point in points]
        return [f"{point.y:.5f}, {point.x:.5f}" if point else "" for point in points.to_crs(WGS84)]

    @property
    def position_name(self) -> str:
        """What those are."""
        return "x, y" if self.parcels.crs.is_engineering else "Latitude, longitude"

    def totals(self, classes: np.ndarray) -> pd.Series:
        """The amount of each of the parcels' `classes`, largest first."""
        sums = pd.Series(self.amounts).groupby(classes).sum()
        return sums.sort_values(ascending=False, kind="stable")

    def figure(self, amount: float) -> str:
        """An `amount` with no unit, to as many decimals as suit the site."""
        return wording.rounded(amount, wording.decimals_for(self.total) if self.has_areas else 0)

    def amount(self, amount: float) -> str:
        """An `amount` with its unit."""
        if not self.has_areas:
            return wording.counted(amount, "parcel")
        return f"{self.figure(amount)}\N{NO-BREAK SPACE}{self.unit.symbol}"

    def day(self, date: datetime.date) -> str:
        """A `date`, with its year only if the flights span more than one."""
        return wording.day(date, with_year=self.dates[0].year != self.dates[-1].year)
