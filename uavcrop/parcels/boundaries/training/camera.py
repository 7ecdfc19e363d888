"""What light, lenses and mosaicking do to a view. Every range here is a judgement."""

import torch
from torch import Tensor
from torch.nn import functional

from uavcrop.parcels.boundaries.training.dice import Dice


def photographed(colours: Tensor, dice: Dice) -> Tensor:
    """Views under another light and through another camera, from 0 to 1.

    Args:
        colours: (views, 3, rows, cols), from 0 to about 1.
        dice: One draw for each view.
    """
    x, y = places(colours)
    cloud_px = dice.log_uniform(60, 300)
    clouds = dice.noise(x / cloud_px, y / cloud_px) * dice.chance(0.4) * dice.uniform(0, 0.2)
    colours = _blurred(colours * clouds.exp(), dice)
    colours = _stretched(_recoloured(colours, dice), dice)
    colours = colours.clamp(0, 1) ** dice.log_uniform(0.7, 1.4)
    grain = dice.normal(*colours.shape) * dice.log_uniform(0.002, 0.03)
    return (colours + grain).clamp(0, 1)


def flown_area(colours: Tensor, dice: Dice) -> Tensor:
    """bool (views, 1, rows, cols): False on the black collar that some views get.

    Args:
        colours: (views, 3, rows, cols).
        dice: One draw for each view.
    """
    x, y = places(colours)
    side_px = colours.shape[-1]
    ragged = dice.noise(x / 30, y / 30) * dice.chance(0.5) * dice.uniform(0, 8)
    is_flown = torch.ones_like(ragged, dtype=torch.bool)
    for _ in range(2):
        angle = dice.uniform(0, 2 * torch.pi)
        distance = x * angle.cos() + y * angle.sin() + ragged
        is_flown &= distance < dice.uniform(0, 0.6) * side_px
    return is_flown | dice.chance(0.85)


def places(views: Tensor) -> tuple[Tensor, Tensor]:
    """The columns and the rows of square `views`, in pixels from their middle."""
    side_px = views.shape[-1]
    line = torch.arange(side_px, device=views.device) - (side_px - 1) / 2
    return line.view(1, 1, 1, -1), line.view(1, 1, -1, 1)


def _blurred(colours: Tensor, dice: Dice) -> Tensor:
    """From sharpened to as soft as a satellite's image that was enlarged."""
    soft = _box_blur(colours, 3)
    very_soft = _box_blur(_box_blur(soft, 5), 3)
    return torch.where(
        dice.chance(0.08), very_soft, torch.lerp(colours, soft, dice.uniform(-0.3, 1))
    )


def _box_blur(colours: Tensor, size: int) -> Tensor:
    return functional.avg_pool2d(colours, size, 1, size // 2, count_include_pad=False)


def _recoloured(colours: Tensor, dice: Dice) -> Tensor:
    """Other saturations, and at times false colour, in which plants are red."""
    grey = colours.mean(dim=1, keepdim=True)
    colours = torch.lerp(grey, colours, dice.log_uniform(0.6, 1.7))
    red, green, _ = colours.split(1, dim=1)
    infrared = 0.3 + 0.5 * grey + 2 * (green - red)
    return torch.where(dice.chance(0.1), torch.cat([infrared, red, green], dim=1), colours)


def _stretched(colours: Tensor, dice: Dice) -> Tensor:
    """A scene is stretched as a whole, so a view may fill all of the range or little of it."""
    deviation, mean = torch.std_mean(colours, dim=(2, 3), keepdim=True)
    filled = 0.45 + 0.2 * (colours - mean) / (deviation + 0.02)
    colours = torch.lerp(colours, filled, dice.chance(0.5) * dice.unit())
    return colours * dice.colour((1, 1, 1), brightness=1.3, tint=1.08) + dice.uniform(-0.08, 0.08)
