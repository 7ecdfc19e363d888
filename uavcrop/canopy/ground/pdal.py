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

from uavcrop.canopy.points.clean import CleanCloud
from uavcrop.canopy.points.records import UNCLASSIFIED_CLASS
from uavcrop.canopy.points.store import store_cloud
from uavcrop.io.points.cloud import Cloud
from uavcrop.io.points.file import CloudFile
from uavcrop.runtime.errors import InputError, SetupError, require
from uavcrop.runtime.runner import Runner

LOCAL_METRES = CRS.from_wkt('LOCAL_CS["working metres",UNIT["metre",1]]')
DEFAULT_FILTERS = [{"type": "filters.smrf"}]
WIRING_KEYS = ("tag", "inputs")
"""These join a filter to the stages of the user's pipeline, whose readers are left out."""


def classed_by_pdal(
    cloud: Cloud, clean: CleanCloud, pipeline: Path | None, scratch: Path, runner: Runner
) -> CleanCloud:
    """The same points, with those that PDAL classes as ground marked so.

    Args:
        cloud: The files.
        clean: Their points.
        pipeline: The user's, if any.
        scratch: A folder for working files.
        runner: Works on the tiles.
    """
    source = scratch / "for-pdal.las"
    _export(cloud, clean, source)
    classed = _run(source, pipeline, scratch / "from-pdal.las")
    store = store_cloud(
        replace(cloud, files=(classed,), crs=LOCAL_METRES), scratch / "classed", runner
    )
    require(store.has_ground, "PDAL classed no point as ground. Check the pipeline.")
    return replace(clean, store=store)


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


def _run(source: Path, pipeline: Path | None, result: Path) -> CloudFile:
    stages = [
        {"type": "readers.las", "filename": str(source)},
        *_filters(pipeline),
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
        return CloudFile(result, reader.header, LOCAL_METRES, 1.0)


def _export(cloud: Cloud, clean: CleanCloud, path: Path) -> None:
    """PDAL gets the points in metres and levelled, without outliers or classes."""
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = np.full(3, 0.001)
    header.offsets = cloud.origin
    header.global_encoding.wkt = True
    is_outlier = clean.outlier_test()
    with laspy.open(path, "w", header=header) as writer:
        for file in cloud.files:
            for chunk in file.chunks(whole=True):
                points = clean.store.as_loaded(cloud, file, chunk)
                kept = ~is_outlier(points)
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
