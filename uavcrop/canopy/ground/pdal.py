"""The ground as PDAL classes it, run as a program."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from pyproj import CRS

from uavcrop.canopy.ground.classified import classified_ground
from uavcrop.canopy.ground.levels import lowest_and_classed
from uavcrop.canopy.ground.protocol import Ground, Search
from uavcrop.canopy.points import GROUND, UNCLASSIFIED_CLASS, PointTest, one_of
from uavcrop.canopy.spill import spill_cloud
from uavcrop.io.points.cloud import Cloud
from uavcrop.io.points.file import CloudFile
from uavcrop.runtime.errors import InputError, SetupError, require

LOCAL_METRES = CRS.from_wkt('LOCAL_CS["working metres",UNIT["metre",1]]')
DEFAULT_FILTERS = [{"type": "filters.smrf"}]
WIRING_KEYS = ("tag", "inputs")
"""These join a filter to the stages of the user's pipeline, whose readers are left out."""


def pdal_ground(search: Search) -> Ground:
    """The mean of each cell's points that PDAL classes as ground.

    Args:
        search: The cloud, the cells to find the ground in, and any pipeline of the user's.
    """
    spill = spill_cloud(_classed_cloud(search), search.scratch / "classed", search.runner)
    require(spill.has_ground, "PDAL classed no point as ground. Check the pipeline.")
    survey = replace(search.survey, spill=spill)
    _, classed = lowest_and_classed(survey, search.grid, search.runner)
    ground = classified_ground(replace(search, survey=survey, classed=classed))

    def point_test() -> PointTest:
        points = spill.slices(search.grid, search.grid.window).load()
        return one_of(points[points["kind"] == GROUND])

    return replace(ground, point_test=point_test)


def check_pdal(pipeline: Path | None) -> None:
    """Refuse at once if PDAL could not be run.

    Args:
        pipeline: The user's pipeline, if any.
    """
    _program()
    _filters(pipeline)


def _program() -> str:
    program = shutil.which("pdal")
    if program is None:
        raise SetupError(
            "--ground pdal needs the pdal program on PATH. Install it with "
            "`conda install -c conda-forge pdal`, or use --ground find."
        )
    return program


def _filters(pipeline: Path | None) -> list[dict[str, Any]]:
    """The filters of a user's pipeline. Its readers and writers give way to ours."""
    if pipeline is None:
        return DEFAULT_FILTERS
    filters = []
    try:
        document = json.loads(pipeline.read_bytes())
        stages = document["pipeline"] if isinstance(document, dict) else document
        for stage in stages:
            if isinstance(stage, dict) and stage.get("type", "").startswith("filters."):
                filters.append({key: stage[key] for key in stage if key not in WIRING_KEYS})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{pipeline} is not a PDAL pipeline in JSON: {error}") from error
    require(
        filters, f"{pipeline} has no filter. Add one that classes ground, such as filters.smrf."
    )
    return filters


def _classed_cloud(search: Search) -> Cloud:
    source = search.scratch / "for-pdal.las"
    result = search.scratch / "from-pdal.las"
    _export(search, source)
    stages = [
        {"type": "readers.las", "filename": str(source)},
        *_filters(search.pipeline),
        {"type": "writers.las", "filename": str(result), "forward": "header,scale,offset"},
    ]
    run = subprocess.run(
        [_program(), "pipeline", "--stdin"],
        input=json.dumps(stages, ensure_ascii=False),
        capture_output=True,
        encoding="utf-8",
        errors="replace",  # Windows words its own errors in a code page
    )
    require(run.returncode == 0, f"PDAL failed: {run.stderr.strip()[-500:]}")
    with laspy.open(result) as reader:
        classed = CloudFile(result, reader.header, LOCAL_METRES, 1.0)
    return replace(search.cloud, files=(classed,), crs=LOCAL_METRES)


def _export(search: Search, path: Path) -> None:
    """PDAL gets the points in metres and levelled, without strays or classes."""
    cloud = search.cloud
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = np.full(3, 0.001)
    header.offsets = cloud.origin
    header.global_encoding.wkt = True
    is_stray = search.survey.stray_test()
    with laspy.open(path, "w", header=header) as writer:
        for file in cloud.files:
            for chunk in file.chunks(whole=True):
                points = search.survey.spill.as_loaded(cloud, file, chunk)
                kept = ~is_stray(points)
                copy = laspy.ScaleAwarePointRecord.zeros(int(kept.sum()), header=header)
                copy.X = points["x"][kept]
                copy.Y = points["y"][kept]
                copy.Z = points["z"][kept]
                copy.intensity = np.asarray(chunk.intensity)[kept]
                # PDAL's filters choose points by their returns, which count from 1.
                for name in ("return_number", "number_of_returns"):
                    copy[name] = np.maximum(np.asarray(chunk[name])[kept], 1)
                copy.classification = np.full(len(copy), UNCLASSIFIED_CLASS, np.uint8)
                writer.write_points(copy)
