"""`vlm-segment`: an image and a prompt to a mask on the image's grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np

from uavcrop.farmland.vlm.checkpoint import checkpoint_file, load_checkpoint, read_description
from uavcrop.farmland.vlm.colours import picture_for
from uavcrop.farmland.vlm.edges import EdgeFitter
from uavcrop.farmland.vlm.kinds import Kinds
from uavcrop.farmland.vlm.options import ModelConfig, VlmOptions
from uavcrop.farmland.vlm.predict import predict
from uavcrop.farmland.vlm.prompts import understood
from uavcrop.farmland.writing import EvidenceFile, MaskResult, MaskTile, write_mask
from uavcrop.geo.grid import Grid
from uavcrop.geo.outlines import outline
from uavcrop.geo.polygons import true_areas
from uavcrop.io.imagery.image import Image, ImageSource, open_image
from uavcrop.io.imagery.picture import Picture
from uavcrop.io.paths import PathLike, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES, geotiff_writer
from uavcrop.io.rasters.raster import Raster
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import VECTOR_SUFFIXES, write_table
from uavcrop.learning.views import working_factor
from uavcrop.runtime.devices import out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import require
from uavcrop.runtime.options import Device
from uavcrop.runtime.progress import Progress, silent, tracked
from uavcrop.runtime.weights import model_folder

WRITE_TILE_PX = 1024  # bounds memory, and changes no result


@dataclass(frozen=True)
class VlmResult(MaskResult):
    """What `vlm_segment` wrote."""

    confidence: float | None
    """UGAA's trust in the text, from 0 to 1. It is not the probability that the mask is right."""
    resolution_m: float | None
    """The pixel size that the network saw, in metres. None for a picture of unknown scale."""
    prompt: str
    """All that the language model read."""
    understood_as: str
    """What it took that to ask for, such as `vineyard` or `farmland without grass`."""


class _WorkingGrid(NamedTuple):
    grid: Grid
    resolution_m: float | None
    factor: float


def vlm_segment(
    image: ImageSource,
    output: PathLike,
    *,
    prompt: str | None = VlmOptions.prompt,
    checkpoint: PathLike | None = VlmOptions.checkpoint,
    probabilities: PathLike | None = None,
    polygons: PathLike | None = None,
    pixel_m: float | None = VlmOptions.pixel_m,
    device: Device = VlmOptions.device,
    overwrite: bool = False,
    progress: Progress = silent,
) -> VlmResult:
    """Write 1 for what the prompt asks for, 0 for the rest and 255 for no data.

    Args:
        image: An orthomosaic, or a plain picture.
        output: The GeoTIFF to write, on the image's grid.
        prompt: An instruction, such as "Segment the vineyards.", or a description of the image.
        checkpoint: A folder that `vlm_train` wrote. None is the shipped model.
        probabilities: A GeoTIFF to write, of each pixel's probability of being in the mask.
        polygons: A vector file to write, of the mask's outlines.
        pixel_m: The pixel size of a picture that has no georeference, in metres.
        device: `auto`, `cpu`, `cuda` or `mps`.
        overwrite: Whether to replace outputs that exist.
        progress: Who hears of the progress.
    """
    options = VlmOptions(prompt, optional_path(checkpoint), pixel_m, device)
    image = open_image(image, georeferenced=False)
    output = Path(output)
    probabilities_path = optional_path(probabilities)
    polygons_path = optional_path(polygons)
    require_suffix(output, RASTER_SUFFIXES)
    require_suffix(probabilities_path, RASTER_SUFFIXES)
    require_suffix(polygons_path, VECTOR_SUFFIXES)
    require(
        image.grid.crs or not polygons_path,
        f"Polygons need a georeference, and {image} has none. Leave out --polygons.",
    )
    config, _ = read_description(options.checkpoint)
    working = _working_grid(image, config, options.pixel_m)
    torch_device = pick_device(options.device)

    inputs = [*image.paths, checkpoint_file(options.checkpoint)]
    outputs = [output, probabilities_path, polygons_path]
    with staged(outputs, inputs, overwrite=overwrite) as staging:
        picture = picture_for(image, config)
        with out_of_memory_as_error(torch_device):
            model = load_checkpoint(options.checkpoint, torch_device)
            asked = understood(model, options.prompt)
            found = predict(model, picture, working.grid, [asked.text], progress)

        resolution_m = working.resolution_m
        provenance = record("vlm-segment", inputs, prompt=asked.text, resolution_m=resolution_m)
        source = _as_raster(found.values[0], working.grid, staging.scratch / "probability.tif")
        evidence = None
        if probabilities_path:
            evidence = EvidenceFile(staging[probabilities_path], "probability", "float32")
        edges = EdgeFitter(working.factor if config.refine_edges else 1)
        tiles = _mask_tiles(picture, source, edges, progress)
        pixels = write_mask(staging[output], image.grid, tiles, provenance, evidence)
        require(pixels.with_data, f"{image} holds no data.")
        if polygons_path:
            outlines = _outlines(found.values[0], picture, working.grid)
            write_table(outlines, staging[polygons_path], provenance)

    share = pixels.farmland / pixels.with_data
    wanted = Kinds(config.kinds).in_words(asked.wanted)
    return VlmResult(output, share, found.confidence, resolution_m, asked.text, wanted)


