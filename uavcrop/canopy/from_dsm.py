"""Canopy height from a surface and a terrain raster, for flights with no LiDAR."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine

from uavcrop.canopy.coregister import SAME_LEVEL_M, Coregistration, coregister, thinning_step
from uavcrop.canopy.dtm.season import GroundFile, season_terrain
from uavcrop.canopy.geometry import opened
from uavcrop.canopy.ground.dsm import dsm_cells, judged_cell_m, soil_cells
from uavcrop.canopy.ground.segments import Cells
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.result import GIVE_A_TERRAIN, ChmResult, NoGroundError, reported
from uavcrop.canopy.units import in_one_unit
from uavcrop.geo.grid import Grid, Window
from uavcrop.io.imagery.image import Image, ImageSource, open_image
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.provenance import record
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES, geotiff_writer
from uavcrop.io.rasters.measures import Measure, open_elevations, open_measure
from uavcrop.io.rasters.raster import crs_if_missing
from uavcrop.io.staging import require_suffix, staged
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import COARSEN
from uavcrop.runtime.runner import LOCAL, Runner

TILE = 1024
TALLEST_M = 120.0
"""No tree is taller. A greater difference comes from a fill that was blended into an edge."""
MAX_UNCHECKED_TILT_M = 0.3
"""A crop's own height varies by about this much across a field, so less is no sign of a lean."""
CONTROLLED_M = 0.1
"""A flight that lies this near to its terrain on bare ground shares its ground control."""
ON_TERRAIN_RATIO = 5
"""Of the cells on the terrain to those beneath it. Noise of 3 cm gives 19, and a crossing 2."""


@dataclass(frozen=True)
class _Heights:
    """The difference of a surface and a co-registered terrain, on the output's grid."""

    surface: Measure
    terrain: Measure
    grid: Grid
    fit: Coregistration

    def read(self, window: Window) -> np.ndarray:
        """Metres, which are negative where the surface lies below the terrain."""
        pixel_m = self.grid.pixel_m
        part = self.grid.part(window)
        sideways = Affine.translation(*np.divide(self.fit.shift_m, pixel_m))
        terrain = self.terrain.read(replace(part, transform=part.transform @ sideways))
        bias = self.fit.bias(part.shape, pixel_m, window.row, window.col)
        return np.asarray(self.surface.read(part) - terrain - bias)


