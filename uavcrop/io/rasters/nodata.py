"""Find the nodata that no tag declares, from a raster's rim. Every reader asks `with_gaps`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from uavcrop.geo.grid import Window
from uavcrop.io.rasters.collar import LOSSY_TOLERANCE, SQUARE_SIDE, Collar
from uavcrop.io.rasters.datasets import read_stored
from uavcrop.io.rasters.raster import LARGEST_VALUE, UNDECLARED_NODATA, Raster

CORNER_RUN = 16  # pixels of rim: more than the 15 of a flat JPEG block of 8 by 8
SIDE_PARTS = 8  # away from the corners, a fill must run along one or two such parts of a side
MIN_CHANGING_SHARE = 0.5  # in a photograph, most pixels differ from the next
MAX_PICTURE_BANDS = 3
SMEAR_LEVELS = 24  # of 255. Ringing starts within this, whereas a sharp edge jumps to the scene
LOSSY_CODECS = ("JPEG", "WEBP", "JP2")

LEAST_FILL_DISTANCE = 5
"""In metres or degrees. Soil lies nearer than this to a field crop, in height and temperature."""
MIN_DISTINCT_VALUES = 10
"""A raster with fewer was drawn, so its plain parts are data too."""


Content = Literal["imagery", "zero is data", "zero is fill"]
"""What a raster holds. 0 is data in a canopy height model, and fill in a DSM or thermal mosaic."""


def with_gaps(raster: Raster, content: Content, gain: float = 1) -> Raster:
    """The raster, reading as gaps any plain fill around its scene.

    Args:
        raster: Bands of imagery, or one band of a physical quantity.
        content: Which of those.
        gain: What turns a quantity's stored values into metres or degrees.
    """
    if content == "imagery":
        return raster if raster.collar else _with_collar(raster)
    return _without_odd_value(raster, gain, zero_is_fill=content == "zero is fill")


def with_nodata(raster: Raster, value: float) -> Raster:
    """The `raster`, reading as a gap every pixel whose bands all hold the stored `value`."""
    with raster.dataset() as source:
        is_lossy = _is_lossy(source)
    fill = (value,) * len(raster.indexes)
    return replace(raster, collar=Collar(raster.indexes, fill, everywhere=True, smeared=is_lossy))


def _without_odd_value(raster: Raster, gain: float, *, zero_is_fill: bool) -> Raster:
    """A height or temperature on the rim that is unlike all the others is a gap anywhere."""
    sample = raster.sample_if_any()[0]
    rows, cols = ((0, side // 2, side - 1) for side in raster.grid.shape)
    spots = [(row, col) for row in rows for col in cols if (row, col) != (rows[1], cols[1])]
    on_rim = Counter(raster.read_window(Window(row, col, 1, 1)).item() for row, col in spots)
    for value, _ in on_rim.most_common():
        others = sample[sample != value]
        if not np.isfinite(value) or len(np.unique(others)) < MIN_DISTINCT_VALUES:
            continue
        low, high = np.percentile(others, [1, 99])
        distance = max(low - value, value - high)
        is_apart = distance > high - low and distance * gain > LEAST_FILL_DISTANCE
        if is_apart or (zero_is_fill and value == 0 and not are_whole(others)):
            return with_nodata(raster, value)
    return raster


def _with_collar(raster: Raster) -> Raster:
    """A colour is a gap only where it joins the rim, since a shadow or a film may have it too."""
    with raster.dataset() as source:
        if _marks_a_corner(raster, source):
            return raster
        tried = set()
        for collar in _candidates(source, raster.indexes):
            if collar in tried or _is_declared(source, collar):
                continue
            tried.add(collar)
            checked = _checked(raster, source, collar)
            if checked:
                return replace(raster, collar=checked)
    return raster


class _Spot(NamedTuple):
    """A pixel on the rim."""

    collar: Collar
    """The collar of which it would be part."""
    run: int
    """At a corner, how many pixels of the rim hold the same without a break. Elsewhere 0."""


def _marks_a_corner(raster: Raster, source: DatasetReader) -> bool:
    """Whether an alpha band or a mask has marked the collar. Some exports leave theirs blank."""
    flags = source.mask_flag_enums[0]
    has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    if not (raster.alpha or has_mask):
        return False
    corners = product((0, source.height - 1), (0, source.width - 1))
    return any(np.isnan(raster.read_window(Window(*corner, 1, 1))).all() for corner in corners)


def _candidates(source: DatasetReader, indexes: tuple[int, ...]) -> Iterator[Collar]:
    """Fills that the rim shows, the likeliest first. Only a few spots on it are decoded."""
    rows = np.linspace(0, source.height - 1, SIDE_PARTS + 1).astype(int).tolist()
    cols = np.linspace(0, source.width - 1, SIDE_PARTS + 1).astype(int).tolist()
    corners = list(product((rows[0], rows[-1]), (cols[0], cols[-1])))
    spots = {}
    for row, col in product(rows, cols):  # downwards, since a JPEG or PNG cannot seek
        if row in (rows[0], rows[-1]) or col in (cols[0], cols[-1]):
            spots[row, col] = _spot(source, indexes, row, col, (row, col) in corners)
    is_8_bit = source.dtypes[0] == "uint8"  # coarse enough for real ground to be flat by chance
    at_corners = [spots[corner] for corner in corners]
    for collar, count in Counter(spot.collar for spot in at_corners).most_common():
        runs_on = any(spot.run >= CORNER_RUN for spot in at_corners if spot.collar == collar)
        if _is_black_or_white(source, collar):
            is_likely = runs_on or count > 1
        else:
            is_likely = runs_on and (count > 1 or not is_8_bit)
        if is_likely:
            yield collar
    for stretch in _stretches(rows, cols, parts=2 if is_8_bit else 1):
        collar = spots[stretch.row, stretch.col].collar
        # The ends are tried first, since a whole column of a file in strips is costly.
        ends_agree = collar == spots[stretch.bottom - 1, stretch.right - 1].collar
        if not ends_agree or _is_declared(source, collar):
            continue
        if collar.matches(read_stored(source, indexes, stretch), 0).all():
            yield collar


def _stretches(rows: list[int], cols: list[int], parts: int) -> list[Window]:
    """Lengths of the rim, each so many of the parts that these rows and columns mark off."""
    stretches = []
    for first in range(SIDE_PARTS + 1 - parts):
        height = rows[first + parts] - rows[first] + 1
        width = cols[first + parts] - cols[first] + 1
        for end in (0, -1):
            stretches.append(Window(rows[end], cols[first], 1, width))
            stretches.append(Window(rows[first], cols[end], height, 1))
    return [stretch for stretch in stretches if stretch.height * stretch.width >= CORNER_RUN]


def _spot(
    source: DatasetReader, indexes: tuple[int, ...], row: int, col: int, is_corner: bool
) -> _Spot:
    extent = Window(0, 0, source.height, source.width)
    window = Window(row, col, 1, 1).padded(CORNER_RUN if is_corner else 0).intersection(extent)
    stored = read_stored(source, indexes, window)
    if row:
        stored = stored[:, ::-1]
    if col:
        stored = stored[:, :, ::-1]
    pixel = stored[:, 0, 0].copy()
    is_lossy = _is_lossy(source)
    if is_lossy and pixel.max() <= LOSSY_TOLERANCE:
        pixel[:] = 0
    elif is_lossy and pixel.min() >= 255 - LOSSY_TOLERANCE:
        pixel[:] = 255
    collar = Collar(indexes, tuple(pixel.tolist()), smeared=is_lossy)
    if not is_corner:
        return _Spot(collar, 0)
    filled = collar.matches(stored, None if _is_black_or_white(source, collar) else 0)
    return _Spot(collar, int(filled[0].cumprod().sum() + filled[:, 0].cumprod().sum()) - 1)


def _checked(raster: Raster, source: DatasetReader, collar: Collar) -> Collar | None:
    """The collar with its details settled, or None if its fill could well be the scene's own."""
    if not _is_black_or_white(source, collar):
        scene = replace(raster, collar=replace(collar, everywhere=True)).sample_if_any()
        if not (scene.size and _is_photographic(scene)):
            return None
    if source.dtypes[0] == "uint8":
        return replace(collar, smeared=collar.smeared or _fades_in(source, collar))
    # No shadow is exactly 0 in every band of a multispectral camera, so that is a hole.
    is_hole = len(collar.fill) > MAX_PICTURE_BANDS and not any(collar.fill)
    return replace(collar, everywhere=is_hole)


