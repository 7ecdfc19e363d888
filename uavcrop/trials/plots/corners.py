"""A trial's four corners as people type them, and where on the ground those lie."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from pyproj import CRS

from uavcrop.geo.crs import WGS84, metric_crs, same_crs, transformer
from uavcrop.geo.grid import Grid
from uavcrop.runtime.errors import InputError, require

log = logging.getLogger(__name__)

Corner = str | Sequence[float]
"""`X,Y` as text, or the two numbers."""

NUMBER = r"\d+(?:\.\d+)?"
COMPASS_ANGLE = re.compile(
    rf"({NUMBER})\s*[°º]?\s*(?:({NUMBER})\s*['′’]\s*(?:({NUMBER})\s*[\"″”]?\s*)?)?([NSEW])[\s,;]*"
)
"""Such as `97.21W` or `46°54'1.2"N`."""
WIDEST_IN_DEGREES = 0.5  # no trial spans 50 km, and none is under half a metre long
AREA_OF_USE_SLACK_DEGREES = 6  # a UTM zone is often used one zone beyond its own
LONGEST_SIDE_M = 20_000  # far beyond any trial, and less than a slip in a leading digit gives
SHORTEST_SIDE_M = 0.1


@dataclass(frozen=True)
class Corners:
    """Four points in order round a trial, in either direction."""

    points: np.ndarray
    """(4, 2): the x and y of each."""
    crs: CRS
    """Their coordinate system."""

    def to(self, crs: CRS) -> "Corners":
        """The same places in another `crs`."""
        if same_crs(self.crs, crs):
            return Corners(self.points, crs)
        return Corners(np.column_stack(transformer(self.crs, crs).transform(*self.points.T)), crs)

    def in_metres(self) -> "Corners":
        """The same places in true metres, checked to go round a trial."""
        metric = self.to(metric_crs(self.crs, *self.points[0]))
        _check_shape(metric.points)
        return metric


def parse_corners(corners: Sequence[Corner] | str) -> np.ndarray:
    """The four `corners` as a (4, 2) array of numbers."""
    typed = corners.split() if isinstance(corners, str) else list(corners)
    require(len(typed) == 4, f"--corners takes the trial's four corners, not {len(typed)}.")
    return np.array([_point(corner) for corner in typed])


def locate(points: np.ndarray, crs: CRS, image: Grid | None) -> Corners | None:
    """Where the corners lie, or None if no way of reading them puts them on the image.

    A GPS gives degrees whatever the image's CRS is, and many maps give the latitude first.

    Args:
        points: (4, 2), as they were typed.
        crs: The coordinate system that they are said to be in.
        image: The grid of an image of the trial, if there is one.
    """
    is_small = np.ptp(points, axis=0).max() < WIDEST_IN_DEGREES
    are_degrees = is_small and np.abs(points).max() <= 360
    source = WGS84 if are_degrees and crs.is_projected else crs
    as_typed = Corners(points, source)
    swapped = Corners(points[:, ::-1], source)

    for reading in (as_typed, swapped):
        fits = _lies_on(reading, image) if image else _lies_within(reading, crs)
        if not fits:
            continue
        if reading is swapped:
            log.warning("The corners fit only as Y,X, with north first, so they were read so.")
        elif source is not crs:
            log.info("The corners were read as longitude and latitude.")
        return reading
    return None if image else as_typed


def _point(corner: Corner) -> list[float]:
    try:
        numbers = _numbers_in(corner) if isinstance(corner, str) else list(map(float, corner))
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != 2 or not np.isfinite(numbers).all():
        raise InputError(
            f"{corner!r} is not a corner. Write each as X,Y with decimal points and no space, "
            "such as 500010.5,4000020 or -97.2135,46.9004."
        )
    return numbers


def _numbers_in(text: str) -> list[float]:
    text = text.replace("−", "-").replace("，", ",").strip(" ()[],;")
    if not COMPASS_ANGLE.sub("", text.upper()):
        return _longitude_and_latitude(text.upper())
    parts = re.split(r"\s*;\s*|,?\s+", text)
    if len(parts) == 1:
        parts = text.split(",")
    return [float(part.replace(",", ".")) for part in parts]


def _longitude_and_latitude(text: str) -> list[float]:
    """From two angles whose letters say which is which."""
    eastward: list[float] = []
    northward: list[float] = []
    for degrees, minutes, seconds, letter in COMPASS_ANGLE.findall(text):
        angle = float(degrees) + float(minutes or 0) / 60 + float(seconds or 0) / 3600
        axis = eastward if letter in "EW" else northward
        axis.append(-angle if letter in "SW" else angle)
    return eastward + northward if len(eastward) == len(northward) else []


def _lies_on(corners: Corners, image: Grid) -> bool:
    assert image.crs
    points = corners.to(image.crs).points
    if not np.isfinite(points).all():
        return False
    return bool(shapely.box(*image.bounds).intersects(shapely.MultiPoint(points).convex_hull))


def _lies_within(corners: Corners, crs: CRS) -> bool:
    """Whether they lie in the part of the world that a CRS is meant for."""
    if crs.is_engineering:
        return True
    longitude, latitude = corners.to(WGS84).points[0]
    if not (np.isfinite(longitude) and abs(latitude) <= 90):
        return False
    if crs.area_of_use is None:
        return True
    west, south, east, north = crs.area_of_use.bounds
    slack = AREA_OF_USE_SLACK_DEGREES
    width = east - west if east > west else east - west + 360
    is_between = (longitude - west + slack) % 360 <= width + 2 * slack
    return bool(is_between and south - slack <= latitude <= north + slack)


def _check_shape(points: np.ndarray) -> None:
    sides = np.roll(points, -1, axis=0) - points
    for number, length_m in enumerate(np.linalg.norm(sides, axis=1), 1):
        require(
            SHORTEST_SIDE_M <= length_m <= LONGEST_SIDE_M,
            f"Corners {number} and {number % 4 + 1} are {length_m:,.2f} m apart, which is no side "
            "of a trial. Check their digits, and their CRS.",
        )

    before = np.roll(sides, 1, axis=0)
    turns = np.sign(before[:, 0] * sides[:, 1] - before[:, 1] * sides[:, 0])
    if abs(turns.sum()) == 4:
        return
    if turns.all() and turns.sum() == 0:
        first_side = shapely.LineString(points[:2])
        pair = "2 and 3" if first_side.crosses(shapely.LineString(points[2:])) else "3 and 4"
        raise InputError(
            "The corners are crossed: the lines from each to the next cut one another. "
            f"Give them in order round the trial, which they are if you swap corners {pair}."
        )
    odd = np.argmin(turns * np.sign(turns.sum())) + 1
    raise InputError(
        f"Corner {odd} lies between the other three, so they do not go round a trial. "
        "Check the digits of each."
    )
