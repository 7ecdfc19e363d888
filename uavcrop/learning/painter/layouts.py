"""Made-up plans of land: fields, strips, trial plots and terraces, with banks and tracks."""

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from uavcrop.learning.painter.canvas import turning


class Mark(IntEnum):
    """What lies on top of the fields of a plan. Each covers those before it."""

    NONE = 0
    BANK = 1
    HEDGE = 2
    TRACK = 3


class Plan(NamedTuple):
    """Where the fields of a view are."""

    ids: np.ndarray
    """int32 (rows, cols): above 0 for each field, and below 0 for each piece of other land."""
    marks: np.ndarray
    """int32 (rows, cols): a `Mark`."""
    angle: float
    """The direction that most edges follow or cross, in radians."""


class _Cut(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    mark: Mark
    width_px: int


def made_up_plan(side_px: int, random: np.random.Generator) -> Plan:
    """A square plan, with its lines left straight or curved into terraces.

    Args:
        side_px: Its side.
        random: Decides everything about it.
    """
    wider_px = 2 * side_px  # so that turning and bending it leave no gap
    land = _Land(random, wider_px)
    land.divide(wider_px * np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float))
    land.draw_cuts()

    angle = 0 if random.random() < 0.25 else random.uniform(0, np.pi)
    line = np.arange(side_px) - side_px / 2
    places = np.dstack(np.meshgrid(line, line)) @ turning(angle).T + side_px
    waves = max(round(side_px / random.uniform(100, 200)), 2)
    shifts = random.normal(0, random.choice([0, 0, 0.03, 0.1]) * side_px / waves, (waves, waves, 2))
    places += cv2.resize(shifts, (side_px, side_px), interpolation=cv2.INTER_CUBIC)
    cols, rows = np.moveaxis(places.round().astype(int).clip(0, wider_px - 1), -1, 0)
    return Plan(land.ids[rows, cols], land.marks[rows, cols], angle)


