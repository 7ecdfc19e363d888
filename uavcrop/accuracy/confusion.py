"""The confusion matrix and what follows from it, with 95% intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

Z_95 = 1.959964

Interval = tuple[float, float]


@dataclass(frozen=True)
class ClassAccuracy:
    samples: int
    producers: float
    producers_interval: Interval
    users: float
    users_interval: Interval
    f1: float


@dataclass(frozen=True)
class Accuracy:
    """Fractions. The matrix has the truth in rows and the map in columns, in `labels`' order."""

    overall_accuracy: float
    overall_interval: Interval
    kappa: float
    kappa_interval: Interval
    samples: int
    labels: list[str]
    matrix: np.ndarray
    classes: dict[str, ClassAccuracy]

    def matrix_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            self.matrix, pd.Index(self.labels, name="truth \\ map"), self.labels
        ).reset_index()


def accuracy(truth: np.ndarray, mapped: np.ndarray, units: np.ndarray | None = None) -> Accuracy:
    """Samples that share a unit, such as pixels of one field, count once towards an interval."""
    units = np.arange(len(truth)) if units is None else pd.factorize(units)[0]
    labels = sorted({*truth, *mapped}, key=str.casefold)
    size = len(labels)
    cells = pd.Index(labels).get_indexer(truth) * size + pd.Index(labels).get_indexer(mapped)
    matrix = np.bincount(cells, minlength=size**2).reshape(size, size)
    right = truth == mapped
    classes = {}
    for index, label in enumerate(labels):
        if matrix[index].sum():
            classes[label] = ClassAccuracy(
                int(matrix[index].sum()),
                *_proportion(right, units, truth == label),
                *_proportion(right, units, mapped == label),
                2 * matrix[index, index] / (matrix[index].sum() + matrix[:, index].sum()),
            )
    overall, (low, high) = _proportion(right, units, np.ones(len(right), bool))
    kappas = kappa(matrix, low), kappa(matrix, high)
    return Accuracy(
        overall, (low, high), kappa(matrix), kappas, len(truth), labels, matrix, classes
    )


def kappa(matrix: np.ndarray, agreement: float | None = None) -> float:
    """Cohen's, or what it would be at another overall `agreement`. NaN for a single class."""
    shares = matrix / matrix.sum()
    chance = shares.sum(axis=0) @ shares.sum(axis=1)
    agreement = np.trace(matrix) / matrix.sum() if agreement is None else agreement
    return float(max((agreement - chance) / (1 - chance), -1)) if chance < 1 - 1e-12 else np.nan


def wilson(share: float, count: int) -> Interval:
    spread = Z_95**2 / count
    centre = (share + spread / 2) / (1 + spread)
    half = Z_95 * np.sqrt((share * (1 - share) + spread / 4) / count) / (1 + spread)
    return max(float(centre - half), 0.0), min(float(centre + half), 1.0)


def _proportion(right: np.ndarray, units: np.ndarray, among: np.ndarray) -> tuple[float, Interval]:
    if not among.any():
        return np.nan, (np.nan, np.nan)
    share = float(right[among].mean())
    return share, wilson(share, len(np.unique(units[among])))
