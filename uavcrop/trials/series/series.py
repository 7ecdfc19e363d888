"""`series`: the tables of several dates as one table or workbook, and a picture of the curves."""

import datetime
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uavcrop.io.options import TableOptions
from uavcrop.io.paths import PathLike, as_path, as_paths, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import read_table
from uavcrop.trials.series.flights import read_flights
from uavcrop.trials.series.followed import Followed
from uavcrop.trials.series.joining import join_sheet
from uavcrop.trials.series.merge import merge
from uavcrop.trials.series.options import SeriesOptions

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".xlsx", ".parquet")
PICTURE_ENDING = ".curves.png"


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
        join: A table whose columns are added to the parcels, such as yields or a crop map.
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
            merged = join_sheet(merged, read_table(join_path, encoding), join_path)
        followed = Followed.of(merged, options)
        made = record("series", inputs, dates=merged.dates, options=options)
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