class _Land:
    """Land that is cut in two again and again. A piece is four corners, clockwise."""

    def __init__(self, random: np.random.Generator, side: int) -> None:
        self._random = random
        self._field_px = _log_uniform(random, 28, 260)
        self._skew = random.choice([0, 0.05, 0.2])
        self._bank_share = random.choice([0.1, 0.5, 1])
        self._other_share = random.uniform(0, 0.3)
        self._cuts: list[_Cut] = []
        self._count = 0
        self.ids = np.zeros((side, side), np.int32)
        self.marks = np.full_like(self.ids, Mark.NONE)

    def divide(self, piece: np.ndarray) -> None:
        """Fill a piece with fields."""
        random = self._random
        piece = _long_side_first(piece)
        length, width = _sides(piece)
        size = np.sqrt(length * width) / self._field_px
        is_block = size < 5 and length < 350
        if size < random.uniform(0.6, 1.8):
            self._fill(piece, is_field=random.random() > self._other_share)
            if width > 80 and random.random() < 0.1:
                self._lay_island(piece)
        elif is_block and random.random() < self._other_share / 2:
            self._fill(piece, is_field=False)
        elif is_block and random.random() < 0.08:
            self._lay_strips(piece)
        elif is_block and random.random() < 0.1:
            self._lay_plots(piece)
        else:
            near = random.uniform(0.3, 0.7)
            far = np.clip(near + random.normal(0, self._skew) * width / length, 0.1, 0.9)
            first, second = _parts(piece, [0, near, 1], [0, far, 1])
            is_track = length > 200 and random.random() < size / 10
            if is_track:
                self._cut(first, Mark.TRACK, round(_log_uniform(random, 3, 22)))
            elif random.random() < self._bank_share:
                self._cut(first, Mark.BANK, round(_log_uniform(random, 1, 6)))
            self.divide(first)
            self.divide(second)

    def draw_cuts(self) -> None:
        """Draw the banks, hedges along some of them, and the tracks with their verges."""
        random = self._random
        hedge_share = random.choice([0, 0, 0.1, 0.5])
        lines = list(self._cuts)
        for cut in self._cuts:
            if cut.mark == Mark.TRACK and random.random() < 0.6:
                verge_px = cut.width_px + int(random.integers(2, 10))
                lines.append(cut._replace(mark=Mark.BANK, width_px=verge_px))
            elif np.linalg.norm(cut.end - cut.start) > 60 and random.random() < hedge_share:
                lines.append(cut._replace(mark=Mark.HEDGE))
        for start, end, mark, width_px in sorted(lines, key=lambda line: line.mark):
            cv2.line(self.marks, _pixel(start), _pixel(end), int(mark), width_px)

    def _lay_island(self, piece: np.ndarray) -> None:
        """A small field within a large one."""
        for _ in range(2):
            shares = [self._random.uniform(0.1, 0.4), self._random.uniform(0.6, 0.9)]
            piece = np.roll(_parts(piece, shares, shares)[0], 1, axis=0)
        self._fill(piece, is_field=True)

    def _lay_strips(self, piece: np.ndarray) -> None:
        piece = np.roll(piece, 1, axis=0)
        across_px, _ = _sides(piece)
        count = max(round(across_px / _log_uniform(self._random, 10, 50)), 1)
        widths = self._random.uniform(0.6, 1.6, count)
        edges = np.cumsum([0, *widths]) / widths.sum()
        bank_px = int(self._random.choice([0, 0, 1, 2, 3]))
        for strip in _parts(piece, edges, edges):
            self._fill(strip, is_field=True)
            self._cut(strip, Mark.BANK, bank_px)

    def _lay_plots(self, piece: np.ndarray) -> None:
        random = self._random
        plot_px = _log_uniform(random, 13, 60)
        length, width = _sides(piece)
        rows = np.linspace(0, 1, max(round(length / plot_px / random.uniform(1, 2)), 1) + 1)
        columns = np.linspace(0, 1, max(round(width / plot_px), 1) + 1)
        alley_px = round(plot_px * random.uniform(0, 0.2))
        gap_px = round(alley_px * random.choice([0, 0, 0.5, 1]))
        for row in _parts(piece, rows, rows):
            self._cut(row, Mark.BANK, alley_px)
            for plot in _parts(np.roll(row, 1, axis=0), columns, columns):
                self._fill(plot, is_field=True)
                self._cut(plot, Mark.BANK, gap_px)

    def _fill(self, piece: np.ndarray, *, is_field: bool) -> None:
        self._count += 1
        number = self._count if is_field else -self._count
        cv2.fillConvexPoly(self.ids, piece.round().astype(np.int32), number)

    def _cut(self, piece: np.ndarray, mark: Mark, width_px: int) -> None:
        """Note a line along the piece's second side."""
        if width_px:
            self._cuts.append(_Cut(piece[1], piece[2], mark, width_px))


def _parts(
    piece: np.ndarray, near_shares: np.ndarray | list[float], far_shares: np.ndarray | list[float]
) -> list[np.ndarray]:
    """A piece cut across, at shares of its first side and of the side opposite."""
    near = [piece[0] + share * (piece[1] - piece[0]) for share in near_shares]
    far = [piece[3] + share * (piece[2] - piece[3]) for share in far_shares]
    return [
        np.array([near_start, near_end, far_end, far_start])
        for (near_start, near_end), (far_start, far_end) in zip(
            pairwise(near), pairwise(far), strict=True
        )
    ]


def _sides(piece: np.ndarray) -> tuple[float, float]:
    """The mean length of a piece's first and third sides, and that of the other two."""
    lengths = np.linalg.norm(np.roll(piece, -1, axis=0) - piece, axis=1)
    return float(lengths[::2].mean()), float(lengths[1::2].mean())


def _long_side_first(piece: np.ndarray) -> np.ndarray:
    first, second = _sides(piece)
    return piece if first >= second else np.roll(piece, 1, axis=0)


def _pixel(point: np.ndarray) -> tuple[int, int]:
    return round(point[0]), round(point[1])


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
