"""Fill gaps, and put all features on one scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scaling:
    """One value of each per feature."""

    centre: np.ndarray
    """The median, which also fills gaps."""
    spread: np.ndarray
    """The standard deviation; infinite for a constant feature, which then counts for nothing."""

    @classmethod
    def fit(cls, values: np.ndarray) -> Scaling:
        gaps = np.isnan(values)
        centre = np.nanmedian(np.where(gaps.all(axis=0), 0, values), axis=0)
        filled = np.where(gaps, centre, values)
        spread = np.where(np.ptp(filled, axis=0) > 0, filled.std(axis=0, dtype=float), np.inf)
        return cls(centre.astype(np.float32), spread.astype(np.float32))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Standard deviations from the median; 0 in gaps."""
        return np.asarray(np.nan_to_num((values - self.centre) / self.spread))
