"""Which features are followed as curves, and the curves of groups of parcels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavcrop.io.tables.parcels import set_aside
from uavcrop.io.tables.sheets import require_column
from uavcrop.trials.series.merge import Series, chosen
from uavcrop.trials.series.timing import describe_curves
from uavcrop.vocabulary.text import as_text

GREENNESS = ("ndvi", "exg", "ngrdi")
"""The indices that can stand for greenness, best first."""
HEIGHTS = ("extra_height_p90", "extra_chm_p90", "extra_height_mean", "extra_chm_mean")
OTHER_CURVES = 3  # how many are followed in a table that has none of the usual features

BLANK = "(blank)"
MOST_NAMED = 10  # groups: more lines than this cannot be told apart by colour
QUARTERS = 4


@dataclass(frozen=True)
class Groups:
    """The parcels, sorted by one of their attributes."""

    attribute: str
    """Its name."""
    of_parcel: pd.Categorical
    """Each parcel's group. The categories are in the order of a legend."""

    def medians(self, values: np.ndarray) -> pd.DataFrame:
        """Of `values` as (parcels, dates): a row per group and a column per date."""
        return pd.DataFrame(values).groupby(self.of_parcel, observed=True).median()

    def named(self, values: np.ndarray) -> list[str]:
        """All groups or, of too many, those whose curves of `values` lie highest and lowest."""
        medians = self.medians(values)
        if len(medians) <= MOST_NAMED:
            return list(medians.index)
        # Against each date's median, so that missing a date moves no group up or down.
        leads = (medians - medians.median()).mean(axis=1).dropna()
        ranked = list(leads.sort_values(ascending=False, kind="stable").index)
        half = MOST_NAMED // 2
        return list(dict.fromkeys([*ranked[:half], *ranked[-half:]]))


def curve_names(series: Series, typed: Sequence[str]) -> list[str]:
    """The features of a `series` that the user `typed`, or else the usual ones and `--index`."""
    if typed:
        return chosen(typed, list(series.features), "--curves")
    dates_with = {
        name: int(np.isfinite(values).any(axis=0).sum()) for name, values in series.features.items()
    }
    spellings = {name.lower(): name for name, count in dates_with.items() if count}
    names = []
    for alternatives in (GREENNESS, ("cover",), HEIGHTS):
        present = [spellings[name] for name in alternatives if name in spellings]
        if present:
            names.append(max(present, key=dates_with.__getitem__))
    names += series.asked_for
    return list(dict.fromkeys(names)) or list(series.features)[:OTHER_CURVES]


def plot_summary(series: Series, curves: Sequence[str], min_rise: float) -> pd.DataFrame:
    """A row per parcel: its attributes, and columns such as `ndvi_peak` for each curve.

    Args:
        series: The parcels through the season.
        curves: The features to describe.
        min_rise: A curve whose values span less than this has no green-up or senescence.
    """
    parts = []
    for name in curves:
        described = describe_curves(series.features[name], series.dates, min_rise)
        if name.startswith("extra_"):  # a height or a temperature does not turn green
            described = described.drop(columns=["green_up", "senescence"])
        parts.append(described.add_prefix(f"{name}_"))
    summary = pd.concat(parts, axis=1)
    parcels = set_aside(series.parcels, list(summary)).reset_index(drop=True)
    return pd.concat([parcels, summary], axis=1)


def group_by(parcels: pd.DataFrame, attribute: str) -> Groups:
    """Group the `parcels` by an `attribute`. A measured one, such as yield, is cut in quarters."""
    column = require_column(parcels, attribute, "The series", "--by")
    values = parcels[column]
    is_measured = pd.api.types.is_float_dtype(values) and (values.dropna() % 1 != 0).any()
    if is_measured and values.nunique() > MOST_NAMED:
        quarters = values.groupby(pd.qcut(values, QUARTERS, labels=False, duplicates="drop"))
        ranges = zip(quarters.transform("min"), quarters.transform("max"), strict=True)
        names = ["" if pd.isna(low) else f"{low:.4g} to {high:.4g}" for low, high in ranges]
    else:
        names = as_text(values)

    labels = pd.Series(names).replace("", BLANK)
    if pd.api.types.is_numeric_dtype(values):
        order = list(labels.iloc[np.argsort(values.to_numpy(float, na_value=np.nan))].unique())
    else:
        order = sorted(labels.unique(), key=_natural_order)
    return Groups(column, pd.Categorical(labels, order))


def _natural_order(name: str) -> tuple[bool, str]:
    """N50 before N100, and the blank ones last."""
    return name == BLANK, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
