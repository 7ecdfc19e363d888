"""Where a random view lies on its scene."""

import numpy as np
from affine import Affine

FREE_ANGLE_SHARE = 0.6  # the other views turn by right angles, as many real fields lie
INSIDE_SHARE = 0.8  # this much of a view's side lies on its scene, so that edges are seen too


def random_placement(
    scene_shape: tuple[int, int], view_px: int, factor: float, random: np.random.Generator
) -> Affine:
    """From the pixels of a turned and mirrored view to those of its scene.

    Args:
        scene_shape: The scene's rows and columns.
        view_px: The side of the view.
        factor: How many of the scene's pixels make one of the view's.
        random: The source of every choice.
    """
    scene_size = np.array(scene_shape[::-1])
    leeway = np.maximum(scene_size - INSIDE_SHARE * view_px * factor, 0) / 2
    centre = scene_size / 2 + random.uniform(-leeway, leeway)
    is_free = random.random() < FREE_ANGLE_SHARE
    degrees = random.uniform(0, 360) if is_free else 90.0 * random.integers(4)
    mirror = random.choice([-1, 1])
    return (
        Affine.translation(*centre)
        @ Affine.rotation(float(degrees))
        @ Affine.scale(factor * mirror, factor)
        @ Affine.translation(-view_px / 2, -view_px / 2)
    )
