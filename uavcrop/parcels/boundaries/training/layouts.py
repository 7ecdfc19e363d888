"""Made-up plans of land: fields, strips, trial plots and terraces, with tracks and woods.

Every range here is a judgement of what drones see at 0.25 to 1 m a pixel. None was fitted.
"""

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

SCENE_PX = 1024
MARGIN_PX = 128  # a plan is drawn this much wider, so that bending it leaves no gap


class Mark(IntEnum):
    """What lies on a pixel of a plan."""

    UNKNOWN = 0
    """Nothing is known of it, so it is not learnt from."""
    PLAIN = 1
    BANK = 2
    TRACK = 3
    TREE = 4


class Plan(NamedTuple):
    """Where the fields of a scene are."""

    ids: np.ndarray
    """int16 (rows, cols): above 0 for each field, and 0 or below for other land."""
    marks: np.ndarray
    """int16 (rows, cols): a `Mark`. Banks, tracks and trees lie on top of the fields."""


class _Cut(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    mark: Mark
    width_px: int


def made_up_plan(random: np.random.Generator) -> Plan:
    """A plan of `SCENE_PX` pixels a side.

    Args:
        random: Decides everything about it.
    """
    side = SCENE_PX + 2 * MARGIN_PX
    land = _Land(random, side)
    land.divide(np.array([[0, 0], [side, 0], [side, side], [0, side]], float))
    land.draw_cuts()
    return _bent(land.plan, random)


class _Land:
    """Land that is cut in two again and again. A piece is four corners, clockwise."""

    def __init__(self, random: np.random.Generator, side: int) -> None:
        self._random = random
        self._field_px = _log_uniform(random, 25, 500)
        self._skew = random.choice([0, 0.05, 0.2])
        self._bank_share = random.choice([0.1, 0.5, 1])
        self._other_share = random.uniform(0, 0.3)
        self._cuts: list[_Cut] = []
        self._count = 0
        ids = np.zeros((side, side), np.int16)
        self.plan = Plan(ids, np.full_like(ids, Mark.PLAIN))

    def divide(self, piece: np.ndarray) -> None:
        """Fill a piece with fields."""
        random = self._random
        piece = _long_side_first(piece)
        length, width = _sides(piece)
        size = np.sqrt(length * width) / self._field_px
        is_block = size < 5 and length < 500
        if size < random.uniform(0.6, 1.8):
            self._fill(piece, is_field=random.random() > self._other_share)
        elif is_block and random.random() < self._other_share / 2:
            self._fill(piece, is_field=False)
        elif is_block and random.random() < 0.08:
            self._lay_strips(piece)
        elif is_block and random.random() < 0.08:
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
        """Draw the banks, the tracks over them, and trees along some of both."""
        random = self._random
        marks = self.plan.marks
        hedge_share = random.choice([0, 0.05, 0.3])
        for cut in sorted(self._cuts, key=lambda cut: cut.mark):
            start = _pixel(cut.start)
            end = _pixel(cut.end)
            if cut.mark == Mark.TRACK and random.random() < 0.6:
                verge_px = cut.width_px + int(random.integers(2, 10))
                cv2.line(marks, start, end, int(Mark.BANK), verge_px)
            cv2.line(marks, start, end, int(cut.mark), cut.width_px)
            length = np.linalg.norm(cut.end - cut.start)
            if length > 80 and random.random() < hedge_share:
                for share in random.random(int(length / random.uniform(6, 60))):
                    centre = cut.start + share * (cut.end - cut.start) + random.normal(0, 2, 2)
                    cv2.circle(
                        marks, _pixel(centre), int(random.integers(2, 9)), int(Mark.TREE), -1
                    )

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
        cv2.fillConvexPoly(self.plan.ids, piece.round().astype(np.int32), number)

    def _cut(self, piece: np.ndarray, mark: Mark, width_px: int) -> None:
        """Note a line along the piece's second side."""
        if width_px:
            self._cuts.append(_Cut(piece[1], piece[2], mark, width_px))


def _bent(plan: Plan, random: np.random.Generator) -> Plan:
    """The plan's middle, with its lines left straight or curved into terraces."""
    waves = int(random.integers(3, 9))
    reach_px = random.choice([0, 0, 0.03, 0.1]) * SCENE_PX / waves
    shifts = random.normal(0, reach_px, (waves, waves, 2)).astype(np.float32)
    shifts = cv2.resize(shifts, (SCENE_PX, SCENE_PX), interpolation=cv2.INTER_CUBIC)
    lines = np.arange(SCENE_PX, dtype=np.float32) + MARGIN_PX
    sources = np.dstack(np.meshgrid(lines, lines)) + shifts
    ids, marks = (
        cv2.remap(layer, sources[..., 0], sources[..., 1], cv2.INTER_NEAREST) for layer in plan
    )
    return Plan(ids, marks)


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
