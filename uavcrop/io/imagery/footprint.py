"""The land that a flight saw, and one image of several flights that each saw a part."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from rasterio import features

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.io.imagery.picture import preview_grid
from uavcrop.io.rasters.raster import Raster

SPECK_PX = 64  # of a preview: a smaller gap is a shadow or a glint


def footprint(image: Image) -> gpd.GeoSeries:
    """The polygons in which an `image` has data, to about a thousandth of its side."""
    grid = preview_grid(image)
    is_seen = np.isfinite(image.preview(grid, image.colours)[0]).astype(np.uint8)
    if is_seen.size > SPECK_PX:
        is_seen = features.sieve(is_seen, SPECK_PX)
    traced = features.shapes(is_seen, is_seen > 0, transform=grid.transform)
    return gpd.GeoSeries([shapely.geometry.shape(shape) for shape, _ in traced], crs=grid.crs)


@dataclass(frozen=True)
class Patchwork(Image):
    """An image whose gaps show other flights. It serves to outline parcels, and not to measure."""

    patches: tuple[Image, ...] = ()
    """The first that has data in a gap fills it."""

    @classmethod
    def of(cls, image: Image, others: Sequence[Image]) -> Image:
        """The `image`, widened to those of the `others` that have its bands."""
        patches = tuple(other for other in others if set(image.bands) <= set(other.bands))
        if not patches:
            return image
        metric = image.grid.metric_crs
        edges = np.array([each.grid.bounds_in(metric) for each in (image, *patches)])
        west, south = edges[:, :2].min(axis=0)
        east, north = edges[:, 2:].max(axis=0)
        grid = Grid.covering(metric, (west, south, east, north), image.grid.pixel_m)
        own = {field.name: getattr(image, field.name) for field in fields(Image)}
        return replace(cls(**own, patches=patches), grid=grid)

    @property
    def paths(self) -> list[Path]:
        """Every file of every flight."""
        return [*super().paths, *(path for patch in self.patches for path in patch.paths)]

    def _read(
        self, read: Callable[[Raster, Grid], np.ndarray], grid: Grid, names: Sequence[str]
    ) -> np.ndarray:
        values = super()._read(read, grid, names)
        for patch in self.patches:
            is_gap = np.isnan(values).any(axis=0)
            if is_gap.any() and patch.grid.overlaps(grid):
                values[:, is_gap] = patch._read(read, grid, names)[:, is_gap]
        return values
