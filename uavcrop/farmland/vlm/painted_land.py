"""Other land at a drone's detail. Without it, a network would take all sharp detail for a crop."""

import cv2
import numpy as np

from uavcrop.farmland.vlm.canvas import GREENS, SOILS, Canvas, band, lit, mixed

PAVING = [(0.5, 0.5, 0.5), (0.33, 0.33, 0.35), (0.75, 0.74, 0.71)]
ROOFS = [*PAVING, (0.6, 0.3, 0.22), (0.25, 0.4, 0.65), (0.88, 0.88, 0.9)]
LEAVES = [*GREENS, (0.13, 0.2, 0.12), (0.2, 0.26, 0.14), (0.38, 0.32, 0.26)]


def paint_track(canvas: Canvas) -> None:
    """Run a road or a farm track across the tile.

    Args:
        canvas: The tile.
    """
    axes = canvas.axes(bend_px=canvas.size(3, 60) if canvas.chance(0.6) else 0)
    width_px = canvas.size(4, 16)
    offset_px = axes.across + canvas.size(0.05, 0.5) * canvas.noise(4)
    surface = band(offset_px, width_px)
    canvas.is_farmland[surface > 0.5] = False
    if canvas.chance(0.25):  # grass grows between the ruts
        surface *= 1 - 0.7 * band(offset_px, width_px / 3)
    wear = 0.04 * canvas.noise(canvas.size(2, 30))
    canvas.paint(lit(canvas.flat(canvas.colour(SOILS + PAVING)), 1 + wear), surface)


def paint_trees(canvas: Canvas) -> None:
    """Plant a wood, a hedge or some scattered trees, with their shadows.

    Args:
        canvas: The tile.
    """
    radius_px = canvas.size(3, 14)
    is_wooded = _patch(canvas)
    density = 0.5 / radius_px**2
    if canvas.chance(0.25):
        is_wooded = np.abs(canvas.axes(bend_px=20).across) < radius_px
    elif canvas.chance(0.25):
        density /= canvas.size(4, 20)
    is_trunk = is_wooded & (canvas.random.random(is_wooded.shape, np.float32) < density)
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
    species = np.array([canvas.colour(LEAVES) for _ in range(canvas.random.integers(1, 5))])
    colours = canvas.random.choice(species, tree_count)
    sunlight = _slope_to(sun, -outwards) * radius_px * canvas.size(0.2, 0.6)
    brightness = (1.15 - 0.6 * outwards**2 + sunlight).clip(0.2, 1.7)
    canvas.paint(lit(colours.take(tree_numbers, axis=0), brightness), is_crown)
    closing = np.ones((int(radius_px), int(radius_px)), np.uint8)
    canvas.is_farmland[cv2.morphologyEx(np.uint8(is_crown), cv2.MORPH_CLOSE, closing) > 0] = False


def paint_rough_ground(canvas: Canvas) -> None:
    """Lay down uneven waste land, bare or with scrub, such as gullies and spoil heaps.

    Args:
        canvas: The tile.
    """
    size_px = canvas.size(15, 70)
    heights = np.abs(canvas.noise(size_px)) * size_px
    for finer_px in (size_px / 3, size_px / 9):
        heights += canvas.noise(finer_px) * finer_px * canvas.size(0.2, 0.7)
    steepness = (canvas.noise(2 * size_px) + 0.8).clip(0.15, 1.5) * canvas.size(0.08, 0.25)
    brightness = (1 + steepness * _slope_to(_sun(canvas), heights)).clip(0.3, 1.5)

    scrub = canvas.noise(size_px) + canvas.noise(canvas.size(2, 6)) + canvas.random.uniform(-3, 1)
    soil = canvas.flat(canvas.colour(SOILS))
    rgb = mixed(soil, canvas.flat(canvas.colour(LEAVES + SOILS)), (scrub / 2).clip(0, 1))
    is_rough = _patch(canvas)
    canvas.paint(lit(rgb, brightness), is_rough)
    canvas.is_farmland[is_rough] = False


def paint_yard(canvas: Canvas) -> None:
    """Build a paved or bare yard, with roofs and vehicles on it.

    Args:
        canvas: The tile.
    """
    axes = canvas.axes()
    length_px = canvas.size(50, 220)
    width_px = canvas.size(50, 220)
    is_yard = band(axes.along, length_px) * band(axes.across, width_px) > 0.5
    stains = 0.06 * canvas.noise(canvas.size(4, 30))
    canvas.paint(lit(canvas.flat(canvas.colour(PAVING + SOILS)), 1 + stains), is_yard)
    canvas.is_farmland[is_yard] = False

    shadow_px = _sun(canvas) * canvas.size(2, 8)
    for _ in range(canvas.random.integers(2, 6)):
        along = axes.along - canvas.random.uniform(-0.4, 0.4) * length_px
        across = axes.across - canvas.random.uniform(-0.4, 0.4) * width_px
        span_px = canvas.size(4, 50)
        is_roof = band(along, span_px * canvas.size(1, 3)) * band(across, span_px) > 0.5
        _cast_shadow(canvas, is_roof, shadow_px)
        pitches = 1 + canvas.size(0.02, 0.2) * np.sign(across)
        canvas.paint(lit(canvas.flat(canvas.colour(ROOFS)), pitches), is_roof)
        canvas.is_farmland[is_roof] = False


def _patch(canvas: Canvas) -> np.ndarray:
    """bool (rows, cols): the real other land, or a new part of the tile."""
    if canvas.chance(0.35):
        return ~canvas.is_farmland
    axes = canvas.axes(bend_px=canvas.size(3, 60))
    return np.asarray((axes.across > 0) & (axes.across < canvas.size(40, 400)))


def _sun(canvas: Canvas) -> np.ndarray:
    """A random direction, as one step to the right and down."""
    angle = canvas.random.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)], np.float32)


def _slope_to(sun: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Above 0 where the surface faces the sun."""
    down, right = np.gradient(heights)
    return np.asarray(-(right * sun[0] + down * sun[1]))


def _cast_shadow(canvas: Canvas, is_tall: np.ndarray, to_sun_px: np.ndarray) -> None:
    shift = np.column_stack([np.eye(2), -to_sun_px])
    shadow = cv2.warpAffine(is_tall.astype(np.float32), shift, is_tall.shape)
    canvas.light(1 - canvas.random.uniform(0.35, 0.7) * shadow)
