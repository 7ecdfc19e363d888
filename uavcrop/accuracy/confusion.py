"""The confusion matrix and what follows from it, with 95% intervals."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from uavcrop.accuracy.overlay import NO_PARCEL
from uavcrop.vocabulary.uses import is_crop

Z_95 = 1.959964  # 95% of a normal distribution lies within this many standard deviations
Interval = tuple[float, float]


@dataclass(frozen=True)
class ClassAccuracy:
    """One class's scores, as fractions."""

    samples: int
    producers: float
    """The share of its samples that the map gets right."""
    producers_interval: Interval
    users: float
    """The share of the samples mapped as this class that really are."""
    users_interval: Interval
    f1: float
    """The harmonic mean of the two."""


@dataclass(frozen=True)
class Accuracy:
    """A map's scores, as fractions."""

    overall_accuracy: float
    overall_interval: Interval
    kappa: float
    kappa_interval: Interval
    samples: int
    labels: list[str]
    matrix: np.ndarray
    """Counts of samples, with the truth in rows and the map in columns, in `labels`' order."""
    classes: dict[str, ClassAccuracy]
    no_crop_samples: int = 0
    """The samples of land with no crop. The matrix holds them, and the overall scores do not."""
    no_crop_accuracy: float | None = None
    """The share of those to which the map gives no crop."""

    def matrix_table(self) -> pd.DataFrame:
        """The matrix with its headings."""
        rows = pd.Index(self.labels, name="truth \\ map")
        return pd.DataFrame(self.matrix, rows, self.labels).reset_index()


def accuracy(truth: np.ndarray, mapped: np.ndarray, units: np.ndarray | None = None) -> Accuracy:
    """Score the classes that a map gives to samples.

    Args:
        truth: Each sample's class.
        mapped: What the map says there.
        units: Samples with the same number here, such as pixels of one field, count once towards
            an interval. With None, all are independent.
    """
    units = np.arange(len(truth)) if units is None else units
    labels = sorted(sorted({*truth, *mapped}), key=str.casefold)
    numbers = pd.Index(labels)
    matrix = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(matrix, (numbers.get_indexer(truth), numbers.get_indexer(mapped)), 1)

    is_right = truth == mapped
    classes = {}
    for label in labels:
        is_true = truth == label
        is_mapped = mapped == label
        if is_true.any():
            classes[label] = ClassAccuracy(
                int(is_true.sum()),
                *_proportion(is_right[is_true], units[is_true]),
                *_proportion(is_right[is_mapped], units[is_mapped]),
                f1=2 * (is_true & is_mapped).sum() / (is_true.sum() + is_mapped.sum()),
            )
    overall, (low, high) = _proportion(is_right, units)
    return Accuracy(
        overall_accuracy=overall,
        overall_interval=(low, high),
        kappa=kappa(matrix),
        kappa_interval=(kappa(matrix, low), kappa(matrix, high)),
        samples=len(truth),
        labels=labels,
        matrix=matrix,
        classes=classes,
    )


def crop_accuracy(samples: pd.DataFrame, no_crop: Collection[str]) -> Accuracy:
    """Like `accuracy`, but woods and yards, which are easy, do not lift the overall scores.

    Args:
        samples: Each one's `crop`, what is `mapped` there, and its `unit`.
        no_crop: The user's own classes that are not sown.
    """
    truth, mapped, units = (samples[name].to_numpy() for name in ("crop", "mapped", "unit"))
    of_all = accuracy(truth, mapped, units)
    is_sown = is_crop(truth, no_crop)
    if is_sown.all() or not is_sown.any():
        return of_all
    gets_a_crop = is_crop(mapped, [*no_crop, NO_PARCEL])
    return replace(
        accuracy(truth[is_sown], mapped[is_sown], units[is_sown]),
        labels=of_all.labels,
        matrix=of_all.matrix,
        classes=of_all.classes,
        no_crop_samples=int((~is_sown).sum()),
        no_crop_accuracy=float(1 - gets_a_crop[~is_sown].mean()),
    )


def kappa(matrix: np.ndarray, agreement: float | None = None) -> float:
    """Cohen's kappa, or what it would be at another overall `agreement`. NaN for a single class."""
    shares = matrix / matrix.sum()
    chance = shares.sum(axis=0) @ shares.sum(axis=1)
    if chance > 1 - 1e-12:
        return np.nan
    if agreement is None:
        agreement = np.trace(matrix) / matrix.sum()
    return float(max((agreement - chance) / (1 - chance), -1))


def wilson(share: float, count: int) -> Interval:
    """Wilson's 95% interval for a `share` that was seen among `count` independent samples."""
    spread = Z_95**2 / count
    centre = (share + spread / 2) / (1 + spread)
    half_width = Z_95 * np.sqrt((share * (1 - share) + spread / 4) / count) / (1 + spread)
    return max(float(centre - half_width), 0.0), min(float(centre + half_width), 1.0)


def _proportion(is_right: np.ndarray, units: np.ndarray) -> tuple[float, Interval]:
    if not len(is_right):
        return np.nan, (np.nan, np.nan)
    share = float(is_right.mean())
    return share, wilson(share, len(np.unique(units)))
