"""The lines of a chart of curves, whether it is drawn in a picture or in the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavcrop.products.style import PALETTE
from uavcrop.series.curves import Groups

MEDIAN_COLOUR = "#1c7c28"
YELLOW = "#f0e442"
LINE_COLOURS = [colour for colour in PALETTE if colour != YELLOW]  # it does not show on white
MOST_FAINT = 300  # more lines than this merge into one grey band


class Line(NamedTuple):
    """The median curve of some parcels."""

    name: str
    parcels: int
    colour: str
    values: np.ndarray
    """One for each date, with NaN in gaps."""


@dataclass(frozen=True)
class Panel:
    """One feature's chart."""

    feature: str
    """Its name in the table."""
    lines: list[Line]
    """Those that the legend names."""
    faint: np.ndarray
    """(lines, dates): the other groups or, without groups, single parcels."""


def panels(
    features: Mapping[str, np.ndarray], groups: Groups | None, colours: Mapping[str, str]
) -> list[Panel]:
    """A chart for each feature. All name the same groups, which the first feature chooses.

    Args:
        features: Each one's values as (parcels, dates).
        groups: What to draw them by, if anything.
        colours: Those of any groups that have one elsewhere, such as crops.
    """
    if groups is None:
        return [_of_all_parcels(feature, values) for feature, values in features.items()]

    names = groups.named(next(iter(features.values())))
    counts = groups.of_parcel.value_counts()
    colour_of = dict(zip(names, LINE_COLOURS, strict=False)) | dict(colours)
    charts = []
    for feature, values in features.items():
        medians = groups.medians(values)
        lines = [
            Line(name, int(counts[name]), colour_of[name], medians.loc[name].to_numpy())
            for name in names
        ]
        charts.append(Panel(feature, lines, _some(medians.drop(index=names).to_numpy())))
    return charts


def explanation(groups: Groups | None, charts: list[Panel]) -> str:
    """What the lines of some `charts` by these `groups` are, in a sentence or two."""
    first = charts[0]
    if groups is None:
        parcels = first.lines[0].parcels
        drawn = "one parcel" if parcels <= MOST_FAINT else f"one of {len(first.faint)} parcels"
        return f"Each grey line is {drawn}, and the green line is the median of all {parcels:,}."
    sentence = f"Each line is the median of the parcels with one {groups.attribute}."
    if not len(first.faint):
        return sentence
    return (
        f"{sentence} Of the {len(groups.of_parcel.categories):,}, those with the highest and the "
        f"lowest {first.feature} are named, from the highest down."
    )


def _of_all_parcels(feature: str, values: np.ndarray) -> Panel:
    median = pd.DataFrame(values).median().to_numpy()
    return Panel(feature, [Line("Median", len(values), MEDIAN_COLOUR, median)], _some(values))


def _some(curves: np.ndarray) -> np.ndarray:
    """At most MOST_FAINT, from all parts of the table."""
    count = min(len(curves), MOST_FAINT)
    return np.asarray(curves[np.linspace(0, len(curves) - 1, count).astype(int)])