def chm_from_dsm(
    dsm: PathLike,
    dtm: PathLike | None,
    output: PathLike,
    options: ChmOptions = ChmOptions(),
    *,
    image: ImageSource | None = None,
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> ChmResult:
    """Write canopy height in metres: a surface less a terrain, matched on bare ground.

    Raises NoGroundError if nothing shows the soil and `options` gives no offset.

    Args:
        dsm: The flight's surface model.
        dtm: The terrain, from this flight or another. With None, it is found between the plants.
        output: The GeoTIFF to write. It is on the DSM's grid unless `options` sets a cell size.
        options: The cell size, the offset if it is known, and the files' CRS and units.
        image: The orthomosaic of the DSM's date, which helps to tell soil from plants.
        overwrite: Whether an existing output may be replaced.
        runner: Works on the tiles, and reports progress.
    """
    output = Path(output)
    require_suffix(output, RASTER_SUFFIXES)
    surface = open_elevations(as_path(dsm), options.z_unit, options.crs)
    terrain = None if dtm is None else _open_terrain(as_path(dtm), options)
    grid = surface.grid.in_metres(options.res_m) if options.res_m else surface.grid
    grid.check_size(str(surface), remedy=COARSEN)
    inputs = [*surface.paths]
    if terrain:
        terrain.raster.require_overlap(grid, surface)
        inputs += terrain.paths
    mosaic = None
    if image is not None:
        mosaic = open_image(image)
        surface.raster.require_overlap(mosaic.grid, mosaic)
        inputs += mosaic.paths

    with staged([output], inputs, overwrite=overwrite) as staging:
        summary: dict[str, Any] = {"offset_m": options.offset_m}
        if terrain is None:
            require(options.offset_m is None, "--offset is measured from a terrain. Give --dtm.")
            terrain, summary["ground_seen"] = _own_terrain(surface, mosaic, staging.scratch, runner)
            heights = _Heights(surface, terrain, grid, Coregistration(0))
        elif options.offset_m is None:
            heights = _coregistered(surface, terrain, mosaic, grid, runner)
            summary = reported(heights.fit, surface, terrain)
            summary["ground_seen"] = heights.fit.ground_share
        else:
            heights = _Heights(surface, terrain, grid, Coregistration(options.offset_m))
        _write(heights, staging[output], record("chm", inputs, options=options, **summary), runner)
    return ChmResult(output, grid.pixel_m, **summary)


def _own_terrain(
    surface: Measure, image: Image | None, scratch: Path, runner: Runner
) -> tuple[Measure, float]:
    """The terrain that a DSM shows between its plants, and the share of it that was seen."""
    file = GroundFile(str(surface), surface, is_surface=True, image=image)
    found = season_terrain([file], scratch / "dtm.tif", remedy=GIVE_A_TERRAIN, runner=runner)
    return open_measure(scratch / "dtm.tif"), found.seen_share


def _open_terrain(path: Path, options: ChmOptions) -> Measure:
    """A terrain that states no unit is first taken to be in the surface's."""
    crs = crs_if_missing(path, options.crs)
    stated = options.dtm_unit or open_measure(path, crs).unit
    terrain = open_elevations(path, stated or options.z_unit, crs)
    return replace(terrain, unit_is_assumed=stated is None)


def _coregistered(
    surface: Measure, terrain: Measure, image: Image | None, grid: Grid, runner: Runner
) -> _Heights:
    fine = grid.coarser(judged_cell_m(surface) / grid.pixel_m)
    kept = fine.coarser(thinning_step(fine.height * fine.width))
    cells, ground = dsm_cells(surface, image, kept, runner, terrain)
    require(
        np.isfinite(cells.level - ground).any(),
        f"{terrain} shares no ground with {surface}. Check that both show one site.",
    )
    converted = in_one_unit(surface, terrain, cells, ground)
    if converted != (surface, terrain):
        surface, terrain = converted
        cells, ground = dsm_cells(surface, image, kept, runner, terrain)

    stable = soil_cells(cells) | _lies_on(ground, cells)
    fit = coregister(cells.level, ground, stable, cells.cell_m)
    if fit is None:
        use_image = "" if image else ", or give its orthomosaic with --image"
        raise NoGroundError(
            f"{surface} shows no bare ground to match it to {terrain}: its lowest parts look like "
            "a closed canopy. Give how far it lies above the terrain with --offset (0 if they "
            f"share a datum){use_image}."
        )
    is_controlled = abs(fit.offset_m) + fit.tilt_m < CONTROLLED_M
    if fit.unchecked_tilt_m > MAX_UNCHECKED_TILT_M and not is_controlled:
        raise NoGroundError(
            f"{surface} shows bare ground in too small a part to tell how it leans, and its crops "
            f"slope by {fit.unchecked_tilt_m:.1f} m, which may be that lean. Process it with "
            f"ground control points. If it does not lean, give --offset {fit.offset_m:.2f}."
        )
    return _Heights(surface, terrain, grid, fit)


def _lies_on(ground: np.ndarray, cells: Cells) -> np.ndarray:
    """Where a flight with ground control meets the terrain, however rough it looks there.

    Without such control, a canopy would cross the terrain, and part of it lie beneath.
    """
    difference = cells.level - ground
    is_level = np.abs(difference) <= SAME_LEVEL_M / 2
    is_controlled = is_level.sum() > ON_TERRAIN_RATIO * (difference < -SAME_LEVEL_M / 2).sum()
    is_leaves = (cells.green > 1) & (cells.roughness > cells.limits.soil_m)
    return np.asarray(opened(is_level & ~is_leaves, 3) & is_controlled)


def _write(heights: _Heights, path: Path, made: dict[str, Any], runner: Runner) -> None:
    windows = heights.grid.window.tiles(TILE)
    tiles = runner.map(heights.read, windows, "Canopy")
    impossible = 0
    possible = 0
    with geotiff_writer(path, heights.grid, ["chm"], made, unit="m") as write:
        for window, tile in zip(windows, tiles, strict=True):
            is_impossible = np.abs(tile) > TALLEST_M
            tile[is_impossible] = np.nan
            impossible += int(is_impossible.sum())
            possible += int(np.isfinite(tile).sum())
            write(window, np.maximum(tile, 0))
    require(
        impossible <= possible,
        f"Most of {heights.surface} lies over {TALLEST_M:.0f} m from {heights.terrain}. "
        "Check --offset, and whether one is in feet (--z-unit, --dtm-unit).",
    )
