"""The pictures inside the page: each flight's imagery, and a small map of each date."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from uavcrop.drawing.backdrop import backdrop
from uavcrop.drawing.web import data_address
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image
from uavcrop.products.report.frame import Frame
from uavcrop.products.report.site import Site
from uavcrop.runtime.runner import LOCAL

IMAGERY_BYTES = 4_000_000  # for all dates together; as text in the page they take a third more
JPEG_QUALITY = 78
CRISP_SIDE = 800  # coarser imagery is drawn as squares, since enlarging would only blur it
SMALL_MAP_PIXELS = 3_000_000  # for all dates together
SMALL_MAP_WIDTH = 720  # twice the width at which it is shown, for sharp screens and print
EDGE_BRIGHTNESS = 0.6
PAPER = (244, 244, 239)  # behind the parcels, as `--paper` in the stylesheet


@dataclass(frozen=True)
class Backdrop:
    """One flight's imagery, ready to lie under the parcels."""

    date: datetime.date
    """Of the flight."""
    address: str
    """A `data:` address that holds the picture."""
    matrix: str
    """The SVG transform that carries a unit square on to its place in the frame."""
    is_coarse: bool
    """Whether single pixels show."""


def backdrops(images: Mapping[datetime.date, Image], frame: Frame) -> list[Backdrop]:
    """The part of each of the `images` that lies in the `frame`, within a fixed size in all."""
    overlapping = {date: image for date, image in images.items() if image.grid.overlaps(frame.grid)}
    work = partial(_backdrop, frame, IMAGERY_BYTES // max(len(overlapping), 1))
    return list(LOCAL.map(work, sorted(overlapping.items()), "Imagery"))


def _backdrop(frame: Frame, most_bytes: int, flight: tuple[datetime.date, Image]) -> Backdrop:
    date, image = flight
    # Only the ground in the frame is decoded, and a trial within a large mosaic stays sharp.
    window = image.grid.window_of(frame.grid).intersection(image.grid.window)
    rgb, grid = backdrop(replace(image, grid=image.grid.part(window)))
    address = data_address(_jpeg(rgb, most_bytes), "jpeg")
    return Backdrop(date, address, _placement(grid, frame), max(grid.shape) < CRISP_SIDE)


def small_maps(site: Site, crops: Mapping[datetime.date, np.ndarray]) -> dict[datetime.date, str]:
    """For each date a `data:` address, of a map of the `site` with the parcels' `crops`.

    They are pictures and not drawings, since a browser would crawl under every outline once a date.
    """
    if site.frame is None:
        return {}
    width = min(SMALL_MAP_WIDTH, int(np.sqrt(SMALL_MAP_PIXELS / len(crops))))
    labels = _labels(site.frame, width)
    is_edge = np.zeros(labels.shape, bool)
    is_edge[1:] |= labels[1:] != labels[:-1]
    is_edge[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    rgb_of = {name: bytes.fromhex(paint.colours[-1][1:]) for name, paint in site.paints.items()}
    maps = {}
    for date, names in crops.items():
        colours = np.array([PAPER, *(tuple(rgb_of[name]) for name in names)], np.uint8)
        bgr = colours[:, ::-1][labels]
        bgr[is_edge] = bgr[is_edge] * EDGE_BRIGHTNESS
        _, png = cv2.imencode(".png", bgr, [cv2.IMWRITE_PNG_COMPRESSION, 6])
        maps[date] = data_address(png.tobytes(), "png")
    return maps


def _labels(frame: Frame, width: int) -> np.ndarray:
    """Each pixel's parcel, counted from 1. Small parcels lie on top, and none is lost."""
    pixel = frame.grid.width / width
    rows = np.argsort(-np.nan_to_num(shapely.area(frame.shapes)), kind="stable")
    coarse = shapely.simplify(frame.shapes, pixel / 4, preserve_topology=False)
    shapes = np.where(shapely.is_empty(coarse), frame.shapes, coarse)
    numbered = [(shapes[row], row + 1) for row in rows if shapes[row] is not None]
    labels = np.zeros((round(frame.grid.height / pixel), width), np.int32)
    rasterize(numbered, out=labels, transform=Affine.scale(pixel), all_touched=True)
    return labels


def _jpeg(rgb: np.ndarray, most_bytes: int) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    while True:
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        if jpeg.size <= most_bytes or min(bgr.shape[:2]) < 16:
            return bytes(jpeg)
        scale = max(0.95 * np.sqrt(most_bytes / jpeg.size), 0.25)  # bytes go with pixels
        bgr = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _placement(grid: Grid, frame: Frame) -> str:
    """Three corners place a picture, also one in another CRS than the frame's."""
    cols = np.array([0, grid.width, 0])
    rows = np.array([0, 0, grid.height])
    corner, right, below = np.column_stack(frame.grid.pixels_of(grid, cols, rows))
    terms = [*(right - corner), *(below - corner), *corner]
    return f"matrix({' '.join(f'{term:.1f}' for term in terms)})"
