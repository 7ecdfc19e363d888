"""Move each plot on to its planted rows, by finding their edges in an image."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyproj import CRS
from scipy import ndimage

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.greenness import read_greenness
from uavcrop.io.imagery.image import Image
from uavcrop.trials.plots.lattice import Lattice

TILE_PX = 1024
STEPS_PER_PITCH = 48  # a plot of 1.5 m is placed to 3 cm, and edges are interpolated within that
LINES = 9  # parallel lines through a plot, whose mean is its profile

# These were chosen by trial on the wheat trial and on the two dates of `uav-repeat`.
CORE_SHARE = 0.6  # of a plot's width: the lines stay clear of its sides
BLUR_STEPS = 2  # so that the gap between two drill rows does not pass for an alley
PLANTED_PERCENTILE = 75
LEAST_CONTRAST = 0.08  # of greenness, between the plants and an alley
WIDTH_TOLERANCE = 0.15  # a stand that differs more from the usual one has a gap, or has lodged
LEAST_CLEAR_SHARE = 0.3  # of the plots: with fewer, the edges are put down to chance
NEIGHBOURHOOD = 3  # plots a side


@dataclass(frozen=True)
class Nudges:
    """How far each plot is to move."""

    steps_m: np.ndarray
    """(plots, 2), east and north."""
    is_clear: np.ndarray
    """(plots, 2): whether its own edges showed, along its row and across it."""


def find_nudges(lattice: Lattice, crs: CRS, image: Image, reach_m: float) -> Nudges:
    """Centre each plot between its stand's edges. One without clear edges follows its neighbours.

    Args:
        lattice: The plots.
        crs: Their coordinate system, in metres.
        image: A flight on which the plants are green and the alleys are not.
        reach_m: The furthest that a plot may move along its row, and across it, in metres.
    """
    sizes_m = np.linalg.norm(lattice.sides, axis=2, keepdims=True)
    directions = lattice.sides / sizes_m
    profiles = _profiles(lattice, directions, crs, image)

    steps_m = np.zeros((len(directions), 2))
    is_clear = np.zeros((len(directions), 2), bool)
    for axis, pitch_m in enumerate(lattice.pitch_m):
        step_m = pitch_m / STEPS_PER_PITCH
        edges = [_edges(profile, reach_m / step_m) for profile in profiles[:, axis]]
        offsets_m = step_m * _offsets_of_whole_stands(np.array(edges))
        is_clear[:, axis] = np.isfinite(offsets_m)
        offsets_m = _filled_from_neighbours(offsets_m.reshape(lattice.shape))
        steps_m += offsets_m.clip(-reach_m, reach_m).reshape(-1, 1) * directions[:, axis]
    return Nudges(steps_m, is_clear)


def _profiles(lattice: Lattice, directions: np.ndarray, crs: CRS, image: Image) -> np.ndarray:
    """(plots, 2, steps): greenness from one neighbour's middle to the other's, both ways."""
    pixel_m = max(image.grid.pixel_m, min(lattice.pitch_m) / STEPS_PER_PITCH)
    pitches = np.linspace(-1, 1, 2 * STEPS_PER_PITCH + 1)
    lengthwise = np.einsum("s,a,pax->pasx", pitches, np.array(lattice.pitch_m), directions)
    widths = np.linspace(-CORE_SHARE / 2, CORE_SHARE / 2, LINES)
    sideways = np.einsum("l,pax->palx", widths, lattice.sides[:, ::-1])
    centres = lattice.centres

    profiles = np.empty(lengthwise.shape[:3])
    tiles = pd.DataFrame(centres // (TILE_PX * pixel_m))
    for plots in tiles.groupby([0, 1]).indices.values():
        lines = centres[plots, None, None] + sideways[plots]
        points = lines[:, :, :, None] + lengthwise[plots, :, None]
        profiles[plots] = _greenness_at(points, crs, pixel_m, image).mean(axis=2)
    return profiles


def _greenness_at(points: np.ndarray, crs: CRS, pixel_m: float, image: Image) -> np.ndarray:
    x, y = np.moveaxis(points, -1, 0)
    grid = Grid.covering(crs, (x.min(), y.min(), x.max(), y.max()), pixel_m)
    west, _, _, north = grid.bounds
    pixels = [(north - y) / pixel_m - 0.5, (x - west) / pixel_m - 0.5]
    greenness = read_greenness(image, grid)
    return np.asarray(ndimage.map_coordinates(greenness, pixels, order=1, mode="nearest"))


def _edges(profile: np.ndarray, reach: float) -> tuple[float, float]:
    """The steps from a plot's middle back to where its stand starts, and on to where it ends."""
    smooth = ndimage.gaussian_filter1d(profile, BLUR_STEPS, mode="nearest", truncate=2)
    half = STEPS_PER_PITCH // 2
    own = smooth[half:-half]
    own = own[np.isfinite(own)]
    if not own.size:
        return np.nan, np.nan
    planted = float(np.percentile(own, PLANTED_PERCENTILE))
    backward = smooth[STEPS_PER_PITCH::-1]
    forward = smooth[STEPS_PER_PITCH:]
    return _edge(backward, planted, reach), _edge(forward, planted, reach)


def _edge(outward: np.ndarray, planted: float, reach: float) -> float:
    """Where greenness falls half way to that of the alley, in steps along an `outward` profile."""
    half = STEPS_PER_PITCH // 2
    searched = int(np.clip(reach, BLUR_STEPS, half - 1))
    near_alley = outward[half - searched : half + searched + 1]
    if np.isnan(near_alley).all():
        return np.nan
    alley = half - searched + int(np.nanargmin(near_alley))
    level = (planted + outward[alley]) / 2
    green = np.flatnonzero(outward[:alley] >= level)
    if planted - outward[alley] < LEAST_CONTRAST or not green.size:
        return np.nan
    last = green[-1]
    return float(last + (outward[last] - level) / (outward[last] - outward[last + 1]))


def _offsets_of_whole_stands(edges: np.ndarray) -> np.ndarray:
    """NaN for a stand of an unusual width: following half a stand would flatter a poor plot."""
    backward, forward = edges.T
    widths = pd.Series(backward + forward)
    usual = widths.dropna().median()
    is_whole = (widths - usual).abs() <= WIDTH_TOLERANCE * usual
    if is_whole.mean() < LEAST_CLEAR_SHARE:
        return np.full(len(edges), np.nan)
    return np.where(is_whole, (forward - backward) / 2, np.nan)


def _filled_from_neighbours(offsets: np.ndarray) -> np.ndarray:
    is_known = np.isfinite(offsets)
    if not is_known.any():
        return np.zeros(offsets.shape)
    window = np.ones((NEIGHBOURHOOD, NEIGHBOURHOOD))
    sums = ndimage.convolve(np.nan_to_num(offsets), window, mode="constant")
    counts = ndimage.convolve(is_known.astype(float), window, mode="constant")
    nearby = np.where(counts > 0, sums / np.maximum(counts, 1), np.median(offsets[is_known]))
    return np.where(is_known, offsets, nearby)
