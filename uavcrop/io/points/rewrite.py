"""A changed copy of a cloud, which opens with no options whatever the original needed."""

import copy
import math
from collections.abc import Callable, Iterable
from pathlib import Path

import laspy
import numpy as np
from laspy.header import Version
from laspy.point.dims import preferred_file_version_for_point_format
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from lazrs import LazrsError
from pyproj import CRS
from pyproj.crs import CompoundCRS
from pyproj.enums import WktVersion

from uavcrop.geo.crs import LENGTH_UNITS, same_crs
from uavcrop.io.points import header as las
from uavcrop.io.points.cloud import Cloud
from uavcrop.io.points.file import Chunk, CloudFile, map_crs
from uavcrop.runtime.errors import require

WAVEFORM_RECORD = ("LASF_Spec", 65535)
FIRST_WKT_VERSION = Version(1, 4)
UNIT_TOLERANCE = 1e-7
"""The foot and the US survey foot differ by two parts in a million."""


def rewrite_cloud(cloud: Cloud, path: Path, change: Callable[[CloudFile, Chunk], None]) -> None:
    """Copy every point, in order and with all its fields, to one file.

    Args:
        cloud: The points.
        path: The LAS or LAZ file to write.
        change: Alters each chunk of a file in place, before it is written.
    """
    _require_alike(cloud.files)
    header = _header_of_copy(cloud.files[0])
    try:
        # laspy holds text that is not ASCII as bytes. This lets it write them back as they are.
        with laspy.open(path, "w", header=header, encoding_errors="ignore") as writer:
            for file in cloud.files:
                for chunk in file.chunks(whole=True):
                    change(file, chunk)
                    writer.write_points(chunk)
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except LazrsError as error:  # how lazrs reports a failed write
        raise OSError(str(error)) from error


def _require_alike(files: tuple[CloudFile, ...]) -> None:
    first = files[0]
    for file in files[1:]:
        require(
            same_crs(file.crs, first.crs)
            and _same_unit(file.metres_per_z, first.metres_per_z)
            and file.header.point_format == first.header.point_format,
            f"{file.path} and {first.path} differ in CRS, unit or point format, so they cannot "
            "go into one cloud. Process them one at a time.",
        )


def _header_of_copy(file: CloudFile) -> laspy.LasHeader:
    header = copy.deepcopy(file.header)
    # laspy reads LAS 1.0, and formats that are newer than their file, but writes neither.
    oldest = Version.from_str(preferred_file_version_for_point_format(header.point_format.id))
    header.version = max(header.version, oldest)
    header.vlrs = VLRList(_still_true(header.vlrs))
    header.evlrs = VLRList(map(_with_ascii_description, _still_true(header.evlrs or [])))
    if not _states_crs_and_unit(header, file):
        for records in (header.vlrs, header.evlrs):
            records[:] = [record for record in records if record.user_id != las.PROJECTION_USER]
        _state_crs_and_unit(header, file)
    return header


def _still_true(records: Iterable[laspy.VLR]) -> list[laspy.VLR]:
    """A COPC index and waveforms are found by their place in the file, which a copy changes."""
    return [
        record
        for record in records
        if record.user_id != "copc"
        and (record.user_id, record.record_id) != WAVEFORM_RECORD
        and record.user_id.isascii()  # laspy writes no other
    ]


def _with_ascii_description(record: laspy.VLR) -> laspy.VLR:
    """laspy refuses any other description of an extended record."""
    if record.description.isascii():
        return record
    return laspy.VLR(record.user_id, record.record_id, "", record.record_data_bytes())


def _states_crs_and_unit(header: laspy.LasHeader, file: CloudFile) -> bool:
    stated = las.stated_crs(header)
    if stated is None or not same_crs(map_crs(stated), file.crs):
        return False
    return _same_unit(las.height_unit(header, stated), file.metres_per_z)


def _state_crs_and_unit(header: laspy.LasHeader, file: CloudFile) -> None:
    """Use GeoTIFF keys where older programs expect them and codes suffice, and otherwise WKT."""
    takes_wkt = header.version >= FIRST_WKT_VERSION
    keys = None if takes_wkt else _keys_for(file)
    if keys is not None:
        directory = las.key_directory(keys).tobytes()
        header.vlrs.append(laspy.VLR(las.PROJECTION_USER, las.KEY_RECORD, "", directory))
        return
    crs = file.crs
    if not _same_unit(las.height_unit(header, crs), file.metres_per_z):
        crs = CompoundCRS(crs.name, [crs, _heights_in(file.metres_per_z)])
    state_as_wkt(header, crs)


def state_as_wkt(header: laspy.LasHeader, crs: CRS) -> None:
    """Put a `crs` in a `header`. LAS 1.4 asks for the first version of WKT, where laspy's is 2."""
    header.vlrs.append(WktCoordinateSystemVlr(crs.to_wkt(WktVersion.WKT1_GDAL)))
    header.global_encoding.wkt = header.version >= FIRST_WKT_VERSION


def _keys_for(file: CloudFile) -> np.ndarray | None:
    crs_code = file.crs.to_epsg()
    unit_codes = [
        code
        for code, name in las.UNIT_CODES.items()
        if _same_unit(LENGTH_UNITS[name], file.metres_per_z)
    ]
    if not crs_code or not unit_codes:
        return None
    if file.crs.is_geographic:
        values = {las.MODEL_KEY: las.GEOGRAPHIC_MODEL, las.GEOGRAPHIC_KEY: crs_code}
    else:
        values = {las.MODEL_KEY: las.PROJECTED_MODEL, las.PROJECTED_KEY: crs_code}
    values[las.VERTICAL_UNIT_KEY] = unit_codes[0]
    return np.array([(key, 0, 1, value) for key, value in values.items()], las.KEY)


def _heights_in(metres_per_unit: float) -> CRS:
    unit = f'UNIT["unit of height",{metres_per_unit!r}]'
    return CRS.from_wkt(f'VERT_CS["height",VERT_DATUM["unknown",2005],{unit},AXIS["Up",UP]]')


def _same_unit(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=UNIT_TOLERANCE)
