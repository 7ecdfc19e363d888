"""`register`: align an image, a thermal image or heights to a reference raster."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil

from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import Image, ImageSource, open_image
from uavcrop.io.imagery.naming import stated_names, with_coverage
from uavcrop.io.paths import PathLike, as_paths, is_remote
from uavcrop.io.provenance import record
from uavcrop.io.rasters.datasets import absolute_name, close_datasets
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES, RECORD_TAG, check_whole, geotiff_writer
from uavcrop.io.rasters.measures import Measure, open_measure
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.staging import require_suffix, staged
from uavcrop.register.matching import Layer, Shift, measure_shift, shifted
from uavcrop.vocabulary.bands import REFLECTIVE, parse_bands

log = logging.getLogger(__name__)

TILE = 1024


@dataclass(frozen=True)
class Registration:
    """What `register` reports. The shift is what was added to the moving data's coordinates."""

    path: Path
    """The aligned copy."""
    east_m: float
    """Metres east."""
    north_m: float
    """Metres north."""
    residual_m: float
    """The root mean square of what the matches still differ by."""
    matches: int
    """How many patches of a raster, or points of a cloud, agree on the shift."""
    up_m: float | None = None
    """Metres up, for a cloud."""
    rotation_degrees: float | None = None
    """How far a cloud was turned."""


def register_image(
    moving: ImageSource | Measure,
    reference: ImageSource | Measure,
    output: PathLike,
    *,
    overwrite: bool = False,
) -> Registration:
    """Write the moving raster with a corrected georeference and its pixels unchanged.

    Args:
        moving: An orthomosaic, or a single band such as a thermal image, a DSM or canopy heights.
        reference: The raster that it should lie on, of either kind.
        output: The GeoTIFF to write.
        overwrite: Whether an existing output may be replaced.
    """
    output = Path(output)
    require_suffix(output, RASTER_SUFFIXES)
    layer = open_layer(moving)
    fixed = open_layer(reference)
    inputs = layer.paths + fixed.paths
    with staged([output], inputs, overwrite=overwrite) as staging:
        shift = measure_shift(layer, fixed)
        made = record("register", inputs, shift=shift)
        if isinstance(layer, Measure):
            _copy(layer.raster, shifted(layer, shift, fixed).grid, staging[output], made)
        else:
            _write_image(shifted(layer, shift, fixed), staging[output], made)
    log.info(
        "Moved %+.3f m east, %+.3f m north. Residual %.3f m over %d matches.",
        shift.east_m,
        shift.north_m,
        shift.residual_m,
        shift.matches,
    )
    return Registration(output, **vars(shift))


def open_layer(source: ImageSource | Measure, **reading: Any) -> Layer:
    """An image, or else the one band of a file that holds no colour, such as heights.

    Args:
        source: A file, files or an export folder, or a raster that is already open.
        reading: The keywords of `open_image`. Of these only `crs` applies to such a band.
    """
    if isinstance(source, Image | Measure):
        return source
    paths = as_paths(source)
    crs = reading.get("crs")
    if len(paths) == 1 and _is_measure(paths[0], crs, reading.get("bands")):
        return open_measure(paths[0], crs).with_gaps("zero is data")
    image = open_image(paths, **reading)
    log.info("%s: %s", image, image.mapping)
    return image


def move_in_place(layer: Measure, shift: Shift, reference: Layer) -> None:
    """Correct the georeference of a GeoTIFF that we have just written, and add that to its record.

    Args:
        layer: The file, which is changed.
        shift: How far to move it, in metres.
        reference: What the shift was measured against.
    """
    with layer.raster.dataset() as source:
        made = json.loads(source.tags()[RECORD_TAG])
    close_datasets()
    grid = shifted(layer, shift, reference).grid
    _set_georeference(layer.raster.path, grid, {**made, "shift": asdict(shift)})


def _set_georeference(path: Path, grid: Grid, made: dict[str, Any]) -> None:
    with rasterio.open(path, "r+") as target:
        target.transform = grid.transform
        target.crs = grid.crs.to_wkt() if grid.crs else None
        target.update_tags(**{RECORD_TAG: json.dumps(made)})
    check_whole(path)


def _is_measure(path: Path, crs: str | None, bands: str | Sequence[str] | None) -> bool:
    if path.is_dir():
        return False
    raster = with_coverage(Raster.open(path, crs))
    if len(raster.indexes) > 1:
        return False
    given = parse_bands(bands) if bands else ()
    (name,) = given if len(given) == 1 else stated_names(raster)
    return name not in REFLECTIVE


def _write_image(image: Image, path: Path, made: dict[str, Any]) -> None:
    if len(image.paths) == 1:
        _copy(image.bands[image.names[-1]].raster, image.grid, path, made)
        return
    with geotiff_writer(path, image.grid, image.names, made) as write:
        for window in image.grid.window.tiles(TILE):
            write(window, image.read(image.grid.part(window), image.names))


def _copy(raster: Raster, grid: Grid, path: Path, made: dict[str, Any]) -> None:
    """Copy every band of the raster's file, and place the copy on `grid`."""
    # Reading it through first means that a short input is not blamed on the output.
    for window in raster.grid.window.tiles(TILE):
        raster.read_window(window)
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    layout["num_threads"] = "all_cpus"
    if is_remote(raster.path):
        with raster.dataset() as source:  # which keeps the address out of any error
            rasterio.shutil.copy(source, path, driver="GTiff", **layout)
    else:
        rasterio.shutil.copy(absolute_name(raster.path), path, driver="GTiff", **layout)
    _set_georeference(path, grid, made)
