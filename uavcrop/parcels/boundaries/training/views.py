"""Batches to learn from: turned and zoomed views of labelled scenes and of made-up plans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uavcrop.parcels.boundaries.training import camera, paint
from uavcrop.parcels.boundaries.training.dice import Dice, FieldDice
from uavcrop.parcels.boundaries.training.layouts import SCENE_PX, Mark, Plan, made_up_plan
from uavcrop.parcels.boundaries.training.options import ViewOptions
from uavcrop.parcels.boundaries.training.swatches import Swatches, squares_in
from uavcrop.runtime.training.draws import generator_for

MOST_PLANS = 160  # of 4 MB each
MOST_RAGGED_PX = 4.0  # how far the plants may stray from a made-up field's outline


class LabelledScene(NamedTuple):
    """A square of `SCENE_PX` pixels, stretched as `segment` would show it to the network."""

    rgb: np.ndarray
    """uint8 (rows, cols, 3), black where there is no data."""
    plan: Plan
    """Its fields. Its marks are `PLAIN` where they are known."""


class Views(NamedTuple):
    """One batch."""

    rgb: Tensor
    """(views, 3, rows, cols), from 0 to 1."""
    fields: Tensor
    """(views, 1, rows, cols): a number for each field, and 0 for other land."""
    is_known: Tensor
    """bool (views, 1, rows, cols): where `fields` can be trusted."""


class _Frame(NamedTuple):
    """Where views lie in their scenes."""

    x: Tensor
    """Each pixel's place from the scene's middle, in pixels of the view."""
    y: Tensor
    zoom: Tensor

    def grid(self, shift_x: Tensor | float = 0, shift_y: Tensor | float = 0) -> Tensor:
        """The places as `grid_sample` takes them, after a shift in pixels of the view."""
        places = torch.cat([self.x + shift_x, self.y + shift_y], dim=1)
        return (places / self.zoom * (2 / SCENE_PX)).permute(0, 2, 3, 1)


class ViewMaker:
    """Holds the scenes on a device, and makes batches there.

    Args:
        scenes: The labelled scenes.
        options: The size and the mix of the views.
        plans: How many plans to make up, if that is no more than `MOST_PLANS`.
        seed: For those plans, and for every batch.
        device: Where the network learns.
    """

    def __init__(
        self,
        scenes: Sequence[LabelledScene],
        options: ViewOptions,
        plans: int,
        seed: int,
        device: torch.device,
    ) -> None:
        self._options = options
        self._seed = seed
        self._device = device
        photos = np.stack([scene.rgb for scene in scenes])
        self._photos = torch.from_numpy(photos).permute(0, 3, 1, 2).to(device)
        self._plans = torch.from_numpy(np.array([scene.plan for scene in scenes])).to(device)
        self._known_places = _known_places(self._plans)
        numbers = range(min(plans, MOST_PLANS))
        made_up = [made_up_plan(generator_for(seed, "plan", number)) for number in numbers]
        self._made_up_plans = torch.from_numpy(np.array(made_up)).to(device)

        of_fields = []
        of_other_land = []
        for rgb, (ids, marks) in scenes:
            of_fields += squares_in(rgb, ids, ids > 0)
            of_other_land += squares_in(rgb, ids, (ids == 0) & (marks == Mark.PLAIN))
        self._field_swatches = Swatches(of_fields, device)
        self._other_swatches = Swatches(of_other_land, device)

    def batch(self, number: int, size: int) -> Views:
        """Views that depend only on the seed, their number and the kind of device.

        Args:
            number: That of the batch's first view.
            size: How many views it holds.
        """
        seed = int(generator_for(self._seed, "batch", number).integers(2**63))
        generator = torch.Generator(self._device).manual_seed(seed)
        made_up = min(round(size * self._options.made_up_share), size - 1)
        parts = [self._of_scenes(Dice(generator, size - made_up))]
        if made_up:
            parts.append(self._of_made_up_plans(Dice(generator, made_up)))
        rgb, fields, is_known = (torch.cat(layers) for layers in zip(*parts, strict=True))

        dice = Dice(generator, size)
        has_data = camera.flown_area(rgb, dice) & (rgb.amax(dim=1, keepdim=True) > 0)
        return Views(camera.photographed(rgb, dice) * has_data, fields, is_known & has_data)

    def _of_scenes(self, dice: Dice) -> Views:
        """Real pixels. Some views get a drone's detail, and some get other crops."""
        scenes, x, y = self._known_places[_picks(dice, len(self._known_places))].unbind(dim=1)
        centres = torch.stack([x, y], dim=1)[:, :, None, None] + dice.uniform(-48, 48, channels=2)
        zoom = self._options.zoom_range ** (dice.unit() + dice.unit() - 1)
        # A view that hung far over the scene's edge would be mostly wasted.
        reach_px = (SCENE_PX / 2 - 0.45 * self._options.view_px / zoom).clamp(min=0)
        frame = self._frame(dice, centres.clamp(-reach_px, reach_px), zoom)
        ids, marks = _sampled(self._plans[scenes], frame.grid(), "nearest").split(1, dim=1)
        rgb = _antialiased(self._photos[scenes], frame) / 255

        canvas = _canvas(dice, frame, ids)
        altered = self._options.altered_share
        tints = canvas.field.colour((1, 1, 1), brightness=1.3, tint=1.12)
        fields = torch.where(dice.chance(altered), rgb * tints, rgb)
        detailed = paint.farmed(canvas, fields, density=canvas.field.uniform(1.5, 5))
        fields = torch.where(dice.chance(altered), detailed, fields)
        is_resown = dice.chance(altered / 2) & canvas.field.chance(0.6)
        fields = torch.where(is_resown, paint.made_up_fields(canvas, self._field_swatches), fields)
        return Views(torch.where(ids > 0, fields, rgb), ids, marks != Mark.UNKNOWN)

    def _of_made_up_plans(self, dice: Dice) -> Views:
        plans = self._made_up_plans[_picks(dice, len(self._made_up_plans))]
        centres = dice.uniform(-SCENE_PX / 4, SCENE_PX / 4, channels=2)
        frame = self._frame(dice, centres, dice.log_uniform(0.8, 1.5))
        ids, marks = _sampled(plans, frame.grid(), "nearest").split(1, dim=1)

        # The paint strays from the outlines, so that one crop may fade into the next.
        reach_px = MOST_RAGGED_PX * dice.unit() ** 2
        tuft_px = dice.log_uniform(0.7, 4)
        stray_x = dice.noise(frame.x / tuft_px, frame.y / tuft_px) * reach_px
        stray_y = dice.noise(frame.x / tuft_px, frame.y / tuft_px) * reach_px
        strayed = _sampled(plans, frame.grid(stray_x, stray_y), "nearest")
        painted_ids, painted_marks = strayed.split(1, dim=1)

        canvas = _canvas(dice, frame, painted_ids)
        fields = paint.made_up_fields(canvas, self._field_swatches)
        rgb = torch.where(painted_ids > 0, fields, paint.other_land(canvas, self._other_swatches))
        rgb = paint.with_marks(canvas, rgb, painted_marks)
        is_known = marks != Mark.UNKNOWN
        return Views(rgb * is_known, ids.clamp(min=0) * (marks == Mark.PLAIN), is_known)

    def _frame(self, dice: Dice, centres: Tensor, zoom: Tensor) -> _Frame:
        """Views that are turned and mirrored at random, about centres in the scene's pixels."""
        side_px = self._options.view_px
        cols, rows = camera.places(torch.empty(side_px, side_px, device=self._device))
        cols = torch.where(dice.chance(0.5), cols, -cols)
        # Many real fields are square to the image's edges.
        square = (dice.uniform(0, 4).floor()) * (torch.pi / 2)
        angle = torch.where(dice.chance(0.3), square, dice.uniform(0, 2 * torch.pi))
        x = cols * angle.cos() - rows * angle.sin() + centres[:, :1] * zoom
        y = cols * angle.sin() + rows * angle.cos() + centres[:, 1:] * zoom
        return _Frame(x, y, zoom)


