"""Write the terrain of a season, from what its clouds, surface models and terrains show."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uavcrop.canopy.coregister import MAX_SHIFT_M
from uavcrop.canopy.dtm.composite import Ground, lowest_ground
from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.dtm.uncertainty import with_uncertainty
from uavcrop.canopy.geometry import distance_to, plane_through
from uavcrop.canopy.ground.dsm import CELL_M, dsm_cells, soil_cells
from uavcrop.canopy.result import NoGroundError
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.io.provenance import record
from uavcrop.io.rasters.geotiff import geotiff_writer
from uavcrop.io.rasters.measures import Measure
from uavcrop.io.staging import staged
from uavcrop.runtime.runner import LOCAL, Runner

log = logging.getLogger(__name__)

MAX_CELLS = 4_000_000
"""Cells are doubled in size until they are no more than this, which bounds memory."""
SEEN_WITHIN_M = 0.1
"""A cloud's distance to its ground is interpolated, so it is not quite 0 at the ground's edge."""
MAX_UNKNOWN_SHARE = 0.5
"""With more of the site unknown, a terrain from surface models is refused."""
LEAST_SPREAD = 0.1
"""Ground that is ten times as long as it is wide, like one track, shows no slope across itself."""
NAMED_SHARE = 0.05
"""A flight that gave less of the terrain is not named as its source."""
ADD_A_TERRAIN = (
    "Give a terrain from a flight over bare soil as a flight's `dtm`, or add such a flight."
)


@dataclass(frozen=True)
class GroundFile:
    """A file that may show the soil."""

    name: str
    """What the user is told, such as the flight's date."""
    heights: Measure
    """A terrain, or a surface model."""
    distance: Measure | None = None
    """For a cloud's terrain: how many metres each cell is from ground that was seen."""
    is_surface: bool = False
    """Whether it is a surface model."""
    image: Image | None = None
    """For a surface model: the imagery of its date."""
    has_gaps: bool = False
    """For a cloud's terrain: whether the ground under a part of the cloud could not be told."""


@dataclass(frozen=True)
class SeasonTerrain:
    """What was found."""

    sources: list[str]
    """The files that gave the terrain, the greatest giver first."""
    unimproved: list[str]
    """The files whose own ground is as good."""
    seen_share: float
    """The share of the site on which the soil was seen."""
    notes: list[str]
    """What the user is told."""
    warnings: list[str]
    """Those of the notes that need action."""


