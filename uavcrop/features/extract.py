"""`features`: an image to a per-parcel table, a raster stack, or both, tile by tile."""

import datetime
import logging
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd

from uavcrop.features.extras import Extras, extra_columns, open_extras
from uavcrop.features.maps import measure_map
from uavcrop.features.options import STACK_TILE, TABLE_TILE, FeatureOptions
from uavcrop.features.plan import Plan, make_plan
from uavcrop.features.scene import plant_split
from uavcrop.features.seen import shares_within
from uavcrop.features.table import ParcelTotals, feature_table
from uavcrop.features.tiles import TileJob, measure_tile
from uavcrop.features.zones import Layout, Tile
from uavcrop.geo.grid import require_one_site
from uavcrop.io.dates import parse_date
from uavcrop.io.imagery.image import Image, ImageSource, open_image
from uavcrop.io.imagery.value_map import ValueMap, open_value_map
from uavcrop.io.options import ImageOptions, TableOptions, UnitOptions
from uavcrop.io.paths import PathLike, as_paths, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES, TileWriter, geotiff_writer
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import TABLE_SUFFIXES, write_table
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.io.tables.schema import TABLE_FORMAT
from uavcrop.runtime.errors import InputError, require
from uavcrop.runtime.memory import reusing_memory
from uavcrop.runtime.runner import LOCAL, Runner

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeatureResult:
    """What `features` wrote."""

    path: Path
    """The table, or the stack if there is no table."""
    stack: Path | None
    """The raster of every pixel's features, if one was asked for."""
    features: tuple[str, ...]
    """The names of the features in `path`."""
    date: datetime.date | None
    """The flight's date, if it is known."""
    parcels: int = 0
    """How many rows the table has."""
    parcels_without_data: int = 0
    """How many of those parcels the image does not show."""
    texture_res_m: float | None = None
    """The pixel size at which texture was measured, if any was."""
    plant_index: str | None = None
    """The index that told plants from soil, if any feature needed that."""
    plant_threshold: float | None = None
    """Its value between the two."""


