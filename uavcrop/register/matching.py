"""The shift between two rasters of one site, from many local matches.

Either may be an image, or a single layer such as temperatures or heights. They are compared by the
direction of their edges, which a field keeps whatever it is measured in.
"""

from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import cv2
import numpy as np
from skimage.registration import phase_cross_correlation

from uavcrop.geo.grid import Grid, Window, require_one_site
from uavcrop.io.imagery.image import Image
from uavcrop.io.rasters.measures import Measure
from uavcrop.runtime.errors import InputError, require
from uavcrop.runtime.memory import reusing_memory
from uavcrop.runtime.runner import LOCAL, Runner

Layer = Image | Measure
Moved = TypeVar("Moved", Image, Measure)

MATCHING_BANDS = ("red", "green", "nir")
"""Plants and soil differ most in these."""
LAYER_CELL_M = 0.2
"""A layer shares the outlines of plots with an image, and none of its finer grain."""
SUBPIXELS = 50
"""Peaks are placed to a fiftieth of a pixel, which is finer than any match is true."""
# The rest were chosen by trial on two public field trials, and on synthetic seasons.
COARSE_SIDE = 768
COARSE_MARGIN = 8  # this part of the overlap is added all round, where either may show more
LEAD_OF_THE_WHOLE = 1.5  # patches cannot tell repeats apart, so they overrule it only clearly
SMALLEST_IMAGE_PATCH = 32
SMALLEST_LAYER_PATCH = 16
LARGEST_PATCH = 256
IMAGE_PATCHES = 64
LAYER_PATCHES = 36
MIN_FILLED_SHARE = 0.3
AGREEMENT_PX = 1.5
MIN_MATCHES = 6
IMAGE_AGREEING_SHARE = 0.3
LAYER_AGREEING_SHARE = 0.5
RECENTRINGS = 5
IMAGE_EDGE_QUANTILE = 0.5
LAYER_EDGE_QUANTILE = 0.9
WITHIN_A_PATCH = 0.1
SLOPE_WINDOW = (25, 25)
MIN_SIGNIFICANCE = 12
"""The least correlation of a layer's patch, times its side in pixels."""


class UntrustedMatch(InputError):
    """Too few places agree on one shift."""


@dataclass(frozen=True)
class Shift:
    """What to add to the moving data's coordinates."""

    east_m: float
    """Metres east."""
    north_m: float
    """Metres north."""
    residual_m: float
    """The root mean square of what the agreeing matches still differ by."""
    matches: int
    """How many places agree."""


@dataclass(frozen=True)
class _Pair:
    """Two rasters to match, and the bands by which images are compared."""

    moving: Layer
    reference: Layer
    names: list[str]

    @property
    def are_images(self) -> bool:
        return isinstance(self.moving, Image) and isinstance(self.reference, Image)

    def match(self, part: Grid, guess: np.ndarray, min_filled: float) -> np.ndarray | None:
        """Metres east and north, or None if either raster shows too little in that part.

        A patch is faded towards its rim. The whole scene, whose `min_filled` is 0, is not: only its
        rim tells one repeat of a trial's plots from the next.
        """
        down, across = (np.hanning(length + 2)[1:-1] for length in part.shape)
        fading = np.sqrt(np.outer(down, across)) if min_filled else 1
        fixed = self._edges(self.reference, part) * fading
        moving = self._edges(self.moving, part.moved(*-guess)) * fading
        filled = min(np.count_nonzero(fixed), np.count_nonzero(moving))
        if filled == 0 or filled < min_filled * fixed.size:
            return None
        (down, across), error, _ = phase_cross_correlation(
            fixed, moving, upsample_factor=SUBPIXELS, normalization=None
        )
        # A bare field's heights are noise, whose chance peak would recur in overlapping patches.
        correlation = np.sqrt(max(1 - error**2, 0))
        if not self.are_images and correlation * np.sqrt(filled) < MIN_SIGNIFICANCE:
            return None
        return np.asarray(guess + np.array([across, -down]) * part.transform.a)

    def _edges(self, layer: Layer, part: Grid) -> np.ndarray:
        """Edge directions, without their mean. Gaps hold 0."""
        quantile = IMAGE_EDGE_QUANTILE if self.are_images else LAYER_EDGE_QUANTILE
        if isinstance(layer, Image):
            bands = layer.read(part, self.names)
            gradients = [_gradient(band) for band in bands]
        else:
            bands = layer.read(part)[None]
            gradients = [_without_slope(_gradient(bands[0]))]
        field = np.zeros(part.shape, np.complex64)
        for gradient in gradients:
            field += _directions(gradient, quantile)
        # The heights of bare soil may be exactly 0, whereas a photograph is never plain.
        filled = field != 0 if self.are_images else np.isfinite(bands[0])
        return np.asarray((field - field[filled].sum() / max(filled.sum(), 1)) * filled)


