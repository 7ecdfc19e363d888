"""A series with the curves that the user wants to see, and the files that are written of it."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from uavcrop.io.dates import parse_date
from uavcrop.io.tables.files import write_table
from uavcrop.io.tables.parcels import set_aside
from uavcrop.runtime.errors import require
from uavcrop.trials.series.curves import Groups, curve_names, group_by, plot_summary
from uavcrop.trials.series.flights import DATE
from uavcrop.trials.series.lines import Charts, charts_of
from uavcrop.trials.series.merge import Series
from uavcrop.trials.series.options import SeriesOptions

SERIES_FORMAT = 1
DAYS = "days_after_sowing"

MEANINGS = {
    "Series": "Every parcel on every date. An empty cell is a gap: that flight did not measure it.",
    "Plots": "A row for each parcel, with the columns below for each curve.",
    "_flights": "How many flights measured the parcel.",
    "_peak": "The highest value that a flight measured.",
    "_peak_date": "The date of that flight.",
    "_auc": "The area under the curve from the first flight to the last, in the feature's unit "
    "times days. It is empty if either of those flights missed the parcel.",
    "_green_up": "The day before the peak on which the curve rose half way from its lowest value "
    "to the peak. It is empty if the first flight was too late to show that, or if the curve's "
    "values span less than {min_rise:g}.",
    "_senescence": "The day after the peak on which it fell below that level again. It is empty "
    "if no flight was late enough to show that.",
}


@dataclass(frozen=True)
class Followed:
    """A series, with what the user wants to see of it."""

    series: Series
    """The parcels on every date."""
    curves: list[str]
    """The features to draw and describe."""
    groups: Groups | None
    """What to draw them by, if anything."""
    options: SeriesOptions
    """The settings."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """Those of any groups that have one elsewhere, as crops do."""
    is_trial: bool = False
    """Whether the parcels are the plots of a trial, whose report compares the groups."""
    sown: datetime.date | None = None
    """The day of sowing, if it is known."""

    @classmethod
    def of(cls, series: Series, options: SeriesOptions) -> Followed:
        """The curves and groups of a `series` that the `options` name."""
        groups = group_by(series.parcels, options.by) if options.by else None
        sown = parse_date(options.sown, "--sown") if options.sown else None
        require(
            not sown or (series.dates[0].year - 1 <= sown.year and sown <= series.dates[-1]),
            f"--sown is {sown}, but the flights run from {series.dates[0]} to {series.dates[-1]}.",
        )
        return cls(series, curve_names(series, options.curves), groups, options, sown=sown)

    @property
    def charts(self) -> Charts:
        """The lines to draw."""
        features = {name: self.series.features[name] for name in self.curves}
        charts = charts_of(features, self.series.dates, self.groups, self.colours)
        return replace(charts, sown=self.sown)

    def write(self, path: Path, made: Mapping[str, Any]) -> None:
        """Write the table, the workbook or the picture at `path`, with the record `made`."""
        made = {**made, "format": SERIES_FORMAT}
        suffix = path.suffix.lower()
        if suffix == ".png":
            from uavcrop.trials.series.chart import draw_curves

            draw_curves(self.charts, path, made)
            return
        table = self.series.wide_table() if self.options.wide else self.series.long_table()
        if self.sown and DATE in table:
            table = set_aside(table, [DAYS])
            table.insert(2, DAYS, (pd.to_datetime(table[DATE]) - pd.Timestamp(self.sown)).dt.days)
        if suffix == ".xlsx":
            from uavcrop.io.tables.workbook import write_sheets  # slow to import

            write_sheets(self._sheets(table), path, made)
        else:
            write_table(table, path, made)

    def _sheets(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        min_rise = self.options.min_rise
        if DATE in table:
            table[DATE] = pd.to_datetime(table[DATE])
        meanings = [(name, text.format(min_rise=min_rise)) for name, text in MEANINGS.items()]
        notes = [("Note", note) for note in self.series.notes]
        return {
            "Series": table,
            "Plots": plot_summary(self.series, self.curves, min_rise),
            "Notes": pd.DataFrame([*meanings, *notes], columns=["sheet or ending", "meaning"]),
        }
