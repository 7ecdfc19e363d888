"""An orthomosaic as named bands on one grid, whatever files it came in."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np

from uavcrop.geo.crs import same_crs
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.blocks import joined
from uavcrop.io.imagery.dating import named_dates, only_date
from uavcrop.io.imagery.naming import name_bands, with_given_alpha
from uavcrop.io.imagery.scaling import Band, scaled_bands, white_of
from uavcrop.io.imagery.stated import with_alpha
from uavcrop.io.imagery.vendors import image_files
from uavcrop.io.options import ImageOptions
from uavcrop.io.paths import PathLike, as_paths
from uavcrop.io.rasters.nodata import with_gaps, with_nodata
from uavcrop.io.rasters.overview import read_preview
from uavcrop.io.rasters.raster import Raster
from uavcrop.runtime.errors import require
from uavcrop.vocabulary.bands import REFLECTIVE, RGB

FALSE_COLOUR = ("nir", "red", "green")


@dataclass(frozen=True)
class Image:
    """Reads as reflectance where the scale is known, and otherwise as stored."""

    bands: dict[str, Band]
    """The visible and infrared bands by name, in the files' order."""
    grid: Grid
    """Where the pixels of the first band lie."""
    is_picture: bool
    """8-bit colour: brightness, which cannot be compared with reflectance."""
    given_crs: str | None = None
    """The CRS that the user gave, if any."""
    thermal: Raster | None = None
    """The thermal band, if a file has one among the others, as an Altum's mosaic does."""
    named_dates: tuple[datetime.date, ...] = field(default=(), compare=False)
    """The dates in the names of its files and folders."""

    @property
    def names(self) -> tuple[str, ...]:
        """Its bands, in order of wavelength."""
        return tuple(name for name in REFLECTIVE if name in self.bands)

    @property
    def paths(self) -> list[Path]:
        """Every file that its bands come from."""
        paths = [path for band in self.bands.values() for path in band.raster.paths]
        return list(dict.fromkeys(paths))

    @property
    def colours(self) -> tuple[str, ...]:
        """Three bands to show: true colour, or false colour when there is no blue."""
        for choice in (RGB, FALSE_COLOUR):
            if set(choice) <= set(self.bands):
                return choice
        return (self.names * 3)[:3]

    @property
    def mapping(self) -> str:
        """Which band was taken for which, for the user to check."""
        rasters = {name: band.raster for name, band in self.bands.items()}
        if len({raster.path for raster in rasters.values()}) == 1:
            sources = {name: f"band {raster.indexes[0]}" for name, raster in rasters.items()}
        else:
            sources = {name: raster.path.name for name, raster in rasters.items()}
        return ", ".join(f"{name} = {source}" for name, source in sources.items())

    def __str__(self) -> str:
        return str(self.paths[0] if len(self.paths) == 1 else self.paths[0].parent)

    def read(self, grid: Grid, names: Sequence[str]) -> np.ndarray:
        """float32 (bands, rows, cols), NaN where there is no data.

        Args:
            grid: The grid on to which the pixels are averaged or interpolated.
            names: The bands to read, in order.
        """
        return self._read(Raster.read, grid, names)

    def preview(self, grid: Grid, names: Sequence[str]) -> np.ndarray:
        """Like `read`, for a coarse picture. All previews together decode a large image once.

        Args:
            grid: A grid over much of the image.
            names: The bands to read, in order.
        """
        return self._read(read_preview, grid, names)

    def _read(
        self, read: Callable[[Raster, Grid], np.ndarray], grid: Grid, names: Sequence[str]
    ) -> np.ndarray:
        bands = [self.bands[name] for name in names]
        parts = []
        for _, of_one_file in groupby(bands, key=lambda band: band.raster.path):
            rasters = [band.raster for band in of_one_file]
            indexes = [raster.indexes[0] for raster in rasters]
            parts.append(read(rasters[0].bands(*indexes), grid))
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        for layer, band in zip(values, bands, strict=True):
            if band.gain not in (None, 1):
                layer *= np.float32(band.gain)
            if band.offset:
                layer += np.float32(band.offset)
        return values

    def flight_date(self) -> datetime.date | None:
        """The date that the names of its files and folders agree on, or None if they have none."""
        return only_date(self.named_dates, self)

    def crs_for(self, path: Path) -> str | None:
        """The CRS in which to open another raster at `path`, if not the one that it states."""
        if not self.given_crs:
            return None
        # An export that gives the image a wrong CRS gives its other rasters the same.
        wrong = Raster.open(self.paths[0], georeferenced=False).grid.crs
        stated = Raster.open(path, georeferenced=False).grid.crs
        return self.given_crs if stated is None or (wrong and same_crs(stated, wrong)) else None

    def thermal_band_in(self, path: Path) -> int | None:
        """The number, from 1, of its thermal band, if that is in the file at `path`."""
        if self.thermal and self.thermal.path.resolve() == path.resolve():
            return self.thermal.indexes[0]
        return None

    def moved(self, dx: float, dy: float) -> Image:
        """The same pixels, `dx` further east and `dy` further north, in the CRS's units."""
        bands = {}
        for name, band in self.bands.items():
            raster = replace(band.raster, grid=band.raster.grid.moved(dx, dy))
            bands[name] = replace(band, raster=raster)
        return replace(self, bands=bands, grid=self.grid.moved(dx, dy))

    def require_bands(self, names: Sequence[str], purpose: str) -> None:
        """Refuse an image that lacks any of the `names` which some `purpose` needs."""
        missing = [name for name in names if name not in self.bands]
        require(
            not missing,
            f"{purpose} needs {' and '.join(missing)}, but {self} has {', '.join(self.bands)}. "
            "Check --bands.",
        )

    def require_scale(self, *, plausible: bool = True) -> None:
        """Refuse numbers that are not known to be reflectance, or with `plausible` cannot be."""
        for name in self.names:
            self.bands[name].require_gain(name)
        if plausible:
            for name in self.names:
                self.bands[name].require_plausible(name)