def season_terrain(
    files: Sequence[GroundFile],
    output: Path,
    *,
    remedy: str = ADD_A_TERRAIN,
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> SeasonTerrain:
    """Write the lowest credible ground that any of the files shows.

    What none saw is interpolated if surface models need that, as far as it can be trusted.
    Otherwise it is a gap, since each cloud judges its voids for itself.
    Raises NoGroundError if the files show too little soil.

    Args:
        files: What may show the soil, under names that differ.
        output: The GeoTIFF to write, in metres.
        remedy: What messages tell the user to do where the soil does not show.
        overwrite: Whether an existing output may be replaced.
        runner: Works on the tiles, and reports progress.
    """
    no_soil = NoGroundError(f"No flight shows the soil: all is closed canopy. {remedy}")
    if not files:
        raise no_soil
    grid = _common_grid(files)
    inputs = [path for file in files for path in file.heights.paths]
    with staged([output], inputs, overwrite=overwrite) as staging:
        grounds, flown = _grounds(files, grid, runner)
        if not grounds:
            raise no_soil
        lowest = lowest_ground(grounds, grid.pixel_m)
        terrain = lowest.measured
        seen = np.isfinite(terrain)
        unknown = np.zeros_like(seen)
        unimproved = lowest.unimproved
        canopies = [ground.canopy for ground in lowest.matched if ground.canopy is not None]
        if any(file.is_surface for file in files):
            terrain, unknown = _interpolated(terrain, canopies, flown, grid.pixel_m)
            if all(file.is_surface for file in files):
                _require_soil(unknown[flown].mean(), remedy)
            # What is filled in may cover what a cloud could not tell by itself.
            with_gaps = {ground.name for ground in lowest.matched if ground.has_gaps}
            unimproved = [name for name in unimproved if name not in with_gaps]
        made = record("terrain", inputs, shares=lowest.shares)
        with geotiff_writer(staging[output], grid, ["dtm"], made, unit="m") as write:
            write(grid.window, terrain)
    givers = sorted(lowest.shares, key=lowest.shares.__getitem__, reverse=True)
    sources = [name for name in givers if lowest.shares[name] >= NAMED_SHARE]
    seen_share = float(seen[flown].mean())
    notes = [f"Together the flights show the soil on {seen_share:.0%} of the site."]
    if unknown.any():
        notes.append(
            f"No flight shows the ground under {unknown.sum() * grid.pixel_m**2:.0f} m² of "
            f"uneven land, so surface models give that land no height. {remedy}"
        )
        log.warning("%s", notes[-1])
    return SeasonTerrain(sources, unimproved, seen_share, notes, warnings=notes[1:])


def _common_grid(files: Sequence[GroundFile]) -> Grid:
    """Over all that was flown. A supplied terrain may cover a district, so it sets no edge."""
    flown = [file.heights.grid for file in files if file.distance or file.is_surface]
    flown = flown or [file.heights.grid for file in files]
    crs = flown[0].metric_crs
    edges = np.array([grid.bounds_in(crs) for grid in flown])
    west, south = edges[:, :2].min(axis=0) - MAX_SHIFT_M
    east, north = edges[:, 2:].max(axis=0) + MAX_SHIFT_M
    # Interpolated on to finer cells than its own, a canopy would look smooth.
    surfaces = [file.heights.grid.pixel_m for file in files if file.is_surface]
    least_m = max(CELL_M, *surfaces, math.sqrt((east - west) * (north - south) / MAX_CELLS))
    cell_m = CELL_M * 2 ** math.ceil(math.log2(least_m / CELL_M) - 0.1)
    return Grid.covering(crs, (west, south, east, north), cell_m)


def _grounds(
    files: Sequence[GroundFile], grid: Grid, runner: Runner
) -> tuple[list[Ground], np.ndarray]:
    """The ground of those that show any, the most trusted first, and the cells that any covers."""
    terrains = []
    surfaces = []
    flown = np.zeros(grid.shape, bool)
    for file in files:
        if file.is_surface:
            cells, _ = dsm_cells(file.heights, file.image, grid, runner)
            heights = cells.level
            seen = soil_cells(cells)
            soil = np.where(seen, heights, np.nan)
            surfaces.append(Ground(file.name, soil, seen, canopy=heights.copy(), green=cells.green))
        else:
            heights = file.heights.read(grid)
            seen = np.isfinite(heights)
            if file.distance:
                seen &= file.distance.read(grid) <= SEEN_WITHIN_M
            terrains.append(Ground(file.name, heights, seen, file.has_gaps))
        flown |= np.isfinite(heights)
    # A laser's ground does not lean as a surface model may, so it gives the datum.
    return _most_seen_first(terrains) + _most_seen_first(surfaces), flown


def _most_seen_first(grounds: list[Ground]) -> list[Ground]:
    with_soil = [ground for ground in grounds if ground.seen.any()]
    return sorted(with_soil, key=lambda ground: -np.count_nonzero(ground.seen))


def _interpolated(
    measured: np.ndarray, canopies: list[np.ndarray], flown: np.ndarray, cell_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The terrain with its voids filled where that can be trusted, and the cells where not."""
    seen = np.isfinite(measured)
    slope = plane_through(measured, seen, LEAST_SPREAD)
    filled = (fill_voids(measured - slope) + slope).astype(np.float32)
    # Where no surface model was flown, a cloud judges for itself.
    judged = with_uncertainty(filled, seen, canopies or [np.full_like(filled, np.nan)], cell_m)
    is_wanted = np.isfinite(canopies).any(axis=0) | seen
    # The margin leaves room for the terrain to be shifted under a flight.
    is_wanted |= ~flown & (distance_to(flown) * cell_m <= MAX_SHIFT_M)
    return np.where(is_wanted & ~judged.unknown, judged.height, np.nan), judged.unknown


def _require_soil(unknown_share: float, remedy: str) -> None:
    if unknown_share > MAX_UNKNOWN_SHARE:
        raise NoGroundError(
            f"Over {unknown_share:.0%} of the site, the surface models show no soil near enough "
            f"to find the terrain from. {remedy}"
        )
