"""Parcels unlike anything sampled, such as a wood when only crops were."""

import numpy as np
from scipy.spatial.distance import cdist

MAX_REFERENCES = 1500
TOLERANCE = 1.5  # times the distance within which 95% of samples find another
MIN_UNITS = 8
ROWS_AT_ONCE = 2048


def fit_novelty(standardised: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, float]:
    """Reference samples, and how far from all of them a parcel may lie and still be familiar."""
    firsts_then_rest = np.argsort(
        ~np.isin(np.arange(len(units)), np.unique(units, return_index=True)[1]), kind="stable"
    )
    kept = firsts_then_rest[: min(MAX_REFERENCES, 4 * (units.max() + 1))]
    references, units = standardised[kept], units[kept]
    if units.max() + 1 < MIN_UNITS:
        return references, np.inf
    distances = cdist(references, references)
    distances[units[:, None] == units] = np.inf
    return references, TOLERANCE * float(np.quantile(distances.min(axis=1), 0.95))


def is_novel(standardised: np.ndarray, references: np.ndarray, limit: float) -> np.ndarray:
    parts = np.array_split(standardised, len(standardised) // ROWS_AT_ONCE + 1)
    return np.concatenate([cdist(part, references).min(axis=1) for part in parts]) > limit
