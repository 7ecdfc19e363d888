"""What a drone sees of land, painted at random: rows, wheel tracks, bare patches, woods and banks.

Aerial scenes are too coarse to show these, and a network that has not seen them takes them for
boundaries. Every range here is a judgement, in pixels of the view or in colours from 0 to 1.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from uavcrop.parcels.boundaries.training.dice import Dice
from uavcrop.parcels.boundaries.training.layouts import Mark
from uavcrop.parcels.boundaries.training.swatches import Swatches

LEAF = (0.25, 0.38, 0.2)
SOIL = (0.52, 0.45, 0.36)
CROWN = (0.14, 0.24, 0.13)
GRAVEL = (0.66, 0.64, 0.6)
FLOWER = (0.6, 0.56, 0.38)


class Canvas(NamedTuple):
    """A batch of views that is being painted."""

    x: Tensor
    """(views, 1, rows, cols): each pixel's place along the plan's first axis, in pixels."""
    y: Tensor
    """Its place along the second. Most fields are laid out along these two."""
    view: Dice
    """Draws that hold for a whole view."""
    field: Dice
    """Draws for each field, independent of its neighbours'."""
    kindred: Dice
    """Draws for each field. In some views all the fields are much alike."""

    def noise(self, size_px: Tensor | float) -> Tensor:
        """Noise with features of `size_px`, which runs on across the fields' edges."""
        return self.view.noise(self.x / size_px, self.y / size_px)

    def field_noise(self, size_px: Tensor | float) -> Tensor:
        """Noise with features of `size_px`, of each field's own."""
        return self.field.noise(self.x / size_px, self.y / size_px)


def made_up_fields(canvas: Canvas, swatches: Swatches) -> Tensor:
    """Fields of any crop at any stage.

    Args:
        canvas: The views.
        swatches: Of real fields.
    """
    field = canvas.field
    kindred = canvas.kindred
    leaves = kindred.colour(LEAF, brightness=1.8, tint=1.22)
    is_flowering = field.chance(0.5) & canvas.view.chance(0.3)
    flowers = field.colour(FLOWER, brightness=1.5, tint=1.5)
    in_flower = torch.sigmoid(
        3 * canvas.field_noise(field.log_uniform(1, 3)) + field.uniform(-3, 3)
    )
    leaves = torch.lerp(leaves, flowers, in_flower * is_flowering)

    zoom = field.log_uniform(0.6, 3)
    real = swatches.spread(field, canvas.x / zoom, canvas.y / zoom)
    is_real = field.unit() < canvas.view.uniform(-0.5, 1)
    plants = torch.where(is_real, real, leaves)
    density = torch.where(is_real, 3, kindred.uniform(-3, 4))
    return farmed(canvas, plants, density)


def farmed(canvas: Canvas, plants: Tensor, density: Tensor) -> Tensor:
    """Plants on soil, with the marks of sowing and driving.

    Args:
        canvas: The views.
        plants: The colours (views, 3, rows, cols) of a closed crop.
        density: The logit of the share that plants cover, before rows and patches.
    """
    field = canvas.field
    kindred = canvas.kindred
    along, across = _row_axes(canvas)
    openings = _rows(canvas, along, across) + _patches(canvas, along, across)
    grain = canvas.field_noise(kindred.log_uniform(0.8, 3)) * kindred.log_uniform(0.1, 2.5)
    cover = torch.sigmoid(density + openings + grain)
    cover = cover * (1 - _wheel_tracks(canvas, along, across))

    soil = canvas.view.colour(SOIL, brightness=1.5, tint=1.1)
    soil = soil * kindred.colour((1, 1, 1), brightness=1.35, tint=1.06)
    is_shaded = field.chance(0.2)  # between tall plants the ground is dark
    colours = torch.lerp(torch.where(is_shaded, 0.4 * soil, soil), plants, cover)

    speckle = canvas.field_noise(field.log_uniform(0.8, 2.5)) * kindred.log_uniform(0.01, 0.3)
    passes = field.noise(along / field.log_uniform(80, 600), across / field.log_uniform(1, 16))
    return colours * torch.exp(speckle + passes * field.log_uniform(0.005, 0.1))


def other_land(canvas: Canvas, swatches: Swatches) -> Tensor:
    """Woods, villages and earthworks.

    Args:
        canvas: The views.
        swatches: Of real land that is no field.
    """
    field = canvas.field
    zoom = field.log_uniform(1, 5)
    real = swatches.spread(field, canvas.x / zoom, canvas.y / zoom)
    real = real * torch.exp(canvas.noise(1.5) * field.uniform(0, 0.15))

    heap_px = field.log_uniform(10, 50)
    relief = canvas.field_noise(heap_px) + 0.4 * canvas.field_noise(heap_px / 4)
    shading = 0.3 * torch.tanh(3 * relief.abs() - 2) + 0.08 * canvas.noise(1.5)
    earthworks = field.colour(SOIL, brightness=1.7, tint=1.12) * torch.exp(shading)

    made_up = torch.where(field.chance(0.65), _crowns(canvas), earthworks)
    return torch.where(field.chance(0.6), real, made_up)


