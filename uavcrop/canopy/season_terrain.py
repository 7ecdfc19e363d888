"""Write the terrain of a season, from what its clouds, surface models and terrains show."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uavcrop.canopy.dsm.bridges import untrusted_bridges
from uavcrop.canopy.dsm.soil import soil_cells
from uavcrop.canopy.dsm.survey import CELL_M, Sources, survey_cells
from uavcrop.canopy.geometry import distance_to
from uavcrop.canopy.lowest_ground import Ground, lowest_ground, within_reach
from uavcrop.canopy.result import NoGroundError
from uavcrop.canopy.tie.plateaus import bridge_along_slope
from uavcrop.canopy.tie.slide import REACH_M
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
MAX_UNKNOWN_SHARE = 0.2
"""With more of the site out of the soil's reach, a terrain from surface models is refused."""
NAMED_SHARE = 0.05
"""A flight that gave less of the terrain is not named as its source."""
GIVE_A_TERRAIN = (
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
    image: Image | None = None
    """For a surface model: the imagery of its date. Only a surface model has this."""
    has_gaps: bool = False
    """For a cloud's terrain: whether the ground under a part of the cloud could not be told."""


@dataclass(frozen=True)
class SeasonTerrain:
    """What was found."""

    sources: list[str]
    """The files that gave the terrain, the greatest giver first."""
    unimproved: list[str]
    """The files whose own ground is as good."""
    notes: list[str]
    """What the user is told."""


def season_terrain(
    files: Sequence[GroundFile], output: Path, *, overwrite: bool = False, runner: Runner = LOCAL
) -> SeasonTerrain:
    """Write the lowest credible ground that any of the files shows.

    What none saw is bridged if surface models need that. Otherwise it is a gap, since each cloud
    judges for itself how far it can bridge. A bridge that cannot be trusted is a gap too.
    Raises NoGroundError if the files show too little soil.

    Args:
        files: What may show the soil, under names that differ.
        output: The GeoTIFF to write, in metres.
        overwrite: Whether an existing output may be replaced.
        runner: Works on the tiles, and reports progress.
    """
    no_soil = NoGroundError(
        f"No flight of the season shows the soil: each is a closed canopy. {GIVE_A_TERRAIN}"
    )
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
        if any(file.image for file in files):
            reached = _reached(seen, flown, grid.pixel_m)
            terrain = bridge_along_slope(terrain)
            if all(file.image for file in files):
                _require_reach(reached, flown)
            canopies = [ground.canopy for ground in lowest.tied if ground.canopy is not None]
            unknown = untrusted_bridges(terrain, seen, flown, canopies, grid)
            terrain[unknown | ~reached] = np.nan
            # The bridges may cover what a cloud could not tell by itself.
            with_gaps = {ground.name for ground in lowest.tied if ground.has_gaps}
            unimproved = [name for name in unimproved if name not in with_gaps]
        made = record("terrain", inputs, shares=lowest.shares)
        with geotiff_writer(staging[output], grid, ["dtm"], made, unit="m") as write:
            write(grid.window, terrain)
    givers = sorted(lowest.shares, key=lowest.shares.__getitem__, reverse=True)
    sources = [name for name in givers if lowest.shares[name] >= NAMED_SHARE]
    notes = [f"Together the flights show the soil on {seen[flown].mean():.0%} of the site."]
    if unknown.any():
        notes.append(
            f"No flight shows the ground under {unknown.sum() * grid.pixel_m**2:.0f} m² of "
            f"uneven land, so surface models give that land no height. {GIVE_A_TERRAIN}"
        )
        log.warning("%s", notes[-1])
    return SeasonTerrain(sources, unimproved, notes)


def _common_grid(files: Sequence[GroundFile]) -> Grid:
    """Over all that was flown. A supplied terrain may cover a district, so it sets no edge."""
    flown = [file.heights.grid for file in files if file.distance or file.image]
    flown = flown or [file.heights.grid for file in files]
    crs = flown[0].metric_crs
    edges = np.array([grid.bounds_in(crs) for grid in flown])
    west, south = edges[:, :2].min(axis=0) - REACH_M
    east, north = edges[:, 2:].max(axis=0) + REACH_M
    # Interpolated on to finer cells than its own, a canopy would look smooth.
    surfaces = [file.heights.grid.pixel_m for file in files if file.image]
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
        if file.image:
            step = max(int(grid.pixel_m / max(file.heights.grid.pixel_m, CELL_M) + 0.01), 1)
            sources = Sources(file.heights, None, file.image)
            overlay = survey_cells(sources, grid, step, runner)
            heights = overlay.surface
            seen = soil_cells(overlay)
            soil = np.where(seen, heights, np.nan)
            surfaces.append(Ground(file.name, soil, seen, canopy=heights.copy()))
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


def _reached(seen: np.ndarray, flown: np.ndarray, cell_m: float) -> np.ndarray:
    """The cells that a bridge may cover."""
    reached = within_reach(seen, cell_m)
    # The margin leaves room for the terrain to be slid under a flight.
    reached &= distance_to(flown) * cell_m <= REACH_M
    return reached


def _require_reach(known: np.ndarray, flown: np.ndarray) -> None:
    unknown_share = np.mean(~known[flown])
    if unknown_share > MAX_UNKNOWN_SHARE:
        raise NoGroundError(
            f"Over {unknown_share:.0%} of the site, the season's surface models show no soil near "
            f"enough to find the terrain from. {GIVE_A_TERRAIN}"
        )
