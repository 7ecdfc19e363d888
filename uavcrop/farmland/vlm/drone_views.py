"""An aerial view made to look like a drone's: sharper, in harsher colours, and of a small site."""

from typing import NamedTuple

import cv2
import numpy as np

from uavcrop.farmland.vlm.canvas import Canvas, band
from uavcrop.farmland.vlm.painted_crops import paint_crops
from uavcrop.farmland.vlm.painted_land import (
    paint_rough_ground,
    paint_track,
    paint_trees,
    paint_yard,
)
from uavcrop.samples.views import GAP_COLOUR

# Each painter, in order, with the share of views that it works on. Like the other shares and
# ranges here they were set by eye.
PAINTERS = (
    (paint_crops, 0.7),
    (paint_rough_ground, 0.15),
    (paint_track, 0.4),
    (paint_track, 0.15),
    (paint_yard, 0.1),
    (paint_trees, 0.25),
)
SMALL_SITE_SHARE = 0.55
STRETCHED_SHARE = 0.2
SMALLEST_SITE = 0.06  # of the tile's side: about two of DINO's patches


class LabelledTile(NamedTuple):
    """A tile to learn from."""

    rgb: np.ndarray
    """uint8 (rows, cols, 3)."""
    is_farmland: np.ndarray
    """bool (rows, cols)."""
    is_labelled: np.ndarray
    """bool (rows, cols). False where nothing may be learnt."""


def as_from_a_drone(tile: LabelledTile, random: np.random.Generator) -> LabelledTile:
    """The tile with synthetic detail, another camera's colours and often a site's outline.

    Args:
        tile: A square view of an aerial scene.
        random: The source of every choice.
    """
    canvas = Canvas(tile.rgb / np.float32(255), tile.is_farmland.copy(), random)
    _sharpen(canvas)
    for paint, share in PAINTERS:
        if canvas.chance(share):
            paint(canvas)
    _vary_light(canvas)

    has_data = tile.is_labelled
    if canvas.chance(SMALL_SITE_SHARE):
        has_data = has_data & _site(canvas)
    rgb = _photographed(canvas, has_data)
    rgb[~has_data] = GAP_COLOUR
    return LabelledTile(rgb, canvas.is_farmland, has_data)


def _sharpen(canvas: Canvas) -> None:
    """An enlarged aerial image is soft, and an averaged drone image is crisp."""
    blurred = cv2.GaussianBlur(canvas.rgb, (0, 0), canvas.size(1, 2.5))
    canvas.rgb[:] += canvas.random.uniform(0, 1.5) * (canvas.rgb - blurred)


def _vary_light(canvas: Canvas) -> None:
    """Fine grain everywhere, and at times the shadow of a cloud."""
    factor = 1 + canvas.size(0.005, 0.06) * canvas.noise(canvas.size(1, 2))
    if canvas.chance(0.2):
        cloud = (canvas.noise(canvas.size(60, 300)) * canvas.size(1, 8)).clip(0, 1)
        factor *= 1 - canvas.random.uniform(0.15, 0.5) * cloud
    canvas.light(factor)


def _site(canvas: Canvas) -> np.ndarray:
    """bool (rows, cols): a small flight's footprint, or the ragged edge of a large one."""
    if canvas.chance(0.2):
        return canvas.axes(bend_px=canvas.size(2, 40)).across > 0
    axes = canvas.axes()
    middle = canvas.side_px // 2
    # A small image is laid in the middle of its tile.
    along = axes.along - axes.along[middle, middle]
    across = axes.across - axes.across[middle, middle]
    length_px = canvas.side_px * canvas.random.uniform(2 * SMALLEST_SITE, 1)
    width_px = max(length_px / canvas.size(1, 4), canvas.side_px * SMALLEST_SITE)
    return np.asarray(band(along, length_px) * band(across, width_px) > 0.5)


def _photographed(canvas: Canvas, has_data: np.ndarray) -> np.ndarray:
    """uint8 (rows, cols, 3): exposed at random, or with each band stretched on its own."""
    saturation = canvas.size(0.7, 1.8)
    to_grey = np.full((3, 3), 1 / 3)
    rgb = cv2.transform(canvas.rgb, to_grey + saturation * (np.eye(3) - to_grey))
    rgb = np.maximum(rgb, 0) ** canvas.size(0.75, 1.6)

    sample = rgb[::4, ::4][has_data[::4, ::4]]
    if not sample.size:
        return np.zeros(rgb.shape, np.uint8)
    if canvas.chance(STRETCHED_SHARE):
        black, white = np.percentile(sample, [0.5, 99.5], axis=0)
    else:
        black = np.zeros(3)
        white = np.full(3, sample.mean() / canvas.size(0.25, 0.65))
    gains = 255 / np.maximum(white - black, 0.02)
    rgb = cv2.transform(rgb, np.column_stack([np.diag(gains), -black * gains]))
    return np.asarray(rgb.clip(0, 255).round(), np.uint8)
