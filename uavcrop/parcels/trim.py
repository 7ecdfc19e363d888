"""Take banks, tracks and verges off the rims of parcels, whichever segmenter drew them."""

import math
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from uavcrop.geo.grid import Window
from uavcrop.geo.polygons import burn, outline, transformed
from uavcrop.parcels.absorb import absorb
from uavcrop.parcels.job import Job
from uavcrop.parcels.profiles import edge_depths, stretch_of
from uavcrop.parcels.rims import Rim, moved_shapes, rims_of
from uavcrop.runtime.runner import Runner

REACH_M = 5.0  # a farm track with its verges

# These were chosen by trial on a synthetic season (seed 11) and the NAIP training scenes.
MIN_REACH_PX = 6  # of the image or of the working grid: fewer cannot show a band and its edge
MIN_BANK_PX = 1.3
MIN_BANK_NATIVE_PX = 2  # anything narrower may be the camera's blur between two fields
BLUR_PX = 3
BLUR_NATIVE_PX = 2
SECTION_STATIONS = 128  # enough to learn a field's spread from, and few enough to be local

SHARED_EDGE_PX = 1.5  # stations of two parcels that are this close lie on their common edge
MAX_BANDS = 8  # more bands of a hyperspectral image cost time, and say the same
READ_PX = 1536  # sections whose middles lie in one such square share one read of the image


class _Section(NamedTuple):
    """Some stations of a rim, which are judged together wherever the tiles fall."""

    rim_number: int
    numbers: np.ndarray
    """The stations' places in the whole rim."""
    with_halo: Rim
    """Those stations, and as many more at either end."""


def trim(patches: gpd.GeoDataFrame, job: Job, runner: Runner) -> gpd.GeoDataFrame:
    """Move each outline in to where its field begins. Fields that abut keep their common edge.

    Args:
        patches: Polygons that do not overlap, in the working grid's CRS. Their columns are kept.
        job: The scene and the settings.
        runner: Who reads the image, and who hears of the progress.
    """
    grid = job.grid
    if patches.empty or not shows_banks(job):
        return patches
    shapes = transformed(patches.geometry.to_numpy(), ~grid.transform)
    rims = rims_of(shapes, REACH_M / grid.pixel_m)
    min_bank_px = max(MIN_BANK_PX, MIN_BANK_NATIVE_PX * job.enlargement)
    moves = _moves(rims, _field_depths(rims, job, runner), min_bank_px)
    if not any(move.any() for move in moves):
        return patches

    trimmed = moved_shapes(rims, moves, len(shapes))
    would_be_lost = shapely.area(trimmed) <= job.min_area_m2 / grid.pixel_m**2
    trimmed[would_be_lost] = shapes[would_be_lost]
    return _redrawn(transformed(trimmed, grid.transform), patches, job)


def shows_banks(job: Job) -> bool:
    """Whether the image and the working grid of the `job` are both fine enough to show banks."""
    return REACH_M / job.grid.pixel_m >= _min_reach_px(job)


def read_bands(job: Job, window: Window) -> np.ndarray:
    """float32 (rows, cols, bands), NaN in gaps. Grass and a crop often differ only in the infrared.

    Args:
        job: The scene.
        window: A part of its working grid.
    """
    image = job.picture.image
    names = image.names[:: math.ceil(len(image.names) / MAX_BANDS)]
    return np.ascontiguousarray(np.moveaxis(image.read(job.grid.part(window), names), 0, -1))


def _min_reach_px(job: Job) -> float:
    return MIN_REACH_PX * max(job.enlargement, 1)


def _field_depths(rims: list[Rim], job: Job, runner: Runner) -> list[np.ndarray]:
    """For each rim, how far inside each station the field begins, in pixels."""
    batches = _batches(rims, _min_reach_px(job))
    results = runner.map(partial(_measure, job), batches, "Edges")
    depths = [np.full(len(rim.stations), np.nan) for rim in rims]
    for batch, measured in zip(batches, results, strict=True):
        for section, depths_px in zip(batch, measured, strict=True):
            depths[section.rim_number][section.numbers] = depths_px
    return [_steadied(rim, depths_px) for rim, depths_px in zip(rims, depths, strict=True)]