def check_model(image: Image, options: VlmOptions) -> None:
    """Refuse a missing model or device, a prompt that cannot be followed, or too large an image.

    Args:
        image: The image that the model is to see.
        options: The checkpoint, the prompt and the device.
    """
    config, _ = read_description(options.checkpoint)
    _working_grid(image, config, options.pixel_m)
    device = pick_device(options.device)
    model_folder(config.dense_model)
    if config.language:
        model_folder(config.language_model)
    if options.prompt:
        understood(load_checkpoint(options.checkpoint, device), options.prompt)


def _working_grid(image: Image, config: ModelConfig, pixel_m: float | None) -> _WorkingGrid:
    """The image's ground, at a resolution that the model was trained on."""
    if image.grid.crs:
        pixel_m = image.grid.pixel_m
    factor = working_factor(config.resolution_m, pixel_m, config.enlargement)
    if image.grid.crs and pixel_m:
        grid = image.grid.in_metres(pixel_m * factor)
    else:
        grid = image.grid.coarser(factor)
    grid.check_size(f"{image}, at the model's resolution,", "working pixels")
    return _WorkingGrid(grid, pixel_m * factor if pixel_m else None, factor)


def _as_raster(probability: np.ndarray, grid: Grid, path: Path) -> Raster:
    """The probabilities as a scratch file, which can be read onto the image's own grid."""
    # A rim of one pixel lets the interpolation reach the image's edge.
    rimmed = grid.part(grid.window.padded(1))
    with geotiff_writer(path, rimmed, ["probability"], {}) as write:
        write(rimmed.window, np.pad(probability, 1, mode="edge"))
    return replace(Raster.open(path, georeferenced=False), grid=rimmed)


def _mask_tiles(
    picture: Picture, source: Raster, edges: EdgeFitter, progress: Progress
) -> Iterator[MaskTile]:
    grid = picture.image.grid
    for window in tracked(grid.window.tiles(WRITE_TILE_PX), "Writing", progress):
        with_halo = window.padded(edges.halo_px).intersection(grid.window)
        part = grid.part(with_halo)
        rgb, has_data = picture.read(part)
        fitted = edges.fit(source.read(part)[0], rgb, has_data)
        core = window.within(with_halo).slices
        has_data = has_data[core]
        probability = np.where(has_data, fitted[core], np.nan)
        yield MaskTile(window, probability > 0.5, has_data, probability)


def _outlines(probability: np.ndarray, picture: Picture, grid: Grid) -> gpd.GeoDataFrame:
    """The farmland as polygons in the image's CRS, traced on the working grid."""
    is_farmland = probability > 0.5
    for window in grid.window.tiles(WRITE_TILE_PX):
        _, has_data = picture.read(grid.part(window))
        is_farmland[window.slices] &= has_data
    patches = outline(is_farmland.astype(np.uint8), grid)
    patches = patches.drop(columns="label").to_crs(picture.image.grid.crs)
    patches["parcel_id"] = np.arange(1, len(patches) + 1)
    patches["area_m2"] = true_areas(patches.geometry)
    return patches
