"""Outline labelled pixels as a surveyor would: straight sides that meet in sharp corners.

The pixels' edges are cut into arcs, from one junction of three labels to the next. Each arc is
fitted once with as few straight lines as it needs, so both of its patches get the same edge.
Places are (col, row), in pixels.
"""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from rasterio import features

from uavcrop.geo.grid import Grid
from uavcrop.geo.polygons import only_polygons, transformed
from uavcrop.runtime.compiled import kernel

VERTEX_COST = 2.0
"""A vertex must lower the sum of squared distances by this much for each pixel of its patch's
side. Chosen on the training scenes, as the highest that leaves the fit to the labels as it is."""
CURVE_DISCOUNT = 10  # on a curve, vertices cost this many times less
MAX_CURVE_TURN = np.radians(35)
CORNER_REACH_PX = 12  # two sides are drawn on by at most this much, to meet
STEP_PX = 1.5  # sides that do not meet, and lie this far apart, are joined by a step
WORN_STEPS = 8  # networks round corners off, so a side's ends have no say in where it lies
STAY_WEIGHT = 0.2  # keeps the meeting of parallel lines where it was, in pixels of a line's length
SNAP_PX = 1e-6  # with none, GEOS can lose a whole patch where two sides cross at a slight angle

Place = tuple[int, int]


class _Line(NamedTuple):
    normal: np.ndarray
    offset: float
    length: int

    def nearest(self, place: np.ndarray) -> np.ndarray:
        return np.asarray(place + (self.offset - self.normal @ place) * self.normal)


class _Arc(NamedTuple):
    """A fitted arc, less its ends, which it shares with other arcs."""

    start: Place
    corners: list[np.ndarray]
    end: Place


def outline(labels: np.ndarray, grid: Grid) -> gpd.GeoDataFrame:
    """One polygon, with its `label`, per connected patch. They form a valid coverage.

    Args:
        labels: int32 (rows, cols). Those of 0 and below are left out.
        grid: Where those pixels lie.
    """
    patches = list(features.shapes(labels, labels > 0, connectivity=4))
    shapes = np.array([shapely.geometry.shape(shape) for shape, _ in patches], dtype=object)
    numbers = np.array([label for _, label in patches], np.int64)
    if patches:
        shapes, patch = shapely.get_parts(_regular(shapes, labels), return_index=True)
        is_left = shapely.area(shapes) > 0
        shapes = transformed(shapes[is_left], grid.transform)
        numbers = numbers[patch[is_left]]
    return gpd.GeoDataFrame({"label": numbers}, geometry=only_polygons(shapes), crs=grid.crs)


