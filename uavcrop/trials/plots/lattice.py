"""Rows and columns of plots within four corners."""

from dataclasses import dataclass

import numpy as np

from uavcrop.runtime.errors import require
from uavcrop.trials.plots.options import GridOptions

OVERFILL = 1.03
"""Plots that touch may add up to this many times a side, since corners are placed by eye."""


@dataclass(frozen=True)
class Lattice:
    """A trial's plots, row by row from corner 1. Lengths are in metres."""

    shape: tuple[int, int]
    """Rows and columns."""
    outlines: np.ndarray
    """(plots, 4, 2): the corners of each, in the order of the trial's own."""
    pitch_m: tuple[float, float]
    """From the middle of a plot to that of the next: along a row, and across the rows."""

    @property
    def centres(self) -> np.ndarray:
        """(plots, 2): the middle of each."""
        return np.asarray(self.outlines.mean(axis=1))

    @property
    def sides(self) -> np.ndarray:
        """(plots, 2, 2): the step across each plot, along its row and then towards the next row."""
        first, second, third, fourth = np.moveaxis(self.outlines, 1, 0)
        along = (second - first + third - fourth) / 2
        across = (fourth - first + third - second) / 2
        return np.stack([along, across], axis=1)

    @property
    def plot_size_m(self) -> tuple[float, float]:
        """That of the median plot: along its row, and across it."""
        along, across = np.median(np.linalg.norm(self.sides, axis=2), axis=0)
        return float(along), float(across)


def lay_out_plots(corners: np.ndarray, options: GridOptions) -> Lattice:
    """Plots whose outer corners are the trial's. Where its sides are not parallel, they fan out.

    Args:
        corners: (4, 2), in metres and in order round the trial.
        options: How many plots there are, and their size or that of the alleys.
    """
    rows, columns = options.shape
    first, second, third, fourth = corners
    row_lengths = _lengths_between(second - first, third - fourth, rows)
    column_lengths = _lengths_between(fourth - first, third - second, columns)
    left, right = _shares(row_lengths, columns, 0, options)
    near, far = _shares(column_lengths, rows, 1, options)

    along = np.stack([left, right, right, left], axis=-1).reshape(-1, 4, 1)
    across = np.stack([near.T, near.T, far.T, far.T], axis=-1).reshape(-1, 4, 1)
    on_first_side = first + along * (second - first)
    on_far_side = fourth + along * (third - fourth)
    outlines = on_first_side + across * (on_far_side - on_first_side)
    pitch_m = (_pitch_m(left, row_lengths), _pitch_m(near, column_lengths))
    return Lattice((rows, columns), outlines, pitch_m)


def walking_order(options: GridOptions) -> np.ndarray:
    """For each plot inside the border, row by row, how many come before it. A filler has -1."""
    rows, columns = options.book_shape
    cells = np.arange(rows * columns).reshape(rows, columns)
    walk = (cells.T if options.order.endswith("columns") else cells).copy()
    if options.order.startswith("serpentine"):
        walk[1::2] = walk[1::2, ::-1]
    fillers = [cells[row - 1, column - 1] for row, column in options.filler]
    places = np.full(cells.size, -1)
    places[walk[~np.isin(walk, fillers)]] = np.arange(options.plots)
    return places


def _lengths_between(near_side: np.ndarray, far_side: np.ndarray, count: int) -> np.ndarray:
    """The length of each of `count` lines of plots that lie between two opposite sides."""
    shares = (np.arange(count)[:, None] + 0.5) / count
    return np.asarray(np.linalg.norm(near_side + shares * (far_side - near_side), axis=1))


def _shares(
    lengths_m: np.ndarray, count: int, axis: int, options: GridOptions
) -> tuple[np.ndarray, np.ndarray]:
    """(lines, plots) twice: where each plot starts and ends, as shares of its line's length."""
    room = f"the {lengths_m.min():.2f} m from corner 1 to corner {(2, 4)[axis]}"
    remedy = "Check the order of its two lengths, and --rows and --columns."
    if options.plot_size_m:
        size_m = options.plot_size_m[axis]
        require(
            count * size_m <= OVERFILL * lengths_m.min(),
            f"{count} plots of {size_m:g} m, as --plot-size has it, do not fit in {room}. {remedy}",
        )
        sizes = np.minimum(size_m / lengths_m, 1 / count)
    else:
        alley_m = options.alley_m[axis] if options.alley_m else 0
        sizes = (1 - (count - 1) * alley_m / lengths_m) / count
        require(
            sizes.min() > 0,
            f"An --alley of {alley_m:g} m leaves no room for {count} plots in {room}. {remedy}",
        )

    steps = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    starts = np.outer(1 - sizes, steps)
    return starts, starts + sizes[:, None]


def _pitch_m(starts: np.ndarray, lengths_m: np.ndarray) -> float:
    if starts.shape[1] == 1:
        return float(lengths_m.mean())
    return float(np.mean((starts[:, 1] - starts[:, 0]) * lengths_m))
