"""The report's opening: what grows where, how much of it, and how sure each crop is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from uavcrop.crops.comparison.dates import DateComparison
from uavcrop.crops.structure.crop_record import CropRecord
from uavcrop.products.report.site import Site
from uavcrop.vocabulary.classes import CORRECTED, OBSERVED, PREDICTED, UNKNOWN

# These three only choose words, and are set by judgement.
MOSTLY = 0.75  # of a crop's area
MIDDLE = 0.05  # of the map's width: a parcel this near the site's middle lies on neither side
FAIR_F1 = 0.6


@dataclass(frozen=True)
class AreaRow:
    """One crop, or one class of land that is no crop."""

    name: str
    """The crop's."""
    parcels: int
    """How many bore it."""
    amount: float
    """In the site's unit."""
    place: str
    """The part of the site that it lies in. Empty if there is no map."""
    grade: str
    """How well validation found it, in a word. Empty if there was no validation."""


@dataclass(frozen=True)
class Answer:
    """The season in a few figures. Amounts are in the site's unit."""

    crops: list[AreaRow]
    """Largest first."""
    others: list[AreaRow]
    """The land that is no crop."""
    sown: float
    """A parcel counts once for each crop that it bore."""
    cropland: float
    """The land that bore any crop."""
    successions: list[tuple[str, float]]
    """Each sequence of more than one crop, with its amount, largest first."""
    visited: int
    """How many parcels show a crop that was seen on the ground."""
    corrected: int
    """How many show one that the user typed."""
    predicted: int
    """How many of the others were given a crop or `other`."""


def answer(site: Site, structure: CropRecord, comparison: DateComparison | None) -> Answer:
    """Sum up a `site`'s planting `structure`, with grades from the `comparison` if there is one."""
    sides = _sides(site)
    crops = []
    others = []
    has_a_crop = np.zeros(len(site.classes), bool)
    sequences = site.totals(site.classes)
    for row in structure.areas.itertuples():
        with_it = [name for name in sequences.index if row.crop in site.paints[name].crops]
        rows = pd.Series(site.classes).isin(with_it).to_numpy()
        amount = np.nan_to_num(row.area_ha) * site.unit.per_hectare
        amount = amount if site.has_areas else row.parcels
        place = _place(sides[rows], site.amounts[rows]) if site.frame else ""
        if row.is_crop:
            grade = _grade(row.crop, comparison) if comparison else ""
            crops.append(AreaRow(row.crop, row.parcels, amount, place, grade))
            has_a_crop |= rows
        else:
            others.append(AreaRow(row.crop, row.parcels, amount, place, ""))
    sources = site.parcels["crop_source"]
    is_unknown = site.parcels["crop"] == UNKNOWN
    return Answer(
        crops=sorted(crops, key=lambda row: -row.amount),
        others=others,
        sown=sum(row.amount for row in crops),
        cropland=float(site.amounts[has_a_crop].sum()),
        successions=[item for item in sequences.items() if len(site.paints[item[0]].crops) > 1],
        visited=int((sources == OBSERVED).sum()),
        corrected=int((sources == CORRECTED).sum()),
        predicted=int(((sources == PREDICTED) & ~is_unknown).sum()),
    )


def _grade(crop: str, comparison: DateComparison) -> str:
    timeline = comparison.timelines.get(crop)
    if timeline is None or not timeline.so_far:
        return "untested"
    if timeline.too_thin:
        return "too few samples"
    scores = comparison.validation.accuracy
    if scores and crop in scores.classes:
        f1 = scores.classes[crop].f1
    else:  # another crop followed it everywhere, so its last date speaks
        f1 = timeline.so_far[max(timeline.so_far)]
    if f1 >= comparison.target:
        return "good"
    return "fair" if f1 >= FAIR_F1 else "weak"


def _sides(site: Site) -> pd.DataFrame:
    """For each parcel, whether it lies north, south, west or east of the site's middle."""
    if site.frame is None:
        return pd.DataFrame(index=range(len(site.classes)))
    left, top, right, bottom = shapely.bounds(site.frame.shapes).T
    x = (left + right) / 2
    y = (top + bottom) / 2
    weights = site.amounts * np.isfinite(x)
    x -= np.nansum(x * weights) / weights.sum()
    y -= np.nansum(y * weights) / weights.sum()
    near = MIDDLE * site.frame.grid.width
    sides = {"north": y < -near, "south": y > near, "west": x < -near, "east": x > near}
    return pd.DataFrame(sides)


def _place(sides: pd.DataFrame, amounts: np.ndarray) -> str:
    if not amounts.any():
        return ""
    main = [side for side in sides if np.average(sides[side], weights=amounts) >= MOSTLY]
    if main:
        return "-".join(main) if sides[main].all(axis=None) else f"mostly {'-'.join(main)}"
    return "scattered" if sides.any(axis=None) else "middle"