def _is_declared(source: DatasetReader, collar: Collar) -> bool:
    """Whether the fill is read as a gap already."""
    if not all(UNDECLARED_NODATA <= value <= LARGEST_VALUE for value in collar.fill):
        return True
    return set(collar.fill) == {source.nodata} and not collar.smeared


def _is_black_or_white(source: DatasetReader, collar: Collar) -> bool:
    kind = np.dtype(source.dtypes[0])
    if set(collar.fill) == {0}:
        return True
    return kind.kind in "iu" and set(collar.fill) == {np.iinfo(kind).max}


def _is_photographic(scene: np.ndarray) -> bool:
    """A drawn or coarsely rounded raster is flat inside too, so its flat rim means nothing."""
    changes = (scene[:, 1:] != scene[:, :-1]).any(axis=0)
    return bool(changes.sum() > MIN_CHANGING_SHARE * scene.shape[1])


def _is_lossy(source: DatasetReader) -> bool:
    codec = source.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "") + source.driver
    return source.dtypes[0] == "uint8" and any(name in codec for name in LOSSY_CODECS)


def _fades_in(source: DatasetReader, collar: Collar) -> bool:
    """Whether the fill ends in near misses, as in a JPEG that was later saved without loss."""
    faint = []
    for row in np.linspace(0, source.height - 1, 5).astype(int).tolist():
        pieces = Window(row, 0, 1, source.width).tiles(SQUARE_SIDE)
        for direction in (1, -1):
            pixel = _first_beyond_fill(source, collar, pieces, direction)
            if pixel is not None:
                faint.append(collar.matches(pixel, SMEAR_LEVELS).item())
    return len(faint) > 1 and sum(faint) > len(faint) / 2


def _first_beyond_fill(
    source: DatasetReader, collar: Collar, pieces: list[Window], direction: int
) -> np.ndarray | None:
    """Along a row from one end, the pixel (bands, 1) at which the fill stops, if it starts."""
    for number, piece in enumerate(pieces[::direction]):
        line = read_stored(source, collar.indexes, piece)[:, 0, ::direction]
        filled = collar.matches(line)
        if number == 0 and not filled[0]:
            return None
        if not filled.all():
            return line[:, [filled.argmin()]]
    return None


def are_whole(values: np.ndarray) -> bool:
    """Whether all the `values` are whole numbers."""
    return bool((values == values.round()).all())
