"""The table of ground filters, and the way from a cloud to its terrain through one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from uavcrop.canopy.bridge import bridge, bridge_by_tin
from uavcrop.canopy.gaps import Canopy
from uavcrop.canopy.ground.checked import checked_ground
from uavcrop.canopy.ground.classified import classified_ground
from uavcrop.canopy.ground.cover import Cover
from uavcrop.canopy.ground.dense import dense_ground
from uavcrop.canopy.ground.levels import lowest_and_classed
from uavcrop.canopy.ground.patches import means_by_patch
from uavcrop.canopy.ground.pdal import pdal_ground
from uavcrop.canopy.ground.protocol import Ground, GroundFilter, Search
from uavcrop.canopy.ground.sparse import sparse_ground
from uavcrop.canopy.levelling import level_strips
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.points import PointTest
from uavcrop.canopy.spill import spill_cloud
from uavcrop.canopy.survey import Survey, survey_points
from uavcrop.canopy.terrain import Terrain
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.io.points.cloud import Cloud
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import CUT_CLOUD
from uavcrop.runtime.runner import Runner

FILTERS: dict[str, GroundFilter] = {
    "dense": dense_ground,
    "sparse": sparse_ground,
    "classified": classified_ground,
    "checked": checked_ground,
    "pdal": pdal_ground,
}
METHOD_NAMES = {"dense": "find", "sparse": "find", "checked": "classified"}
"""What the summary calls a filter, where that is not its name."""

FINE_FROM = 60.0
"""Points per m². A cell of `FINE_CELL_M` then holds 15."""
FINE_CELL_M = 0.5
COARSE_CELL_M = 1.0
CELL_SPACINGS = 0.7
"""In a very sparse cloud, cells this wide seldom hold two points, so that few points are lost."""


@dataclass(frozen=True)
class Found:
    """A cloud's points and its ground."""

    survey: Survey
    """The points."""
    terrain: Terrain
    """The ground, bridged across its gaps. Its heights are NaN if none was seen."""
    method: str
    """How it was found, as the summary names it."""
    point_test: Callable[[], PointTest] | None
    """Makes the filter's own test for ground points, if it has one."""
    canopy: Canopy | None
    """What stands on the ground, if the bridges are to be checked against it."""


def find_ground(
    cloud: Cloud, options: ChmOptions, scratch: Path, runner: Runner, image: Image | None = None
) -> Found:
    """Decode a cloud and find its ground.

    Args:
        cloud: The cloud.
        options: Its `ground`, `pipeline` and `surface` are used.
        scratch: A folder for working files, which must last as long as the result is used.
        runner: Works on the tiles.
        image: An orthomosaic of the same date.
    """
    spill = level_strips(spill_cloud(cloud, scratch / "points", runner), runner)
    require(
        options.ground != "classified" or spill.has_ground,
        f"{cloud} has no points of class 2 (ground), or a file of it has none. Use --ground find.",
    )
    uses_class = spill.has_ground and options.ground in ("auto", "classified")
    survey = survey_points(spill, runner, trust_ground=uses_class)
    grid = _ground_grid(survey)
    lowest, classed = lowest_and_classed(survey, grid, runner)
    search = Search(cloud, survey, grid, lowest, classed, scratch, runner, options.pipeline, image)

    name = _filter_name(options.ground, search)
    ground = FILTERS[name](search)
    # Whoever names a class or a program has chosen to trust it, and its gaps with it.
    is_checked = options.ground in ("auto", "find")
    return Found(
        survey=survey,
        terrain=_terrain(search, ground, options.surface == "tin"),
        method="corrected" if ground.corrected else METHOD_NAMES.get(name, name),
        point_test=ground.point_test,
        canopy=_canopy(search.cover) if is_checked and search.cover else None,
    )


def _filter_name(choice: str, search: Search) -> str:
    if choice == "auto" and search.survey.spill.has_ground:
        return "checked"
    if choice in ("auto", "find"):
        return "dense" if search.is_dense else "sparse"
    return choice


def _canopy(cover: Cover) -> Canopy:
    layers = cover.layers
    # A roof stops every pulse at one level, as the ground does.
    is_hard = means_by_patch(cover.patches, layers.scatter) < 2 * layers.noise_on(cover.present)
    is_hard &= ~(means_by_patch(cover.patches, cover.green) > 0.5)
    return Canopy(
        mean=cover.to_ground_cells(layers.mean),
        is_hard=cover.to_ground_cells(cover.in_large_patch & is_hard[cover.patches]),
    )


def _ground_grid(survey: Survey) -> Grid:
    if survey.density >= FINE_FROM:
        cell_m = FINE_CELL_M
    else:
        half_metres = round(CELL_SPACINGS * survey.spacing_m * 2)
        cell_m = max(COARSE_CELL_M, half_metres / 2)
    grid = Grid.covering(None, survey.bounds, cell_m)
    grid.check_size("The cloud's extent", "ground cells", CUT_CLOUD)
    return grid


def _terrain(search: Search, ground: Ground, tin: bool) -> Terrain:
    # A cell within two spacings of a point is empty by chance, and is no gap.
    reach = int(2 * search.survey.spacing_m / search.cell_m)
    around = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    has_points = np.isfinite(search.lowest).astype(np.uint8)
    has_ground = np.isfinite(ground.levels).astype(np.uint8)
    covered = cv2.morphologyEx(has_points, cv2.MORPH_CLOSE, around) > 0
    return Terrain(
        grid=search.grid,
        origin=search.cloud.origin,
        height=bridge_by_tin(ground.levels) if tin else bridge(ground.levels),
        seen=(cv2.dilate(has_ground, around) > 0) & covered,
        covered=covered,
        unknown=np.zeros_like(covered) if ground.undecided is None else ground.undecided,
        noise_m=ground.noise_m,
        tolerance_m=ground.tolerance_m,
    )
