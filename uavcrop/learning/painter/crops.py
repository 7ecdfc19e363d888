"""What a drone sees in a field: rows, vines, wheel tracks, headlands and bare patches.

Aerial scenes are too coarse to show these, and a network that has not seen them takes them for
boundaries.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy import ndimage

from uavcrop.learning.painter.canvas import (
    GREENS,
    SOILS,
    Axes,
    Canvas,
    band,
    from_nearest,
    mixed,
    share,
    turning,
)

STRAW = (0.68, 0.6, 0.36)
RAPE = (0.66, 0.66, 0.2)
LAVENDER = (0.42, 0.36, 0.52)
PLASTIC = (0.8, 0.82, 0.84)
CROPS = [*GREENS, *GREENS, *GREENS, STRAW, STRAW, RAPE, LAVENDER, PLASTIC]
VINES = [(0.14, 0.2, 0.1), (0.22, 0.2, 0.14), (0.2, 0.3, 0.12)]

SWATCH_PX = 80
SWATCH_MARGIN_PX = 4  # outlines are drawn a few pixels off


def swatches_in(pixels: np.ndarray, fields: np.ndarray) -> list[np.ndarray]:
    """A square from the middle of each wide field, to give made-up fields a real texture.

    Args:
        pixels: uint8 (rows, cols, 3).
        fields: (rows, cols): above 0 for each field.
    """
    half = SWATCH_PX // 2
    swatches = []
    for box, is_field in _each_field(fields):
        depths = cv2.distanceTransform(np.pad(is_field, 1).view(np.uint8), cv2.DIST_C, 3)
        if depths.max() > half + SWATCH_MARGIN_PX:
            row, col = divmod(int(depths.argmax()), depths.shape[1])
            swatches.append(pixels[box][row - half : row + half, col - half : col + half])
    return swatches


def sow(canvas: Canvas, angle: float, swatches: Sequence[np.ndarray]) -> None:
    """Give each field a made-up crop at any stage.

    Args:
        canvas: The view.
        angle: The direction that most rows follow or cross, in radians.
        swatches: Real textures, for some of the fields. There may be none.
    """
    variety = min(canvas.between(0.25, 1.4), 1)
    real_share = canvas.between(-0.5, 1) if swatches else 0
    bushy_share = canvas.between(-1.2, 1)  # from low down, single plants show, as a wood's trees do
    is_even = canvas.chance(0.1)  # as from a satellite, or in a picture of classes
    usual_plants = canvas.colour(CROPS)
    usual_density = canvas.between(-4, 4)
    # The soil's own patches run on across the fields' edges.
    damp = canvas.noise(canvas.size(25, 150)) + 0.3 * canvas.noise(canvas.size(5, 30))
    patchiness = share(canvas.size(0.3, 4) * damp) * canvas.random.random()
    soil = mixed(canvas.colour(SOILS), canvas.colour(SOILS), patchiness)

    for box, is_field in _each_field(canvas.fields):
        field = canvas.part(box)
        plants = usual_plants + variety * (field.colour(CROPS) - usual_plants)
        density = usual_density + variety * (field.between(-5, 5) - usual_density)
        own_soil = soil[:, *box] * field.tint(variety)
        rows = angle + field.chance(0.5) * np.pi / 2
        rows = field.between(0, np.pi) if field.chance(0.15) else rows
        if is_even:
            rgb = field.colour(CROPS + SOILS) * field.tint()
        elif field.chance(real_share):
            rgb = _real_texture(field, swatches, rows) * field.tint(0.5)
        elif field.chance(0.15):
            rgb = _trees_in_rows(field, own_soil, rows)
        else:
            rgb = _farmed(field, is_field, plants, own_soil, density, rows)
        if field.chance(bushy_share):
            rgb = rgb * np.exp(field.size(0.12, 0.5) * field.noise(field.size(0.8, 2.5)))
        field.paint(rgb, is_field)


def add_detail(canvas: Canvas) -> None:
    """Give each real field the marks of sowing and driving, at a drone's detail."""
    for box, is_field in _each_field(canvas.fields):
        field = canvas.part(box)
        rows = field.between(0, np.pi)
        soil = field.colour(SOILS)
        field.paint(
            _farmed(field, is_field, field.rgb, soil, field.between(1.5, 5), rows), is_field
        )


def tint_fields(canvas: Canvas) -> None:
    """Make each real field a little lighter, darker or otherwise coloured."""
    for box, is_field in _each_field(canvas.fields):
        field = canvas.part(box)
        field.paint(field.rgb * field.tint(), is_field)


