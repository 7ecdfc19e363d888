"""Ground samples from a sheet or a vector file."""

import datetime
import logging
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.geo.crs import parse_crs
from uavcrop.geo.grid import Grid
from uavcrop.geo.polygons import only_polygons
from uavcrop.io.dates import parse_dates
from uavcrop.io.tables.files import read_rows
from uavcrop.io.tables.headers import DATE_COLUMNS, find_label
from uavcrop.io.tables.layers import Wanted, listed
from uavcrop.io.tables.shapes import LINE, POINT, POLYGON, dimensions, without_collections
from uavcrop.io.tables.sheets import find_column, require_column, texts_in
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import check_limit
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.positions import placed_on_site, sheet_points
from uavcrop.samples.waypoints import BY_EYE, LABELLED, STOP, with_typed_crops
from uavcrop.vocabulary.classes import group_keys, tidy_labels
from uavcrop.vocabulary.text import MISSING
from uavcrop.vocabulary.uses import is_crop, is_other_land

log = logging.getLogger(__name__)


def read_samples(
    path: Path, site: gpd.GeoSeries, options: SampleOptions = SampleOptions()
) -> gpd.GeoDataFrame:
    """The columns of `describe_rows` and geometry in the site's CRS, indexed by row in the file.

    Args:
        path: The samples' file.
        site: The parcels, or the outline of a raster.
        options: Where the file keeps its crops and positions.
    """
    table = read_located(path, site, options)
    described = describe_rows(table.drop(columns="geometry"), path, options)
    samples = gpd.GeoDataFrame(described, geometry=table.geometry)

    is_unlabelled = samples["crop"].isna()
    require(not is_unlabelled.all(), f"{path} has no sample with a crop name. Check --label.")
    if is_unlabelled.any():
        rows = listed(samples.index[is_unlabelled])
        log.warning("%s: no crop name in row %s; left out.", path, rows)
    samples = samples[~is_unlabelled]

    # With one row for each crop, the file was dissolved, and each part is a sample of its own.
    is_dissolved = not samples.duplicated(["crop", "group", "from", "to", "seen"]).any()
    return _split_into_parts(samples, POLYGON) if is_dissolved else samples


def read_samples_on(grid: Grid, path: Path, options: SampleOptions) -> gpd.GeoDataFrame:
    """The ground samples, in a raster's CRS.

    Args:
        grid: The raster's grid.
        path: The file of samples.
        options: How to read it.
    """
    site = gpd.GeoSeries([shapely.box(*grid.bounds)], crs=grid.crs)
    return read_samples(path, site, options)


def read_located(path: Path, site: gpd.GeoSeries, options: SampleOptions) -> gpd.GeoDataFrame:
    """The rows of the file that have a position, in the site's CRS, and a row for each point.

    Args:
        path: The samples' file.
        site: The parcels, or the outline of a raster.
        options: Where the file keeps its crops and positions.
    """
    wanted = Wanted("samples", options.label, options.xy)
    table = with_typed_crops(read_rows(path, wanted, options.encoding, options.layer), path)
    if isinstance(table, gpd.GeoDataFrame):
        shapes = _stored_shapes(table, path, options.crs)
        table = pd.DataFrame(table.drop(columns=table.geometry.name))
    else:
        shapes = sheet_points(table, path, options.xy, options.crs, site.crs)

    kinds = dimensions(shapes.to_numpy())
    is_kept = kinds >= 0
    require(is_kept.any(), f"{path} holds no sample with a position.")
    if not is_kept.all():
        log.warning("%s: no position in row %s; left out.", path, listed(table.index[~is_kept]))

    # Among points or polygons, a line is the way that the surveyor walked.
    is_line = kinds == LINE
    if is_line.any() and (is_kept & ~is_line).any():
        log.warning("%s: a line in row %s; left out.", path, listed(table.index[is_line]))
        is_kept &= ~is_line

    rows = gpd.GeoDataFrame(table[is_kept], geometry=shapes[is_kept])
    rows = _split_into_parts(rows, POINT)
    return rows.set_geometry(placed_on_site(rows.geometry, site, path))


