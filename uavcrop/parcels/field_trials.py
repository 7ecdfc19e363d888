"""Notice a field trial, whose plots are better laid out with `grid` than outlined.

A trial repeats in two directions at right angles, which crop rows and tramlines do not. An orchard
does too, but its crowns are round, and a plot is a rectangle and mostly a long one.
"""

import logging
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from scipy import fft, ndimage

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.greenness import read_greenness, shows_greenness
from uavcrop.io.imagery.image import Image

log = logging.getLogger(__name__)

WINDOW_PX = 256
PIXEL_M = 0.2  # the gap between two plots is about 0.3 m, and a window then spans 51 m
COARSEST_M = 0.3
MOST_PARCELS = 4  # the largest are looked into, so the cost does not grow with the scene
PLOT_PITCH_M = (0.6, 13.0)  # from a plot of one row to four plots in a window
SHORTEST_PLOT_M = 2.5  # with its alley; anything that repeats sooner is single plants
FEWEST_PLOTS = 24
PLOTS_IN_A_PARCEL = 4  # a parcel no larger than this may be a plot that was outlined

# Chosen by trial on `wheat-trial`, `uav-repeat`, `drone-fields` and synthetic orchards.
LEAST_SQUARENESS = np.cos(np.radians(4))
LEAST_PROMINENCE = 30  # a peak's power over the median of all directions at its wavelength
LEAST_EXPLAINED = 0.25  # of the window's variance, by the mean plot
LEAST_CONTRAST = 0.02  # the standard deviation of greenness in the mean plot
LEAST_ELONGATION = 1.5  # of the green in the mean plot, which no crown has
SQUARE_FILL = 0.95  # of its bounding box, by a plot that is less elongated; a disc fills 0.79
CELL_BINS = 24


class Wave(NamedTuple):
    """A pattern that repeats across a window, in cycles per pixel."""

    down: float
    across: float

    @property
    def period_m(self) -> float:
        """The distance after which it repeats."""
        return PIXEL_M / float(np.hypot(self.down, self.across))


def advise_on_trials(image: Image, parcels: gpd.GeoDataFrame) -> None:
    """Warn if the image shows a trial whose plots are not among the parcels.

    Args:
        image: The orthomosaic.
        parcels: Those that were outlined in it, in metres. There may be none.
    """
    if image.grid.pixel_m > COARSEST_M or not shows_greenness(image):
        return
    crs = image.grid.metric_crs
    half_m = WINDOW_PX * PIXEL_M / 2
    for place, parcel_m2 in _places(image, parcels):
        bounds = (place.x - half_m, place.y - half_m, place.x + half_m, place.y + half_m)
        pitch_m = plot_pitch(read_greenness(image, Grid.covering(crs, bounds, PIXEL_M)))
        if pitch_m and parcel_m2 > PLOTS_IN_A_PARCEL * np.prod(pitch_m):
            log.warning(
                "%s seems to show a field trial, whose pattern repeats every %.1f by %.1f m. "
                "Its plots were not outlined one by one. Lay them out with `uavcrop grid`.",
                image,
                *pitch_m,
            )
            return


def plot_pitch(greenness: np.ndarray) -> tuple[float, float] | None:
    """The metres from plot to plot, shorter first, if a window's `greenness` shows a trial."""
    has_data = np.isfinite(greenness)
    if not has_data.any():
        return None
    detail = _without_trend(greenness, has_data)
    waves = _crossing_waves(detail)
    if waves is None:
        return None
    shorter_m, longer_m = sorted(wave.period_m for wave in waves)
    plots = has_data.sum() * PIXEL_M**2 / (shorter_m * longer_m)
    if longer_m < SHORTEST_PLOT_M or plots < FEWEST_PLOTS:
        return None

    cell = _mean_cell(detail, has_data, waves)
    is_strong = cell.var() >= max(LEAST_EXPLAINED * detail[has_data].var(), LEAST_CONTRAST**2)
    return (shorter_m, longer_m) if is_strong and _is_plot(cell, waves) else None