ImageSource = Image | PathLike | Sequence[PathLike]


def open_image(
    source: ImageSource,
    *,
    bands: str | Sequence[str] | None = ImageOptions.bands,
    scale: float | None = ImageOptions.scale,
    sensor: str | None = ImageOptions.sensor,
    crs: str | None = ImageOptions.crs,
    nodata: float | Literal["none"] | None = ImageOptions.nodata,
    georeferenced: bool = True,
) -> Image:
    """Open an orthomosaic. No pixel is kept in memory.

    Args:
        source: One file, one file per band, the blocks of a mosaic, or an export folder. A file
            may be an `https://` or `s3://` address. An image that is open is returned as it is.
        bands: The bands' names in the files' order, or by number as in `red=3,nir=4`.
        scale: The stored value that stands for a reflectance of 1.
        sensor: The camera, for bands that have no names.
        crs: A coordinate system that overrules the files'.
        nodata: The stored value that marks gaps, or `none` to look for no collar.
        georeferenced: Whether to refuse an image that does not say where it lies.
    """
    if isinstance(source, Image):
        return source
    options = ImageOptions(bands, sensor, scale, crs, nodata)  # type: ignore[arg-type]
    given = as_paths(source)
    files = image_files(given)
    rasters = open_rasters(files, options, georeferenced=georeferenced)
    names = name_bands(rasters, options.bands, options.sensor, ordered=files == given)
    named = _by_name(rasters, names)
    reflective = {name: raster for name, raster in named.items() if name in REFLECTIVE}
    require(reflective, f"{files[0]} has no visible or infrared band. Check --bands.")
    white = white_of(reflective, options.scale)
    return Image(
        scaled_bands(reflective, options.scale or white),
        next(iter(reflective.values())).grid,
        white is not None,
        options.crs,
        named.get("thermal"),
        named_dates(given, files),
    )


def open_rasters(
    files: Sequence[Path], options: ImageOptions, *, georeferenced: bool = True
) -> list[Raster]:
    """An image's files with their gaps found and their blocks joined, but no band named yet.

    Args:
        files: The files, in the user's order.
        options: How to read them.
        georeferenced: Whether to refuse a file that does not say where it lies.
    """
    opened = [Raster.open(file, options.crs, georeferenced=georeferenced) for file in files]
    rasters = [with_alpha(raster) for raster in joined(opened)]
    for raster in rasters[1:]:
        raster.require_overlap(rasters[0].grid, rasters[0].path)
    if len(rasters) == 1 and options.bands:
        rasters = [with_given_alpha(rasters[0], options.bands)]
    if options.nodata == "none":
        return rasters
    if options.nodata is not None:
        return [with_nodata(raster, options.nodata) for raster in rasters]
    return [with_gaps(raster, "imagery") for raster in rasters]


def _by_name(rasters: list[Raster], names: list[str]) -> dict[str, Raster]:
    """Single bands. One that the user calls alpha marks the gaps of the others in its file."""
    singles = [raster.bands(index) for raster in rasters for index in raster.indexes]
    named = dict(zip(names, singles, strict=True))
    alpha = named.get("alpha")
    for name, raster in named.items():
        if alpha and raster.path == alpha.path:
            named[name] = replace(raster, alpha=alpha.indexes[0])
    return named