def _regular(shapes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    areas = shapely.area(shapes)
    order = np.argsort(areas, kind="stable")  # an arc is fitted for the smaller of its patches
    network = _Network(labels)
    rings = {}
    for patch in order:
        cost = VERTEX_COST * areas[patch] ** 0.5
        rings[patch] = [network.add(ring, cost) for ring in shapely.get_rings(shapes[patch])]

    junctions = network.junctions()
    regular = np.full(len(shapes), shapely.Polygon())
    for patch, (shell, *holes) in rings.items():
        shell_points, *hole_points = (
            [point for arc in ring for point in (junctions[arc.start], *arc.corners)]
            for ring in (shell, *holes)
        )
        if len(shell_points) > 2:
            regular[patch] = shapely.Polygon(shell_points, [h for h in hole_points if len(h) > 2])
    return _coverage(shapely.transform(regular, lambda xy: xy.clip(0, labels.shape[::-1])))


def _coverage(shapes: np.ndarray) -> np.ndarray:
    """The two sides of a thin bank are fitted apart, and may cross."""
    return np.asarray(shapely.coverage_clean(only_polygons(shapes), snapping_distance=SNAP_PX))


class _Network:
    """The arcs of a label image, and the lines that end at each junction."""

    def __init__(self, labels: np.ndarray) -> None:
        self._labels = labels
        self._arcs: dict[bytes, _Arc] = {}
        """By their first step."""
        self._ending: dict[Place, list[_Line]] = defaultdict(list)

    def add(self, ring: shapely.LinearRing, vertex_cost: float) -> list[_Arc]:
        """The arcs of a ring of pixels' edges, in order. Those that are new are fitted."""
        points = shapely.get_coordinates(ring.segmentize(1 + 1e-9))[:-1].round().astype(np.int64)
        cuts = np.flatnonzero(self._is_junction(points))
        if not len(cuts):  # the farthest point is a corner, and the same from either side
            farthest = np.lexsort([*points.T, np.hypot(*(points - points.mean(axis=0)).T)])
            cuts = farthest[-1:]
        twice = np.concatenate([points, points])
        ends = pairwise([*cuts, cuts[0] + len(points)])
        return [self._arc(twice[start : end + 1], vertex_cost) for start, end in ends]

    def junctions(self) -> dict[Place, np.ndarray]:
        """Where each junction's lines meet. One on the image's edge stays on it."""
        moved = {}
        for junction, lines in self._ending.items():
            place = np.array(junction, float)
            move = _meeting(lines, place) - place
            move /= max(np.hypot(*move) / CORNER_REACH_PX, 1)
            is_on_edge = (place == 0) | (place == self._labels.shape[::-1])
            moved[junction] = np.where(is_on_edge, place, place + move)
        return moved

    def _arc(self, points: np.ndarray, vertex_cost: float) -> _Arc:
        if known := self._arcs.get(points[:2].tobytes()):
            return known
        breaks, fitted = _fewest_lines(points, _vertex_costs(points, vertex_cost))
        lengths = np.diff(breaks).tolist()
        lines = [_Line(line[:2], line[2], n) for line, n in zip(fitted, lengths, strict=True)]
        corners = []
        for sides, place in zip(pairwise(lines), points[breaks[1:-1]], strict=True):
            corners += _corner(*sides, place)
        arc = _Arc(tuple(points[0].tolist()), corners, tuple(points[-1].tolist()))
        self._ending[arc.start].append(lines[0])
        self._ending[arc.end].append(lines[-1])
        self._arcs[points[:-3:-1].tobytes()] = _Arc(arc.end, corners[::-1], arc.start)
        return arc

    def _is_junction(self, points: np.ndarray) -> np.ndarray:
        """Whether three or four edges meet. Beyond the image lies a label of its own."""
        height, width = self._labels.shape
        cols = points[:, 0] + np.array([[-1], [0], [0], [-1]])
        rows = points[:, 1] + np.array([[-1], [-1], [0], [0]])
        is_inside = (cols >= 0) & (cols < width) & (rows >= 0) & (rows < height)
        around = self._labels[rows.clip(0, height - 1), cols.clip(0, width - 1)].astype(np.int64)
        around = np.where(is_inside, around.clip(min=0), -1)
        is_image_corner = is_inside.sum(axis=0) == 1
        return np.asarray(is_image_corner | ((around != np.roll(around, 1, axis=0)).sum(0) > 2))


def _vertex_costs(points: np.ndarray, usual: float) -> np.ndarray:
    """For each point of an arc. A curve keeps turning gently one way, unlike a ragged edge."""
    costs = np.full(len(points), usual / CURVE_DISCOUNT)
    breaks, _ = _fewest_lines(points, costs)
    costs[:] = usual
    sides = np.diff(points[breaks] @ [1, 1j])
    turns = np.angle(sides[1:] * sides[:-1].conj())
    for first in range(len(turns) - 2):
        three = turns[first : first + 3]
        if np.abs(three).max() < MAX_CURVE_TURN and abs(np.sign(three).sum()) == len(three):
            costs[breaks[first] : breaks[first + 4]] = usual / CURVE_DISCOUNT
    return costs


def _corner(before: _Line, after: _Line, place: np.ndarray) -> list[np.ndarray]:
    """Where two sides meet, or else the two ends of a step between them."""
    meeting = _meeting([before, after], place)
    is_near = np.hypot(*(meeting - place)) <= CORNER_REACH_PX
    if is_near and np.hypot(*(before.nearest(meeting) - after.nearest(meeting))) < STEP_PX:
        return [meeting]
    return [before.nearest(place), after.nearest(place)]


def _meeting(lines: list[_Line], place: np.ndarray) -> np.ndarray:
    """The point near `place` that is nearest to the lines. A long line counts for more."""
    normals, offsets, lengths = (np.array(column) for column in zip(*lines, strict=True))
    weighted = normals.T * lengths
    stiffness = weighted @ normals + STAY_WEIGHT * np.eye(2)
    return np.asarray(place + np.linalg.solve(stiffness, weighted @ (offsets - normals @ place)))


@kernel
def _fewest_lines(points: np.ndarray, vertex_costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Segmented least squares, by dynamic programming (Bellman 1961).

    It gives the numbers of the `points` at which the lines begin and end, and each line's normal
    and offset. The lines are fitted to the middles of the steps between those points.
    """
    count = len(points) - 1
    sums = np.zeros((count + 1, 5))
    for step in range(count):
        x, y = (points[step] + points[step + 1]) / 2 - points[0]
        sums[step + 1] = sums[step] + np.array([x, y, x * x, y * y, x * y])

    least = np.zeros(count + 1)
    begins = np.zeros(count + 1, np.int64)
    for end in range(1, count + 1):
        best = np.inf
        for begin in range(end - 1, -1, -1):
            xx, yy, xy = _scatter(sums, begin, end)
            total = least[begin] + (xx + yy) / 2 - np.sqrt(((xx - yy) / 2) ** 2 + xy**2)
            if total < best:
                best = total
                begins[end] = begin
            elif total > best + vertex_costs[begin]:
                break  # no line that begins earlier can do better
        least[end] = best + vertex_costs[end]

    breaks = [count]
    while breaks[-1]:
        breaks.append(begins[breaks[-1]])
    breaks.reverse()
    lines = np.empty((len(breaks) - 1, 3))
    for number, line in enumerate(lines):
        worn = min(WORN_STEPS, (breaks[number + 1] - breaks[number]) // 6)
        begin, end = breaks[number] + worn, breaks[number + 1] - worn
        xx, yy, xy = _scatter(sums, begin, end)
        if end - begin == 1:  # one point has no direction, but its step has
            xx, yy = (points[end] - points[begin]) ** 2.0
        angle = np.arctan2(2 * xy, xx - yy) / 2
        x, y = (sums[end, :2] - sums[begin, :2]) / (end - begin) + points[0]
        line[:] = -np.sin(angle), np.cos(angle), y * np.cos(angle) - x * np.sin(angle)
    return np.array(breaks), lines


@kernel
def _scatter(sums: np.ndarray, begin: int, end: int) -> tuple[float, float, float]:
    """The sums of xx, yy and xy about the mean, for some of the points."""
    x = sums[end, 0] - sums[begin, 0]
    y = sums[end, 1] - sums[begin, 1]
    count = end - begin
    xx = sums[end, 2] - sums[begin, 2] - x * x / count
    yy = sums[end, 3] - sums[begin, 3] - y * y / count
    return xx, yy, sums[end, 4] - sums[begin, 4] - x * y / count
