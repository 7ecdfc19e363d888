"""`export`: a map in the format that its reader needs."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import NOTED_SHARE
from uavcrop.drawing.colours import warn_of_unused
from uavcrop.drawing.options import StyleOptions, Units
from uavcrop.geo.crs import parse_crs, same_crs
from uavcrop.geo.polygons import M2_PER_HECTARE, metric_crs_of
from uavcrop.io.imagery.image import Image
from uavcrop.io.options import TableOptions
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.provenance import record
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import VECTOR_SUFFIXES, write_table
from uavcrop.io.tables.formats import PARQUET_SUFFIXES
from uavcrop.io.tables.layers import RECORD_KEY, listed
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.io.tables.shapefile import fit_shapefile
from uavcrop.io.tables.sheets import require_column, write_csv
from uavcrop.products.coloured_map import ColouredMap
from uavcrop.products.formats.fiboa import write_fiboa
from uavcrop.products.formats.geotiff import write_geotiff
from uavcrop.products.formats.kmz import write_kmz
from uavcrop.products.formats.qgis import qgis_style
from uavcrop.products.formats.workbook import write_workbook
from uavcrop.products.options import ExportOptions
from uavcrop.products.picture import write_picture
from uavcrop.runtime.errors import InputError, require
from uavcrop.runtime.limits import check_limit
from uavcrop.vocabulary.features import short_name, unit_of

log = logging.getLogger(__name__)

EXPORT_SUFFIXES = (*VECTOR_SUFFIXES, *RASTER_SUFFIXES, ".png", ".kmz", ".xlsx")
IN_DEGREES = {".geojson": "GeoJSON", ".kmz": "KMZ"}
"""The formats that hold only longitude and latitude."""
INHERITED = ("settings", "format", "margin_m", "legend", "no_crop", "date")
"""An exported table must still say how it was measured, and a map which season and day it shows."""


@dataclass(frozen=True)
class ExportResult:
    """What `export` wrote."""

    path: Path
    """The map."""
    parcels: int
    """How many parcels it holds."""
    area_table: Path | None
    """The table of areas. None if the parcels have no `crop`."""
    areas: list[dict[str, object]]
    """The rows of that table."""


def export_files(output: Path) -> tuple[Path, Path, Path]:
    """A crop map's `output` file, its table of areas, and its QGIS style."""
    return output, output.with_name(f"{output.name}.areas.csv"), output.with_suffix(".qml")


def export(
    parcels: PathLike,
    output: PathLike,
    *,
    crs: str | None = ExportOptions.crs,
    fiboa: bool = ExportOptions.fiboa,
    res_m: float | None = ExportOptions.res_m,
    title: str | None = ExportOptions.title,
    no_crop: Sequence[str] = ExportOptions.no_crop,
    by: str | None = ExportOptions.by,
    units: Units | None = StyleOptions.units,
    colours: Mapping[str, str] | None = None,
    image: Image | None = None,
    encoding: str | None = TableOptions.encoding,
    layer: str | None = TableOptions.layer,
    overwrite: bool = False,
) -> ExportResult:
    """Write parcels for others. Those with a `crop` also get a table of areas.

    Args:
        parcels: A crop map, or any file of polygons.
        output: The file to write. Its ending picks the format.
        crs: The coordinate system to write in, if not that of `parcels`.
        fiboa: Whether GeoParquet follows the fiboa standard.
        res_m: The pixel size of a GeoTIFF, in metres. By default it suits the parcels.
        title: The title of a PNG or a KMZ.
        no_crop: Further classes that are not sown area.
        by: The column to colour the parcels by, if not `crop`.
        units: The unit of the areas in a legend.
        colours: Colours of your own, by class.
        image: The imagery to show around the parcels in a PNG, from `open_image`.
        encoding: The text encoding of `parcels`, if it is not UTF-8.
        layer: The layer of `parcels` to read, if it has several.
        overwrite: Whether existing files may be replaced.
    """
    options = ExportOptions(crs, fiboa, res_m, title, no_crop, by)  # type: ignore[arg-type]
    style = StyleOptions(units, colours or ())  # type: ignore[arg-type]
    source = as_path(parcels)
    output, areas_file, style_file = export_files(Path(output))
    _check_options(output, options, image)
    table = read_parcels(source, encoding, layer)
    made = _record(source, table.attrs[RECORD_KEY])
    made["no_crop"] = [*made.get("no_crop", ()), *options.no_crop]
    made |= style.to_record(table.attrs[RECORD_KEY])
    column = require_column(table.drop(columns="geometry"), by, source, "--by") if by else "crop"
    if column == "crop":
        coloured = ColouredMap.of(table, made)
    else:
        coloured = ColouredMap.by(column, table, StyleOptions.from_record(made))
    warn_of_unused(style.chosen, coloured.colours)
    _check_parcels(coloured, source, output, options)

    areas = coloured.areas if column == "crop" else None
    outputs = [output] if areas is None else [output, areas_file]
    inputs = [source, *image.paths] if image else [source]
    with staged(outputs, inputs, overwrite=overwrite) as staging:
        _write(coloured, staging[output], made, options, image)
        if coloured.classes is not None and _needs_style(output, style_file, overwrite):
            # It is not claimed as an output, since exports to other formats share it.
            styled = qgis_style(coloured, _stored_name(coloured, output))
            staging[output].with_name(style_file.name).write_bytes(styled)
        if areas is None:
            return ExportResult(output, len(table), None, [])
        write_csv(areas, staging[areas_file])
    _explain_areas(table, areas)
    return ExportResult(output, len(table), areas_file, areas.to_dict("records"))