def measure_shift(moving: Layer, reference: Layer, runner: Runner = LOCAL) -> Shift:
    """Match the whole overlap coarsely, then patches in full detail, and take their consensus.

    Raises UntrustedMatch if too few patches agree.

    Args:
        moving: The raster whose place is in doubt.
        reference: The one that it should lie on.
        runner: Works on the patches.
    """
    pair = _Pair(moving, reference, _bands_to_match(moving, reference))
    grid = _common_grid(pair)
    patches = _patches(pair, grid)
    agreeing = np.empty((0, 2))
    tried = 0
    for guess in _guesses(pair, grid):
        match_patch = partial(pair.match, guess=guess, min_filled=MIN_FILLED_SHARE)
        matches = runner.map(match_patch, patches, "Matching")
        with reusing_memory():
            found = np.array([match for match in matches if match is not None])
        consensus = _consensus(found, AGREEMENT_PX * grid.transform.a)
        if LEAD_OF_THE_WHOLE * len(consensus) >= len(agreeing):
            agreeing = consensus
            tried = len(found)
    least_share = IMAGE_AGREEING_SHARE if pair.are_images else LAYER_AGREEING_SHARE
    if len(agreeing) < max(MIN_MATCHES, least_share * tried):
        places = tried if pair.are_images else len(patches)
        raise UntrustedMatch(
            f"{moving} cannot be aligned to {reference}: only {len(agreeing)} of {places} places "
            "agree on a shift. Use a reference from a nearer date, or ground control points."
        )
    mean = agreeing.mean(axis=0)
    residual_m = np.sqrt(((agreeing - mean) ** 2).sum(axis=1).mean())
    east_m, north_m = mean.tolist()
    return Shift(east_m, north_m, float(residual_m), len(agreeing))


def shifted(layer: Moved, shift: Shift, reference: Layer) -> Moved:
    """The raster with its georeference corrected. No pixel is resampled.

    Args:
        layer: The raster to move.
        shift: How far, in metres.
        reference: What the shift was measured against, whose north it follows.
    """
    grid = layer.grid
    metric = reference.grid.metric_crs
    x, y = grid.locate(np.array(grid.width / 2), np.array(grid.height / 2), metric)
    # One cell of a metre, with its corner at the layer's middle, turns metres into the layer's CRS.
    ruler = Grid.covering(metric, (0, 0, 1, 1), 1).moved(float(x), float(y) - 1)
    cols = np.array([0, shift.east_m])
    rows = np.array([0, -shift.north_m])
    east, north = ruler.locate(cols, rows, grid.crs)
    return layer.moved(float(east[1] - east[0]), float(north[1] - north[0]))


def _bands_to_match(moving: Layer, reference: Layer) -> list[str]:
    images = [layer for layer in (reference, moving) if isinstance(layer, Image)]
    if not images:
        return []
    shared = [name for name in images[0].names if name in images[-1].names]
    require(shared, f"{moving} and {reference} have no band in common.")
    return [name for name in MATCHING_BANDS if name in shared] or shared[:1]


def _common_grid(pair: _Pair) -> Grid:
    """The ground that both show, in metres, at the coarser one's pixel size."""
    cell_m = max(pair.reference.grid.pixel_m, pair.moving.grid.pixel_m)
    if not pair.are_images:
        cell_m = max(cell_m, LAYER_CELL_M)
    grid = pair.reference.grid.in_metres(cell_m)
    overlap = grid.window_of(pair.moving.grid).intersection(grid.window)
    require_one_site(not overlap.is_empty, pair.moving, pair.reference)
    return grid.part(overlap)


