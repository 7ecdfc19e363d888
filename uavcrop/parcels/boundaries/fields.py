"""From what the networks saw in a tile to its fields: cut finely, join, and leave out the banks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from uavcrop.parcels.boundaries.basins import basins
from uavcrop.parcels.boundaries.cues import Cues, border_cues, measured, region_cues, rims_of
from uavcrop.parcels.boundaries.evidence import Evidence
from uavcrop.parcels.boundaries.extent import without_banks
from uavcrop.parcels.boundaries.regions import CELL_PX, Regions
from uavcrop.parcels.boundaries.scorers import Scorer, Scorers
from uavcrop.parcels.protocol import Labelling, TileImage

RIM_SHARE = 1 / 3  # in where the land is cut. The network's lines are placed more finely
LIMIT_STEPS = (0.1, 0.25, 0.5, 0.75, 1)  # of the faintest border that stays: sure joins come first
USUAL_FIELD_PX = 22_000
LARGE_FIELD_DOUBT = 3.0
"""The log odds against a border, for each e-fold by which both its sides exceed the usual field.
A drone shows streaks in large fields, which the aerial scenes that fitted the scorers lack."""
MOST_DOUBT = 2.0  # a firm line parts fields of any size
STREAK_LEVELS = 40  # of 255: sides that differ in colour by much more are two fields
AGREEING_SHARE = 0.25  # a judgement: of the dates, and at least two


class Sight(NamedTuple):
    """What the networks saw in a tile."""

    evidence: Evidence
    """The boundary network's."""
    masks: np.ndarray
    """SAM's, as bool (masks, cells, cells)."""

    @classmethod
    def without_sam(cls, evidence: Evidence) -> "Sight":
        """The boundary network's `evidence` alone."""
        rows, cols = evidence.boundary.shape
        return cls(evidence, np.zeros((0, rows // CELL_PX, cols // CELL_PX), bool))


class Round(NamedTuple):
    """The regions after some joins."""

    regions: Regions
    owners: np.ndarray
    """For each basin, the region that it lies in."""
    chances: np.ndarray
    """For each border, how surely a field ends there."""
    doubts: np.ndarray
    """For each region, the highest chance of any border that it was joined across."""


def fields_in(tile: TileImage, sight: Sight, scorers: Scorers, min_boundary: float) -> Labelling:
    """Divide all of a tile's land, and say how surely each part is a field.

    Args:
        tile: Its pixels.
        sight: What the networks saw in it.
        scorers: How the cues are weighed.
        min_boundary: Regions join across a border whose chance is lower than this.
    """
    labels, regions = cut_finely(tile, sight)
    *_, last = rounds_of_joining(regions, scorers.border, min_boundary)
    cues = parcel_cues(last)
    farmland = scorers.farmland.chances(cues)
    farmland[0] = 0  # of the banks
    labels = last.owners[labels]
    labels = without_banks(labels, sight.evidence.farmland[0], farmland >= 0.5, tile.pixel_m)
    return Labelling(labels, scorers.quality.chances(cues), farmland)


def cut_finely(tile: TileImage, sight: Sight) -> tuple[np.ndarray, Regions]:
    """The basins between every line that any network saw on any date, as labels and as regions.

    Args:
        tile: Its pixels.
        sight: What the networks saw in it.
    """
    evidence, masks = sight
    rims = rims_of(masks, tile.valid.shape)
    own = evidence.boundary + RIM_SHARE * (rims - evidence.boundary) * bool(len(masks))
    labels = basins(np.stack([own, *np.nan_to_num(evidence.other_boundaries)]), tile.valid)
    return labels, measured(labels, tile.pixels, evidence, masks, rims)


def rounds_of_joining(regions: Regions, scorer: Scorer, min_boundary: float) -> Iterator[Round]:
    """Join regions until every border is likely enough. Each border is judged anew in each round.

    Args:
        regions: The basins.
        scorer: Judges the borders.
        min_boundary: The chance of the faintest border that stays.
    """
    state = Round(
        regions,
        np.arange(len(regions), dtype=np.int32),
        _chances(regions, scorer),
        np.zeros(len(regions)),
    )
    yield state
    for limit in min_boundary * np.array(LIMIT_STEPS):
        while len(faintest := _faintest_borders(state, limit)):
            state = _joined_across(faintest, state, scorer)
            yield state


def parcel_cues(last: Round) -> Cues:
    """For each region of the `last` round, also how near it came to being drawn otherwise."""
    faintest = np.ones(len(last.regions))
    np.minimum.at(faintest, last.regions.pairs.ravel(), last.chances.repeat(2))
    return {**region_cues(last.regions), "faintest border": faintest, "join": last.doubts}


def _chances(regions: Regions, scorer: Scorer) -> np.ndarray:
    smaller_px = regions.areas[regions.pairs].min(axis=1)
    doubt = LARGE_FIELD_DOUBT * np.log(np.maximum(smaller_px / USUAL_FIELD_PX, 1))
    doubt = np.minimum(doubt, MOST_DOUBT)
    first, second = regions.mean_inside("colour")[regions.pairs.T]
    doubt *= np.exp(-(((first - second) / STREAK_LEVELS) ** 2).sum(axis=1))
    chances = scorer.chances(border_cues(regions), prior=-doubt)
    chances = np.maximum(chances, _on_other_dates(regions))
    return np.where(regions.pairs[:, 0] == 0, 1, chances)


def _on_other_dates(regions: Regions) -> np.ndarray:
    """How surely other dates show each border. A cloud or a mower leaves a line on one date only.

    So several must agree, wherever more than one other date saw the border.
    """
    strengths = np.column_stack([regions.mean_along(name) for name in ("boundary", "other dates")])
    strongest_first = -np.sort(-strengths, axis=1)
    witnesses = (regions.mean_along("seen on other dates") > 0.5).sum(axis=1)
    needed = np.maximum(np.ceil(AGREEING_SHARE * witnesses), witnesses.clip(1, 2)).astype(int)
    agreed = strongest_first[np.arange(len(needed)), needed - 1]
    best_other = strengths[:, 1:].max(axis=1, initial=0)
    return np.asarray(np.minimum(agreed, best_other))


def _faintest_borders(state: Round, limit: float) -> np.ndarray:
    """For each region, its faintest border if that is below the limit and leads to a larger one.

    So no sliver can join the fields on both of its sides in one round.
    """
    regions = state.regions
    faint = np.flatnonzero(state.chances < limit)
    faint = faint[np.argsort(state.chances[faint], kind="stable")]
    ends = regions.pairs[faint]
    region, first = np.unique(ends.ravel(), return_index=True)
    smaller = ends[np.arange(len(ends)), regions.areas[ends].argmin(axis=1)]
    return np.asarray(faint[first[smaller[first // 2] == region] // 2])


def _joined_across(borders: np.ndarray, state: Round, scorer: Scorer) -> Round:
    ends = state.regions.pairs[borders].T
    links = coo_array((np.ones(len(borders)), tuple(ends)), (len(state.regions),) * 2)
    count, owners = connected_components(links, directed=False)
    doubts = np.zeros(count)
    np.maximum.at(doubts, owners, state.doubts)
    np.maximum.at(doubts, owners[ends[0]], state.chances[borders])
    regions = state.regions.joined(owners)
    return Round(regions, owners[state.owners], _chances(regions, scorer), doubts)
