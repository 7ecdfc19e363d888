"""`series`: the tables of several dates as one table or workbook, and a picture of the curves."""

import datetime
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from uavcrop.io.options import TableOptions
from uavcrop.io.paths import PathLike, as_path, as_paths, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import read_table, write_table
from uavcrop.products.formats.large_workbook import write_sheets
from uavcrop.series.attributes import joined
from uavcrop.series.curves import Groups, curve_names, group_by, plot_summary
from uavcrop.series.flights import DATE, SEEN, read_flights
from uavcrop.series.merge import Series, merge
from uavcrop.series.options import SeriesOptions

log = logging.getLogger(__name__)

SERIES_FORMAT = 1
SUFFIXES = (".csv", ".xlsx", ".parquet")
PICTURE_ENDING = ".curves.png"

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
class SeriesResult:
    """What `series` wrote."""

    path: Path
    """The table or workbook."""
    picture: Path
    """The picture of the curves."""
    parcels: int
    """How many parcels were followed."""
    dates: list[datetime.date]
    """The days on which they were flown."""
    curves: list[str]
    """The features that are drawn, and summed up for each parcel in a workbook."""
    gaps: int
    """How many parcels and dates have no value at all."""
    notes: list[str]
    """What there is to know of how the tables were merged."""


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

    @classmethod
    def of(cls, series: Series, options: SeriesOptions) -> "Followed":
        """The curves and groups of a `series` that the `options` name."""
        groups = group_by(series.parcels, options.by) if options.by else None
        return cls(series, curve_names(series, options.curves), groups, options)

    def write(self, path: Path, made: Mapping[str, Any]) -> None:
        """Write the table, the workbook or the picture at `path`, with the record `made`."""
        suffix = path.suffix.lower()
        if suffix == ".png":
            from uavcrop.products.trials.chart import draw_curves  # matplotlib is slow to import

            draw_curves(self.series, self.curves, self.groups, path, made)
            return
        table = self.series.wide_table() if self.options.wide else self.series.long_table()
        if suffix == ".xlsx":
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


def series(
    tables: PathLike | Sequence[PathLike],
    output: PathLike,
    options: SeriesOptions = SeriesOptions(),
    *,
    join: PathLike | None = None,
    picture: PathLike | None = None,
    encoding: str | None = TableOptions.encoding,
    layer: str | None = TableOptions.layer,
    overwrite: bool = False,
) -> SeriesResult:
    """Write a row per parcel and date, with the parcels' attributes and the features.

    Args:
        tables: The feature tables of the same parcels, in any order and format.
        output: The .csv, .xlsx or .parquet file to write. A workbook also has a row per parcel,
            with the peak, the area and the dates of green-up and senescence of its curves.
        options: How the dates are merged, and which curves are described.
        join: A table whose columns are added by `parcel_id`, such as yields or a crop map.
        picture: The PNG to write. By default, the output's name with `.curves.png` after it.
        encoding: The text encoding of tables that uavcrop did not write.
        layer: Which sheet or layer of each table to read.
        overwrite: Whether to replace outputs that exist.
    """
    paths = as_paths(tables)
    join_path = optional_path(join)
    output = as_path(output)
    picture = optional_path(picture) or output.with_name(output.name + PICTURE_ENDING)
    require_suffix(output, SUFFIXES)
    require_suffix(picture, [".png"])

    inputs = [*paths, join_path]
    with staged([output, picture], inputs, overwrite=overwrite) as staging:
        merged = merge(read_flights(paths, options, TableOptions(encoding, layer)), options)
        if join_path:
            table = read_table(join_path, encoding).drop(columns=SEEN, errors="ignore")
            reserved = [DATE, *merged.by_date, *merged.features]
            merged = replace(merged, parcels=joined(merged.parcels, table, join_path, reserved))
        followed = Followed.of(merged, options)
        made = record("series", inputs, format=SERIES_FORMAT, dates=merged.dates, options=options)
        followed.write(staging[output], made)
        followed.write(staging[picture], made)

    for note in merged.notes:
        log.warning(note)
    return SeriesResult(
        path=output,
        picture=picture,
        parcels=len(merged.parcels),
        dates=merged.dates,
        curves=followed.curves,
        gaps=merged.gaps,
        notes=merged.notes,
    )
