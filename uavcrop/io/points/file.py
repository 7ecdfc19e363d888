"""One LAS or LAZ file, read in chunks."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import laspy
import numpy as np
from lazrs import LazrsError
from pyproj import CRS

from uavcrop.geo.crs import (
    LENGTH_UNITS,
    horizontal,
    parse_crs,
    same_crs,
    transformer,
    unit_in_metres,
)
from uavcrop.io.points.header import height_unit, stated_crs
from uavcrop.runtime.errors import InputError, require

CHUNK_POINTS = 1_000_000
"""Enough for a LAZ file to be decoded on several cores, in about 35 MB."""

_Layers = laspy.DecompressionSelection
NEEDED_LAYERS = (
    _Layers.XY_RETURNS_CHANNEL
    | _Layers.Z
    | _Layers.CLASSIFICATION
    | _Layers.FLAGS
    | _Layers.POINT_SOURCE_ID
    | _Layers.GPS_TIME
)
"""Point formats 6 to 10 compress each field apart, so the other fields need not be decoded."""

Chunk: TypeAlias = laspy.ScaleAwarePointRecord
Positions: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]


class Scaled(NamedTuple):
    """Positions as numbers that give metres when they are scaled, and the offset is added."""

    numbers: Positions
    """Those of x, y and z."""
    scales: np.ndarray
    """One for each of the three."""
    offsets: np.ndarray
    """Likewise."""


@dataclass(frozen=True)
class CloudFile:
    """A file whose header has been read."""

    path: Path
    """Where it is."""
    header: laspy.LasHeader
    """Its header, as stored."""
    crs: CRS
    """The CRS of its x and y."""
    metres_per_z: float
    """The unit of its heights."""

    def chunks(self, size: int = CHUNK_POINTS, *, whole: bool = False) -> Iterator[Chunk]:
        """Every point, in the file's order.

        Args:
            size: The most points in a chunk.
            whole: Decode every field. Otherwise only position, class, source and time are sure.
        """
        layers = _Layers.all() if whole else NEEDED_LAYERS
        read = 0
        with _reading(self.path), laspy.open(self.path, decompression_selection=layers) as reader:
            for chunk in reader.chunk_iterator(size):
                read += len(chunk)
                yield chunk
        # laspy only logs a short read.
        _require_whole(self.path, read, self.header.point_count)

    def metres(self, chunk: Chunk, crs: CRS) -> Positions:
        """The points' x, y and z in metres.

        Args:
            chunk: Points of this file.
            crs: The CRS to give them in. Its own unit is scaled to metres.
        """
        (x, y, z), scales, offsets = self.scaled(chunk, crs)
        return x * scales[0] + offsets[0], y * scales[1] + offsets[1], z * scales[2] + offsets[2]

    def scaled(self, chunk: Chunk, crs: CRS) -> Scaled:
        """Like `metres`, but the stored integers are not copied where they can serve.

        Args:
            chunk: Points of this file.
            crs: The CRS to give them in.
        """
        metres_per_xy = unit_in_metres(crs)
        units = np.array([metres_per_xy, metres_per_xy, self.metres_per_z])
        if same_crs(self.crs, crs):
            return Scaled((chunk.X, chunk.Y, chunk.Z), chunk.scales * units, chunk.offsets * units)
        x, y = transformer(self.crs, crs).transform(np.asarray(chunk.x), np.asarray(chunk.y))
        return Scaled((x, y, np.asarray(chunk.z)), units, np.zeros(3))


def open_file(path: Path, crs: str | None, z_unit: str | None) -> CloudFile:
    """Read a file's header, and settle its CRS and units.

    Args:
        path: A LAS or LAZ file.
        crs: Overrules the CRS that the file states.
        z_unit: Overrules the unit of its heights: `m`, `ft` or `us-ft`.
    """
    require(path.is_file(), f"{path} does not exist or is not a file. Check the path.")
    with _reading(path), laspy.open(path) as reader:
        header = reader.header
    if not header.are_points_compressed:
        point_bytes = path.stat().st_size - header.offset_to_point_data
        stored = point_bytes // header.point_format.size
        _require_whole(path, min(stored, header.point_count), header.point_count)

    full_crs = parse_crs(crs) if crs else stated_crs(header)
    if full_crs is None:
        raise InputError(
            f"{path} does not say which CRS it is in. Name it with --crs, as in --crs EPSG:32648, "
            "and add --z-unit if its heights are in another unit."
        )
    metres_per_z = LENGTH_UNITS[z_unit] if z_unit else height_unit(header, full_crs)
    return CloudFile(path, header, map_crs(full_crs), metres_per_z)


def map_crs(crs: CRS) -> CRS:
    """The CRS of x and y alone.

    Args:
        crs: A CRS that may have a height axis, or be bound to a datum shift.
    """
    if crs.is_bound and crs.source_crs:
        crs = crs.source_crs
    return horizontal(crs)


def _require_whole(path: Path, found: int, stated: int) -> None:
    require(
        found == stated,
        f"{path} is cut short: its header counts {stated:,} points and it holds "
        f"{found:,}. Copy it again.",
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (laspy.LaspyException, LazrsError, ValueError, struct.error, OSError) as error:
        raise InputError(
            f"{path} is cut short or is not a LAS or LAZ cloud ({error}). Copy or export it again."
        ) from error
