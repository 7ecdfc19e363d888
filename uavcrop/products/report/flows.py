"""Land from crop to crop, as bands between the dates. Positions are in per cent of the chart."""

import datetime
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from uavcrop.crops.structure.crop_record import CropRecord
from uavcrop.drawing.wording import spaced
from uavcrop.products.report.site import Site

BAR_WIDTH = 1.4
LABEL_GAP = 16  # between the dates that are named, so that they do not touch on a phone
THINNEST_BAND = 0.2  # thinner ones would not show
MOST_CHANGES = 12


@dataclass(frozen=True)
class Change:
    """The land that went from one class to another between two flights."""

    date_before: datetime.date
    """The earlier flight."""
    date_after: datetime.date
    """The next one."""
    before: str
    """The class on the earlier."""
    after: str
    """The class on the next."""
    amount: float
    """In the site's unit."""


@dataclass(frozen=True)
class Flows:
    """The chart, and the table beneath it."""

    bars: list[tuple[str, str]]
    """A class and an SVG path, for its share of each date."""
    bands: list[tuple[str, str]]
    """The earlier class and an SVG path, for each change."""
    ticks: list[tuple[float, datetime.date]]
    """The dates that are named, with their positions."""
    classes: list[str]
    """From top to bottom."""
    largest: list[Change]
    """The largest changes of class, in order of date."""
    change_count: int
    """How many changes of class there are in all."""


def flows(site: Site, structure: CropRecord) -> Flows | None:
    """The changes in a `site`'s planting `structure`, or None if it was flown only once."""
    if len(site.dates) < 2:
        return None
    crops = {date: mapped["crop"].to_numpy(object) for date, mapped in structure.by_date.items()}
    present = set().union(*crops.values())
    order = [name for name in site.paints if name in present]
    positions = np.linspace(BAR_WIDTH / 2, 100 - BAR_WIDTH / 2, len(crops)).round(2).tolist()
    xs = dict(zip(crops, positions, strict=True))

    bars = []
    tops = {}
    for date, names in crops.items():
        heights = site.totals(names).reindex(order).dropna() * 100 / site.total
        tops[date] = (heights.cumsum() - heights).to_dict()
        for name, height in heights.items():
            corner = f"M{xs[date] - BAR_WIDTH / 2:.2f} {tops[date][name]:.2f}"
            bars.append((name, f"{corner}h{BAR_WIDTH}v{height:.2f}h-{BAR_WIDTH}z"))

    bands = []
    changes = []
    for earlier, later in pairwise(crops):
        pairs = [pd.Categorical(crops[date], order) for date in (earlier, later)]
        leaving = dict(tops[earlier])
        arriving = dict(tops[later])
        for (before, after), amount in pd.Series(site.amounts).groupby(pairs).sum().items():
            height = amount * 100 / site.total
            if height >= THINNEST_BAND:
                path = _band(xs[earlier], leaving[before], xs[later], arriving[after], height)
                bands.append((before, path))
            leaving[before] += height
            arriving[after] += height
            if before != after:
                changes.append(Change(earlier, later, before, after, amount))

    largest = sorted(changes, key=lambda change: -change.amount)[:MOST_CHANGES]
    largest.sort(key=lambda change: change.date_before)
    ticks = spaced(positions, site.dates, LABEL_GAP)
    return Flows(bars, bands, ticks, order, largest, len(changes))


def _band(left: float, left_top: float, right: float, right_top: float, height: float) -> str:
    half = (right - left) / 2
    drop = right_top - left_top
    there = f"c{half:.2f} 0 {half:.2f} {drop:.2f} {2 * half:.2f} {drop:.2f}"
    back = f"c{-half:.2f} 0 {-half:.2f} {-drop:.2f} {-2 * half:.2f} {-drop:.2f}"
    return f"M{left:.2f} {left_top:.2f}{there}v{height:.2f}{back}z"