def _batches(rims: list[Rim], min_reach_px: float) -> list[list[_Section]]:
    """The rims in sections, grouped by where they lie."""
    batches = defaultdict(list)
    for rim_number, rim in enumerate(rims):
        if rim.reach_px < min_reach_px:
            continue
        count = len(rim.stations)
        halo = 2 * stretch_of(rim)
        for numbers in np.array_split(np.arange(count), math.ceil(count / SECTION_STATIONS)):
            with_halo = np.arange(numbers[0] - halo, numbers[-1] + 1 + halo) % count
            col, row = rim.stations[numbers[len(numbers) // 2]] // READ_PX
            batches[row, col].append(_Section(rim_number, numbers, rim.part(with_halo)))
    return [batches[square] for square in sorted(batches)]


def _measure(job: Job, batch: list[_Section]) -> list[np.ndarray]:
    window = _window_around([section.with_halo for section in batch]).intersection(job.grid.window)
    pixels = read_bands(job, window)
    blur_px = max(BLUR_PX, round(BLUR_NATIVE_PX * job.enlargement))

    depths = []
    for _, numbers, rim in batch:
        in_window = rim._replace(stations=rim.stations - [window.col, window.row])
        halo = (len(rim.stations) - len(numbers)) // 2
        depths.append(edge_depths(in_window, pixels, blur_px)[halo:-halo])
    return depths


def _window_around(rims: list[Rim]) -> Window:
    """All the pixels that the rims' profiles touch."""
    stations = np.concatenate([rim.stations for rim in rims])
    left, top = np.floor(stations.min(axis=0)).astype(int).tolist()
    right, bottom = np.ceil(stations.max(axis=0)).astype(int).tolist()
    halo_px = max(rim.field_depth_px for rim in rims) + 1
    return Window(top, left, bottom - top, right - left).padded(halo_px)


def _steadied(rim: Rim, depths_px: np.ndarray) -> np.ndarray:
    """Depths with no short bites. A side's depth carries on into its corner, and a neck has 0."""
    seen = np.flatnonzero(np.isfinite(depths_px))
    if not len(seen):
        return np.zeros(len(depths_px))
    medians = ndimage.median_filter(depths_px[seen], _lasting_stations(rim), mode="wrap")
    same_side, stations_away = rim.nearest_on_same_side(seen)
    filled = np.where(stations_away <= 2 * rim.reach_px, medians[same_side], 0)
    # Depths were averaged over a stretch, so they count from the outline without its wiggles.
    filled[seen] -= rim.wiggles(_lasting_stations(rim))[seen]
    return filled


def _lasting_stations(rim: Rim) -> int:
    """The window of a median that keeps only what lasts for a stretch."""
    return 2 * stretch_of(rim) - 1


def _moves(rims: list[Rim], depths: list[np.ndarray], min_bank_px: float) -> list[np.ndarray]:
    """How far each station moves in: to its field where there is a bank, and else not at all."""
    own_px = np.concatenate(depths)
    opposite, is_shared = _opposite_stations(rims)
    neighbours_px = np.where(is_shared, own_px[opposite], 0)
    # Where one field begins just as the other ends, these cancel, even if the outline is astray.
    bank_px = own_px + neighbours_px
    is_bank = bank_px >= np.where(is_shared, min_bank_px, min_bank_px / 2)
    # A parcel moves outwards only on to land that its neighbour gives up.
    move_px = np.maximum(own_px, -np.maximum(neighbours_px, 0))

    moves = []
    start = 0
    for rim in rims:
        ring = slice(start, start + len(rim.stations))
        is_lasting = ndimage.median_filter(is_bank[ring], _lasting_stations(rim), mode="wrap")
        moves.append(np.where(is_lasting, move_px[ring], 0))
        start = ring.stop
    return moves


def _opposite_stations(rims: list[Rim]) -> tuple[np.ndarray, np.ndarray]:
    """For each station of all rims, another parcel's at the same place, and whether one is."""
    stations = np.concatenate([rim.stations for rim in rims])
    parcels = np.concatenate([np.full(len(rim.stations), rim.parcel) for rim in rims])
    distances, nearest = KDTree(stations).query(stations, k=2)  # one of the two is itself
    is_opposite = (distances <= SHARED_EDGE_PX) & (parcels[nearest] != parcels[:, None])
    opposite = np.where(is_opposite[:, 0], nearest[:, 0], nearest[:, 1])
    return opposite, is_opposite.any(axis=1)


def _redrawn(shapes: np.ndarray, patches: gpd.GeoDataFrame, job: Job) -> gpd.GeoDataFrame:
    """Going through pixels leaves no overlap, and gives neighbours one simplified edge."""
    pieces = outline(burn(shapes, job.grid), job.grid)
    # Crumbs that came off go, but no parcel goes because redrawing took it just under the minimum.
    main_pieces_m2 = pieces.area.groupby(pieces["label"]).max()
    min_area_m2 = min(job.min_area_m2, main_pieces_m2.min())
    pieces = absorb(pieces, min_area_m2, job.grid.pixel_m, blemishes=False)
    rows = patches.iloc[pieces["label"] - 1].reset_index(drop=True)
    return rows.set_geometry(pieces.geometry.to_numpy(), crs=patches.crs)
