"""A short walk through a survey's points, in straight lines."""

import numpy as np

LEAST_GAIN_M = 0.01  # keeps rounding errors from swapping two equal walks for ever
MOST_PASSES = 20  # later passes gain next to nothing


def walking_order(positions: np.ndarray) -> np.ndarray:
    """The points' places in the order of the walk, which starts at its western end.

    Each step goes to the nearest point left. Then stretches are reversed while that shortens the
    walk (2-opt), which also undoes its crossings.

    Args:
        positions: A row of east and north for each point, in metres.
    """
    points = positions[:, 0] + 1j * positions[:, 1]  # so that `abs` gives a distance
    order = _nearest_first(points)
    for _ in range(MOST_PASSES):
        if not _reverse_stretches(points, order):
            break
    return order if points[order[0]].real <= points[order[-1]].real else order[::-1]


def walk_length(positions: np.ndarray) -> float:
    """The metres from each of the `positions` to the next, in all."""
    return float(np.linalg.norm(np.diff(positions, axis=0), axis=1).sum())


def _nearest_first(points: np.ndarray) -> np.ndarray:
    outermost = int(np.abs(points - points.mean()).argmax())
    order = [outermost]
    left = np.delete(np.arange(len(points)), outermost)
    while len(left):
        nearest = np.abs(points[left] - points[order[-1]]).argmin()
        order.append(left[nearest])
        left = np.delete(left, nearest)
    return np.array(order)


def _reverse_stretches(points: np.ndarray, order: np.ndarray) -> bool:
    """One pass, which changes `order` in place. Returns whether the walk became shorter."""
    is_shorter = False
    path = points[order]
    steps = np.abs(np.diff(path))
    for first in range(len(order) - 1):
        # For each last point of the stretch, what is saved at its end, and then at its start.
        gains = np.append(steps[first:] - np.abs(path[first + 1 :] - path[first]), 0)
        if first:
            gains += steps[first - 1] - np.abs(path[first:] - path[first - 1])
        if gains.max() > LEAST_GAIN_M:
            stretch = slice(first, first + gains.argmax() + 1)
            order[stretch] = order[stretch][::-1]
            path = points[order]
            steps = np.abs(np.diff(path))
            is_shorter = True
    return is_shorter