def features(
    image: ImageSource | ValueMap,
    output: PathLike | None = None,
    options: FeatureOptions = FeatureOptions(),
    *,
    parcels: PathLike | None = None,
    stack: PathLike | None = None,
    date: datetime.date | str | None = None,
    extras: Extras | None = None,
    thermal_unit: str | None = UnitOptions.thermal_unit,
    encoding: str | None = TableOptions.encoding,
    layer: str | None = TableOptions.layer,
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> FeatureResult:
    """Measure vegetation indices, plant cover and texture, by parcel, by pixel, or both.

    Args:
        image: The orthomosaic: its files, or the result of `open_image`. An index map or a
            thermal mosaic may take its place.
        output: The table to write, with a row per parcel: .parquet, .gpkg or .csv.
        options: Which features are measured, and how.
        parcels: The polygons that the table describes.
        stack: The GeoTIFF to write, with a band per feature.
        date: The flight's date. By default, one in the name of the image or its folder.
        extras: Other rasters by name, such as height, whose mean, spread, median and 90th
            percentile join the table.
        thermal_unit: The unit of a thermal mosaic, or of the extra called `temperature`.
        encoding: The text encoding of the parcels' file.
        layer: Which layer of that file holds the parcels.
        overwrite: Whether to replace outputs that exist.
        runner: Who works on the tiles, and who hears of the progress.
    """
    table_path = optional_path(output)
    parcel_path = optional_path(parcels)
    stack_path = optional_path(stack)
    main_path = _checked_outputs(table_path, parcel_path, stack_path, bool(extras))
    if not isinstance(image, Image | ValueMap):
        image = open_value_map(as_paths(image), ImageOptions(), thermal_unit) or image
    frame = gpd.GeoDataFrame(geometry=[])
    if parcel_path:
        frame = read_parcels(parcel_path, encoding, layer)
    if isinstance(image, ValueMap):
        require(not stack_path, f"{image.measure} holds one value already, so it has no --stack.")
        measures = open_extras(extras or {}, None, thermal_unit, str(image.measure.grid.crs))
        inputs = [
            parcel_path,
            *image.measure.paths,
            *(extra.raster.path for extra in measures.values()),
        ]
        flight_date = parse_date(date, "--date") if date else image.flight_date()
        margin_m = options.margin_m or 0.0
        made = record("features", inputs, format=TABLE_FORMAT, date=flight_date, margin_m=margin_m)
        with staged([main_path], inputs, overwrite=overwrite) as staging:
            seen_shares, values = measure_map(image, measures, frame, options, runner)
            table = feature_table(frame, seen_shares, values, flight_date)
            write_table(table, staging[main_path], made)
        without_data = int((seen_shares == 0).sum())
        return FeatureResult(main_path, None, tuple(values), flight_date, len(frame), without_data)

    image = open_image(image)
    image.require_scale(plausible=not (options.grey_range or options.like))
    plan = make_plan(image, options)
    require(
        plan.per_pixel or not stack_path,
        "None of these features exists per pixel, so there is no stack to write.",
    )
    measures = open_extras(extras or {}, image, thermal_unit)
    flight_date = _flight_date(image, date, is_needed=bool(table_path))
    grid = plan.source.grid
    tile_px = options.tile_px or (STACK_TILE if stack_path else TABLE_TILE)
    layout = Layout.of(frame.geometry, plan.margin_m, grid, tile_px, everywhere=bool(stack_path))
    if parcel_path:
        require_one_site(any(len(tile.parcels) for tile in layout.tiles), parcel_path, image)
    job = TileJob(plan, measures, bool(stack_path), plant_split(plan), options.device)
    plant_index = job.split.levels.name if job.split else None
    plant_threshold = job.split.threshold if job.split else None

    settings = plan.settings
    is_masked = bool(job.split and job.split.is_masked)
    if is_masked:  # so that its table is not combined with those that hold the soil
        log.info("The soil in %s is masked out, so its indices are as with --plants-only.", image)
        settings = replace(settings, plants_only=True)

    extra_paths = [extra.raster.path for extra in job.extras.values()]
    inputs = [*image.paths, parcel_path, options.like, *extra_paths]
    made = record(
        "features",
        inputs,
        format=TABLE_FORMAT,
        date=flight_date,
        settings=settings,
        margin_m=plan.margin_m,
        plant_index=plant_index,
        plant_threshold=plant_threshold,
    )
    names = plan.per_pixel
    without_data = 0
    with staged([table_path, stack_path], inputs, overwrite=overwrite) as staging:
        writer = None
        if stack_path:
            writer = geotiff_writer(staging[stack_path], grid, plan.per_pixel, made)
        with writer or nullcontext() as write, reusing_memory():
            totals = _measure(job, layout.tiles, len(frame), write, runner)
        if table_path:
            without_data = 0 if is_masked else _count_without_data(totals, plan, parcel_path)
            plants_only = plan.settings.plants_only
            others = extra_columns(measures, grid, layout, totals, runner, plants_only=plants_only)
            values = pd.concat([totals.features(plan.names), *others], axis=1)
            names = tuple(values)
            seen_shares = totals.seen_shares() * shares_within(layout.zones, grid)
            table = feature_table(frame, seen_shares, values, flight_date)
            write_table(table, staging[table_path], made)
    return FeatureResult(
        path=main_path,
        stack=stack_path,
        features=names,
        date=flight_date,
        parcels=len(frame),
        parcels_without_data=without_data,
        texture_res_m=plan.settings.texture_res_m,
        plant_index=plant_index,
        plant_threshold=plant_threshold,
    )


def _checked_outputs(
    table: Path | None, parcels: Path | None, stack: Path | None, has_extras: bool
) -> Path:
    """The main output, once it is sure that what was asked for makes sense."""
    main = table or stack
    if main is None:
        raise InputError("Nothing to write. Give --parcels with -o for a table, or --stack.")
    require(
        bool(table) == bool(parcels),
        "A table needs both --parcels and -o. For a raster, use --stack.",
    )
    require(table or not has_extras, "--extra adds to the table, so it needs --parcels and -o.")
    require_suffix(table, TABLE_SUFFIXES)
    require_suffix(stack, RASTER_SUFFIXES)
    return main


def _flight_date(
    image: Image, given: datetime.date | str | None, *, is_needed: bool
) -> datetime.date | None:
    """A stack can do without one, so names that disagree do not stop it."""
    if given:
        return parse_date(given, "--date")
    if len(image.named_dates) > 1 and not is_needed:
        return None
    return image.flight_date()


def _measure(
    job: TileJob, tiles: list[Tile], parcel_count: int, write: TileWriter | None, runner: Runner
) -> ParcelTotals:
    source = job.plan.source
    if source.factor != 1:
        log.info("%s is averaged to pixels of %.4g m.", source.image, source.grid.pixel_m)
    totals = ParcelTotals(parcel_count)
    results = runner.map(partial(measure_tile, job), tiles, "Features")
    for tile, result in zip(tiles, results, strict=True):
        totals.add(tile, result)
        if write and result.pixels is not None:
            write(tile.window, result.pixels)
    return totals


def _count_without_data(totals: ParcelTotals, plan: Plan, parcel_path: Path | None) -> int:
    image = plan.source.image
    has_data = totals.has_pixels(plan.bands)
    require(has_data.any(), f"{image} has no data inside any parcel of {parcel_path}.")
    count = int((~has_data).sum())
    if count:
        log.warning("%d of %d parcels have no data in %s.", count, len(has_data), image)
    return count
