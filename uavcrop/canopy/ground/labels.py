"""What each segment is. These rules are the only ones that tell soil from what stands on it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from uavcrop.canopy.ground.segments import MIN_SMOOTH_CELLS, Cells, Roughness, Segments


class Label(IntEnum):
    """What a cell's lowest surface is."""

    FRAGMENT = 0
    """Too small to judge, and amid no foliage."""
    SOIL = 1
    SWARD = 2
    """Mown grass or other low growth. Heights are measured from it, as from soil."""
    VEGETATION = 3
    OBJECT = 4
    """A building or a stack."""
    UNKNOWN = 5
    """Raised land that may as well be a smooth crop."""


@dataclass(frozen=True)
class Thresholds:
    """Where no source is named, a value was set on synthetic farms (`benchmarks/random_farms`)."""

    gap_beneath: float = 0.38
    """By extreme value theory, a closed canopy's lowest leaves pass for a floor in a third."""
    gap_in_rows: float = 0.2
    """Where the other cells are even, it is no chance: they lie between the plants."""
    leafy_skewness: float = -0.12
    skewness_noise: float = 1.5
    """In one cell, the skewness of pure noise has a standard error of 0.5. This is three."""
    seedling_skewness: float = 0.3
    """Sparse plants on soil skew the returns upward."""
    nugget_share: float = 0.65
    largest_spot_m2: float = 16.0
    alike: float = 2.0
    """Times as rough."""
    drop_share: float = 0.6
    """Of a raised segment's border. A terrace drops on half, and half a gabled roof on more."""
    climb_share: float = 0.15
    least_drop_share: float = 0.1
    enclosed_share: float = 0.75
    alley_share: float = 0.2
    sward_drop_share: float = 0.4
    one_sided: float = 0.6
    """The drops of a terrace, straight or diagonal, add up to 0.71 of their length or more."""
    rougher: float = 1.15
    same_colour: float = 0.08
    """In green scores. It is 0.05 of NDVI."""
    widest_ditch_m: float = 3.5
    lowest_wall_m: float = 0.3
    """Well over the steps between patches of soil."""
    lowest_plateau_m: float = 0.5
    """A lower crop has too little depth to be rough, and is far likelier than a plateau."""
    smallest_field_m2: float = 100.0
    storey_m: float = 2.5
    largest_building_m2: float = 2500.0
    largest_building_share: float = 0.2
    """Of the flight."""


LIMITS = Thresholds()
GROUND = (Label.SOIL, Label.SWARD)
TERRAIN_STEP_M = 0.1  # the crop mapping paper counts land with less height than this as bare


def label_cells(cells: Cells) -> np.ndarray:
    """The `Label` of each of the `cells`, as uint8."""
    segments = Segments(cells)
    table = segments.table
    is_even = table["roughness_m"] <= cells.limits.sward_m
    has_floor = table["gap_beneath"] > np.where(is_even, LIMITS.gap_in_rows, LIMITS.gap_beneath)
    is_leafy = _looks_like_leaves(table, cells.limits) & ~has_floor
    is_spot = _is_spot_in(is_leafy, segments) & ~has_floor
    is_plants = is_leafy | is_spot
    is_hard = ~is_plants & ~table["is_fragment"]
    is_raised = _is_raised(segments, is_hard) & ~has_floor  # crops grow on no roof

    labels = np.select([is_plants, is_hard], [Label.VEGETATION, Label.SOIL], Label.FRAGMENT)
    platforms = _platform_labels(segments, is_hard & ~is_raised, has_floor)
    labels = np.where(is_hard & is_raised, platforms, labels)
    may_be_sward = is_leafy & is_even & ~(is_spot | is_raised | table["is_fragment"])
    labels[may_be_sward & _lies_low(segments, labels == Label.SOIL)] = Label.SWARD
    return np.where(np.isfinite(cells.level), labels.astype(np.uint8)[segments.numbers], 0)


def raised_cells(terrain: np.ndarray, cell_m: float) -> np.ndarray:
    """Where a terrain stands above the land around it, as a crop that passed for ground does.

    Args:
        terrain: Heights in metres, with NaN for gaps.
        cell_m: The side of a cell in metres.
    """
    step_m = TERRAIN_STEP_M * max(cell_m, 1)
    blank = np.zeros(terrain.shape, np.float32)
    segments = Segments(Cells(cell_m, terrain, step_m, blank, Roughness(1, 1, 1), blank))
    return np.asarray(_is_raised(segments, ~segments.table["is_fragment"])[segments.numbers])


def _looks_like_leaves(table: pd.DataFrame, limits: Roughness) -> pd.Series:
    """Leaves are green, or rougher than soil, or their returns thin out downward."""
    is_thick = table["roughness_m"] * np.sqrt(table["nugget_share"]) > limits.canopy_m
    is_thick &= ~(table["skewness"] > LIMITS.seedling_skewness)
    return is_thick | _thins_downward(table, LIMITS.leafy_skewness) | (table["green"] > 0.5)


def _thins_downward(table: pd.DataFrame, skewness: float) -> pd.Series:
    by_chance = LIMITS.skewness_noise / np.sqrt(table["cells"])
    is_skewed = table["skewness"] < skewness - by_chance
    return is_skewed & (table["nugget_share"] > LIMITS.nugget_share)


