"""Recognise the files that are adjoining blocks of one mosaic, and join them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from rasterio.enums import MaskFlags

from uavcrop.geo.crs import same_crs
from uavcrop.geo.grid import Grid, Window
from uavcrop.io.dates import date_in_name
from uavcrop.io.imagery.stated import statements
from uavcrop.io.rasters.datasets import dataset
from uavcrop.io.rasters.nodata import with_gaps
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.rasters.vrt import Block, Mosaic
from uavcrop.io.remote import fingerprint
from uavcrop.runtime.errors import require

# Blocks share a narrow margin at most. Files that share more are other bands, or other flights.
MAX_SHARED = 0.5
MAX_MISFIT_PX = 0.05  # world files round their coordinates


def joined(rasters: Sequence[Raster]) -> list[Raster]:
    """The `rasters`, with each set of blocks made one. The others stay as they are, in order."""
    if len(rasters) == 1:
        return list(rasters)
    groups: dict[Hashable, list[Raster]] = defaultdict(list)
    for raster in rasters:
        labels = tuple(statement.label for statement in statements(raster))
        groups[labels].append(raster)
    result = list(rasters)
    for group in groups.values():
        if are_blocks(group):
            result[result.index(group[0])] = _mosaic_of(group)
            result = [raster for raster in result if raster not in group]
    return result


def are_blocks(rasters: Sequence[Raster]) -> bool:
    """Whether the `rasters` lie side by side, each touching another, and are of one date."""
    first = rasters[0].grid
    dates = {date_in_name(raster.path.name) for raster in rasters}
    if len(rasters) < 2 or len(dates) > 1:
        return False
    if not all(same_crs(raster.grid.crs, first.crs) for raster in rasters):
        return False
    windows = [first.window_of(raster.grid) for raster in rasters]
    boxes = np.array([shapely.box(own.col, own.row, own.right, own.bottom) for own in windows])
    one, other = shapely.STRtree(boxes).query(boxes, predicate="intersects")
    one, other = boxes[one[one != other]], boxes[other[one != other]]
    if (shapely.area(shapely.intersection(one, other)) > MAX_SHARED * shapely.area(one)).any():
        return False
    # The buffer joins blocks that meet only at a corner.
    return bool(shapely.get_num_geometries(shapely.union_all(shapely.buffer(boxes, 1))) == 1)


def _mosaic_of(rasters: list[Raster]) -> Raster:
    first = rasters[0]
    storage = _storage(first)
    for raster in rasters[1:]:
        require(
            _storage(raster) == storage,
            f"{raster.path} adjoins {first.path}, but stores its bands differently. "
            "Export all blocks with the same settings.",
        )
    windows = [_place(raster, first) for raster in rasters]
    top = min(window.row for window in windows)
    left = min(window.col for window in windows)
    bottom = max(window.bottom for window in windows)
    right = max(window.right for window in windows)
    extent = Window(top, left, bottom - top, right - left)
    blocks = tuple(
        Block(raster.path, window.within(extent), fingerprint(raster.path))
        for raster, window in zip(rasters, windows, strict=True)
    )
    grid = first.grid.part(extent)
    grid.check_size(f"The mosaic of {first.path}")
    with dataset(first.path) as source:
        flags = source.mask_flag_enums[0]
        mosaic = Mosaic(
            blocks,
            source.dtypes[0],
            (0.0 if source.nodata is None else source.nodata,) * source.count,
            source.nodata,
            has_masks=MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags,
            compression=source.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", source.driver),
        )
    if mosaic.nodata is None and not _tile_exactly(blocks, grid):
        mosaic = replace(mosaic, background=_collar_fill(rasters, mosaic.background))
    return replace(first, grid=grid, mosaic=mosaic)


def _storage(raster: Raster) -> Hashable:
    with dataset(raster.path) as source:
        return source.dtypes, str(source.nodata), source.scales, source.offsets, raster.alpha


def _place(raster: Raster, first: Raster) -> Window:
    """A block's pixels, counted from the corner of the first block."""
    grid = raster.grid
    corner_cols = np.array([0, grid.width, 0])
    corner_rows = np.array([0, 0, grid.height])
    cols, rows = first.grid.pixels_of(grid, corner_cols, corner_rows)
    col = round(cols[0])
    row = round(rows[0])
    misfit = np.abs([cols - corner_cols - col, rows - corner_rows - row]).max()
    require(
        misfit <= MAX_MISFIT_PX,
        f"{raster.path} adjoins {first.path}, but their pixels do not line up. "
        "Export them as blocks of one mosaic, or merge them in a GIS.",
    )
    return Window(row, col, grid.height, grid.width)


def _tile_exactly(blocks: tuple[Block, ...], grid: Grid) -> bool:
    pixels = sum(block.window.height * block.window.width for block in blocks)
    return pixels == grid.height * grid.width


def _collar_fill(rasters: list[Raster], otherwise: tuple[float, ...]) -> tuple[float, ...]:
    """Missing blocks take this fill, and one block's collar must not hide another's data."""
    for raster in rasters:
        collar = with_gaps(raster, "imagery").collar
        if collar and len(collar.fill) == len(otherwise):
            return collar.fill
    return otherwise