def _known_places(plans: Tensor) -> Tensor:
    """(places, 3): the scene, x and y of places whose labels are known, to centre views on."""
    step_px = 16
    is_known = plans[:, 1, ::step_px, ::step_px] != Mark.UNKNOWN
    scenes, rows, cols = is_known.nonzero().unbind(dim=1)
    from_middle = torch.stack([cols, rows], dim=1) * step_px - SCENE_PX // 2
    return torch.cat([scenes[:, None], from_middle], dim=1)


def _picks(dice: Dice, count: int) -> Tensor:
    return torch.randint(count, (dice.views,), generator=dice.generator, device=dice.device)


def _canvas(dice: Dice, frame: _Frame, ids: Tensor) -> paint.Canvas:
    independent = FieldDice(dice.generator, ids, variety=1.0)
    kindred = FieldDice(dice.generator, ids, variety=dice.uniform(0.2, 1.4).clamp(max=1))
    return paint.Canvas(frame.x, frame.y, dice, independent, kindred)


def _sampled(layers: Tensor, grid: Tensor, mode: str) -> Tensor:
    return functional.grid_sample(layers.float(), grid, mode, align_corners=False)


def _antialiased(photos: Tensor, frame: _Frame) -> Tensor:
    """The mean of four samples a pixel, since a view may be zoomed out."""
    photos = photos.float()
    offsets = [(x, y) for x in (-0.25, 0.25) for y in (-0.25, 0.25)]
    samples = [_sampled(photos, frame.grid(x, y), "bilinear") for x, y in offsets]
    return torch.stack(samples).mean(dim=0)
