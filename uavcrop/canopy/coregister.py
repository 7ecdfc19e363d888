"""Co-register a flight with a terrain on stable ground: a horizontal shift, then a vertical bias.

A photogrammetric model without ground control lies too high or low, leans and bulges. The bias is
therefore a quadratic surface, of which only the parts that the ground shows clearly are kept.
"""

import math
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from uavcrop.canopy.ground.labels import raised_cells

MAX_CELLS = 1_000_000  # larger scenes are thinned to about this many
MIN_CELLS = 10
SAMPLED = 6000  # cells or pairs; even a fiftieth of them fixes five terms well
SAME_LEVEL_M = 0.1  # two cells that differ by more lie on different things

MAX_SHIFT_M = 3.0  # about the error of a drone's own GNSS receiver
SHIFT_STEPS_M = (0.5, 0.1)
RISER_M = 2.0  # cells this far apart span a terrace's riser
# These three were set on synthetic slopes, hills and terraces.
MIN_PAIRS = 300
LEAST_GAIN = 0.08
COST_PER_METRE = 0.04  # along a straight terrace all shifts fit alike, and the least wins

PRIOR_BIAS_M = 3.0  # the ridge prior: far more than a flight leans or bulges
PATCH_M = 3.0  # cells this near share their errors, such as a wheel rut, and count as one
LEAST_ERROR_M = 0.01  # no patch of soil is the same to better than this in two flights
MAX_UNCERTAINTY_M = 0.1  # of a term, at the scene's edge; the crop paper's lowest height limit
STANDARD_ERRORS = 3.5
SOIL_SHARE = 0.25  # of the fullest level; a lower level with fewer cells is a pit or a blunder
REFITS = 6
RAMP = slice(1, 3)
BEND = slice(3, 6)


@dataclass(frozen=True)
class Coregistration:
    """How a flight lies against a terrain."""

    offset_m: float
    """The mean of the bias over the scene."""
    tilt_m: float = 0.0
    """Its ramp, from the scene's lowest side to its highest."""
    dome_m: float = 0.0
    """How far it bulges beyond that ramp. A bowl is negative."""
    residual_m: float = 0.0
    """The standard deviation of what the stable ground still differs by."""
    ground_share: float = 0.0
    """The share of the scene that served as stable ground."""
    unchecked_tilt_m: float = 0.0
    """How far the rest of the scene still slopes, if the stable ground is too narrow to tell
    whether that is the crop or the flight."""
    shift_m: tuple[float, float] = (0.0, 0.0)
    """Where to read the terrain from each cell of the flight: along the rows and down them."""
    coefficients: tuple[float, ...] | None = None
    """Of 1, x, y, x², xy and y², in metres from the arrays' corner. None is the offset alone."""

    @property
    def sideways_m(self) -> float:
        """The length of the shift."""
        return math.hypot(*self.shift_m)

    @property
    def summary(self) -> dict[str, float]:
        """The fields of `ChmResult` that tell of it."""
        names = ("offset_m", "tilt_m", "dome_m", "residual_m", "sideways_m")
        return {name: getattr(self, name) for name in names}

    def bias(self, shape: tuple[int, ...], cell_m: float, row: int = 0, col: int = 0) -> np.ndarray:
        """How far the flight lies above the terrain, as float32 metres, in a block of cells.

        Args:
            shape: The block's rows and columns.
            cell_m: The side of a cell in metres.
            row: The block's first row, counted from the corner of the co-registered arrays.
            col: Its first column.
        """
        constant, east, south, xx, xy, yy = self.coefficients or (self.offset_m, 0, 0, 0, 0, 0)
        y = (row + np.arange(shape[0])[:, None] + 0.5) * cell_m
        x = (col + np.arange(shape[1]) + 0.5) * cell_m
        along_rows = constant + x * (east + xx * x)
        return np.asarray(along_rows + y * (south + yy * y + xy * x), np.float32)

    def shifted(self, values: np.ndarray, cell_m: float) -> np.ndarray:
        """The float32 `values` of the terrain's cells, of `cell_m`, moved under the flight."""
        if not self.sideways_m:
            return values
        return _read(values, np.indices(values.shape), np.divide(self.shift_m, cell_m))

    def __str__(self) -> str:
        terms = [f"an offset of {self.offset_m:+z.2f} m"]
        if self.tilt_m:
            terms.append(f"a tilt of {self.tilt_m:.2f} m")
        if self.dome_m:
            terms.append(f"a dome of {self.dome_m:+.2f} m")
        last = terms.pop()
        return f"{', '.join(terms)} and {last}" if terms else last