def _is_spot_in(is_plants: pd.Series, segments: Segments) -> pd.Series:
    """A segment that lies level with the leaves around it may look like soil only by chance."""
    table = segments.table
    borders = segments.borders
    is_amid = (borders["side"] == 0) & segments.borders_on(is_plants)
    known = segments.along_borders(borders["neighbour"] >= 0)
    is_small = (table["cells"] < MIN_SMOOTH_CELLS) | (table["area_m2"] < LIMITS.largest_spot_m2)
    is_small &= segments.along_borders(is_amid) > known / 2

    # A larger one does if it is hardly smoother than those leaves, and they stand on the land.
    own_m = table["roughness_m"].to_numpy()[borders["segment"]]
    is_amid &= segments.beyond_borders(table["roughness_m"]) < LIMITS.alike * own_m
    is_amid &= segments.borders_on(_drop_share(segments) > LIMITS.least_drop_share)
    is_on_crop = segments.along_borders(is_amid) > known / 4
    return is_small | is_on_crop


def _is_raised(segments: Segments, is_hard: pd.Series) -> np.ndarray:
    """Whether a segment mostly drops, and climbs to no ground. A terrace climbs on one side."""
    side = segments.borders["side"]
    drops = segments.along_borders(side > 0)
    level = segments.along_borders(side == 0)
    climbs = segments.along_borders((side < 0) & segments.borders_on(is_hard))
    is_raised = drops > LIMITS.drop_share * (drops + level + climbs)
    is_raised &= climbs < LIMITS.climb_share * drops
    return np.asarray(is_raised & (_drop_share(segments) > LIMITS.least_drop_share))


def _drop_share(segments: Segments) -> np.ndarray:
    """Of each segment's whole rim, with what lies at the flight's edge."""
    drops = segments.along_borders(segments.borders["side"] > 0)
    return np.asarray(drops / segments.along_borders(1).clip(min=1))


def _platform_labels(segments: Segments, is_soil: pd.Series, has_floor: pd.Series) -> np.ndarray:
    """What each segment is if it is raised, and shows no leaves."""
    table = segments.table
    borders = segments.borders
    is_drop = borders["side"] > 0
    drops = segments.along_borders(is_drop).clip(min=1)
    drop_share = _drop_share(segments)

    def on_drops(values: pd.Series | np.ndarray) -> np.ndarray:
        return np.asarray(segments.along_borders(np.where(is_drop, values, 0)) / drops)

    soil = table[is_soil & ~has_floor]
    below_m = on_drops(np.nan_to_num(segments.beyond_borders(table["roughness_m"].where(is_soil))))
    roughness = table["roughness_m"] / np.fmax(below_m, _typical(soil, "roughness_m"))
    is_rougher = roughness > LIMITS.rougher
    has_soil_colour = np.abs(table["colour"] - _typical(soil, "colour")) < LIMITS.same_colour
    height_m = on_drops(borders["drop_m"])
    outward = borders["outward"].to_numpy()
    is_one_sided = np.hypot(on_drops(outward.real), on_drops(outward.imag)) > LIMITS.one_sided
    is_enclosed = drop_share >= LIMITS.enclosed_share
    is_field = table["area_m2"] >= LIMITS.smallest_field_m2
    largest_m2 = LIMITS.largest_building_share * table["area_m2"].sum()
    is_building = height_m >= LIMITS.storey_m
    is_building &= table["area_m2"] < min(largest_m2, LIMITS.largest_building_m2)

    # One sheer step is a crop's edge as often as a wall. A bank or a flight of steps is land.
    is_terrace = is_soil & (drop_share > LIMITS.least_drop_share)
    is_terraced = on_drops(segments.borders_on(is_terrace)) > 0.5
    is_terraced |= (on_drops(borders["sheer"]) < 0.5) | (height_m < LIMITS.lowest_wall_m)
    widths_m = 2 * segments.cells.cell_m * table["cells"] / segments.along_borders(1)
    is_ditch = widths_m < LIMITS.widest_ditch_m
    lies_between_ditches = (on_drops(segments.borders_on(is_ditch)) > 0.5) & ~is_enclosed

    rules = [
        (is_rougher & (_thins_downward(table, 0) | ~is_one_sided), Label.VEGETATION),
        (is_building & ~(is_one_sided & is_terraced), Label.OBJECT),
        (is_one_sided & (is_terraced | has_soil_colour), Label.SOIL),
        (lies_between_ditches & ~is_rougher, Label.SOIL),
        (~is_one_sided & (height_m < LIMITS.lowest_plateau_m), Label.VEGETATION),
        (is_enclosed & ~is_field, Label.OBJECT),
        (has_soil_colour, Label.SOIL),
    ]
    conditions, labels = zip(*rules, strict=True)
    return np.asarray(np.select(conditions, labels, Label.UNKNOWN))


def _typical(table: pd.DataFrame, column: str) -> float:
    """The median over the segments' land, or NaN if there is none."""
    known = table.dropna(subset=column)
    if known.empty:
        return np.nan
    return float(np.quantile(known[column], 0.5, weights=known["cells"], method="inverted_cdf"))


def _lies_low(segments: Segments, is_soil: np.ndarray) -> pd.Series:
    """Whether a segment lies between rows of taller plants, or level with the soil."""
    side = segments.borders["side"]
    is_alley = segments.in_alleys > LIMITS.alley_share
    is_alley &= _drop_share(segments) < LIMITS.sward_drop_share

    level = segments.along_borders((side == 0) & segments.borders_on(is_soil))
    is_low = level > segments.along_borders(side > 0)
    # A DSM blurs a young crop into the soil. Only a laser sees what lies beneath it.
    return is_alley | (is_low & segments.table["gap_beneath"].notna())
