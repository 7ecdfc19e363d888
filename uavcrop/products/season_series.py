"""The series of a `run`, which knows each parcel's crops too."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from uavcrop.crops.findings import Findings
from uavcrop.drawing.colours import crop_colours
from uavcrop.drawing.options import StyleOptions
from uavcrop.io.options import TableOptions
from uavcrop.io.tables.parcels import set_aside
from uavcrop.trials.plots.headings import is_field_book, sown_by
from uavcrop.trials.series.flights import by_id, read_flights
from uavcrop.trials.series.followed import Followed
from uavcrop.trials.series.merge import merge
from uavcrop.trials.series.options import SeriesOptions
from uavcrop.vocabulary.text import as_text

MAPPED_COLUMNS = ("crop", "sequence")
UNSAMPLED_COLUMNS = ("kind",)


def follow_season(
    tables: Sequence[Path], findings: Findings, options: SeriesOptions, style: StyleOptions
) -> Followed:
    """The series of a `run`, with each parcel's crops or kind among its attributes.

    Args:
        tables: A feature table for each date.
        findings: What was made of them.
        options: The settings. Without an attribute to go by, mapped parcels go by their crops,
            and a trial's plots by their variety or treatment.
        style: The user's colours.
    """
    series = merge(read_flights(tables, options, TableOptions()), options)
    structure = findings.structure
    mapped = by_id(structure.parcels if structure else findings.kinds, None, tables[0])
    names = list(MAPPED_COLUMNS if structure else UNSAMPLED_COLUMNS)
    series = replace(series, parcels=set_aside(series.parcels, names).join(mapped[names]))
    if structure and not options.by:
        followed = Followed.of(series, replace(options, by="sequence"))
        return replace(
            followed, colours=crop_colours(mapped["crop"], findings.legend, style.chosen)
        )
    plots = series.parcels
    is_trial = not structure and (options.by not in (None, *names) or is_field_book(plots))
    factors = sown_by(plots) if is_trial and not options.by else []
    factors = [name for name in factors if plots[name].nunique() > 1] or factors[:1]
    if factors:
        options = replace(options, by=" and ".join(factors))
    if len(factors) > 1:  # only plots that agree in both are replicates
        both = map(" / ".join, zip(*(as_text(plots[name]) for name in factors), strict=True))
        series = replace(series, parcels=plots.assign(**{str(options.by): list(both)}))
    return replace(Followed.of(series, options), colours=style.chosen, is_trial=is_trial)
