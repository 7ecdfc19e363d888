"""Whether a file exists and which version it is, on this computer or on a server.

GDAL asks the server, so that its credentials and proxy settings apply.
"""

from __future__ import annotations

import ctypes
import logging
import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import rasterio
from rasterio import _base

from uavcrop.io.paths import gdal_name, is_remote
from uavcrop.runtime.errors import InputError

# By default GDAL waits on a silent server for ever, and gives up on a busy one at once. These give
# up after half a minute, and after four more tries at growing intervals.
PATIENCE = {
    "GDAL_HTTP_CONNECTTIMEOUT": "30",
    "GDAL_HTTP_LOW_SPEED_TIME": "30",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MAX_RETRY": "4",
    "GDAL_HTTP_RETRY_DELAY": "1",
    "GDAL_HTTP_MULTIRANGE": "SERIAL",  # requests side by side are not tried again
}
ADDRESS_IN_TEXT = re.compile(r"\S*(?:vsicurl|https?://)\S*")

_last_seen: dict[str, Fingerprint] = {}


def ask_server(path: Path) -> Fingerprint:
    """The size and version of the file at an address, as they are at this moment."""
    name = gdal_name(path)
    with rasterio.Env(**network_settings()):
        # An earlier answer may be out of date.
        gdal_library().VSICurlPartialClearCache(name.encode())
        headers = _headers(name)
        handle = gdal_library().VSIFOpenL(name.encode(), b"rb")
        if not handle:
            raise unreachable(path)
        gdal_library().VSIFCloseL(handle)
    size = headers.get("content-range", "").rpartition("/")[2] or headers.get("content-length", "")
    version = headers.get("etag") or headers.get("last-modified", "")
    _last_seen[name] = Fingerprint(int(size) if size.isdigit() else None, version)
    return _last_seen[name]


def last_seen(path: Path) -> Fingerprint:
    """The server's latest answer about the file. It is asked only if it has given none."""
    return _last_seen.get(gdal_name(path)) or ask_server(path)


def network_settings() -> dict[str, str]:
    """GDAL's settings for reading from a server, but for those that the user has set."""
    return {key: value for key, value in PATIENCE.items() if key not in os.environ}


def unreachable(path: Path) -> InputError:
    """The error for a file that a server does not give."""
    return InputError(
        f"{path} does not exist, or its server does not give it. Check that the address names a "
        "file and not a folder, that its link has not expired, and your credentials."
    )


def _headers(name: str) -> dict[str, str]:
    lines = gdal_library().VSIGetFileMetadata(name.encode(), b"HEADERS", None)
    headers = {}
    for index in range(gdal_library().CSLCount(lines)):
        key, _, value = lines[index].decode("latin-1").partition("=")
        headers[key.lower()] = value.strip()
    gdal_library().CSLDestroy(lines)
    return headers


@cache
def gdal_library() -> ctypes.CDLL:
    """The GDAL that rasterio uses, for the few functions that rasterio does not wrap."""
    for logger in ("rasterio._env", "rasterio._err"):
        logging.getLogger(logger).addFilter(_hide_addresses)
    # Linux and macOS find GDAL's functions through any module that links to it. Windows does not.
    bundled = Path(rasterio.__file__).parent.with_name("rasterio.libs").glob("gdal*.dll")
    gdal = ctypes.CDLL(str(next(bundled, "gdal" if os.name == "nt" else _base.__file__)))
    gdal.VSIGetFileMetadata.restype = ctypes.POINTER(ctypes.c_char_p)
    gdal.VSIFOpenL.restype = ctypes.c_void_p
    gdal.VSIFCloseL.argtypes = [ctypes.c_void_p]
    return gdal


def _hide_addresses(record: logging.LogRecord) -> bool:
    """rasterio logs GDAL's messages, which quote an address with its signature."""
    record.msg = ADDRESS_IN_TEXT.sub("<address>", record.getMessage())
    record.args = ()
    return True


class Fingerprint(NamedTuple):
    """What changes when a file does."""

    size: int | None
    """In bytes, or None if the server does not say."""
    version: int | str
    """When the file was written, in nanoseconds, or the server's ETag or date for it."""


def exists(path: Path) -> bool:
    """Whether there is a file or folder at the path, or a server gives the file at the address."""
    if not is_remote(path):
        return path.exists()
    try:
        fingerprint(path)
    except InputError:
        return False
    return True


def fingerprint(path: Path) -> Fingerprint:
    """The file's size and time, or what its server says to tell its versions apart."""
    if is_remote(path):
        return ask_server(path)
    status = path.stat()
    return Fingerprint(status.st_size, status.st_mtime_ns)
