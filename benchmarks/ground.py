"""Ground classes against reference classes, on public airborne clouds."""

import shutil
from pathlib import Path
from typing import Literal, NamedTuple

import laspy
import numpy as np

from benchmarks.measure import public_data, row
from uavcrop.canopy.chm import chm
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.points.records import GROUND_CLASS

Method = Literal["find", "pdal"]


class Errors(NamedTuple):
    """The three shares of the ISPRS filter test (Sithole and Vosselman 2004)."""

    ground_lost: float
    """Type I: of the reference's ground points, those that were not classed as ground."""
    taken_for_ground: float
    """Type II: of its other points, those that were."""
    total: float
    """Of all points, those with either error."""


def run(folder: Path) -> None:
    """Print both kinds of error for each cloud, and for PDAL too if it is on PATH.

    Args:
        folder: A folder for working files.
    """
    methods: list[Method] = ["find", "pdal"] if shutil.which("pdal") else ["find"]
    samples = public_data("isprs-ground")
    farmland = public_data("lidar-farmland")
    row("Cloud", "--ground", "Ground lost", "Others taken for ground", "Total error")
    for method in methods:
        if samples:
            paths = sorted(samples.glob("*.laz"))
            scores = [measure_errors(path, method, folder) for path in paths]
            for path, errors in zip(paths, scores, strict=True):
                _show(path.stem, method, errors)
            _show("ISPRS mean", method, Errors(*np.mean(scores, axis=0)))
        if farmland:
            path = next(farmland.glob("*.laz"))
            _show("IGN farmland", method, measure_errors(path, method, folder))


def measure_errors(path: Path, method: Method, folder: Path) -> Errors:
    """Class a cloud's ground afresh, and compare that with the classes that it came with.

    Args:
        path: A cloud whose class 2 is the reference.
        method: The value of `--ground`.
        folder: A folder for working files.
    """
    classed = folder / "ground.las"
    chm(path, folder / "chm.tif", ChmOptions(ground=method), ground_out=classed, overwrite=True)
    reference = _is_ground(path)
    found = _is_ground(classed)
    return Errors(
        ground_lost=float(np.mean(~found[reference])),
        taken_for_ground=float(np.mean(found[~reference])),
        total=float(np.mean(found != reference)),
    )


def _is_ground(path: Path) -> np.ndarray:
    return np.asarray(np.asarray(laspy.read(path).classification) == GROUND_CLASS)


def _show(name: str, method: Method, errors: Errors) -> None:
    row(name, method, *(f"{share:.2%}" for share in errors))
