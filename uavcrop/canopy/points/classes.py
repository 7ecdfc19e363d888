"""Each input point's class, in input order: ground, outlier or other."""

from pathlib import Path

import numpy as np

from uavcrop.canopy.points.clean import CleanCloud
from uavcrop.canopy.points.records import (
    GROUND_CLASS,
    LOW_NOISE_CLASS,
    UNCLASSIFIED_CLASS,
    PointTest,
)
from uavcrop.io.points.cloud import Cloud
from uavcrop.io.points.file import Chunk, CloudFile
from uavcrop.io.points.rewrite import rewrite_cloud


def write_classes(cloud: Cloud, clean: CleanCloud, is_ground: PointTest, path: Path) -> None:
    """Copy a cloud with class 2 for ground, 7 for outliers and 1 for the rest.

    Args:
        cloud: The cloud.
        clean: Its clean, which knows the outliers.
        is_ground: Tells the points on the ground.
        path: The LAS or LAZ file to write.
    """
    is_outlier = clean.outlier_test()

    def classify(file: CloudFile, chunk: Chunk) -> None:
        points = clean.store.as_loaded(cloud, file, chunk)
        classes = np.full(len(points), UNCLASSIFIED_CLASS, np.uint8)
        classes[is_ground(points)] = GROUND_CLASS
        classes[is_outlier(points)] = LOW_NOISE_CLASS
        chunk.classification = classes

    rewrite_cloud(cloud, path, classify)
