"""The layout of the synthetic site: terraces, parcels, tracks, trees and sheds. Lengths are metres
from its south-west corner."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from uavcrop.simulate.phenology import LAND_SHARES

TURN = np.radians(14)
BASE_HEIGHT_M = 1300.0
BANK_M, TRACK_M, BORDER_M = 1.4, 3.0, 0.5
MIN_PLOT_M2 = 120


def to_terrace(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions along and across the terraces, which wind a little."""
    along = x * np.cos(TURN, dtype=x.dtype) + y * np.sin(TURN, dtype=x.dtype)
    return along, y * np.cos(TURN, dtype=x.dtype) - x * np.sin(TURN, dtype=x.dtype) - _winding(
        along
    )


def _from_terrace(points: np.ndarray) -> np.ndarray:
    along, across = points[:, 0], points[:, 1] + _winding(points[:, 0])
    return np.column_stack(
        [along * np.cos(TURN) - across * np.sin(TURN), along * np.sin(TURN) + across * np.cos(TURN)]
    )


def _winding(along: np.ndarray) -> np.ndarray:
    return np.asarray(5 * np.sin(along / 47) + 2 * np.sin(along / 19 + 1))


@dataclass(frozen=True)
class Site:
    side_m: float
    plots: np.ndarray
    uses: np.ndarray
    """A key of LAND_SHARES for each plot."""
    tracks: np.ndarray
    sheds: np.ndarray
    trees: np.ndarray
    """Rows of x, y, crown radius and height."""
    profile: np.ndarray
    """Rows of position across the terraces and height."""

    def ground(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        along, across = to_terrace(x, y)
        swell = 0.015 * along + 0.35 * np.sin(x / 11) * np.sin(y / 14)
        return np.asarray(BASE_HEIGHT_M + np.interp(across, *self.profile.T) + swell)


def make_site(hectares: float, random: np.random.Generator) -> Site:
    side = float(round(100 * hectares**0.5))
    frame, low, high = shapely.box(0, 0, side, side), -0.3 * side - 20, 1.3 * side + 20
    edges = low + np.cumsum(np.r_[0, random.uniform(15, 26, int((high - low) / 15))])
    lanes = np.arange(random.uniform(50, 90), high, 130)
    plots, tracks = (
        [],
        [shapely.box(lane - TRACK_M / 2, low, lane + TRACK_M / 2, high) for lane in lanes],
    )
    for terrace, (bottom, top) in enumerate(pairwise(edges)):
        bottom += BANK_M
        if terrace % 4 == 3:
            tracks.append(shapely.box(low, bottom, high, bottom + TRACK_M))
            bottom += TRACK_M + BORDER_M
        for start, end in pairwise([-20, *lanes, high]):
            widths = random.uniform(0.6, 1.4, max(round((end - start) / 27), 1))
            cuts = (
                start
                + TRACK_M / 2
                + np.r_[0, np.cumsum(widths)] / widths.sum() * (end - start - TRACK_M)
            )
            leans = np.r_[0, random.uniform(-2.5, 2.5, len(cuts) - 2), 0]
            for (left, right), (lean, next_lean) in zip(
                pairwise(cuts), pairwise(leans), strict=True
            ):
                left, right = left + BORDER_M / 2, right - BORDER_M / 2
                plots.append(
                    shapely.Polygon(
                        [
                            (left - lean, bottom),
                            (right - next_lean, bottom),
                            (right + next_lean, top),
                            (left + lean, top),
                        ]
                    )
                )
    shapes, roads = (
        shapely.intersection(shapely.transform(shapely.segmentize(group, 4), _from_terrace), frame)
        for group in (plots, tracks)
    )
    shapes = shapely.get_parts(shapes)
    shapes = shapes[shapely.area(shapes) > MIN_PLOT_M2]
    quantiles = (random.permutation(len(shapes)) + 0.5) / len(shapes)
    uses = np.array(list(LAND_SHARES), object)[
        np.searchsorted(np.cumsum(list(LAND_SHARES.values())), quantiles)
    ]
    centres = shapely.centroid(shapes[uses == "yard"])
    steps = np.cumsum(random.uniform(0.5, 1.1, len(edges)))
    profile = np.column_stack(
        [
            np.column_stack([edges, edges + BANK_M]).ravel(),
            np.column_stack([np.r_[0, steps[:-1]], steps]).ravel(),
        ]
    )
    roads = roads[~shapely.is_empty(roads)]
    return Site(
        side,
        shapes,
        uses,
        roads,
        shapely.buffer(centres, 3.5, cap_style="square"),
        _trees(shapes[uses == "wood"], roads, random),
        profile,
    )


def _trees(woods: np.ndarray, tracks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    places = [np.empty((0, 2))]
    for shape, spacing, share in [
        *((wood.buffer(-1.5), 3.2, 1.0) for wood in woods),
        *((track, 3.0, 0.04) for track in tracks),
    ]:
        if not shape.is_empty:
            west, south, east, north = shape.bounds
            points = np.mgrid[west:east:spacing, south:north:spacing].reshape(2, -1).T
            points += random.uniform(-1, 1, points.shape)
            places.append(
                points[shapely.contains_xy(shape, *points.T) & (random.random(len(points)) < share)]
            )
    centres = np.concatenate(places)
    return np.column_stack(
        [centres, random.uniform(1.8, 2.8, len(centres)), random.uniform(4.5, 9, len(centres))]
    )
