"""The eight GLCM measures as ENVI defines them, straight from the pixel pairs with no matrix.

Six of them follow from sums over the window, which slide down the image a row at a time. Entropy
and ASM need to know which pairs are equal, and are in `orderliness.py`.

Every loop over a row does one plain thing, so that it compiles to vector instructions.
"""

import numpy as np

from uavcrop.features.options import MAX_LEVELS, SHIFT, WINDOW
from uavcrop.features.orderliness import (
    NO_PAIR,
    count_log_steps,
    order_by_comparing,
    order_by_counting,
)
from uavcrop.runtime.compiled import kernel

NO_LEVEL = -1
SMALL_WINDOW = (3, 3)  # few enough pairs to compare them all, which beats counting them
HOMOGENEITY_UNIT = 2**19  # whole numbers add up alike in any order, so tiles cannot differ
LEVEL_NUDGE = 1e-4  # keeps a value on a step's edge from falling below it in float32

# Where each measure lies in the output, as in `schema.MEASURES`.
MEAN, VARIANCE, HOMOGENEITY, CONTRAST, DISSIMILARITY, ENTROPY, ASM, CORRELATION = range(8)
MEASURE_COUNT = 8

# What is summed over a window. FIRST is a pair's level in the window, and SECOND its partner's.
PAIRS, FIRST, SECOND, FIRST_SQUARED, SECOND_SQUARED, GAP, GAP_SQUARED, CLOSENESS = range(8)
TERM_COUNT = 8


def halo_for(window: tuple[int, int], shift: tuple[int, int]) -> int:
    """How many pixels beyond each one are read, for a `window` and a `shift` in pixels."""
    return max(window) // 2 + max(map(abs, shift))


@kernel
def quantise(values: np.ndarray, low: float, high: float, levels: int) -> np.ndarray:
    """int16 grey levels from 0, in equal steps; NO_LEVEL for NaN.

    Args:
        values: float32 (rows, cols).
        low: The value at which the first level starts. Lower ones get that level too.
        high: The value at which the last level ends. Higher ones get that level too.
        levels: How many levels there are.
    """
    result = np.empty(values.shape, np.int16)
    start = np.float32(low)
    gain = np.float32(levels / (high - low))
    last = np.float32(levels - 1)
    for row in range(values.shape[0]):
        source = values[row]
        target = result[row]
        for x in range(len(target)):
            level = (source[x] - start) * gain + np.float32(LEVEL_NUDGE)
            level = min(max(level, np.float32(0)), last)
            target[x] = np.int32(np.float32(NO_LEVEL) if np.isnan(source[x]) else level)
    return result


def glcm(
    grey: np.ndarray,
    window: tuple[int, int] = WINDOW,
    shift: tuple[int, int] = SHIFT,
    *,
    squared: bool = True,
) -> np.ndarray:
    """The GLCM's measures around every pixel. Pairs that touch a gap or the edge do not count.

    Args:
        grey: Whole grey levels (rows, cols) from 0 to 255, and -1 in gaps.
        window: Its rows and columns, in pixels. Both are odd.
        shift: How many pixels right and down the window's copy lies that it is paired with.
        squared: Whether homogeneity is ENVI's 1/(1+d²), or else 1/(1+|d|).

    Returns:
        float32 (8, rows, cols): mean, variance, homogeneity, contrast, dissimilarity, entropy,
        angular second moment and correlation.
    """
    halo = halo_for(window, shift)
    padded = np.pad(grey.astype(np.int16), halo, constant_values=NO_LEVEL)
    return glcm_core(padded, halo, window, shift, squared)


def glcm_core(
    grey: np.ndarray, halo: int, window: tuple[int, int], shift: tuple[int, int], squared: bool
) -> np.ndarray:
    """The same as `glcm`, for levels that come with their halo.

    Args:
        grey: int16 levels (rows, cols), halo included.
        halo: Its width in pixels, at least `halo_for(window, shift)`.
        window: As for `glcm`.
        shift: As for `glcm`.
        squared: As for `glcm`.
    """
    shape = grey.shape[0] - 2 * halo, grey.shape[1] - 2 * halo
    measures = np.empty((MEASURE_COUNT, *shape), np.float32)
    pairs = np.empty(shape, np.float32)
    _slide(grey, halo, window, shift, squared, measures, pairs)
    if window == SMALL_WINDOW:  # finished here, since numpy's logarithm is vectorised
        entropy = measures[ENTROPY]
        np.log(entropy, out=entropy)
        entropy /= pairs
    return measures


