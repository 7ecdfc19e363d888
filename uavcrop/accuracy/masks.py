"""Scores of a farmland mask against the truth."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class MaskScores:
    """Fractions. The means are over farmland and the rest; recall is farmland's."""

    miou: float
    accuracy: float
    mdice: float
    recall: float

    @classmethod
    def of(cls, counts: np.ndarray) -> Self:
        """From a 2×2 table with the truth in rows and farmland second."""
        right, both = np.diag(counts), counts.sum(axis=0) + counts.sum(axis=1)
        present = both > 0
        with np.errstate(invalid="ignore"):
            return cls(
                miou=float(np.mean(right[present] / (both - right)[present])),
                accuracy=float(right.sum() / counts.sum()),
                mdice=float(np.mean(2 * right[present] / both[present])),
                recall=float(right[1] / counts[1].sum()),
            )


def count_pixels(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.bincount((2 * truth.astype(np.uint8) + predicted).ravel(), minlength=4).reshape(2, 2)
