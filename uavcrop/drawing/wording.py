"""Numbers and dates as the report and the pictures print them."""

import datetime
import math

import pandas as pd

MISSING = "–"


def number(value: float | None, style: str = ".2f") -> str:
    """The `value` in a format `style` of Python's, or a dash if there is none."""
    return MISSING if pd.isna(value) else format(value, style)


def percent(share: float | None) -> str:
    """A `share` from 0 to 1 in whole per cent. Only none is 0%, and only all is 100%."""
    if share is None or pd.isna(share):
        return MISSING
    if 1e-9 < share <= 0.005:
        return "<1%"
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    return f"{share:.0%}"


def counted(count: float, noun: str) -> str:
    """A `count` of things with a regular plural, such as `1 parcel` or `1,200 parcels`."""
    return f"{count:,.0f} {noun}" + ("" if count == 1 else "s")


def decimals_for(total: float) -> int:
    """How many decimals show the parts of a `total` to about three figures of it."""
    if not total > 0:
        return 2
    return min(max(2 - math.floor(math.log10(total)), 1), 4)


def rounded(value: float, decimals: int) -> str:
    """The `value` to so many `decimals`. One that is not 0 never reads as 0."""
    step = 10.0**-decimals
    if 0 < value <= step / 2:
        return f"<{step:.{decimals}f}"
    return number(value, f",.{decimals}f")


def day(date: datetime.date, with_year: bool = False) -> str:
    """The `date` as `4 Jul`, or `with_year` as `4 Jul 2022`. It never breaks across lines."""
    parts = [str(date.day), f"{date:%b}"]
    if with_year:
        parts.append(str(date.year))
    return "\N{NO-BREAK SPACE}".join(parts)


def spaced(
    xs: list[float], dates: list[datetime.date], gap: float
) -> list[tuple[float, datetime.date]]:
    """The first and last of the `dates` at positions `xs`, and others at least `gap` apart."""
    ticks = [(xs[0], dates[0])]
    for x, date in zip(xs[1:], dates[1:], strict=True):
        has_room = x - ticks[-1][0] >= gap and xs[-1] - x >= gap
        if has_room or date == dates[-1]:
            ticks.append((x, date))
    return ticks
