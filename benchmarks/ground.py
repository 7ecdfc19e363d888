"""Ground classes against reference classes, on public airborne clouds."""

import shutil
from pathlib import Path

import laspy
import numpy as np

from benchmarks.measure import public_data, row
from uavcrop.api import ChmOptions, chm


def run(folder: Path) -> None:
    methods = ["find", "pdal"] if shutil.which("pdal") else ["find"]
    if samples := public_data("isprs-ground"):
        row("Total error", *methods)
        errors = {
            path.stem: [np.not_equal(*_classes(path, method, folder)).mean() for method in methods]
            for path in sorted(samples.glob("*.laz"))
        }
        for name, values in (errors | {"mean": np.mean(list(errors.values()), axis=0)}).items():
            row(name, *(f"{value:.2%}" for value in values))
    if farmland := public_data("lidar-farmland"):
        truth, found = _classes(next(farmland.glob("*.laz")), "find", folder)
        print(f"\nThe producer's ground kept on farmland: {found[truth].mean():.2%}")


def _classes(path: Path, method: str, folder: Path) -> list[np.ndarray]:
    chm(
        path,
        folder / "chm.tif",
        ChmOptions(ground=method),
        ground_out=folder / "ground.las",
        overwrite=True,
    )
    return [
        np.array(laspy.read(file).classification) == 2 for file in (path, folder / "ground.las")
    ]
