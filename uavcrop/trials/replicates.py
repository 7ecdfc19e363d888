"""What a trial's replicates say: each treatment's mean and spread, and the plots that differ."""

import numpy as np
import pandas as pd

LEAST_REPLICATED = 8  # plots: fewer do not show how much replicates differ
STANDS_OUT = 4.0  # deviations. By chance, one value in 16,000 lies so far off
# Not the median: while a trial ripens, half its plots can agree exactly and the rest differ widely.
USUAL_SHARE = 0.85
USUAL_DEVIATIONS = 1.44  # which hold that share of a normal distribution
LEAST_DEVIATION = 0.02  # of a value's range in the season: on bare soil, all plots agree too well


def summaries(values: np.ndarray, groups: pd.Categorical) -> np.ndarray:
    """(dates, groups, 3) from `values` as (plots, dates) in their `groups`.

    The three are the count of measured plots, their mean, and their standard deviation.
    """
    grouped = pd.DataFrame(values).groupby(groups, observed=False)
    return np.array([grouped.count(), grouped.mean(), grouped.std()]).T


def outliers(values: np.ndarray, groups: pd.Categorical) -> pd.DataFrame:
    """The `plot` and `flight` of each value that stands out, its `deviations`, and the `others`.

    The others are the median of its replicates. Of two replicates that disagree, the one that lies
    further from the trial's median is taken.

    Args:
        values: (plots, dates), with NaN in gaps.
        groups: Each plot's treatment. It is missing for plots that have none.
    """
    least = LEAST_DEVIATION * (np.nanmax(values) - np.nanmin(values))
    found = [pd.DataFrame(columns=["plot", "flight", "deviations", "others"])]
    for flight, column in enumerate(values.T):
        plots = pd.DataFrame({"value": column, "group": groups.codes}).dropna()
        plots = plots[(plots["group"] >= 0) & plots["group"].duplicated(keep=False)]
        if len(plots) < LEAST_REPLICATED or not least:
            continue
        others = plots.groupby("group")["value"].transform(_medians_of_others)
        gaps = plots["value"] - others
        deviations = gaps.abs() / max(gaps.abs().quantile(USUAL_SHARE) / USUAL_DEVIATIONS, least)
        # An odd plot also pulls the `others` of a replicate away from that replicate.
        oddness = (plots["value"] - np.nanmedian(column)).abs()
        ranked = plots.assign(deviations=deviations, others=others, oddness=oddness)
        ranked = ranked.sort_values(["deviations", "oddness"], ascending=False)
        is_small = ranked.groupby("group")["value"].transform("size") <= 3
        is_odd = (ranked["deviations"] > STANDS_OUT) & ~(is_small & ranked["group"].duplicated())
        found.append(
            ranked[is_odd].assign(flight=flight).reset_index(names="plot")[found[0].columns]
        )
    return pd.concat(found)


def _medians_of_others(values: pd.Series) -> np.ndarray:
    """Leaving one out moves the middle of the sorted values by at most one place."""
    ordered = np.sort(values)
    ranks = values.rank(method="first").to_numpy() - 1
    middles = [(len(values) - 2) // 2, (len(values) - 1) // 2]
    return np.asarray(np.mean([ordered[middle + (ranks <= middle)] for middle in middles], axis=0))
