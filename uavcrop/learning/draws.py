"""Random draws that depend on a number and not on what was drawn before.

A resumed run, or one spread over several devices, therefore sees what a plain one would.
"""

import numpy as np


def generator_for(seed: int, purpose: str, number: int) -> np.random.Generator:
    """A generator that is independent of those for any other purpose or number.

    Args:
        seed: The run's seed.
        purpose: A word for what is being drawn.
        number: Which draw of that kind this is, from 0.
    """
    return np.random.default_rng([seed, number, *purpose.encode()])


def pick_in_turn(seed: int, purpose: str, number: int, count: int) -> int:
    """One of `count` items. All come up once, in a random order, before any comes up again.

    Args:
        seed: The run's seed.
        purpose: A word for what is being drawn.
        number: Which draw of that kind this is, from 0.
        count: How many items there are.
    """
    epoch, position = divmod(number, count)
    order = generator_for(seed, purpose, epoch).permutation(count)
    return int(order[position])
