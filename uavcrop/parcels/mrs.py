"""Multiresolution segmentation (Baatz and Schäpe 2000), by local mutual best fitting."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.protocol import Labelling, Segmenter, TileImage
from uavcrop.runtime.compiled import kernel

# A region is a row of an array, with these columns. From SUMS on come the sum of each band,
# and then the sum of each band's squares.
SIZE, PERIMETER, TOP, LEFT, BOTTOM, RIGHT, SUMS = range(7)

NO_BORDER = -1
GREATEST_SPREAD = 127.5  # the standard deviation of a region that is half black and half white

# Equal costs in a flat area would merge one pair a round, so a hash of the border breaks ties.
HASH_MULTIPLIER = 2654435761  # Knuth's
HASH_MODULUS = 65521  # the largest prime of 16 bits
TIE_BREAK = 1e-10  # a hash times this is far below any difference in colour


class _Borders(NamedTuple):
    """Each pair of neighbouring regions once, with `first` below `second`."""

    first: np.ndarray
    second: np.ndarray
    length_px: np.ndarray


@dataclass(frozen=True)
class Mrs(Segmenter):
    """The paper's baseline. A parcel's quality is how even its brightness is."""

    options: SegmentOptions
    """The scale, and the weights of shape and compactness."""

    own_options = ("mrs_scale", "mrs_shape", "mrs_compactness")
    reads_all_bands = True
    enlarges_small_scenes = False  # the scale counts pixels, so enlarging would change it
    uses_all_cores = False

    def check(self) -> None:
        """It needs no weights and no device."""

    def label(self, tile: TileImage, seen: None) -> Labelling:
        """See `Segmenter.label`."""
        options = self.options
        labels = mrs_labels(
            tile.pixels, tile.valid, options.mrs_scale, options.mrs_shape, options.mrs_compactness
        )
        return Labelling.of_any_land(labels, _evenness(tile.pixels, labels))


def mrs_labels(
    pixels: np.ndarray, valid: np.ndarray, scale: float, shape: float, compactness: float
) -> np.ndarray:
    """int32 labels, after merging neighbours that are each other's cheapest choice, in rounds.

    Args:
        pixels: (rows, cols, bands), from 0 to 255.
        valid: bool (rows, cols). The rest gets label 0.
        scale: A merge must add less heterogeneity than the square of this.
        shape: The weight of shape against colour, from 0 to 1.
        compactness: The weight of compactness against smoothness, from 0 to 1.
    """
    regions = _pixel_regions(pixels, valid)
    borders = _pixel_borders(valid)
    rounds = []
    while True:
        cheapest = _cheapest_borders(regions, borders, scale**2, shape, compactness)
        new_numbers, merged = _merge_mutual(regions, borders, cheapest)
        if len(merged) == len(regions):
            break
        regions = merged
        borders = _renumbered(borders, new_numbers, len(regions))
        rounds.append(new_numbers)

    # Follow the rounds backwards, from the last regions down to the pixels.
    label_of = np.arange(1, len(regions) + 1, dtype=np.int32)
    for new_numbers in reversed(rounds):
        label_of = label_of[new_numbers]
    labels = np.zeros(valid.shape, np.int32)
    labels[valid] = label_of
    return labels


@kernel
def heterogeneity(region: np.ndarray, shape: float, compactness: float) -> float:
    """A region's size times the weighted mix of its colour spread, compactness and smoothness.

    Args:
        region: Its row.
        shape: The weight of shape against colour, from 0 to 1.
        compactness: The weight of compactness against smoothness, from 0 to 1.
    """
    size = region[SIZE]
    perimeter = region[PERIMETER]
    bands = (len(region) - SUMS) // 2
    colour = 0.0
    for band in range(bands):
        total = region[SUMS + band]
        squares = region[SUMS + bands + band]
        colour += math.sqrt(max(size * squares - total**2, 0))  # size times standard deviation
    box_perimeter = 2 * (region[BOTTOM] - region[TOP] + region[RIGHT] - region[LEFT])
    sprawl = compactness * perimeter * math.sqrt(size)
    roughness = (1 - compactness) * size * perimeter / box_perimeter
    return float((1 - shape) * colour + shape * (sprawl + roughness))


def _pixel_regions(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    rows, cols = np.nonzero(valid)
    values = pixels[valid].astype(np.float64)
    sizes = np.ones(len(rows))
    perimeters = 4 * sizes
    return np.column_stack([sizes, perimeters, rows, cols, rows + 1, cols + 1, values, values**2])


def _pixel_borders(valid: np.ndarray) -> _Borders:
    numbers = np.cumsum(valid, dtype=np.int32).reshape(valid.shape) - 1
    joins_below = valid[:-1] & valid[1:]
    joins_right = valid[:, :-1] & valid[:, 1:]
    first = np.concatenate([numbers[:-1][joins_below], numbers[:, :-1][joins_right]])
    second = np.concatenate([numbers[1:][joins_below], numbers[:, 1:][joins_right]])
    return _Borders(first, second, np.ones(len(first)))


def _renumbered(borders: _Borders, new_numbers: np.ndarray, region_count: int) -> _Borders:
    """The borders after a round: inner ones go, and those between the same pair add up."""
    first = new_numbers[borders.first]
    second = new_numbers[borders.second]
    is_outer = first != second
    lower = np.minimum(first, second)[is_outer]
    higher = np.maximum(first, second)[is_outer]
    lengths = coo_array((borders.length_px[is_outer], (lower, higher)), (region_count,) * 2)
    summed = lengths.tocsr().tocoo()
    return _Borders(summed.row.astype(np.int32), summed.col.astype(np.int32), summed.data)


@kernel
def _join(first: np.ndarray, second: np.ndarray, border_px: float, joined: np.ndarray) -> None:
    for column in range(len(joined)):
        if column in (TOP, LEFT):
            joined[column] = min(first[column], second[column])
        elif column in (BOTTOM, RIGHT):
            joined[column] = max(first[column], second[column])
        else:
            joined[column] = first[column] + second[column]
    joined[PERIMETER] -= 2 * border_px


@kernel
def _cheapest_borders(
    regions: np.ndarray, borders: _Borders, max_cost: float, shape: float, compactness: float
) -> np.ndarray:
    """For each region, the border that is cheapest to merge across, or NO_BORDER."""
    firsts, seconds, lengths_px = borders
    own = np.array([heterogeneity(region, shape, compactness) for region in regions])
    lowest_cost = np.full(len(regions), max_cost)
    cheapest = np.full(len(regions), NO_BORDER)
    joined = np.empty(regions.shape[1])
    for border in range(len(firsts)):
        first = firsts[border]
        second = seconds[border]
        _join(regions[first], regions[second], lengths_px[border], joined)
        cost = heterogeneity(joined, shape, compactness) - own[first] - own[second]
        cost += (border * HASH_MULTIPLIER % HASH_MODULUS) * TIE_BREAK
        for region in (first, second):
            if cost < lowest_cost[region]:
                lowest_cost[region] = cost
                cheapest[region] = border
    return cheapest


@kernel
def _merge_mutual(
    regions: np.ndarray, borders: _Borders, cheapest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's new number, and the regions after pairs that chose each other have merged."""
    firsts, seconds, lengths_px = borders
    new_numbers = np.empty(len(regions), np.int32)
    merged = np.empty_like(regions)
    count = 0
    for region, border in enumerate(cheapest):
        is_second = border != NO_BORDER and region == seconds[border]
        if is_second and cheapest[firsts[border]] == border:
            number = new_numbers[firsts[border]]
            _join(merged[number], regions[region], lengths_px[border], merged[number])
            new_numbers[region] = number
        else:
            merged[count] = regions[region]
            new_numbers[region] = count
            count += 1
    return new_numbers, merged[:count]


def _evenness(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """1 for a region of one brightness, and 0 for one that varies as much as it could."""
    brightness = pixels.mean(axis=-1).ravel()
    labels = labels.ravel()
    sizes = np.maximum(np.bincount(labels), 1)
    mean = np.bincount(labels, brightness) / sizes
    variance = np.bincount(labels, brightness**2) / sizes - mean**2
    return np.asarray(1 - np.sqrt(variance.clip(0)) / GREATEST_SPREAD)
