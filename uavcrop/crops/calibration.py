"""Turn a classifier's score into the probability that its answer is right."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

# Before any validation, a score is taken at its word. That belief weighs as much as one parcel at
# each of these scores, so that a few flawless samples cannot make every parcel certain.
PRIOR_SCORES = np.array([0.3, 0.5, 0.7, 0.9, 0.97])
SCORE_RANGE = (0.002, 0.998)  # one tree of 500 is the finest step that a forest has
NEWTON_STEPS = 25


@dataclass(frozen=True)
class Calibration:
    """A straight line between log-odds, as in Platt scaling."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, scores: np.ndarray, is_right: np.ndarray) -> Calibration:
        """From the scores of parcels that the classifier had not seen, and how they turned out."""
        log_odds = _log_odds(np.r_[scores, PRIOR_SCORES, PRIOR_SCORES])
        outcomes = np.r_[is_right, np.ones(len(PRIOR_SCORES)), np.zeros(len(PRIOR_SCORES))]
        weights = np.r_[np.ones(len(scores)), PRIOR_SCORES, 1 - PRIOR_SCORES]
        slope, intercept = _logistic_line(log_odds, outcomes, weights)
        if slope <= 0:  # the scores say nothing, so every answer is as good as the average
            return cls(0.0, float(logit(np.average(outcomes, weights=weights))))
        return cls(slope, intercept)

    def probability(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(expit(self.slope * _log_odds(scores) + self.intercept))


def _logistic_line(log_odds: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> list[float]:
    """The slope and intercept, by Newton's method. scikit-learn takes long to import."""
    terms = np.array([log_odds, np.ones(len(log_odds))])
    line = np.zeros(2)
    for _ in range(NEWTON_STEPS):
        chances = expit(line @ terms)
        curvature = terms * weights * chances * (1 - chances) @ terms.T
        line += np.linalg.solve(curvature, terms @ (weights * (outcomes - chances)))
    return list(map(float, line))


def _log_odds(scores: np.ndarray) -> np.ndarray:
    return np.asarray(logit(scores.clip(*SCORE_RANGE)))