def coregister(
    dem: np.ndarray, reference: np.ndarray, stable: np.ndarray, cell_m: float
) -> Coregistration | None:
    """How a flight lies against a terrain, or None if they share too little stable ground.

    Args:
        dem: The flight's heights as float32 metres, with NaN for gaps.
        reference: The terrain on the same cells.
        stable: True where the flight shows soil.
        cell_m: The side of a cell in metres.
    """
    moved = Coregistration(0, shift_m=_horizontal_shift(dem, reference, stable, cell_m))
    step = thinning_step(dem.size)
    kept = np.s_[step // 2 :: step, step // 2 :: step]
    dem, reference, stable = dem[kept], moved.shifted(reference, cell_m)[kept], stable[kept]
    cell_m *= step
    difference = dem - reference
    stable = stable & np.isfinite(difference)
    if stable.sum() < MIN_CELLS:
        return None
    # A crop may have passed for ground in either. It then stands up in that one alone.
    unchanged = stable & (raised_cells(dem, cell_m) == raised_cells(reference, cell_m))
    stable = unchanged if unchanged.sum() >= MIN_CELLS else stable
    return replace(_vertical_bias(difference, stable, cell_m), shift_m=moved.shift_m)


def thinning_step(cells: int) -> int:
    """Of so many `cells`, keep one in so many each way. It is odd, to keep each block's middle."""
    return math.ceil(math.sqrt(cells / MAX_CELLS)) | 1


def pairs_within(usable: np.ndarray, lag: float) -> np.ndarray:
    """Random pairs of cells, as their rows (2, pairs) stacked on their columns (2, pairs).

    Args:
        usable: True for the cells that may be in a pair. There must be at least one.
        lag: How far apart the two lie, in cells, in any direction.
    """
    random = np.random.default_rng(round(lag))
    first = np.array(np.unravel_index(random.choice(np.flatnonzero(usable), SAMPLED), usable.shape))
    angles = random.uniform(0, 2 * np.pi, SAMPLED)
    second = first + np.rint(lag * np.array([np.sin(angles), np.cos(angles)])).astype(int)
    kept = ((second.T >= 0) & (usable.shape > second.T)).all(axis=1)
    kept[kept] = usable[*second[:, kept]]
    return np.stack([first[:, kept], second[:, kept]], axis=1)


def _horizontal_shift(
    dem: np.ndarray, reference: np.ndarray, stable: np.ndarray, cell_m: float
) -> tuple[float, float]:
    """The shift at which the rises between near cells agree best, if that is clearly better.

    Nuth and Kääb's regression on slopes cannot see past a sheer riser, so the shifts are searched.
    """
    side = 2 * math.ceil((MAX_SHIFT_M + SHIFT_STEPS_M[0]) / cell_m) + 3
    has_terrain = np.isfinite(reference).view(np.uint8)
    stable = stable & cv2.erode(has_terrain, np.ones((side, side), np.uint8), borderValue=0).view(
        bool
    )
    if not stable.any():
        return 0, 0
    pairs = pairs_within(stable, max(RISER_M / cell_m, 1))
    # A crop that stood in the terrain would seem to fit better wherever it was moved out of sight.
    own, its = (np.abs(_rise(heights[*pairs])) for heights in (dem, reference))
    pairs = pairs[..., its <= 2 * own + 2 * LEAST_ERROR_M][..., : SAMPLED // 2]
    if pairs.shape[-1] < MIN_PAIRS:
        return 0, 0
    # Interpolation averages noise away, so unsmoothed, any half cell would seem to fit better.
    smoothed = cv2.medianBlur(reference, 3)

    def misfit(shift_m: np.ndarray) -> float:
        errors = np.abs(levelled - _rise(_read(smoothed, pairs, shift_m / cell_m)))
        return float(
            np.fmin(errors, SAME_LEVEL_M).mean() * (1 + COST_PER_METRE * np.hypot(*shift_m))
        )

    best = np.zeros(2)
    coarse_m, fine_m = SHIFT_STEPS_M
    # On hills part of a shift passes for a ramp, so the two are found in turn.
    for reach_m, step_m in [(MAX_SHIFT_M, coarse_m), *[(coarse_m - fine_m, fine_m)] * 3]:
        moved = Coregistration(0, shift_m=(best[0], best[1])).shifted(reference, cell_m)
        trend = _trend(dem - moved, stable, cell_m)
        levelled = _rise(dem[*pairs] - _terms(pairs, cell_m) @ trend)
        if step_m == coarse_m:
            unmoved = misfit(best)
        steps = np.arange(-reach_m, reach_m + step_m / 2, step_m)
        best = min(best + np.array(list(product(steps, steps))), key=misfit)
        if step_m == fine_m and unmoved - misfit(best) < LEAST_GAIN * max(unmoved, LEAST_ERROR_M):
            return 0, 0
    return float(best[0]), float(best[1])


def _trend(difference: np.ndarray, usable: np.ndarray, cell_m: float) -> np.ndarray:
    """The coefficients of the ramp and dome that make each field level, whatever its height.

    Near cells mostly lie on one thing. Pairs twice as far apart are added in turn, and Tukey's
    biweight ignores those that straddle a step.
    """
    usable = usable & np.isfinite(difference)
    extent = max(difference.shape)
    ridge = np.diag((LEAST_ERROR_M / PRIOR_BIAS_M * _terms(np.full(2, extent), cell_m)) ** 2)
    design, rises, coefficients = np.empty((0, 6)), np.empty(0), np.zeros(6)
    lag = max(1 / cell_m, 1)
    while lag < extent and usable.any():
        pairs = pairs_within(usable, lag)
        design = np.vstack([design, _rise(_terms(pairs, cell_m))])
        rises = np.append(rises, _rise(difference[*pairs]))
        for _ in range(2):
            misfits = (rises - design @ coefficients) / SAME_LEVEL_M
            weighted = design.T * np.maximum(1 - misfits**2, 0) ** 2
            coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ rises)
        lag *= 2
    return coefficients


def _vertical_bias(difference: np.ndarray, stable: np.ndarray, cell_m: float) -> Coregistration:
    """Start from the lowest wide level of the stable cells, and refit to those that lie on it."""
    covered = np.isfinite(difference)
    scene = np.array(np.nonzero(covered))
    scene = _terms(scene[:, :: scene.shape[1] // SAMPLED + 1], cell_m)
    cells = np.array(np.nonzero(stable))
    cells = cells[:, :: cells.shape[1] // (10 * SAMPLED) + 1]
    terms, heights = _terms(cells, cell_m), difference[*cells]
    down, across = cells // max(round(PATCH_M / cell_m), 1)
    patches = down * difference.shape[1] + across

    residuals = heights - terms @ _trend(difference, stable, cell_m)
    ordered = np.sort(residuals)
    crowds = np.searchsorted(ordered, ordered + SAME_LEVEL_M) - np.arange(len(ordered))
    lowest = np.argmax(crowds >= SOIL_SHARE * crowds.max())
    fullest = lowest + crowds[lowest : lowest + crowds[lowest]].argmax()
    residuals -= ordered[fullest + crowds[fullest] // 2]
    band_m = SAME_LEVEL_M / 2
    for _ in range(REFITS):
        is_inlier = np.abs(residuals) <= max(band_m, np.abs(residuals).min())
        coefficients, is_ramp_known = _clear_terms(
            terms[is_inlier], heights[is_inlier], patches[is_inlier], scene
        )
        residuals = heights - terms @ coefficients
        # The spread is taken from below, where no seedling widens it.
        depths = residuals[(residuals <= 0) & (residuals > -1.5 * SAME_LEVEL_M)]
        spread_m = float(np.sqrt(np.mean(depths**2))) if depths.size else 0.0
        band_m = np.clip(2 * spread_m, 2 * LEAST_ERROR_M, SAME_LEVEL_M / 2)

    leftover = (
        coefficients * 0 if is_ramp_known else _trend(difference, covered, cell_m) - coefficients
    )
    return Coregistration(
        *_described(coefficients, scene),
        residual_m=spread_m,
        ground_share=float(is_inlier.mean() * stable.sum() / covered.sum()),
        unchecked_tilt_m=_described(leftover, scene)[1],
        coefficients=tuple(coefficients.tolist()),
    )


def _clear_terms(
    terms: np.ndarray, heights: np.ndarray, patches: np.ndarray, scene: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The least squares coefficients, and whether the ramp could be told in both directions.

    The ramp and then the bend are split into their principal components over the stable ground.
    One track, say, shows a ramp along itself and none across. A component that is unsure or
    insignificant stays 0.
    """
    _, patch, counts = np.unique(patches, return_inverse=True, return_counts=True)
    weights = np.sqrt(np.minimum(counts / np.median(counts), 1)) / counts  # a sliver weighs little
    design = np.column_stack([np.bincount(patch, column) * weights for column in terms.T])
    observed = np.bincount(patch, heights) * weights
    blocks = [block for block in (RAMP, BEND) if len(observed) >= 2 * block.stop]
    richest = design[:, : blocks[-1].stop if blocks else 1]
    misfits = _unexplained(observed, richest)
    error_m = np.sqrt(misfits @ misfits / max(len(observed) - richest.shape[1], 1))
    error_m = max(error_m, LEAST_ERROR_M)

    model = np.eye(6)[:, :1]
    is_ramp_known = False
    for block in blocks:
        # Scaled so that a coefficient of 1 reaches about a metre at the scene's edge.
        sizes = np.abs(_unexplained(scene[:, block], scene[:, : block.start])).max(axis=0)
        candidates = np.eye(6)[:, block] / sizes.clip(min=PATCH_M)
        shown = _unexplained(design @ candidates, design @ model)
        patterns, strengths, components = np.linalg.svd(shown, full_matrices=False)
        is_sure = strengths * MAX_UNCERTAINTY_M > error_m
        is_clear = np.abs(observed @ patterns) > STANDARD_ERRORS * error_m
        model = np.hstack([model, candidates @ components[is_sure & is_clear].T])
        is_ramp_known |= block is RAMP and bool(is_sure.all())
    return model @ np.linalg.lstsq(design @ model, observed)[0], is_ramp_known


def _described(coefficients: np.ndarray, scene: np.ndarray) -> tuple[float, float, float]:
    """The bias's offset, tilt and dome over the scene, in metres."""
    bias = scene @ coefficients
    bulge = _unexplained(bias, scene[:, : RAMP.stop]) if coefficients[BEND].any() else 0 * bias
    is_bowl = coefficients[3] + coefficients[5] > 0
    dome_m = float(np.ptp(bulge))
    return float(bias.mean()), float(np.ptp(bias - bulge)), -dome_m if is_bowl else dome_m


def _unexplained(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.asarray(values - by @ np.linalg.lstsq(by, values)[0])


def _terms(cells: np.ndarray, cell_m: float) -> np.ndarray:
    """1, x, y, x², xy and y² along a last axis, for cells given as rows stacked on columns."""
    y, x = (cells + 0.5) * cell_m
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)


def _rise(pairs: np.ndarray) -> np.ndarray:
    return np.asarray(pairs[1] - pairs[0])


def _read(values: np.ndarray, cells: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Bilinear values so many cells to the right of and below the `cells`."""
    maps = np.float32(cells[1] + shift[0]), np.float32(cells[0] + shift[1])
    return np.asarray(cv2.remap(values, *maps, cv2.INTER_LINEAR, borderValue=np.nan))
