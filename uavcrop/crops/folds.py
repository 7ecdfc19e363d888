"""Splits that keep groups whole and spread every crop over the folds."""

import numpy as np
import pandas as pd

from uavcrop.crops.examples import Examples

ALWAYS_TRAINS = -1


def assign_folds(examples: Examples, folds: int, seed: int) -> np.ndarray:
    """A fold for each parcel. A group whose crops grow in no other group always trains."""
    pairs = pd.DataFrame({"group": examples.groups, "crop": examples.codes}).drop_duplicates()
    pairs["spread"] = pairs.groupby("crop")["group"].transform("size")
    # Each group's stratum is its rarest crop, so that rare crops reach different folds.
    strata = pairs[pairs["spread"] > 1].sort_values(["spread", "crop"], kind="stable")
    strata = strata.drop_duplicates("group").sort_values("group")
    fold_of = np.full(examples.groups.max() + 1, ALWAYS_TRAINS)
    if len(strata):
        fold_of[strata["group"]] = _stratified(strata["crop"].to_numpy(), folds, seed)
    return np.asarray(fold_of[examples.groups])


def can_be_validated(examples: Examples) -> np.ndarray:
    """Whether each parcel's crop was also sampled in another group."""
    groups = pd.Series(examples.groups).groupby(examples.codes).transform("nunique")
    return np.asarray(groups > 1)


def _stratified(strata: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each stratum is dealt round the folds, at least once, from where the last one ended."""
    random = np.random.RandomState(seed % 2**32)  # whose draws no release of numpy changes
    fold_of = np.empty(len(strata), int)
    dealt = 0
    for stratum in pd.unique(strata):
        members = np.flatnonzero(strata == stratum)
        hand = (dealt + np.arange(max(len(members), folds))) % folds
        fold_of[members] = random.permutation(np.sort(hand))[: len(members)]
        dealt += len(hand)
    return fold_of
