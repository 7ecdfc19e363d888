"""A trial's sections: each treatment's mean and spread, and the plots that stand out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uavcrop.products.report.site import Site
from uavcrop.products.report.values import Value, with_nulls
from uavcrop.trials.plots.headings import COLUMN, DESIGN, PLOT, RANGE, ROW, headed
from uavcrop.trials.replicates import outliers, summaries
from uavcrop.trials.series.curves import BLANK
from uavcrop.trials.series.followed import Followed
from uavcrop.vocabulary.text import as_text

MOST_LISTED = 20


@dataclass(frozen=True)
class OddPlot:
    """A plot, where it differs most from its replicates."""

    row: int
    """Its place among the site's parcels."""
    group: str
    value: Value
    flight: int
    others: float
    """The median of its replicates."""


@dataclass(frozen=True)
class Trial:
    """What the report tells of a trial besides its map and its curves."""

    attribute: str | None
    """What its plots are grouped by, such as the variety."""
    groups: pd.Categorical | None
    """Each plot's."""
    statistics: list[np.ndarray]
    """For each of the map's values, the groups' `summaries`."""
    odd: list[OddPlot]
    """The furthest off first."""
    odd_count: int
    facts: dict[str, list[str]]
    """The field book's columns that say which plot each is."""
    labels: list[str]
    """Each plot's number in the field book, or else its id."""

    @classmethod
    def of(cls, site: Site, followed: Followed, values: list[Value]) -> Trial:
        """The trial on a `site` whose series is `followed`, with the map's `values`."""
        plots = followed.series.parcels.loc[site.ids]
        names = [
            name for kind in (PLOT, RANGE, ROW, COLUMN, DESIGN) for name in headed(plots, kind)
        ]
        texts = {tuple(as_text(plots[name])): name for name in reversed(names)}  # each only once
        facts = {name: list(own) for own, name in reversed(texts.items())}
        numbers = (as_text(plots[name]) for name in headed(plots, PLOT))
        labels = next((own for own in numbers if len(set(own) - {""}) == len(own)), site.ids)
        if followed.groups is None:
            return cls(None, None, [], [], 0, facts, labels)

        groups = followed.groups.of_parcel[followed.series.parcels.index.get_indexer(site.ids)]
        statistics = [summaries(value.table, groups) for value in values]
        replicated = groups.set_categories([name for name in groups.categories if name != BLANK])
        found = pd.concat([outliers(value.table, replicated).assign(of=value) for value in values])
        worst = found.sort_values("deviations", ascending=False).drop_duplicates("plot")
        odd = [
            OddPlot(each.plot, groups[each.plot], each.of, each.flight, each.others)
            for each in worst.head(MOST_LISTED).itertuples()
        ]
        return cls(followed.groups.attribute, groups, statistics, odd, len(worst), facts, labels)

    @property
    def sizes(self) -> list[int]:
        """How many plots each group has."""
        return [] if self.groups is None else list(self.groups.value_counts())

    def ranking(self, flight: int) -> list[tuple[int, np.ndarray]]:
        """Each group's number and summary of the first value on a `flight`, highest mean first."""
        table = self.statistics[0][flight]
        return [(int(n), table[n]) for n in np.argsort(-table[:, 1], kind="stable")]

    def to_json(self) -> dict[str, Any]:
        """What the page's script reads."""
        if self.groups is None:
            return {"facts": list(self.facts.items())}
        return {
            "facts": [(self.attribute, list(self.groups)), *self.facts.items()],
            "groups": self.groups.codes.tolist(),
            "summaries": [with_nulls(table.round(8)) for table in self.statistics],
        }
