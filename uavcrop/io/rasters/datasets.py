"""Open raster files, shared by the threads of one process.

Neighbouring tiles read the same compressed blocks. GDAL caches blocks per open dataset, so one
handle per file lets each block be decoded once.
"""

import os
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from uavcrop.geo.grid import Window
from uavcrop.io.paths import gdal_name, is_remote
from uavcrop.io.remote import last_seen, network_settings
from uavcrop.runtime.errors import InputError, require
from uavcrop.runtime.open_files import kept_open, release

BLOCK_CACHE_BYTES = 384 * 2**20  # GDAL's own default grows with the computer's memory

# Without these, GDAL fills the missing part of a short JPEG or PNG and only warns.
STRICT_DECODING = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}


@contextmanager
def dataset(path: Path, vrt: str | None = None) -> Iterator[DatasetReader]:
    """The open file, for this thread alone until the block ends.

    Args:
        path: The file, on this computer or on a server.
        vrt: The text of a VRT to open in its place, which joins it to other files.
    """
    settings: dict[str, Any] = dict(STRICT_DECODING)
    remote = is_remote(path)
    if remote:
        settings |= network_settings()
    version = last_seen(path) if remote else _local_version(path)
    name = vrt or absolute_name(path)
    key = (name, version)  # so that a file which has changed is opened afresh
    try:
        with rasterio.Env(**settings), kept_open(path, key, partial(_open, name, remote)) as source:
            yield source
    except (RasterioError, CPLE_BaseError) as error:
        if remote:  # GDAL's own message quotes the whole address
            raise InputError(
                f"{path} cannot be read as a raster. Check that the file is whole, that its link "
                "has not expired, and that its server can send parts of a file. Or download it."
            ) from None
        raise InputError(
            f"{path} cannot be read as a raster: {error.__cause__ or error}. "
            "If it was cut short, copy or export it again."
        ) from error


def absolute_name(path: Path) -> str:
    """GDAL's name for the file, good from any working folder. It may hold a secret."""
    return gdal_name(path if is_remote(path) else path.absolute())


def read_stored(source: DatasetReader, indexes: tuple[int, ...], window: Window) -> np.ndarray:
    """A window of these bands, numbered from 1, as (bands, rows, cols) in the file's own type."""
    return np.asarray(source.read(indexes, window=window.ranges))


def close_datasets() -> None:
    """Close every file that is not being read at this moment."""
    release()


def bound_block_cache() -> None:
    """Limit the memory of GDAL's decoded blocks, unless the user has set a limit."""
    if "GDAL_CACHEMAX" not in os.environ:
        set_gdal_config("GDAL_CACHEMAX", BLOCK_CACHE_BYTES)


def _local_version(path: Path) -> Hashable:
    require(path.is_file(), f"{path} does not exist or is not a file. Check the path.")
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _open(name: str, is_on_server: bool) -> DatasetReader:
    bound_block_cache()
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)  # callers say it better
    # With threads, GDAL fetches blocks ahead by requests that it never tries again.
    with rasterio.Env(GDAL_NUM_THREADS="1" if is_on_server else "ALL_CPUS"):
        return rasterio.open(name)