@kernel
def _slide(
    grey: np.ndarray,
    halo: int,
    window: tuple[int, int],
    shift: tuple[int, int],
    squared: bool,
    out: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Fill `out` with the measures, and `pairs` with how many pairs count in each window."""
    window_rows, window_cols = window
    shift_cols, shift_rows = shift
    height, width = pairs.shape
    top = halo - window_rows // 2
    left = halo - window_cols // 2
    span = width + window_cols - 1
    # Rings that hold the window's rows: each new row takes the place of the oldest.
    # That of the terms also holds the row which has just left the window.
    terms = np.zeros((window_rows + 1, TERM_COUNT, span), np.int32)
    codes = np.empty((window_rows, span), np.int32)
    column_sums = np.zeros((TERM_COUNT, span), np.int32)
    sums = np.empty((TERM_COUNT, width), np.int32)
    is_small = window == SMALL_WINDOW
    counts = np.zeros(0 if is_small else MAX_LEVELS**2, np.int16)
    log_steps = count_log_steps(window_rows * window_cols)
    for row in range(height + window_rows - 1):
        first = grey[top + row, left:]
        second = grey[top + row + shift_rows, left + shift_cols :]
        entering = terms[row % len(terms)]
        leaving = terms[(row + 1) % len(terms)]
        _pair_terms(first, second, squared, entering, codes[row % window_rows])
        _exchange(column_sums.reshape(-1), leaving.reshape(-1), entering.reshape(-1))
        line = row - window_rows + 1  # the output's row whose window has just become whole
        if line < 0:
            continue
        for term in range(TERM_COUNT):
            _sum_across(column_sums[term], window_cols, sums[term])
        _count_pairs(sums[PAIRS], grey[halo + line, halo:], pairs[line])
        _means(sums, pairs[line], out, line)
        _spreads(sums, pairs[line], out[VARIANCE, line], out[CORRELATION, line])
        entropy = out[ENTROPY, line]
        if is_small:
            order_by_comparing(codes, line, pairs[line], entropy, out[ASM, line])
        else:
            order_by_counting(codes, counts, log_steps, pairs[line], entropy, out[ASM, line])


@kernel
def _exchange(total: np.ndarray, leaving: np.ndarray, entering: np.ndarray) -> None:
    for x in range(len(total)):
        total[x] += entering[x] - leaving[x]


@kernel
def _sum_across(values: np.ndarray, count: int, sums: np.ndarray) -> None:
    """The sums of so many neighbours. The count is odd, so after the first they come in twos."""
    if count == SMALL_WINDOW[1]:
        for x in range(len(sums)):
            sums[x] = values[x] + values[x + 1] + values[x + 2]
        return
    for x in range(len(sums)):
        sums[x] = values[x]
    for offset in range(1, count, 2):
        further = values[offset:]
        for x in range(len(sums)):
            sums[x] += further[x] + further[x + 1]


@kernel
def _pair_terms(
    here: np.ndarray, there: np.ndarray, squared: bool, terms: np.ndarray, codes: np.ndarray
) -> None:
    """One row's terms, all 0 for a pair that does not count, and a code for each pair of levels."""
    counts = terms[PAIRS]
    first = terms[FIRST]
    second = terms[SECOND]
    first_squared = terms[FIRST_SQUARED]
    second_squared = terms[SECOND_SQUARED]
    gap = terms[GAP]
    gap_squared = terms[GAP_SQUARED]
    closeness = terms[CLOSENESS]
    for x in range(len(codes)):
        counts[x] = (here[x] | there[x]) >= 0  # NO_LEVEL in either sets the sign
    for x in range(len(codes)):
        first[x] = counts[x] * here[x]
        second[x] = counts[x] * there[x]
    for x in range(len(codes)):
        codes[x] = first[x] * MAX_LEVELS + second[x] + (1 - counts[x]) * NO_PAIR
    for x in range(len(codes)):
        first_squared[x] = first[x] * first[x]
        second_squared[x] = second[x] * second[x]
        gap[x] = abs(np.int32(first[x] - second[x]))
    for x in range(len(codes)):
        gap_squared[x] = gap[x] * gap[x]
    distance = gap_squared if squared else gap
    for x in range(len(codes)):
        units = np.float32(HOMOGENEITY_UNIT) / (np.float32(1) + np.float32(distance[x]))
        closeness[x] = counts[x] * np.int32(units + np.float32(0.5))


@kernel
def _count_pairs(counts: np.ndarray, centres: np.ndarray, pairs: np.ndarray) -> None:
    """NaN where none counts or the pixel is itself a gap. Dividing by it spreads that to all."""
    for x in range(len(pairs)):
        has_data = (counts[x] > 0) & (centres[x] >= 0)
        pairs[x] = np.float32(counts[x]) if has_data else np.float32(np.nan)


@kernel
def _means(sums: np.ndarray, pairs: np.ndarray, out: np.ndarray, line: int) -> None:
    _mean(sums[FIRST], pairs, 1, out[MEAN, line])
    _mean(sums[CLOSENESS], pairs, HOMOGENEITY_UNIT, out[HOMOGENEITY, line])
    _mean(sums[GAP_SQUARED], pairs, 1, out[CONTRAST, line])
    _mean(sums[GAP], pairs, 1, out[DISSIMILARITY, line])


@kernel
def _mean(total: np.ndarray, pairs: np.ndarray, unit: int, mean: np.ndarray) -> None:
    divisor = np.float32(unit)
    for x in range(len(pairs)):
        mean[x] = np.float32(total[x]) / (pairs[x] * divisor)


@kernel
def _spreads(
    sums: np.ndarray, pairs: np.ndarray, variance: np.ndarray, correlation: np.ndarray
) -> None:
    """Each spread here is the count squared times a variance, exact in float64."""
    counts = sums[PAIRS]
    firsts = sums[FIRST]
    seconds = sums[SECOND]
    first_squares = sums[FIRST_SQUARED]
    second_squares = sums[SECOND_SQUARED]
    gap_squares = sums[GAP_SQUARED]
    for x in range(len(pairs)):
        count = np.float64(counts[x])
        first = np.float64(firsts[x])
        second = np.float64(seconds[x])
        # Since (a − b)² = a² + b² − 2ab, the products need no sum of their own.
        products = (np.float64(first_squares[x]) + second_squares[x] - gap_squares[x]) * 0.5
        first_spread = np.float32(count * first_squares[x] - first * first)
        second_spread = np.float32(count * second_squares[x] - second * second)
        joint_spread = np.float32(count * products - first * second)
        both = first_spread * second_spread
        variance[x] = first_spread / (pairs[x] * pairs[x])
        correlation[x] = joint_spread / np.sqrt(both) if both > 0 else np.float32(1)
        correlation[x] += pairs[x] - pairs[x]  # NaN where no pair counts