def describe_rows(table: pd.DataFrame, subject: object, options: SampleOptions) -> pd.DataFrame:
    """What each row of any table says.

    That is its `crop`, whether that `is_crop` or `is_other_land`, and its `group`. It holds `from`
    one day `to` another, or was `seen` on one. It `is_placed` if `survey` put it in a parcel, and
    `is_by_eye` if it was labelled from imagery.

    Args:
        table: The rows.
        subject: The file, for messages.
        options: Where the table keeps its crops and groups.
    """
    crops = tidy_labels(table[label_column(table, subject, options.label)])
    check_limit(
        "classes", crops.nunique(), str(subject), "Check that --label names the crop column."
    )
    group = find_column(table, options.group) if options.group else None
    columns = {
        "crop": crops,
        "is_crop": is_crop(crops, options.no_crop),
        "is_other_land": is_other_land(crops, options.no_crop),
        "group": group_keys(table[group]) if group else None,
        "is_placed": (texts_in(table, STOP) != "") & (texts_in(table, "parcel_id") != ""),
        "is_by_eye": texts_in(table, LABELLED).str.lower() == BY_EYE,
    }
    rows = pd.DataFrame(columns | _dates(table, subject))

    backwards = rows.index[rows["from"] > rows["to"]]
    require(backwards.empty, f"{subject}: `from` is later than `to` in row {listed(backwards)}.")
    return rows


def label_column(table: pd.DataFrame, subject: object, label: str | None) -> str:
    """The column that names the crop, or an error that lists the columns.

    Args:
        table: The rows.
        subject: The file, for messages.
        label: The column's name, if the user gave it.
    """
    name = label or find_label(table) or "crop"
    return require_column(table, name, subject, "--label")


def _stored_shapes(table: gpd.GeoDataFrame, path: Path, crs: str | None) -> gpd.GeoSeries:
    require(
        table.crs or crs, f"{path} does not say which CRS it is in. Name it with --samples-crs."
    )
    shapes = without_collections(table.geometry.to_numpy())
    is_polygon = dimensions(shapes) == POLYGON
    shapes[is_polygon] = only_polygons(shapes[is_polygon])
    return gpd.GeoSeries(shapes, index=table.index, crs=parse_crs(crs) if crs else table.crs)


def _split_into_parts(rows: gpd.GeoDataFrame, dimension: int) -> gpd.GeoDataFrame:
    """A row for each part of each shape of that dimension, indexed such as `3 (part 2)`."""
    shapes = rows.geometry.to_numpy()
    counts = np.where(dimensions(shapes) == dimension, shapely.get_num_geometries(shapes), 1)
    if (counts == 1).all():
        return rows

    names = []
    parts = []
    for row, shape, count in zip(rows.index, shapes, counts, strict=True):
        if count == 1:
            names.append(str(row))
            parts.append(shape)
        else:
            names += [f"{row} (part {number + 1})" for number in range(count)]
            parts += list(shape.geoms)
    repeated = rows.iloc[np.repeat(np.arange(len(rows)), counts)].set_axis(names)
    return repeated.set_geometry(gpd.GeoSeries(parts, index=names, crs=rows.crs))


def _dates(table: pd.DataFrame, subject: object) -> dict[str, list[datetime.date | None]]:
    """An end that is not given is the first or last day there is. A period overrules `seen`."""
    texts = {name: texts_in(table, *headings) for name, headings in DATE_COLUMNS.items()}
    has_period = ~(texts["from"].str.lower().isin(MISSING) & texts["to"].str.lower().isin(MISSING))
    texts["seen"] = texts["seen"].mask(has_period, "")

    # All are read together, since one date may settle whether the others put the day first.
    distinct = dict.fromkeys(pd.concat(texts.values()))
    stated = [text for text in distinct if text.lower() not in MISSING]
    dates = dict(zip(stated, parse_dates(stated, str(subject)), strict=True))
    unstated = {"from": datetime.date.min, "to": datetime.date.max, "seen": None}
    return {name: [dates.get(text, unstated[name]) for text in texts[name]] for name in texts}
