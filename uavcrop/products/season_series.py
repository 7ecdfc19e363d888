"""The series of a `run`, which knows each parcel's crops too."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from uavcrop.crops.findings import Findings
from uavcrop.drawing.colours import crop_colours
from uavcrop.io.options import TableOptions
from uavcrop.io.tables.parcels import set_aside
from uavcrop.trials.series.flights import by_id, read_flights
from uavcrop.trials.series.followed import Followed
from uavcrop.trials.series.merge import merge
from uavcrop.trials.series.options import SeriesOptions

MAPPED_COLUMNS = ("crop", "sequence")
UNSAMPLED_COLUMNS = ("kind",)


def follow_season(tables: Sequence[Path], findings: Findings, options: SeriesOptions) -> Followed:
    """The series of a `run`, with each parcel's crops or kind among its attributes.

    Args:
        tables: A feature table for each date.
        findings: What was made of them.
        options: The settings. Without an attribute to go by, mapped parcels go by their crops.
    """
    series = merge(read_flights(tables, options, TableOptions()), options)
    structure = findings.structure
    mapped = by_id(structure.parcels if structure else findings.kinds, None, tables[0])
    names = list(MAPPED_COLUMNS if structure else UNSAMPLED_COLUMNS)
    series = replace(series, parcels=set_aside(series.parcels, names).join(mapped[names]))
    if options.by or not structure:
        return Followed.of(series, options)
    followed = Followed.of(series, replace(options, by="sequence"))
    return replace(followed, colours=crop_colours(mapped["crop"], findings.legend))
