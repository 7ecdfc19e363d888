"""The lines of the charts of a series, whether they are drawn in a picture or in the report."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavcrop.drawing.colours import PALETTE
from uavcrop.drawing.wording import day
from uavcrop.trials.series.curves import Groups

MEDIAN_COLOUR = "#1c7c28"
YELLOW = "#f0e442"
LINE_COLOURS = [colour for colour in PALETTE if colour != YELLOW]  # it hardly shows on white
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
    """Those in colour."""
    faint: np.ndarray
    """(lines, dates): the other groups or, without groups, single parcels."""


@dataclass(frozen=True)
class Charts:
    """A chart for each feature. All have the same groups in the same colours."""

    dates: list[datetime.date]
    """In order."""
    panels: list[Panel]
    """The charts."""
    attribute: str | None
    """What the parcels are grouped by, if anything."""
    explanation: str
    """What the lines are, in a sentence or two."""
    sown: datetime.date | None = None
    """The day of sowing, if it is known."""

    def tick(self, date: datetime.date) -> str:
        """How an axis names a `date`."""
        return f"{(date - self.sown).days} d" if self.sown else day(date)

    @property
    def caption(self) -> str:
        """What the lines and the axis are."""
        if not self.sown:
            return self.explanation
        return f"{self.explanation} Days count from the sowing on {day(self.sown, with_year=True)}."

    @property
    def legend(self) -> list[Line]:
        """The groups that are named."""
        return self.panels[0].lines if self.attribute else []


def charts_of(
    features: Mapping[str, np.ndarray],
    dates: list[datetime.date],
    groups: Groups | None,
    colours: Mapping[str, str],
) -> Charts:
    """The charts of some features. Of too many groups, the first feature chooses which are named.

    Args:
        features: Each one's values as (parcels, dates).
        dates: In order.
        groups: What to draw them by, if anything.
        colours: Those of any groups that have one elsewhere, as crops do.
    """
    first_feature, first_values = next(iter(features.items()))
    if groups is None:
        panels = [_of_all_parcels(feature, values) for feature, values in features.items()]
        explanation = "Each grey line is one parcel, and the green line is the median of them all."
        if len(first_values) > MOST_FAINT:
            explanation += f" Of the {len(first_values):,} parcels, {MOST_FAINT} are drawn."
        return Charts(dates, panels, None, explanation)

    named = _coloured(groups.named(first_values), colours)
    panels = [_of_groups(feature, values, groups, named) for feature, values in features.items()]
    explanation = (
        f"Each line is the median of the parcels with the same {groups.attribute}, "
        "whose number is in brackets."
    )
    count = len(groups.of_parcel.categories)
    if count > len(named):
        explanation += (
            f" Of the {count:,} groups, those with the highest and the lowest {first_feature} "
            "are named, from the highest down."
        )
    return Charts(dates, panels, groups.attribute, explanation)


def _coloured(names: list[str], known: Mapping[str, str]) -> dict[str, str]:
    free = iter([colour for colour in LINE_COLOURS if colour not in map(known.get, names)])
    return {name: known.get(name) or next(free) for name in names}


def _of_groups(feature: str, values: np.ndarray, groups: Groups, named: dict[str, str]) -> Panel:
    medians = groups.medians(values)
    counts = groups.of_parcel.value_counts()
    lines = [
        Line(name, int(counts[name]), colour, medians.loc[name].to_numpy())
        for name, colour in named.items()
    ]
    return Panel(feature, lines, _some(medians.drop(index=list(named)).to_numpy()))


def _of_all_parcels(feature: str, values: np.ndarray) -> Panel:
    median = pd.DataFrame(values).median().to_numpy()
    return Panel(feature, [Line("Median", len(values), MEDIAN_COLOUR, median)], _some(values))


def _some(curves: np.ndarray) -> np.ndarray:
    """At most MOST_FAINT, from all parts of the table."""
    count = min(len(curves), MOST_FAINT)
    return np.asarray(curves[np.linspace(0, len(curves) - 1, count).astype(int)])
