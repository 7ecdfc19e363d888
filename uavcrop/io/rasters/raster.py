"""Read bands of a raster file onto any grid, with NaN where there is no data."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from uavcrop.geo.crs import horizontal, parse_crs
from uavcrop.geo.grid import Grid, Window, require_one_site
from uavcrop.io.paths import is_remote
from uavcrop.io.rasters.collar import Collar
from uavcrop.io.rasters.datasets import dataset, read_stored
from uavcrop.io.rasters.resampling import READ_SIDE, resample
from uavcrop.io.rasters.vrt import Mosaic
from uavcrop.io.remote import fingerprint
from uavcrop.runtime.errors import require

UNDECLARED_NODATA = -9998.0  # vendors write -9999, -10000, -32767 or -3.4e38 and often omit the tag
LARGEST_VALUE = 1e38  # and some write float32's largest number
SAMPLE_SIDE = 128  # half of GeoTIFF's usual block, so that a patch decodes few blocks


@dataclass(frozen=True)
class Raster:
    """Some bands of one file. Holds no open file, so it can travel to a worker."""

    path: Path
    """The file, or the first block of a mosaic."""
    grid: Grid
    """Where its pixels lie."""
    indexes: tuple[int, ...]
    """The bands that are read, numbered from 1."""
    alpha: int | None = None
    """The band that is 0 in gaps."""
    collar: Collar | None = None
    """The fill that marks gaps although no tag declares it."""
    mosaic: Mosaic | None = None
    """The blocks that it is made of, if there are several."""

    @classmethod
    def open(cls, path: Path, crs: str | None = None, *, georeferenced: bool = True) -> Raster:
        """All bands of a file but alpha.

        Args:
            path: The file, on this computer or on a server.
            crs: A coordinate system that overrules the file's.
            georeferenced: Whether to refuse a file that does not say where it lies.
        """
        if is_remote(path):
            fingerprint(path)  # notices a file that has changed since it was last read
        with dataset(path) as source:
            require(source.count, f"{path} holds no raster band. Export it as a GeoTIFF.")
            grid = _grid_of(source, crs or _stated_crs(source, path))
            alpha = None
            if ColorInterp.alpha in source.colorinterp:
                alpha = source.colorinterp.index(ColorInterp.alpha) + 1
            indexes = tuple(index for index in source.indexes if index != alpha)
        if georeferenced:
            require(
                not grid.transform.is_identity,
                f"{path} has no georeference. Export it as a GeoTIFF, or put its "
                "world file beside it.",
            )
            require(grid.crs, f"{path} does not say which CRS it is in. Name it with --crs.")
        grid.check_size(str(path))
        return cls(path, grid, indexes, alpha)

    @property
    def paths(self) -> list[Path]:
        """Its file, or all the blocks of its mosaic."""
        return [block.path for block in self.mosaic.blocks] if self.mosaic else [self.path]

    def dataset(self) -> AbstractContextManager[DatasetReader]:
        """The open file or mosaic, for this thread alone until the block ends."""
        return dataset(self.path, self.mosaic.vrt() if self.mosaic else None)

    def bands(self, *indexes: int) -> Raster:
        """Other bands of the same file, by their `indexes` from 1."""
        return replace(self, indexes=indexes)

    def require_overlap(self, grid: Grid, other: object) -> None:
        """Refuse a raster that shares no ground with `grid`, which the message calls `other`."""
        require_one_site(grid.overlaps(self.grid), self.path, other)

    def read(self, grid: Grid | None = None, *, nearest: bool = False) -> np.ndarray:
        """Stored values as float32 (bands, rows, cols).

        Args:
            grid: The grid on to which they are averaged or interpolated. By default, their own.
            nearest: Whether to take the nearest pixel as it is, as classes need.
        """
        grid = grid or self.grid
        if self.grid.lines_up_with(grid):
            return self.read_window(self.grid.window_of(grid))
        values = np.full((len(self.indexes), *grid.shape), np.nan, np.float32)
        resample(self.read_window, self.grid, grid, values, nearest=nearest)
        return values

    def read_window(self, window: Window) -> np.ndarray:
        """Stored values in `window` as float32 (bands, rows, cols). Beyond the edge is NaN."""
        inside = window.intersection(self.grid.window)
        if inside == window and not window.is_empty:
            return self._read_inside(window)
        values = np.full((len(self.indexes), window.height, window.width), np.nan, np.float32)
        if not inside.is_empty:
            values[:, *inside.within(window).slices] = self._read_inside(inside)
        return values

    def sample(self) -> np.ndarray:
        """Pixels (bands, n) spread over the file: enough to judge its units."""
        values = self.sample_if_any()
        require(values.size, f"{self.path} holds no data: every pixel looked at is empty.")
        return values

    def sample_if_any(self) -> np.ndarray:
        """The same, but of no pixels if none is found. The search tightens until some are."""
        for patches_a_side in (3, 12, max(self.grid.shape) // READ_SIDE + 24):
            patches = map(self.read_window, sample_windows(self.grid, patches_a_side))
            values = np.hstack([patch[:, np.isfinite(patch).any(axis=0)] for patch in patches])
            if values.size:
                break
        return values

    def _read_inside(self, window: Window) -> np.ndarray:
        with self.dataset() as source:
            stored = read_stored(source, self.indexes, window)
            nodata = source.nodatavals[self.indexes[0] - 1]
            uncovered = self._uncovered(source, window, stored, nodata)
        gaps = [*uncovered]
        if nodata is not None and not np.isnan(nodata) and stored.dtype != np.uint8:
            is_whole = stored.dtype.kind != "f" and nodata.is_integer()
            gaps.append(stored == (int(nodata) if is_whole else nodata))  # which widens nothing
        if stored.dtype.kind != "u":
            gaps += [stored < UNDECLARED_NODATA, stored > LARGEST_VALUE]
        with np.errstate(over="ignore"):
            values = stored.astype(np.float32, copy=False)
        for pixels in gaps:
            if pixels.any():
                np.copyto(values, np.nan, where=pixels)
        return values

    def _uncovered(
        self, source: DatasetReader, window: Window, stored: np.ndarray, nodata: float | None
    ) -> list[np.ndarray]:
        """Masks (rows, cols) of the pixels that are gaps in every band."""
        masks = []
        flags = source.mask_flag_enums[0]
        if self.alpha:  # GDAL's own mask misses alpha in files of more than four bands
            masks.append(~(source.read(self.alpha, window=window.ranges) > 0))
        elif MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
            masks.append(source.read_masks(1, window=window.ranges) == 0)
        if self.mosaic:
            masks.append(self.mosaic.between_blocks(window))
        collars = [self.collar] if self.collar else []
        if nodata is not None and stored.dtype == np.uint8:  # one dark channel is no gap
            colours = tuple(index for index in source.indexes if index != self.alpha)
            collars.append(Collar(colours, (nodata,) * len(colours), everywhere=True))
        for collar in collars:
            if collar.may_touch(self.indexes[0], stored[0]):
                masks.append(collar.covers(source, window))
        return masks


def sample_windows(grid: Grid, patches_a_side: int) -> list[Window]:
    """Small windows spread evenly over `grid`, in `patches_a_side` rows and as many columns."""
    shares = (np.arange(patches_a_side) + 0.5) / patches_a_side
    centres = {
        Window(int(grid.height * down), int(grid.width * across), 0, 0)
        for down in shares
        for across in shares
    }
    in_order = sorted(centres, key=lambda centre: (centre.row, centre.col))
    return [centre.padded(SAMPLE_SIDE // 2) for centre in in_order]


def crs_if_missing(path: Path, crs: str | None) -> str | None:
    """`--crs` overrules a command's main input, and fills in for other rasters that state none.

    Args:
        path: One of those other rasters.
        crs: What the user gave.
    """
    with dataset(path) as source:
        return None if _stated_crs(source, path) else crs


def _stated_crs(source: DatasetReader, path: Path) -> str | None:
    """GDAL reads the world file beside a TIFF, JPEG or PNG, but not the `.prj`."""
    if source.crs:
        return str(source.crs.to_wkt())
    beside = (path.with_suffix(suffix) for suffix in (".prj", ".PRJ"))
    return next((file.read_text("utf-8-sig", "replace") for file in beside if file.is_file()), None)


def _grid_of(source: DatasetReader, crs: str | None) -> Grid:
    parsed = horizontal(parse_crs(crs)) if crs else None
    return Grid(parsed, source.transform, source.height, source.width)
