"""Write tiled, compressed GeoTIFFs."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import tifffile
from rasterio.errors import NotGeoreferencedWarning

from uavcrop.geo.grid import Grid, Window
from uavcrop.io.rasters.datasets import bound_block_cache

RASTER_SUFFIXES = (".tif", ".tiff")
RECORD_TAG = "UAVCROP"
MASK_NODATA = 255
LARGE_VALUES = 2**24  # from here ZSTD's speed counts for more than Deflate's wider support

TileWriter = Callable[[Window, np.ndarray], None]


@contextmanager
def geotiff_writer(
    path: Path,
    grid: Grid,
    names: Sequence[str],
    record: Mapping[str, Any],
    dtype: str = "float32",
    *,
    unit: str | None = None,
    scale: float = 1.0,
) -> Iterator[TileWriter]:
    """Yield a function that writes one window. No data is NaN, or the type's largest value.

    Args:
        path: The file to write.
        grid: Where its pixels lie.
        names: A description for each band.
        record: How it was made, stored in the file as JSON.
        dtype: The type in which values are stored.
        unit: The unit of every band, such as `m`.
        scale: What one stored unit stands for.
    """
    bound_block_cache()
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
    with rasterio.open(path, "w", **_profile(grid, len(names), dtype)) as target:
        target.descriptions = tuple(names)
        target.units = (unit,) * len(names)
        target.scales = (scale,) * len(names)
        target.update_tags(**{RECORD_TAG: json.dumps(record)})

        def write(window: Window, values: np.ndarray) -> None:
            bands = values.reshape(-1, *values.shape[-2:])
            target.write(bands.astype(dtype, copy=False), window=window.ranges)

        yield write
    check_whole(path)


def check_whole(path: Path) -> None:
    """Raise OSError unless the GeoTIFF at `path` holds every block that it lists.

    GDAL only logs a write that fails while it closes a file, as on a full disk.
    """
    try:
        with tifffile.TiffFile(path) as tiff:
            offsets = np.array(tiff.pages.first.dataoffsets)
            sizes = np.array(tiff.pages.first.databytecounts)
        is_whole = sizes.size and sizes.all() and (offsets + sizes).max() <= path.stat().st_size
    except (ValueError, IndexError):
        is_whole = False
    if not is_whole:
        raise OSError(f"{path.name} was not written to its end")


def _profile(grid: Grid, count: int, dtype: str) -> dict[str, Any]:
    compression = {"compress": "deflate", "zlevel": 1}
    if grid.height * grid.width * count > LARGE_VALUES and dtype != "uint8":
        compression = {"compress": "zstd", "zstd_level": 1}
    return {
        "driver": "GTiff",
        "height": grid.height,
        "width": grid.width,
        "count": count,
        "dtype": dtype,
        "crs": grid.crs.to_wkt() if grid.crs else None,
        "transform": None if grid.transform.is_identity else grid.transform,
        "nodata": np.nan if dtype.startswith("float") else np.iinfo(dtype).max,
        "tiled": True,
        "interleave": "band",
        "photometric": "minisblack",
        "bigtiff": "if_safer",
        "num_threads": "all_cpus",
        **compression,
    }
