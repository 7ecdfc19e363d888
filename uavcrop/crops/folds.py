"""Splits that keep groups whole and spread every crop over the folds."""

import numpy as np
import pandas as pd

from uavcrop.samples.join import Labels

ALWAYS_TRAINS = -1


def assign_folds(labels: Labels, folds: int, seed: int) -> np.ndarray:
    """A fold for each parcel. A crop found in one group cannot be validated, and always trains."""
    groups, crops = pd.factorize(labels.groups)[0], pd.factorize(labels.crops)[0]
    pairs = np.unique(np.column_stack([groups, crops]), axis=0)
    spread = np.bincount(pairs[:, 1])
    # Each group is dealt under its rarest crop, in turn, so that rare crops reach different folds.
    pairs = pairs[spread[pairs[:, 1]] > 1]
    pairs = pairs[np.argsort(spread[pairs[:, 1]], kind="stable")]
    pairs = pairs[np.unique(pairs[:, 0], return_index=True)[1]]
    pairs = np.random.default_rng(seed).permutation(pairs)
    dealt = pairs[np.argsort(pairs[:, 1], kind="stable"), 0]
    fold_of = np.full(groups.max() + 1, ALWAYS_TRAINS)
    fold_of[dealt] = np.arange(len(dealt)) % folds
    return np.asarray(fold_of[groups])


def can_be_validated(labels: Labels) -> np.ndarray:
    counts = labels.groups_per_crop()
    return np.array([counts[crop] > 1 for crop in labels.crops], bool)