def _check_options(output: Path, options: ExportOptions, image: Image | None) -> None:
    """Refuse an option that the format would ignore."""
    require_suffix(output, PARQUET_SUFFIXES if options.fiboa else EXPORT_SUFFIXES)
    suffix = output.suffix.lower()
    if options.crs and suffix in IN_DEGREES:
        name = IN_DEGREES[suffix]
        raise InputError(f"{name} is always in longitude and latitude. Leave out --crs.")
    uses = [
        ("--crs", options.crs, (*VECTOR_SUFFIXES, *RASTER_SUFFIXES)),
        ("--res", options.res_m, RASTER_SUFFIXES),
        ("--title", options.title, (".png", ".kmz")),
        ("--image", image, (".png",)),
        ("--by", options.by, (*VECTOR_SUFFIXES, *RASTER_SUFFIXES, ".png", ".kmz")),
    ]
    for flag, value, suffixes in uses:
        require(
            value is None or suffix in suffixes,
            f"{flag} has no effect on {output}. Leave it out, or write {' or '.join(suffixes)}.",
        )


def _check_parcels(
    coloured: ColouredMap, source: Path, output: Path, options: ExportOptions
) -> None:
    """Refuse parcels that the format cannot hold."""
    suffix = output.suffix.lower()
    parcels = coloured.parcels
    is_local = parcels.crs.is_engineering
    require(
        not is_local or not (suffix in IN_DEGREES or options.fiboa),
        f"{source} is on a local grid with no place on Earth, and {output} needs one. "
        "Write .gpkg, .shp, .tif, .png or .xlsx, or georeference the parcels.",
    )
    if options.crs:
        target = parse_crs(options.crs)
        require(
            same_crs(parcels.crs, target) or not (is_local or target.is_engineering),
            f"{source} cannot be converted to {target.name}: a local grid has no place on Earth. "
            "Leave out --crs.",
        )
    collapsed = parcels["parcel_id"][parcels.is_empty].tolist()
    require(
        not (collapsed and options.fiboa),
        f"{source}: parcel {listed(collapsed)} has no area, and fiboa allows no such field. "
        "Draw it again, or remove it.",
    )
    require(
        coloured.classes is not None or suffix not in RASTER_SUFFIXES,
        f"{source} has no `crop` column, so a GeoTIFF would have no classes. "
        "Export a map from `classify` or `run`, or name another column with --by.",
    )
    if suffix in (*RASTER_SUFFIXES, ".png"):
        remedy = "Merge some classes, or write a .gpkg."
        check_limit("classes", len(coloured.shown), str(source), remedy)


def _needs_style(output: Path, style_file: Path, overwrite: bool) -> bool:
    """The other formats carry their own colours."""
    if output.suffix.lower() not in VECTOR_SUFFIXES:
        return False
    # All formats of one map share the style, and the user may have edited it.
    if style_file.exists() and not overwrite:
        log.info("%s exists and is kept.", style_file)
        return False
    return True


def _stored_name(coloured: ColouredMap, output: Path) -> str:
    """What the colouring column is called in the file. A shapefile shortens long names."""
    if output.suffix.lower() != ".shp":
        return coloured.column
    _, full_names = fit_shapefile(coloured.parcels)
    shortened = (short for short, full in full_names.items() if full == coloured.column)
    return next(shortened, coloured.column)


def _write(
    coloured: ColouredMap,
    path: Path,
    made: dict[str, Any],
    options: ExportOptions,
    image: Image | None,
) -> None:
    suffix = path.suffix.lower()
    title = _usual_title(coloured, made) if options.title is None else options.title
    if options.crs:
        coloured = replace(coloured, parcels=_converted(coloured.parcels, options.crs))
    elif suffix in RASTER_SUFFIXES:
        in_metres = coloured.parcels.to_crs(metric_crs_of(coloured.parcels.geometry))
        coloured = replace(coloured, parcels=in_metres)

    if suffix in RASTER_SUFFIXES:
        write_geotiff(coloured, path, made, options.res_m)
    elif suffix == ".png":
        write_picture(coloured, path, made, title, image)
    elif suffix == ".kmz":
        write_kmz(coloured, path, made, title)
    elif suffix == ".xlsx":
        write_workbook(coloured, path, made)
    elif options.fiboa:
        write_fiboa(coloured.parcels, path, made)
    else:
        write_table(coloured.parcels, path, made)


def _converted(parcels: gpd.GeoDataFrame, crs: str) -> gpd.GeoDataFrame:
    converted = parcels.to_crs(parse_crs(crs))
    require(
        np.isfinite(converted.total_bounds).all(),
        f"The parcels lie outside the part of the Earth that {crs} covers. Give another --crs.",
    )
    return converted


def _usual_title(coloured: ColouredMap, made: dict[str, Any]) -> str:
    if coloured.areas is None:
        return "Parcels"
    if coloured.column != "crop":
        unit = unit_of(coloured.column)
        title = short_name(coloured.column) + (f" in {unit}" if unit else "")
        return f"{title} on {made['date']}" if made.get("date") else title
    if coloured.is_season:
        return "Each parcel's last crop"
    return f"Crops on {made['date']}" if made.get("date") else "Crops"


def _record(source: Path, earlier: dict[str, Any]) -> dict[str, Any]:
    inherited = {key: earlier[key] for key in INHERITED if key in earlier}
    return {**record("export", [source]), **inherited, "source": earlier}


def _explain_areas(parcels: gpd.GeoDataFrame, areas: pd.DataFrame) -> None:
    """Say why the hectares add up to less than the parcels do."""
    whole_ha = parcels["area_m2"].sum() / M2_PER_HECTARE
    left_out_ha = whole_ha - areas["area_ha"].sum()
    if left_out_ha > NOTED_SHARE * whole_ha:
        log.info(
            "The areas leave out %.3g ha that lie outside the imagery, or under a smaller parcel.",
            left_out_ha,
        )