def _places(image: Image, parcels: gpd.GeoDataFrame) -> list[tuple[shapely.Point, float]]:
    """Where to look, each with the area of the parcel there. Land in no parcel counts as vast."""
    middle = shapely.box(*image.grid.bounds_in(image.grid.metric_crs)).centroid
    if not len(parcels):
        return [(middle, np.inf)]
    shapes = parcels.geometry.to_crs(image.grid.metric_crs).to_numpy()
    largest = shapes[np.argsort(-shapely.area(shapes))[:MOST_PARCELS]]
    nearby = shapes[shapely.dwithin(shapes, middle, PLOT_PITCH_M[1])]
    nearby_m2 = float(np.median(shapely.area(nearby))) if len(nearby) else np.inf
    return [*((shape.representative_point(), shape.area) for shape in largest), (middle, nearby_m2)]


def _without_trend(greenness: np.ndarray, has_data: np.ndarray) -> np.ndarray:
    """Less the mean of the ground around each pixel, and 0 in gaps."""
    side = round(PLOT_PITCH_M[1] / PIXEL_M)
    sums = ndimage.uniform_filter(np.nan_to_num(greenness), side)
    shares = ndimage.uniform_filter(has_data.astype(np.float32), side)
    return np.where(has_data, greenness - sums / np.maximum(shares, 1 / side**2), 0)


def _crossing_waves(detail: np.ndarray) -> tuple[Wave, Wave] | None:
    """The strongest wave and the strongest at right angles to it, if both stand out."""
    side = 4 * WINDOW_PX  # padding places a peak well enough to keep in step across the window
    power = np.abs(fft.rfft2(detail.astype(np.float32), (side, side))) ** 2
    down, across = np.meshgrid(fft.fftfreq(side), fft.rfftfreq(side), indexing="ij")
    shortest_m, longest_m = PLOT_PITCH_M
    frequency = np.hypot(down, across)
    in_range = (frequency >= PIXEL_M / longest_m) & (frequency <= PIXEL_M / shortest_m)
    power = power[in_range]
    frequency = frequency[in_range]
    waves = np.column_stack([down[in_range], across[in_range]])

    first = power.argmax()
    directions = waves / frequency[:, None]
    is_across = np.sqrt((1 - (directions @ directions[first]) ** 2).clip(0)) >= LEAST_SQUARENESS
    second = np.where(is_across, power, 0).argmax()
    for peak in (first, second):
        ring = np.abs(frequency - frequency[peak]) < 1 / WINDOW_PX
        if power[peak] <= LEAST_PROMINENCE * np.median(power[ring]):
            return None
    return Wave(*waves[first]), Wave(*waves[second])


def _mean_cell(detail: np.ndarray, has_data: np.ndarray, waves: tuple[Wave, Wave]) -> np.ndarray:
    """All the window's plots laid over one another, with the alleys at the rim."""
    rows, cols = np.nonzero(has_data)
    phases = [(wave.down * rows + wave.across * cols) % 1 for wave in waves]
    edges = [np.linspace(0, 1, CELL_BINS + 1)] * 2
    sums, _ = np.histogramdd(phases, edges, weights=detail[has_data])
    counts, _ = np.histogramdd(phases, edges)
    # A plot that is a whole number of pixels wide leaves bins empty, which their neighbours fill.
    sums, counts = ndimage.gaussian_filter([sums, counts], 1, mode="wrap", axes=(1, 2))
    cell = sums / np.where(counts > 0, counts, 1)
    alleys = (cell.mean(axis=1).argmin(), cell.mean(axis=0).argmin())
    return np.asarray(np.roll(cell, np.negative(alleys), axis=(0, 1)))


def _is_plot(cell: np.ndarray, waves: tuple[Wave, Wave]) -> bool:
    """Whether the green part of a cell is long, or else has square corners."""
    is_green = cell > (cell.min() + cell.max()) / 2
    spans = np.array([is_green.any(axis=1).sum(), is_green.any(axis=0).sum()])
    sides = spans * [wave.period_m for wave in waves]
    is_long = sides.max() >= LEAST_ELONGATION * sides.min()
    return bool(is_long or is_green.sum() >= SQUARE_FILL * spans.prod())
