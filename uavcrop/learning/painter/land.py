"""The two things to do with a real view: alter it, or lay made-up land over it."""

from collections.abc import Sequence

import numpy as np

from uavcrop.learning.painter import other_land
from uavcrop.learning.painter.canvas import Canvas
from uavcrop.learning.painter.crops import add_detail, sow, tint_fields
from uavcrop.learning.painter.layouts import Mark, made_up_plan

MOST_RAGGED_PX = 3.0  # how far the plants may stray from a made-up field's outline

# Each, with the share of the altered views that get one, and the least and greatest width.
STRIPS = (
    (other_land.paint_track, 0.2, (4, 16)),
    (other_land.paint_trees, 0.1, (4, 20)),
    (other_land.paint_wood, 0.05, (40, 150)),
    (other_land.paint_rough_ground, 0.08, (40, 150)),
    (other_land.paint_yard, 0.04, (40, 100)),
)


def alter(canvas: Canvas, swatches: Sequence[np.ndarray] = ()) -> None:
    """Give the real fields other crops or a drone's detail, and run other land across them.

    Args:
        canvas: A real view.
        swatches: Real textures, from `swatches_in`.
    """
    if canvas.chance(0.4):
        tint_fields(canvas)
    elif canvas.chance(0.6):
        add_detail(canvas)
    else:
        sow(canvas, canvas.between(0, np.pi), swatches)
    for paint, chance, widths_px in STRIPS:
        if canvas.chance(chance):
            paint(canvas, other_land.random_strip(canvas, canvas.size(*widths_px)))


def make_up(canvas: Canvas, swatches: Sequence[np.ndarray] = ()) -> None:
    """Lay out made-up fields. Between them lies the real view, or made-up woods and yards.

    Args:
        canvas: A square real view.
        swatches: Real textures, from `swatches_in`.
    """
    ids, marks, angle = made_up_plan(canvas.side_px, canvas.random)
    # The paint strays from the outlines, so that one crop may fade into the next.
    painted_ids = _strayed(canvas, ids)
    sow(Canvas(canvas.rgb, painted_ids, canvas.random), angle, swatches)
    is_field = ids > 0
    canvas.fields[is_field] = ids[is_field] + max(canvas.fields.max(), 0)

    kinds = (other_land.paint_wood, other_land.paint_rough_ground, other_land.paint_yard)
    for number, paint in enumerate(kinds):
        is_chosen = ~is_field & (ids % (2 * len(kinds)) == number)  # half stays real
        if is_chosen.any():
            paint(canvas, is_chosen)
    other_land.paint_bank(canvas, (marks == Mark.BANK) | (marks == Mark.HEDGE))
    other_land.paint_track(canvas, marks == Mark.TRACK)
    other_land.paint_trees(canvas, marks == Mark.HEDGE, sparseness=canvas.size(0.3, 2))
    if canvas.chance(0.15):
        other_land.paint_trees(canvas, is_field, sparseness=canvas.size(100, 600))


def _strayed(canvas: Canvas, ids: np.ndarray) -> np.ndarray:
    reach_px = MOST_RAGGED_PX * canvas.random.random() ** 3
    tuft_px = canvas.size(0.7, 4)
    rows, cols = (
        (places + reach_px * canvas.noise(tuft_px)).round().astype(int).clip(0, len(ids) - 1)
        for places in np.ogrid[: len(ids), : len(ids)]
    )
    return np.asarray(ids[rows, cols])
