"""What light, lenses, mosaicking and a flight's outline do to a view."""

import cv2
import numpy as np

from uavcrop.learning.painter.canvas import Canvas, band, share

SMALLEST_SITE = 0.12  # of the view's side


def flown_area(canvas: Canvas) -> np.ndarray:
    """bool (rows, cols): a small flight's footprint, or the ragged edge of a large one."""
    middle = (canvas.side_px // 2,) * 2
    along, across = canvas.axes(bend_px=canvas.size(1, 30) if canvas.chance(0.4) else 0)
    along -= along[middle]
    across -= across[middle]
    if canvas.chance(0.5):
        return np.asarray(across < canvas.between(0.05, 0.4) * canvas.side_px)
    length_px = canvas.side_px * canvas.between(2 * SMALLEST_SITE, 1.2)
    width_px = max(length_px / canvas.size(1, 3), canvas.side_px * SMALLEST_SITE)
    return np.asarray(band(along, length_px) * band(across, width_px) > 0.5)


def photographed(canvas: Canvas, has_data: np.ndarray) -> np.ndarray:
    """uint8 (rows, cols, 3): the view under another light and through another camera.

    Args:
        canvas: The view. Its colours are changed.
        has_data: bool (rows, cols): the pixels that set the exposure.
    """
    if canvas.chance(0.3):
        canvas.light(np.exp(canvas.noise(canvas.size(60, 300)) * canvas.between(0, 0.2)))
    if canvas.chance(0.15):
        _cast_cloud_shadow(canvas)
    rgb = _exposed(canvas, _recoloured(canvas, _refocused(canvas)), has_data)
    rgb = rgb.clip(0, 1) ** canvas.size(0.7, 1.4)
    grain = [canvas.noise(1) for _ in rgb] if canvas.chance(0.4) else canvas.noise(1)
    rgb += np.asarray(grain) * canvas.size(0.002, 0.035)
    return np.asarray(cv2.merge(list((255 * rgb.clip(0, 1) + 0.5).astype(np.uint8))))


def _cast_cloud_shadow(canvas: Canvas) -> None:
    """Its edge is sharp where a mosaic joins pictures that were taken minutes apart."""
    beyond_px = canvas.axes(bend_px=canvas.size(5, 80) if canvas.chance(0.7) else 0).across
    shade = share(beyond_px / canvas.size(0.2, 12))
    skylight = 1 + canvas.between(0, 0.12) * np.array([-1, 0, 1], np.float32)[:, None, None]
    canvas.light(1 - shade * (1 - canvas.between(0.35, 0.8) * skylight))


def _refocused(canvas: Canvas) -> np.ndarray:
    """From sharpened to as soft as a satellite's image that was enlarged."""
    is_enlarged = canvas.chance(0.08)
    blur_px = canvas.between(1.2, 2.2) if is_enlarged else 0.8
    softness = 1 if is_enlarged else canvas.between(-0.6, 1)
    soft = np.array([cv2.GaussianBlur(plane, (0, 0), blur_px) for plane in canvas.rgb])
    return np.asarray(canvas.rgb + softness * (soft - canvas.rgb))


def _recoloured(canvas: Canvas, rgb: np.ndarray) -> np.ndarray:
    """Other saturations and hues, and at times false colour, in which plants are red."""
    grey = rgb.mean(axis=0)
    if canvas.chance(0.12):
        red, green, _ = rgb
        return np.array([0.3 + 0.5 * grey + canvas.between(1, 3) * (green - red), red, green])
    hue_change = canvas.random.normal(0, 0.6 if canvas.chance(0.25) else 0.1)
    chroma = rgb - grey
    chroma += hue_change * (chroma[[1, 2, 0]] - chroma[[2, 0, 1]]) / 3**0.5
    return np.asarray(grey + chroma * canvas.size(0.5, 1.7))


def _exposed(canvas: Canvas, rgb: np.ndarray, has_data: np.ndarray) -> np.ndarray:
    """A scene's bands are stretched as a whole, so a view may fill their range or little of it."""
    sample = rgb[:, ::4, ::4][:, has_data[::4, ::4]]
    if sample.size and canvas.chance(0.5):
        black, white = np.percentile(sample, [0.5, 99.5], axis=1)[..., None, None]
        stretched = (rgb - black) / np.maximum(white - black, 0.08)
        rgb = (rgb + min(canvas.between(0, 1.3), 1) * (stretched - rgb)).astype(np.float32)
    return np.asarray(rgb * canvas.tint(0.8) + canvas.between(-0.08, 0.08))
