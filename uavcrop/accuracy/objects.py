"""Scores of parcels against reference parcels."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from uavcrop.geo.polygons import metric_crs_of

MATCH_IOU = 0.5


@dataclass(frozen=True)
class ParcelScores:
    """Fractions. A parcel that lies mostly outside the reference is not judged as an object."""

    f1: float
    precision: float
    recall: float
    matched: int
    judged: int
    references: int
    coverage: float
    detection_rate: float
    """Reference area that lies in the parcel matched to it."""
    false_alarm_rate: float
    """Judged parcels' area that does not."""
    overall_accuracy: float
    """Of the reference's bounding box: area detected, or in neither the reference nor a parcel."""
    over_segmentation: float
    """Reference area outside the one parcel that covers most of each."""
    under_segmentation: float
    """Judged parcels' area outside the one reference that covers most of each."""


def score_parcels(parcels: gpd.GeoSeries, reference: gpd.GeoSeries) -> ParcelScores:
    crs = metric_crs_of(reference)
    found, truth = parcels.to_crs(crs).to_numpy(), reference.to_crs(crs).to_numpy()
    found_area, true_area = shapely.area(found), shapely.area(truth)
    ours, theirs = shapely.STRtree(truth).query(found, predicate="intersects")
    shared = shapely.area(shapely.intersection(found[ours], truth[theirs]))
    judged = np.bincount(ours, shared, len(found)) >= found_area / 2
    matched = shared / (found_area[ours] + true_area[theirs] - shared) > MATCH_IOU
    matches, detected = len(set(theirs[matched])), shared[matched].sum()
    best_of_found, best_of_truth = np.zeros(len(found)), np.zeros(len(truth))
    np.maximum.at(best_of_found, ours, shared)
    np.maximum.at(best_of_truth, theirs, shared)
    box = shapely.box(*shapely.total_bounds(truth))
    either = true_area.sum() + shapely.area(shapely.intersection(found, box)).sum() - shared.sum()
    judged_area = found_area[judged].sum() or np.nan
    return ParcelScores(
        f1=2 * matches / (judged.sum() + len(truth)),
        precision=matches / max(judged.sum(), 1),
        recall=matches / len(truth),
        matched=matches,
        judged=int(judged.sum()),
        references=len(truth),
        coverage=shared.sum() / true_area.sum(),
        detection_rate=detected / true_area.sum(),
        false_alarm_rate=1 - detected / judged_area,
        overall_accuracy=(detected + box.area - either) / box.area,
        over_segmentation=1 - best_of_truth.sum() / true_area.sum(),
        under_segmentation=1 - best_of_found[judged].sum() / judged_area,
    )
