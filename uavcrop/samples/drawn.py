"""Read back the random sample that `survey --map` drew, with all that weights its points."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.io.tables.files import read_rows
from uavcrop.io.tables.layers import Wanted, listed
from uavcrop.io.tables.sheets import find_column, texts_in
from uavcrop.runtime.errors import require
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.read import describe_rows, read_located
from uavcrop.samples.waypoints import (
    STRATUM,
    STRATUM_AREA,
    SURVEY_AREA,
    SURVEY_POINTS,
    with_typed_crops,
)

AREA_TOLERANCE = 1e-4  # a spreadsheet may round the areas, and a handheld keeps whole square metres
NEEDED = (STRATUM, STRATUM_AREA, SURVEY_AREA)
RESTORE = "Copy those columns back from the file that `survey --map` wrote."


@dataclass(frozen=True)
class DrawnSurvey:
    """A stratified random sample of a map's land."""

    path: Path
    points: gpd.GeoDataFrame
    """Those of `describe_rows`, with `parcel_id`, `stratum` and `stratum_m2`, by row."""
    area_m2: float
    """The land of all strata, also of any whose rows were deleted."""
    drawn_points: int
    """How many were drawn, as far as the file shows."""
    notes: list[str]
    """Sentences for the user about rows that are no part of the sample."""


def read_drawn_survey(
    path: Path, site: gpd.GeoSeries, options: SampleOptions
) -> DrawnSurvey | None:
    """The survey in a file, or None if the file holds ordinary samples.

    Args:
        path: A file of ground samples.
        site: The map's parcels.
        options: Where the file keeps its crops and positions.
    """
    wanted = Wanted("samples", options.label, options.xy)
    rows = with_typed_crops(read_rows(path, wanted, options.encoding, options.layer), path)
    columns = {name for name in NEEDED if find_column(rows, name)}
    if not columns & {STRATUM_AREA, SURVEY_AREA}:
        return None
    lost = [name for name in NEEDED if name not in columns]
    require(not lost, f"{path} has lost {listed(lost)}, which weights its points. {RESTORE}")

    table = read_located(path, site, options)
    design = pd.DataFrame({name: _numbers(table, name) for name in (*NEEDED, SURVEY_POINTS)})
    is_drawn = design[list(NEEDED)].notna().any(axis=1)
    require(is_drawn.any(), f"{path} has no numbers in {listed(list(NEEDED))}. {RESTORE}")
    notes = []
    if not is_drawn.all():
        notes.append(
            f"Row {listed(table.index[~is_drawn])} has no stratum, so it is no part of the random "
            "sample and was left out."
        )
    table = table[is_drawn]
    design = design[is_drawn]
    _check_design(design, path)

    points = describe_rows(table.drop(columns="geometry"), path, options)
    points["parcel_id"] = texts_in(table, "parcel_id")
    points = gpd.GeoDataFrame(points.join(design[[STRATUM, STRATUM_AREA]]), geometry=table.geometry)
    drawn_points = np.fmax(design[SURVEY_POINTS].max(), points.geometry.to_wkb().nunique())
    return DrawnSurvey(path, points, float(design[SURVEY_AREA].max()), int(drawn_points), notes)


def _numbers(table: pd.DataFrame, column: str) -> pd.Series:
    return pd.to_numeric(texts_in(table, column), errors="coerce")


def _check_design(design: pd.DataFrame, path: Path) -> None:
    needed = design[list(NEEDED)]
    broken = design.index[~(np.isfinite(needed) & (needed > 0)).all(axis=1)]
    require(
        broken.empty,
        f"{path}, row {listed(broken)}: {listed(list(NEEDED))} must be numbers above 0. {RESTORE}",
    )
    strata_m2 = design.groupby(STRATUM)[STRATUM_AREA]
    survey_m2 = design[SURVEY_AREA].max()
    agrees = (
        np.allclose(strata_m2.min(), strata_m2.max(), rtol=AREA_TOLERANCE, atol=1)
        and np.allclose(design[SURVEY_AREA], survey_m2, rtol=AREA_TOLERANCE, atol=1)
        and strata_m2.max().sum() <= survey_m2 * (1 + AREA_TOLERANCE) + strata_m2.ngroups
    )
    require(
        agrees,
        f"The areas in {STRATUM_AREA} and {SURVEY_AREA} of {path} contradict one another. "
        f"If it joins the surveys of two maps, assess each on its own. Otherwise: {RESTORE}",
    )
