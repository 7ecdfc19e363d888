"""What a drone sees in a field and an aeroplane does not: rows, wheelings, beds and small plots."""

import cv2
import numpy as np

from uavcrop.farmland.vlm.canvas import GREENS, SOILS, Axes, Canvas, band, lit, mixed, stripes

STRAW = (0.68, 0.6, 0.36)
FLOWERS = (0.66, 0.66, 0.2)
PLASTIC_MULCH = (0.8, 0.82, 0.84)
CROPS = [*GREENS, *GREENS, STRAW, FLOWERS, PLASTIC_MULCH]
PATTERN_SIDE = 64  # random tables repeat after this many plots, or streaks


def paint_crops(canvas: Canvas) -> None:
    """Give parts of the farmland a synthetic crop. The truth stays as it is.

    Args:
        canvas: The tile.
    """
    for layer in range(canvas.random.integers(1, 3)):
        bend_px = canvas.size(5, 50) if canvas.chance(0.25) else 0  # as on terraces
        axes = canvas.axes(bend_px)
        is_painted = canvas.is_farmland
        if layer or canvas.chance(0.5):
            is_painted = is_painted & (axes.across > 0)
        patterns = [_streaked, _rows, _plots]
        pattern = patterns[canvas.random.integers(len(patterns))]
        canvas.paint(pattern(canvas, axes), is_painted)


def _streaked(canvas: Canvas, axes: Axes) -> np.ndarray:
    """The real field, with the marks of machines and patches where the soil shows."""
    rgb = canvas.rgb
    if canvas.chance(0.5):
        rgb = mixed(rgb, canvas.flat(canvas.colour(GREENS + SOILS)), np.full_like(axes.along, 0.7))
    streaks = _streaks(canvas, axes)
    thinness = streaks + canvas.noise(canvas.size(1, 4)) + canvas.noise(canvas.size(15, 90))
    soil_share = ((thinness - canvas.random.uniform(0.5, 4)) / 4).clip(0, 1)
    if canvas.chance(0.5):
        soil_share = np.maximum(soil_share, _wheelings(canvas, axes))
    rgb = mixed(rgb, canvas.flat(canvas.colour(SOILS)), soil_share)
    return lit(rgb, 1 + canvas.size(0.02, 0.12) * streaks)


def _rows(canvas: Canvas, axes: Axes) -> np.ndarray:
    """Rows or beds on soil. Some are of single plants, as in an orchard."""
    period_px = canvas.size(2.2, 14)
    cover = stripes(axes.across, period_px, period_px * canvas.random.uniform(0.3, 0.8))
    if canvas.chance(0.25):
        spacing_px = period_px * canvas.size(0.6, 1.2)
        cover *= stripes(axes.along, spacing_px, spacing_px * canvas.random.uniform(0.5, 0.8))
    vigour = canvas.noise(canvas.size(10, 80)) + canvas.noise(canvas.size(1, 4))
    cover *= (canvas.random.uniform(0.4, 1.2) + canvas.size(0.05, 0.3) * vigour).clip(0, 1)
    between = canvas.flat(canvas.colour(SOILS)) if canvas.chance(0.6) else canvas.rgb
    rgb = mixed(between, canvas.flat(canvas.colour(CROPS)), cover)
    return lit(rgb, 1 + canvas.size(0.02, 0.08) * _streaks(canvas, axes))


def _plots(canvas: Canvas, axes: Axes) -> np.ndarray:
    """A trial, or smallholders' strips: each plot has its own colour, and paths lie between."""
    width_px = canvas.size(2.5, 45)
    length_px = width_px * canvas.size(1, 4) if canvas.chance(0.7) else canvas.size(80, 400)
    plot_cols = np.floor(axes.across / width_px)
    plot_rows = np.floor(axes.along / length_px)

    def of_each_plot(table: np.ndarray) -> np.ndarray:
        return _looked_up(table, plot_cols, plot_rows, cv2.INTER_NEAREST)

    table_shape = (PATTERN_SIDE, PATTERN_SIDE)
    palette = GREENS if canvas.chance(0.4) else CROPS + SOILS
    crop_count = 1 if canvas.chance(0.35) else canvas.random.integers(2, 12)
    colours = np.array([canvas.colour(palette) for _ in range(crop_count)])
    rgb = of_each_plot(canvas.random.choice(colours, table_shape))

    vigour = of_each_plot(canvas.random.standard_normal(table_shape, np.float32))
    roughness = of_each_plot(canvas.random.random(table_shape, np.float32) ** 2)
    grain = canvas.size(0.05, 0.3) * roughness * canvas.noise(canvas.size(1, 2.5))
    patches = canvas.size(0.02, 0.12) * canvas.noise(canvas.size(6, 60))
    rgb = lit(rgb, 1 + canvas.size(0.03, 0.2) * vigour + grain + patches)

    side_paths = stripes(axes.across, width_px, min(canvas.size(0.2, 3), width_px / 3))
    end_paths = stripes(axes.along, length_px, min(canvas.size(0.5, 7), length_px / 2.5))
    path_colour = canvas.colour(SOILS + SOILS + GREENS)
    rgb = mixed(rgb, canvas.flat(path_colour), np.maximum(side_paths, end_paths))
    return np.asarray(cv2.GaussianBlur(rgb, (3, 3), canvas.random.uniform(0.3, 0.8)))


def _streaks(canvas: Canvas, axes: Axes) -> np.ndarray:
    """Noise that is drawn out along the rows."""
    table = canvas.random.standard_normal((PATTERN_SIDE, 4 * PATTERN_SIDE), np.float32)
    cols = axes.across / canvas.size(1, 5)
    rows = axes.along / canvas.size(10, 200)
    return _looked_up(table, cols, rows, cv2.INTER_LINEAR)


def _wheelings(canvas: Canvas, axes: Axes) -> np.ndarray:
    """The pairs of thin lines that a sprayer leaves."""
    period_px = canvas.size(15, 70)
    from_middle_px = axes.across - np.rint(axes.across / period_px) * period_px
    from_wheel_px = np.abs(from_middle_px) - canvas.size(1, 3)
    on_wheel = band(from_wheel_px, canvas.size(0.3, 1))
    return np.asarray(on_wheel * canvas.random.uniform(0.3, 0.9))


def _looked_up(
    table: np.ndarray, cols: np.ndarray, rows: np.ndarray, interpolation: int
) -> np.ndarray:
    return np.asarray(cv2.remap(table, cols, rows, interpolation, borderMode=cv2.BORDER_WRAP))
