"""NDVI, temperature and height on one grid."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.greenness import read_index
from uavcrop.io.imagery.image import Image, ImageSource, open_image
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.rasters.measures import Measure, open_heights, open_thermal

MeasureSource = Measure | PathLike
"""A file of temperatures or heights, or one that is already open."""


class LayerValues(NamedTuple):
    """Arrays of one shape, with NaN in their gaps. A layer that the flight lacks is None."""

    ndvi: np.ndarray
    """From -1 to 1."""
    temperature: np.ndarray | None
    """In °C."""
    height: np.ndarray | None
    """Of the canopy, in metres."""


@dataclass(frozen=True)
class Layers:
    """The rasters of one flight that the rule reads."""

    image: Image
    """Reflectance, with a red and a near-infrared band."""
    thermal: Measure | None
    """Reads in °C."""
    chm: Measure | None
    """Reads in metres."""

    @classmethod
    def open(
        cls,
        image: ImageSource,
        thermal: MeasureSource | None,
        chm: MeasureSource | None,
        thermal_unit: str | None = None,
        z_unit: str | None = None,
    ) -> Layers:
        """Open the rasters, and check that they show one site.

        Args:
            image: The orthomosaic.
            thermal: Its temperatures.
            chm: Its canopy heights.
            thermal_unit: The unit of `thermal`, if it is a file that does not say.
            z_unit: The unit of `chm`, likewise.
        """
        image = open_image(image)
        require_ndvi(image)

        def open_temperatures(path: Path, unit: str | None, crs: str | None) -> Measure:
            return open_thermal(path, unit, crs, image.thermal_band_in(path))

        temperatures = _open_beside(image, thermal, thermal_unit, open_temperatures)
        heights = _open_beside(image, chm, z_unit, open_heights)
        return cls(image, temperatures, heights)

    @property
    def paths(self) -> list[Path]:
        """Every file that is read."""
        measures = [layer for layer in (self.thermal, self.chm) if layer]
        return [*self.image.paths, *(layer.raster.path for layer in measures)]

    def read(self, grid: Grid) -> LayerValues:
        """The layers as float32 (rows, cols).

        Args:
            grid: The grid to resample them onto.
        """
        return LayerValues(
            ndvi=read_index(self.image, grid, "ndvi"),
            temperature=self.thermal.read(grid) if self.thermal else None,
            height=self.chm.read(grid) if self.chm else None,
        )


def require_ndvi(image: Image) -> None:
    """Refuse an image that gives no NDVI.

    Args:
        image: The orthomosaic.
    """
    image.require_bands(["nir", "red"], "NDVI (for colour imagery, see vlm-segment)")
    image.require_scale()


def _open_beside(
    image: Image,
    source: MeasureSource | None,
    unit: str | None,
    open_file: Callable[[Path, str | None, str | None], Measure],
) -> Measure | None:
    if not source:
        return None
    if not isinstance(source, Measure):
        path = as_path(source)
        source = open_file(path, unit, image.crs_for(path))
    source.raster.require_overlap(image.grid, image)
    return source
