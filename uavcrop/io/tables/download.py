"""A copy of a table that is on a server. GDAL fetches it, so that its credentials apply."""

import os
from pathlib import Path

import rasterio

from uavcrop.io.paths import as_path, gdal_name
from uavcrop.io.remote import exists, fingerprint, gdal_library, network_settings, unreachable
from uavcrop.io.tables.archives import COMPANION_SUFFIXES, MAX_UNPACKED_BYTES
from uavcrop.runtime.errors import LimitError

WITH_SIDECAR = (".csv", ".shp", ".geojson")
"""The formats whose record we keep in a file beside them."""


def download(path: Path, folder: Path) -> Path:
    """Copy a table and the files that belong with it, and return the copy.

    Args:
        path: The table's address.
        folder: An empty folder to copy into.
    """
    suffix = path.suffix.lower()
    copy = folder / f"table{suffix}"
    _fetch(path, copy)
    if "?" in gdal_name(path):  # a signed address is good for one file only
        return copy

    endings: list[str] = []
    if suffix == ".shp":
        endings += COMPANION_SUFFIXES
    if suffix in WITH_SIDECAR:
        endings.append(f"{suffix}.json")
    stem = str(path).removesuffix(path.suffix)
    for ending in endings:
        companion = as_path(stem + ending)
        if exists(companion) and fingerprint(companion).size != 0:
            _fetch(companion, folder / f"table{ending}")
    return copy


def _fetch(path: Path, copy: Path) -> None:
    size = fingerprint(path).size or 0
    if size > MAX_UNPACKED_BYTES:
        raise LimitError(
            f"{path} has {size / 1e9:.1f} GB; the limit for a table on a server is "
            f"{MAX_UNPACKED_BYTES / 1e9:.0f} GB. Download it, and name the copy."
        )
    with rasterio.Env(**network_settings()):
        status = gdal_library().CPLCopyFile(os.fsencode(copy), gdal_name(path).encode())
    # GDAL reports success when a server refuses the file, or breaks off in the middle.
    if status != 0 or copy.stat().st_size < max(size, 1):
        raise unreachable(path)
