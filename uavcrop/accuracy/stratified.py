"""Areas and accuracies from a stratified random sample of a map's land.

The estimates are those of Olofsson and others (2014), in the form of Stehman (2014), which also
holds where the strata are not the map's classes. Their intervals of 1.96 standard errors have no
width where a stratum's points all agree, as a field survey's few points often do. So, much as in
Tiwari, Clegg and Zou (2006), each limit is that of a beta distribution with the mean and variance
that the estimate would have if a few more points had turned out that way. With many points the two
kinds of interval come to the same.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from uavcrop.accuracy.confusion import Accuracy, ClassAccuracy, Interval, accuracy, kappa, wilson

FURTHER_POINTS = 1.1  # shared by the strata: the fewest with which benchmarks/survey.py holds
UPPER_QUANTILE = 0.975


class Estimate(NamedTuple):
    """A value with the limits of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class StratifiedSample:
    """Points that were drawn independently, and evenly over the land of each stratum."""

    strata: np.ndarray
    """Each point's stratum, numbered from 0. Every stratum has a point."""
    areas: np.ndarray
    """Each stratum's area, in any unit."""

    @cached_property
    def counts(self) -> np.ndarray:
        """How many points each stratum has."""
        return np.bincount(self.strata)

    @cached_property
    def weights(self) -> np.ndarray:
        """The area that each point stands for."""
        return np.asarray((self.areas / self.counts)[self.strata])

    def area(self, holds: np.ndarray) -> Estimate:
        """The area of the land on which something is true.

        Args:
            holds: Whether it is true at each point.
        """
        hits = np.bincount(self.strata, holds)
        value = float(self.areas @ (hits / self.counts))
        whole = float(self.areas.sum())
        low = whole * (1 - self._highest_share(self.counts - hits))
        return Estimate(value, min(low, value), max(whole * self._highest_share(hits), value))

    def _highest_share(self, hits: np.ndarray) -> float:
        if (hits == self.counts).all():
            return 1
        further = FURTHER_POINTS / len(hits)
        shares = (hits + further) / (self.counts + further)
        weights = self.areas / self.areas.sum()
        mean = weights @ shares
        variance = weights**2 @ (shares * (1 - shares) / self.counts)
        size = mean * (1 - mean) / variance - 1
        return float(betaincinv(mean * size, (1 - mean) * size, UPPER_QUANTILE))


def weighted_accuracy(sample: StratifiedSample, truth: np.ndarray, mapped: np.ndarray) -> Accuracy:
    """A map's scores as shares of its land. Only the matrix still counts points.

    Args:
        sample: The points' strata.
        truth: Each point's class.
        mapped: What the map says there.
    """
    by_points = accuracy(truth, mapped)
    matrix = area_matrix(sample, truth, mapped, by_points.labels)
    overall, low, high = np.clip(np.divide(sample.area(truth == mapped), sample.areas.sum()), 0, 1)
    classes = {
        label: _class_accuracy(sample, truth == label, mapped == label)
        for label in by_points.classes
    }
    return replace(
        by_points,
        overall_accuracy=overall,
        overall_interval=(low, high),
        kappa=kappa(matrix),
        kappa_interval=(kappa(matrix, low), kappa(matrix, high)),
        classes=classes,
    )


def area_matrix(
    sample: StratifiedSample, truth: np.ndarray, mapped: np.ndarray, labels: list[str]
) -> np.ndarray:
    """The confusion matrix in areas, with the truth in rows.

    Args:
        sample: The points' strata.
        truth: Each point's class.
        mapped: What the map says there.
        labels: The classes, in the order of the rows and of the columns.
    """
    matrix = np.zeros((len(labels), len(labels)))
    rows = list(map(labels.index, truth))
    columns = list(map(labels.index, mapped))
    np.add.at(matrix, (rows, columns), sample.weights)
    return matrix


def _class_accuracy(
    sample: StratifiedSample, is_true: np.ndarray, is_mapped: np.ndarray
) -> ClassAccuracy:
    weights = sample.weights
    right = weights[is_true & is_mapped].sum()
    return ClassAccuracy(
        int(is_true.sum()),
        *_producers(sample.area(is_true & is_mapped), sample.area(is_true & ~is_mapped)),
        *_users(weights[is_mapped], is_true[is_mapped]),
        f1=2 * right / (weights[is_true].sum() + weights[is_mapped].sum()),
    )


def _producers(found: Estimate, missed: Estimate) -> tuple[float, Interval]:
    """What the map missed of a crop may lie in any stratum, also where no point met it."""
    share = found.value / (found.value + missed.value)
    # Each limit moves one of the two areas at a time, and adds the two effects in squares.
    less_found = _share(found.low, missed.value, share)
    more_missed = _share(found.value, missed.high, share)
    more_found = _share(found.high, missed.value, share)
    less_missed = _share(found.value, missed.low, share)
    low = share - np.hypot(share - less_found, share - more_missed)
    high = share + np.hypot(more_found - share, less_missed - share)
    return share, (max(float(low), 0.0), min(float(high), 1.0))


def _share(part: float, rest: float, if_empty: float) -> float:
    return part / (part + rest) if part + rest else if_empty


def _users(weights: np.ndarray, is_right: np.ndarray) -> tuple[float, Interval]:
    if not len(weights):
        return np.nan, (np.nan, np.nan)
    share = float(np.average(is_right, weights=weights))
    # Kish's effective size, which is the number of points if they all come from one stratum.
    count = weights.sum() ** 2 / (weights**2).sum()
    return share, wilson(share, count)
