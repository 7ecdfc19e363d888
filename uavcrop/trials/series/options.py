"""The options of `series`."""

from dataclasses import dataclass

from uavcrop.runtime.options import Options, comma_list, option


@dataclass(frozen=True)
class SeriesOptions(Options):
    """How the dates are merged, and which curves are described."""

    by: str | None = option(
        None,
        "The attribute to group the curves by, such as a variety or a treatment.",
        metavar="COLUMN",
        parse=str,
    )
    curves: tuple[str, ...] = option(
        (),
        "The features whose curves are drawn, and summed up for each plot.",
        unset="greenness, cover, height and any --index",
        metavar="NAME,...",
        parse=comma_list,
    )
    only: tuple[str, ...] = option(
        (), "Keep only these features.", unset="all", metavar="NAME,...", parse=comma_list
    )
    wide: bool = option(False, "Write a row per parcel, with a column for each feature and date.")
    min_rise: float = option(
        0.1,
        "A curve that rises and falls by less than this has no green-up and no senescence.",
        unit="the feature's unit",
        at_least=0,
    )
    min_seen: float = option(
        0.0,
        "A flight that saw less than this share of a parcel counts as a gap.",
        at_least=0,
        at_most=1,
    )
    dates: tuple[str, ...] = option(
        (),
        "Each table's date, in the order of the tables.",
        unset="from the table, or its name",
        metavar="DATE,...",
        parse=lambda dates: tuple(map(str, comma_list(dates))),
    )
    id_column: str | None = option(
        None,
        "The column that says which parcel a row is.",
        unset="parcel_id, or else plot or id",
        key="id",
        metavar="COLUMN",
    )
    average: bool = option(False, "Average flights that measured the same parcels on one day.")
    allow_mismatch: bool = option(
        False, "Match parcels by id, even if their outlines differ or were measured differently."
    )
    sown: str | None = option(
        None, "The day of sowing. The curves then run by days after it.", metavar="DATE", parse=str
    )
