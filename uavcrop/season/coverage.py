"""Which land each flight saw, and so which flight the others are aligned to."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components

from uavcrop.geo.grid import require_one_site
from uavcrop.io.imagery.footprint import footprint
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.picture import preview_grid
from uavcrop.vocabulary.indices import BANDS_OF, vegetation_index

PREVIEW_SIDE_PX = 256  # plenty for a mean over the whole site
WHOLE_SHARE = 0.95  # flights of one plan differ by their ragged rims
FURTHEST_PART_M = 500  # a flight that is further from all others has a wrong CRS or file
LEAST_OVERLAP = 0.1  # of a flight: a narrower strip is too little to match on


@dataclass(frozen=True)
class Coverage:
    """The flights' footprints, in one CRS of metres."""

    images: Mapping[datetime.date, Image]
    footprints: dict[datetime.date, shapely.Geometry]

    @classmethod
    def of(cls, images: Mapping[datetime.date, Image]) -> Coverage:
        """Refuses any of the `images` that lies far from the rest."""
        flights = list(images.values())
        crs = flights[0].grid.metric_crs
        frames = np.array([shapely.box(*image.grid.bounds_in(crs)) for image in flights])
        if len(flights) == 1:
            return cls(images, dict(zip(images, frames, strict=True)))
        is_near = shapely.dwithin(frames[:, None], frames, FURTHEST_PART_M)
        _, sites = connected_components(is_near)
        for image, site in zip(flights, sites, strict=True):
            require_one_site(site == sites[0], image, flights[0])
        seen = {date: footprint(image).to_crs(crs).union_all() for date, image in images.items()}
        return cls(images, seen)

    def reference(self) -> datetime.date:
        """The greenest of the flights that see most land."""
        widest = max(land.area for land in self.footprints.values())
        wide = [date for date, land in self.footprints.items() if land.area >= WHOLE_SHARE * widest]
        if len(wide) == 1:
            return wide[0]
        return max(wide, key=lambda date: _greenness(self.images[date]))

    def patches(self, reference: datetime.date) -> list[datetime.date]:
        """The flights, nearest in time first, that add land to that of the `reference`."""
        whole = shapely.union_all(list(self.footprints.values())).area
        seen = self.footprints[reference]
        dates = []
        for date in sorted(self.footprints, key=lambda date: abs(date - reference)):
            widened = seen.union(self.footprints[date])
            if widened.area - seen.area > (1 - WHOLE_SHARE) / 2 * whole:
                dates.append(date)
                seen = widened
        return dates

    def anchors(self, reference: datetime.date) -> dict[datetime.date, datetime.date | None]:
        """For each flight, one before it in the result to match it to, or None if it meets none.

        That is the `reference` wherever the two share enough land.
        """
        anchors: dict[datetime.date, datetime.date | None] = {reference: None}
        while waiting := [date for date in self.footprints if date not in anchors]:
            pairs = product(anchors, waiting)
            met = (pair for pair in pairs if self._overlap(*pair) >= LEAST_OVERLAP)
            anchor, date = next(met, (None, waiting[0]))
            anchors[date] = anchor
        return anchors

    def _overlap(self, first: datetime.date, second: datetime.date) -> float:
        lands = self.footprints[first], self.footprints[second]
        return float(shapely.intersection(*lands).area / max(min(shapely.area(lands)), 1))


def _greenness(image: Image) -> float:
    index = "ndvi" if "nir" in image.names else "ngrdi"
    image.require_bands(BANDS_OF[index], "Choosing the greenest date (or name one in [parcels])")
    names = BANDS_OF[index]
    values = np.maximum(image.read(preview_grid(image, PREVIEW_SIDE_PX), names), 0)
    return float(np.nanmean(vegetation_index(index, dict(zip(names, values, strict=True)))))