def with_marks(canvas: Canvas, colours: Tensor, marks: Tensor) -> Tensor:
    """Banks, tracks and trees over the fields. A bank fades in places.

    Args:
        canvas: The views.
        colours: (views, 3, rows, cols).
        marks: (views, 1, rows, cols): each pixel's `Mark`.
    """
    view = canvas.view
    grass = view.colour(LEAF, brightness=1.9, tint=1.2)
    earth = view.colour(SOIL, brightness=1.5, tint=1.12)
    bank = torch.lerp(grass, earth, torch.sigmoid(2 * canvas.noise(40) + view.uniform(-5, 4)))
    bank = bank * torch.exp(canvas.noise(2) * view.uniform(0, 0.25))
    opacity = (view.uniform(0.4, 1.5) + 0.3 * canvas.noise(15)).clamp(0, 1)
    colours = torch.lerp(colours, bank, opacity * (marks == Mark.BANK))

    track = view.colour(GRAVEL, brightness=1.5, tint=1.08) * torch.exp(0.05 * canvas.noise(5))
    colours = torch.where(marks == Mark.TRACK, track, colours)

    is_tree = marks == Mark.TREE
    shadow = functional.pad(is_tree.float(), (4, -4, 3, -3))
    colours = colours * (1 - shadow * view.uniform(0, 0.7))
    return torch.where(is_tree, _crowns(canvas), colours)


def _row_axes(canvas: Canvas) -> tuple[Tensor, Tensor]:
    """Each pixel's place along its field's rows and across them. Most follow an edge."""
    field = canvas.field
    angle = field.chance(0.5) * (math.pi / 2) + field.uniform(-0.03, 0.03)
    angle = torch.where(field.chance(0.2), field.uniform(0, math.pi), angle)
    along = canvas.x * angle.cos() + canvas.y * angle.sin()
    across = canvas.y * angle.cos() - canvas.x * angle.sin()
    curve = canvas.noise(200) * canvas.view.chance(0.3) * canvas.view.uniform(0, 15)
    return along, across + curve


def _rows(canvas: Canvas, along: Tensor, across: Tensor) -> Tensor:
    """Rows, beds and the squares of an orchard, as a change in the logit of cover."""
    field = canvas.field
    spacing_px = field.log_uniform(2.2, 12)
    rows = torch.cos(2 * math.pi * across / spacing_px)
    trees = torch.cos(2 * math.pi * along / spacing_px) * field.chance(0.12)
    return (rows + trees) * field.chance(0.5) * field.log_uniform(0.3, 5)


def _patches(canvas: Canvas, along: Tensor, across: Tensor) -> Tensor:
    """Where the crop does badly, as a change in the logit of cover. Some of it follows the rows."""
    field = canvas.field
    patch_px = field.log_uniform(8, 90)
    patches = canvas.field_noise(patch_px) + 0.5 * canvas.field_noise(patch_px / 4)
    streaks = field.noise(along / field.log_uniform(10, 200), across / field.log_uniform(1, 8))
    soil_changes = canvas.noise(canvas.view.log_uniform(30, 150)) * canvas.view.uniform(0, 0.8)
    return (
        patches * field.log_uniform(0.05, 1.8)
        + streaks * field.log_uniform(0.05, 1.5)
        + soil_changes
    )


def _wheel_tracks(canvas: Canvas, along: Tensor, across: Tensor) -> Tensor:
    """How much of each pixel a sprayer's two wheels have laid bare."""
    field = canvas.field
    gauge_px = field.log_uniform(2, 8)
    boom_px = gauge_px * field.uniform(4, 12)
    from_middle = ((across + field.uniform(0, 100)) % boom_px - boom_px / 2).abs()
    on_wheel = torch.exp(-(((from_middle - gauge_px / 2) / (0.4 + gauge_px / 10)) ** 2))
    depth = (field.uniform(0.1, 1) + 0.2 * field.noise(along / 30, across / 10)).clamp(0, 1)
    return on_wheel * depth * field.chance(0.4)


def _crowns(canvas: Canvas) -> Tensor:
    """Tree tops, with shade between them."""
    view = canvas.view
    crown_px = view.log_uniform(4, 16)
    lit = torch.sigmoid(2.5 * canvas.noise(crown_px) + canvas.noise(crown_px / 3) + 0.8)
    kinds = torch.exp(0.2 * canvas.noise(2 * crown_px) + 0.12 * canvas.noise(1.2))
    return view.colour(CROWN, brightness=1.6, tint=1.25) * (0.25 + 1.2 * lit) * kinds