def _guesses(pair: _Pair, grid: Grid) -> list[np.ndarray]:
    """The shifts that patches start from, in metres.

    The coarse match can lock on to the wrong crop row, so the georeference gets a try too.
    """
    unmoved = np.zeros(2)
    # A layer's largest patches span 50 m, which finds any offset without reading the whole file.
    if not pair.are_images and min(grid.shape) > COARSE_SIDE:
        return [unmoved]
    coarse = grid.coarser(max(max(grid.shape) // COARSE_SIDE, 1))
    coarse = coarse.part(coarse.window.padded(max(coarse.shape) // COARSE_MARGIN))
    coarse_shift = pair.match(coarse, unmoved, min_filled=0)
    if coarse_shift is None:
        return [unmoved]
    shift_in_patches = np.linalg.norm(coarse_shift) / grid.transform.a / _patch_side(pair, grid)
    if not pair.are_images and shift_in_patches < WITHIN_A_PATCH:
        return [unmoved]
    return [unmoved, coarse_shift]


def _gradient(band: np.ndarray) -> np.ndarray:
    """As complex numbers, which are 0 in and beside gaps."""
    smooth = cv2.GaussianBlur(band, (5, 5), 1.0)
    gradient = cv2.Sobel(smooth, -1, 1, 0) + 1j * cv2.Sobel(smooth, -1, 0, 1)
    return np.asarray(np.nan_to_num(gradient))


def _without_slope(gradient: np.ndarray) -> np.ndarray:
    """A hillside in a surface model, or a thermal camera's drift, is no edge."""
    parts = np.dstack([gradient.real, gradient.imag])
    across, down = np.moveaxis(parts - cv2.blur(parts, SLOPE_WINDOW), -1, 0)
    return np.asarray((across + 1j * down) * (gradient != 0))


def _directions(gradient: np.ndarray, quantile: float) -> np.ndarray:
    """Complex numbers of up to unit length, which is half at the `quantile` of edge strength.

    The angle is doubled, so that a field which turns from darker than its neighbour to brighter
    still matches.
    """
    strength = np.abs(gradient)
    if not strength.any():
        return gradient
    typical = np.quantile(strength[strength > 0], quantile)
    return np.asarray(gradient**2 / (strength**2 + typical**2))


def _patches(pair: _Pair, grid: Grid) -> list[Grid]:
    """Squares spread evenly over the grid. On a small one they overlap."""
    count = IMAGE_PATCHES if pair.are_images else LAYER_PATCHES
    side = _patch_side(pair, grid)
    step = max(side / 3, (grid.height * grid.width / count) ** 0.5)

    def starts(length: int) -> list[int]:
        last = max(length - side, 0)
        return [int(start) for start in np.linspace(0, last, int(last / step) + 1)]

    corners = [(row, col) for row in starts(grid.height) for col in starts(grid.width)]
    return [grid.part(Window(row, col, side, side)) for row, col in corners]


def _patch_side(pair: _Pair, grid: Grid) -> int:
    """In pixels. A thermal image of a small site has few, so its patches may be smaller."""
    smallest = SMALLEST_IMAGE_PATCH if pair.are_images else SMALLEST_LAYER_PATCH
    return int(np.clip(min(grid.shape) // 2, smallest, LARGEST_PATCH))


def _consensus(shifts: np.ndarray, tolerance_m: float) -> np.ndarray:
    """The largest group of shifts that lie within the tolerance of their own mean."""
    if not len(shifts):
        return shifts
    near = np.linalg.norm(shifts[:, None] - shifts, axis=2) <= tolerance_m
    agreeing = shifts[near[near.sum(axis=1).argmax()]]
    for _ in range(RECENTRINGS):
        distances = np.linalg.norm(shifts - agreeing.mean(axis=0), axis=1)
        agreeing = shifts[distances <= tolerance_m]
    return np.asarray(agreeing)
