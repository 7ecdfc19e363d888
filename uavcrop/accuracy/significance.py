"""Whether one method is more accurate than another on the same samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavcrop.accuracy.confusion import Interval

RESAMPLES = 10_000
PERMUTATIONS = 50_000


@dataclass(frozen=True)
class Difference:
    delta: float
    """The first method's overall accuracy less the second's."""
    interval: Interval
    p_value: float
    samples: int


def paired_difference(
    truth: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    units: np.ndarray | None = None,
    seed: int = 0,
) -> Difference:
    """A 95% interval by a paired bootstrap within each class, and a two-sided permutation test.

    Units with the same outcome are interchangeable, so only their numbers are drawn.
    """
    gains = pd.DataFrame({"truth": truth, "gain": (first == truth).astype(int) - (second == truth)})
    by_unit = gains.groupby(["truth", np.arange(len(truth)) if units is None else units])[
        "gain"
    ].agg(["sum", "size"])
    random, resampled = np.random.default_rng(seed), np.zeros((RESAMPLES, 2))
    for _, stratum in by_unit.groupby(level=0):
        outcomes, counts = np.unique(stratum.to_numpy(), axis=0, return_counts=True)
        resampled += random.multinomial(len(stratum), counts / len(stratum), RESAMPLES) @ outcomes
    low, high = np.percentile(resampled[:, 0] / resampled[:, 1], [2.5, 97.5])
    sizes, counts = np.unique(by_unit["sum"].abs(), return_counts=True)
    permuted = (2 * random.binomial(counts, 0.5, (PERMUTATIONS, len(counts))) - counts) @ sizes
    observed = int(gains["gain"].sum())
    p_value = (1 + (np.abs(permuted) >= abs(observed)).sum()) / (1 + PERMUTATIONS)
    return Difference(observed / len(truth), (float(low), float(high)), float(p_value), len(truth))
