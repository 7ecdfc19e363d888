"""Other land at a drone's detail. Without it, a network would take all sharp detail for a crop."""

import cv2
import numpy as np

from uavcrop.learning.painter.canvas import GREENS, SOILS, Canvas, band, mixed, share, turning

PAVING = [(0.5, 0.5, 0.5), (0.33, 0.33, 0.35), (0.75, 0.74, 0.71)]
ROOFS = [*PAVING, (0.6, 0.3, 0.22), (0.25, 0.4, 0.65), (0.88, 0.88, 0.9)]
LEAVES = [*GREENS, (0.13, 0.2, 0.12), (0.2, 0.26, 0.14), (0.38, 0.32, 0.26)]


def paint_bank(canvas: Canvas, is_bank: np.ndarray) -> None:
    """Lay grass or earth where `is_bank`. It fades in places."""
    is_bare = share(2 * canvas.noise(40) + canvas.between(-5, 4))
    rgb = mixed(canvas.colour(GREENS), canvas.colour(SOILS), is_bare)
    rgb *= np.exp(canvas.noise(2) * canvas.between(0, 0.25))
    opacity = (canvas.between(0.4, 1.6) + 0.3 * canvas.noise(15)).clip(0, 1)
    canvas.paint(rgb, opacity * is_bank)
    canvas.fields[is_bank] = 0


def paint_track(canvas: Canvas, is_track: np.ndarray) -> None:
    """Lay a road or a farm track where `is_track`."""
    wear = 1 + 0.04 * canvas.noise(canvas.size(2, 30))
    canvas.paint(canvas.colour(SOILS + PAVING) * wear, is_track)
    canvas.fields[is_track] = 0


def paint_wood(canvas: Canvas, is_wood: np.ndarray) -> None:
    """Plant trees close together where `is_wood`, over dark undergrowth."""
    canvas.paint(0.6 * canvas.colour(LEAVES) * (1 + 0.2 * canvas.noise(3)), is_wood)
    canvas.fields[is_wood] = 0
    paint_trees(canvas, is_wood)


def paint_trees(canvas: Canvas, is_planted: np.ndarray, sparseness: float = 1) -> None:
    """Plant trees, with their shadows.

    Args:
        canvas: The view.
        is_planted: bool (rows, cols): where their trunks may stand.
        sparseness: How many times fewer they are than in a wood.
    """
    radius_px = canvas.size(2.5, 11)
    density = 0.5 / radius_px**2 / sparseness
    is_trunk = is_planted & (canvas.random.random(is_planted.shape, np.float32) < density)
    if not is_trunk.any():
        return
    distance_px, tree_numbers = cv2.distanceTransformWithLabels(
        (~is_trunk).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    tree_count = int(tree_numbers.max()) + 1
    radii_px = radius_px * canvas.random.uniform(0.8, 1.4, tree_count).astype(np.float32)
    boughs = 0.15 * canvas.noise(radius_px / 3) + 0.07 * canvas.noise(1.3)
    outwards = distance_px / radii_px[tree_numbers] + boughs  # 1 at the crown's rim
    is_crown = outwards < 1

    sun = _sun(canvas)
    _cast_shadow(canvas, is_crown, sun * radius_px * canvas.size(0.4, 2))
    species = np.array([canvas.colour(LEAVES).ravel() for _ in range(canvas.random.integers(1, 5))])
    colours = canvas.random.choice(species, tree_count).T.take(tree_numbers, axis=1)
    sunlight = _slope_to(sun, -outwards) * radius_px * canvas.size(0.2, 0.6)
    canvas.paint(colours * (1.15 - 0.6 * outwards**2 + sunlight).clip(0.2, 1.7), is_crown)
    canvas.fields[is_crown] = 0


def paint_rough_ground(canvas: Canvas, is_rough: np.ndarray) -> None:
    """Lay waste land where `is_rough`, bare or with scrub, such as gullies and spoil heaps."""
    size_px = canvas.size(15, 70)
    heights = np.abs(canvas.noise(size_px)) * size_px
    for finer_px in (size_px / 3, size_px / 9):
        heights += canvas.noise(finer_px) * finer_px * canvas.size(0.2, 0.7)
    steepness = (canvas.noise(2 * size_px) + 1).clip(0.4, 1.5) * canvas.size(0.1, 0.25)
    brightness = (1 + steepness * _slope_to(_sun(canvas), heights)).clip(0.3, 1.5)

    scrub = canvas.noise(size_px) + canvas.noise(canvas.size(2, 6)) + canvas.between(-3, 1)
    rgb = mixed(canvas.colour(SOILS), canvas.colour(LEAVES + SOILS), (scrub / 2).clip(0, 1))
    canvas.paint(rgb * brightness, is_rough)
    canvas.fields[is_rough] = 0


def paint_yard(canvas: Canvas, is_yard: np.ndarray) -> None:
    """Pave the land where `is_yard`, and put roofs and vehicles on it."""
    paint_track(canvas, is_yard)
    places = np.argwhere(is_yard)[:, ::-1]
    angle = canvas.between(0, 180)
    shadow_px = _sun(canvas) * canvas.size(2, 8)
    for _ in range(min(len(places) // 800 + 1, 10)):
        span_px = canvas.size(4, 40)
        roof = (
            canvas.random.choice(places).tolist(),
            (span_px * canvas.size(1, 3), span_px),
            angle,
        )
        outline = cv2.boxPoints(roof).round().astype(np.int32)
        is_roof = cv2.fillConvexPoly(np.zeros(is_yard.shape, np.uint8), outline, 1) > 0
        is_roof &= is_yard
        _cast_shadow(canvas, is_roof, shadow_px)
        canvas.paint(canvas.colour(ROOFS), is_roof)


def random_strip(canvas: Canvas, width_px: float) -> np.ndarray:
    """bool (rows, cols): a straight or winding strip of `width_px` across the canvas."""
    axes = canvas.axes(bend_px=canvas.size(3, 60) if canvas.chance(0.6) else 0)
    return band(axes.across + canvas.size(0.05, 0.5) * canvas.noise(4), width_px) > 0.5


def _sun(canvas: Canvas) -> np.ndarray:
    """A random direction, as one step to the right and down."""
    return np.asarray(turning(canvas.between(0, 2 * np.pi))[0], np.float32)


def _slope_to(sun: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Above 0 where the surface faces the sun."""
    down, right = np.gradient(heights)
    return np.asarray(-(right * sun[0] + down * sun[1]))


def _cast_shadow(canvas: Canvas, is_tall: np.ndarray, to_sun_px: np.ndarray) -> None:
    shadow = canvas.spread(is_tall.astype(np.float32), np.column_stack([np.eye(2), to_sun_px]))
    canvas.light(1 - canvas.between(0.35, 0.7) * shadow)
