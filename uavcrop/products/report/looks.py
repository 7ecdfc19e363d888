"""Groups of parcels, and how each looks from the air in plain words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavcrop.crops.dataset import Dataset
from uavcrop.crops.growth import GREENNESS, HEIGHT, STANDING_M
from uavcrop.products.report.curves import Curve, Greenness, by_date
from uavcrop.products.report.site import Site

MOST_SPELLS = 2  # of green that a sentence lists
TREE_M = 4.0  # a parcel's mean height above that of any field crop


@dataclass(frozen=True)
class Group:
    """The parcels of one kind, or of one sequence of crops."""

    name: str
    """The kind or the sequence."""
    parcels: int
    """How many there are."""
    amount: float
    """In the site's unit."""
    curve: Curve | None
    """None if no flight measured greenness."""
    description: str
    """When they are green and how tall they grow, in sentences."""


def groups(site: Site, dataset: Dataset, greenness: Greenness | None, most: int) -> list[Group]:
    """The largest classes of the season's map, largest first.

    Args:
        site: The parcels.
        dataset: Their features.
        greenness: Their curves, if any flight measured them.
        most: How many groups to describe.
    """
    heights = by_date(dataset, HEIGHT)
    found = []
    for name, amount in site.totals(site.classes).head(most).items():
        rows = np.asarray(site.classes == name)
        sentences = []
        if greenness:
            sentences += _greenness_in_words(greenness.values[rows], greenness, site)
        sentences += _height_in_words(heights[rows].median())
        curve = greenness.curve(rows) if greenness else None
        found.append(Group(name, int(rows.sum()), amount, curve, " ".join(sentences)))
    return found


def _greenness_in_words(values: pd.DataFrame, greenness: Greenness, site: Site) -> list[str]:
    medians = values.median().dropna()
    if medians.empty:
        return ["No flight shows these parcels."]
    level = f"{greenness.name}\N{NO-BREAK SPACE}{medians.max():.2f}"
    peak = f"Greenest on {site.day(medians.idxmax())} ({level})."
    if not greenness.has_limits:
        return [peak]
    limits = GREENNESS[greenness.index]
    spreads = values.quantile(0.75) - values.quantile(0.25)
    if spreads.median() > limits.closed - limits.bare:
        return ["Mixed: some are green while others are not."]
    is_green = medians >= (limits.bare + limits.closed) / 2
    if medians.max() < limits.bare:
        return [f"Not green on any flight (at most {level}), like soil, roads or water."]
    if not is_green.any():
        return [f"Only thinly green (at most {level})."]
    if len(medians) == 1:
        return [f"Green on {site.day(medians.index[0])} ({level})."]
    if is_green.sum() == 1:
        return [f"Green only on {site.day(medians.idxmax())} ({level})."]
    if is_green.all():
        return ["Green on every flight.", peak]
    spells = _green_spells(is_green, site)
    if len(spells) > MOST_SPELLS:
        return [f"Green off and on, on {is_green.sum()} of {len(is_green)} flights.", peak]
    return [f"Green {', and again '.join(spells)}.", peak]


def _green_spells(is_green: pd.Series, site: Site) -> list[str]:
    spell_numbers = (~is_green).cumsum()[is_green]
    spells = []
    for _, spell in spell_numbers.groupby(spell_numbers):
        first = site.day(spell.index[0])
        last = site.day(spell.index[-1])
        spells.append(f"on {first}" if len(spell) == 1 else f"from {first} to {last}")
    return spells


def _height_in_words(medians_m: pd.Series) -> list[str]:
    tallest_m = medians_m.max()
    if pd.isna(tallest_m):
        return []
    if tallest_m < STANDING_M:
        return [f"Stays under {STANDING_M:g}\N{NO-BREAK SPACE}m tall."]
    if tallest_m > TREE_M:
        return [f"About {tallest_m:.0f}\N{NO-BREAK SPACE}m tall, like trees or buildings."]
    return [f"Reaches a mean height of {tallest_m:.1f}\N{NO-BREAK SPACE}m."]