def _each_field(fields: np.ndarray) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
    for number, box in enumerate(ndimage.find_objects(fields.clip(0)), start=1):
        if box:
            yield box, fields[box] == number


def _real_texture(field: Canvas, swatches: Sequence[np.ndarray], angle: float) -> np.ndarray:
    swatch = swatches[int(field.random.integers(len(swatches)))]
    start = field.random.uniform(0, SWATCH_PX, 2)
    pixels = field.spread(swatch, np.column_stack([turning(angle) / field.size(0.6, 2.5), start]))
    return np.asarray(np.moveaxis(pixels, -1, 0) / np.float32(255))


def _farmed(
    field: Canvas,
    is_field: np.ndarray,
    plants: np.ndarray,
    soil: np.ndarray,
    density: float,
    angle: float,
) -> np.ndarray:
    """Plants on soil. `density` is the logit of their cover, before rows and patches."""
    across = _row_axes(field, angle).across
    if field.chance(0.3):
        across = _with_headland(field, is_field, across)
    patch_px = field.size(8, 90)
    patches = field.noise(patch_px) + 0.5 * field.noise(patch_px / 4)
    streaks = field.noise(field.size(1, 8), field.size(10, 200), angle)
    grain = field.noise(field.size(0.8, 3))
    thickness = density + patches * field.size(0.05, 1.8) + streaks * field.size(0.05, 1.5)
    thickness += grain * field.size(0.1, 2.5)
    if field.chance(0.5):
        thickness += np.cos(across * (2 * np.pi / field.size(2.2, 12))) * field.size(0.3, 5)
    if field.chance(0.25):  # parts that were sown, sprayed or mown on different days
        part = np.sign(np.sin(across / field.size(8, 60)))
        thickness += part * field.size(0.1, 0.6)
        plants = plants * (1 + part * field.size(0.01, 0.06))
    cover = share(thickness)
    if field.chance(0.4):
        cover *= 1 - _wheel_tracks(field, across)

    is_shaded = field.chance(0.15)  # between tall plants the ground is dark
    rgb = mixed(0.4 * soil if is_shaded else soil, plants, cover)
    passes = field.noise(field.size(1, 16), field.size(80, 600), angle)
    return np.asarray(rgb * np.exp(grain * field.size(0.01, 0.2) + passes * field.size(0.005, 0.1)))


def _trees_in_rows(field: Canvas, soil: np.ndarray, angle: float) -> np.ndarray:
    """A vineyard or an orchard, with gaps where plants have died, on soil or on grass."""
    along, across = _row_axes(field, angle)
    spacing_px = field.size(3.5, 16)
    from_plant_px = from_nearest(across, spacing_px)
    if field.chance(0.55):
        in_row_px = from_nearest(along, spacing_px * field.between(0.5, 1))
        from_plant_px = np.hypot(from_plant_px, in_row_px)
    vigour = field.noise(spacing_px / 1.5) + 0.6 * field.noise(field.size(15, 60))
    radius_px = spacing_px * field.between(0.12, 0.38) * (1 + field.size(0.1, 0.6) * vigour)
    crowns = (radius_px + 0.5 - np.abs(from_plant_px)).clip(0, 1)

    ground = field.colour(GREENS) * 1.3 if field.chance(0.3) else soil
    ground = ground * (1 + field.size(0.01, 0.08) * field.noise(2, 30, angle))
    shadows = np.roll(crowns, field.random.integers(-2, 3, 2), axis=(0, 1))
    leaves = field.colour(VINES + GREENS) * (1 + 0.2 * field.noise(1.2))
    return mixed(ground * (1 - field.between(0, 0.6) * shadows), leaves, crowns)


def _row_axes(field: Canvas, angle: float) -> Axes:
    return field.axes(angle, bend_px=field.between(0, 15) if field.chance(0.2) else 0)


def _with_headland(field: Canvas, is_field: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Near the edge, where machines turn, the rows follow the edge."""
    depths = cv2.distanceTransform(np.pad(is_field, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return np.where(depths < field.between(0.1, 0.4) * depths.max(), depths, across)


def _wheel_tracks(field: Canvas, across: np.ndarray) -> np.ndarray:
    """How much of each pixel a sprayer's two wheels have laid bare."""
    gauge_px = field.size(2, 8)
    from_wheel_px = np.abs(from_nearest(across, gauge_px * field.between(4, 12))) - gauge_px / 2
    depth = (field.between(0.1, 1) + 0.2 * field.noise(20)).clip(0, 1)
    return np.asarray(band(from_wheel_px, 0.5 + gauge_px / 6) * depth)
