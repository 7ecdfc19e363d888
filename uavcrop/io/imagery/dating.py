"""The date of a flight, from the names of its files and of the folders around them."""

import datetime
from collections.abc import Sequence
from pathlib import Path

from uavcrop.io.dates import date_in_name, dates_in_name
from uavcrop.io.imagery.vendors import EXPORT_SUBFOLDERS
from uavcrop.runtime.errors import require


def named_dates(given: Sequence[Path], files: Sequence[Path]) -> tuple[datetime.date, ...]:
    """Every date that might be the flight's. With more than one, the user must choose.

    Args:
        given: The files or folders that the user named.
        files: The image's files, found from those.
    """
    dates: set[datetime.date] = set()
    for file in files:
        top = next((folder for folder in given if folder in file.parents), None)
        dates |= _dates_around(file.absolute(), top.absolute() if top else None)
    return tuple(sorted(dates))


def _dates_around(file: Path, top: Path | None) -> set[datetime.date]:
    """The dates from a file's name up to the folder given, or else up to the export's folder."""
    top = top or file.parent
    while top.name.lower() in EXPORT_SUBFOLDERS:
        top = top.parent
    names = [top.name, *file.relative_to(top).parts]
    dated = [dates_in_name(name) for name in names if dates_in_name(name)]
    dates = {date for found in dated for date in found}
    # A lone date may be the day of processing, in a folder named for the day of the flight.
    outer = date_in_name(top.parent.name)
    if len(dated) == 1 and outer:
        dates.add(outer)
    return dates


def only_date(dates: Sequence[datetime.date], subject: object) -> datetime.date | None:
    """The one of these named `dates`, or None. `subject` is what a message calls their image."""
    require(
        len(dates) < 2,
        f"The names of {subject} and its folders hold several dates "
        f"({', '.join(map(str, dates))}). Give the flight's with --date.",
    )
    return dates[0] if dates else None
