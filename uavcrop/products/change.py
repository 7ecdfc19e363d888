"""`change`: what grew where on one map, against what grows there on another."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import seen_shares
from uavcrop.accuracy.land import own_land
from uavcrop.accuracy.overlay import NO_PARCEL, OUTSIDE
from uavcrop.geo.crs import same_crs
from uavcrop.geo.grid import require_one_site
from uavcrop.geo.polygons import M2_PER_HECTARE, only_polygons, true_areas
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.provenance import plain, record
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import VECTOR_SUFFIXES, write_table
from uavcrop.io.tables.headers import find_label
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.io.tables.shapes import is_on_earth
from uavcrop.io.tables.sheets import require_column, write_csv
from uavcrop.products.change_options import ChangeOptions
from uavcrop.products.change_pieces import overlay_pieces
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import check_limit
from uavcrop.vocabulary.classes import UNKNOWN, class_names, spelt_like
from uavcrop.vocabulary.uses import is_crop

log = logging.getLogger(__name__)

DEFAULTS = ChangeOptions()
PAIR = ["crop_before", "crop_after"]
NOT_KNOWN = (NO_PARCEL, UNKNOWN)


@dataclass(frozen=True)
class Change:
    """What `change` wrote."""

    path: Path
    table: Path
    """The CSV file that holds `changes`."""
    changes: list[dict[str, Any]]
    """Rows of `crop_before`, `crop_after` and `area_ha`, the largest first."""
    changed_ha: float
    """The land to which the two maps give different classes."""
    unchanged_ha: float
    not_compared_ha: float
    """The land that is `unknown`, in no parcel or outside the imagery on either map."""
    sliver_ha: float
    """The slivers between edges that nearly agree, which were not counted as change."""
    notes: list[str]


def change(
    before: PathLike,
    after: PathLike,
    output: PathLike,
    options: ChangeOptions = DEFAULTS,
    *,
    overwrite: bool = False,
) -> Change:
    """Write the pieces of land that two maps cut each other into, and the hectares in a CSV file.

    Args:
        before: The earlier map: polygons with their crops.
        after: The later map. The result has its CRS, and its spelling of the crops.
        output: A .gpkg, .shp, .geojson or .parquet file. The CSV file has its name too.
        options: Where the maps keep their crops, and how narrow a sliver is.
        overwrite: Replace the outputs if they exist.
    """
    before = as_path(before)
    after = as_path(after)
    inputs = [before, after]
    output = as_path(output)
    require_suffix(output, VECTOR_SUFFIXES)
    table_path = output.with_suffix(".csv")
    with staged([output, table_path], inputs, overwrite=overwrite) as staging:
        earlier, later = _read_maps(before, after, options)
        later_land = own_land(later)
        earlier_land = own_land(earlier).to_crs(later_land.crs)
        require_one_site(later_land.sindex.query(earlier_land, "intersects").size, before, after)
        pieces, sliver_m2 = overlay_pieces(
            only_polygons(earlier_land.to_numpy()), later_land.to_numpy(), options.sliver_m
        )
        shapes = gpd.GeoSeries(pieces["geometry"], crs=later_land.crs)
        changed = _described(pieces, shapes, earlier, later)
        seen_ha = changed["area_m2"] * changed["seen_share"] / M2_PER_HECTARE
        hectares = seen_ha.groupby([changed[name] for name in PAIR]).sum()
        table = hectares.sort_values(ascending=False, kind="stable").reset_index(name="area_ha")
        write_table(changed, staging[output], record("change", inputs, options=options))
        write_csv(table.round(4), staging[table_path])

    notes = _notes(earlier["crop"], later["crop"])
    for note in notes:
        log.warning(note)
    is_compared = ~table[PAIR].isin(NOT_KNOWN).any(axis=1)
    is_same = table["crop_before"] == table["crop_after"]
    unseen_ha = changed["area_m2"].sum() / M2_PER_HECTARE - seen_ha.sum()
    return Change(
        path=output,
        table=table_path,
        changes=plain(table.to_dict("records")),
        changed_ha=float(table["area_ha"][is_compared & ~is_same].sum()),
        unchanged_ha=float(table["area_ha"][is_compared & is_same].sum()),
        not_compared_ha=float(table["area_ha"][~is_compared].sum() + unseen_ha),
        sliver_ha=sliver_m2 / M2_PER_HECTARE,
        notes=notes,
    )


def _read_maps(
    before: Path, after: Path, options: ChangeOptions
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    earlier = read_parcels(before, options.encoding, options.layer_before)
    later = read_parcels(after, options.encoding, options.layer_after)
    earlier["crop"] = _crops(earlier, before, options.label_before, "--label-before")
    later["crop"] = _crops(later, after, options.label_after, "--label-after")
    earlier["crop"] = spelt_like(earlier["crop"].to_numpy(), later["crop"].to_numpy())
    if not (is_on_earth(earlier) and is_on_earth(later)):
        require(
            same_crs(earlier.crs, later.crs),
            f"{before} is in {earlier.crs.name} and {after} is in {later.crs.name}. One is a local "
            "grid with no place on Earth, so give both maps the same CRS.",
        )
        earlier = earlier.set_crs(later.crs, allow_override=True)
    return earlier, later


def _crops(parcels: pd.DataFrame, path: Path, label: str | None, flag: str) -> np.ndarray:
    column = require_column(parcels, label or find_label(parcels) or "crop", path, flag)
    crops = class_names(parcels[column])
    check_limit("classes", len(set(crops)), str(path), f"Check that {flag} names the crop column.")
    return crops


def _described(
    pieces: pd.DataFrame, shapes: gpd.GeoSeries, earlier: gpd.GeoDataFrame, later: gpd.GeoDataFrame
) -> gpd.GeoDataFrame:
    """Each piece with its crops, its area and its parcels, in the later map's CRS."""
    crops = {}
    ids = {}
    seen = np.ones(len(pieces))
    for when, parcels in (("before", earlier), ("after", later)):
        rows = pieces[when].to_numpy()
        crops[f"crop_{when}"] = np.where(rows == OUTSIDE, NO_PARCEL, parcels["crop"].iloc[rows])
        seen = np.minimum(seen, np.where(rows == OUTSIDE, 1, seen_shares(parcels)[rows]))
        # The nullable types keep a whole number whole beside a missing one.
        ids[f"parcel_{when}"] = parcels["parcel_id"].convert_dtypes().reindex(rows).array
    columns = {**crops, "area_m2": true_areas(shapes), **ids, "seen_share": seen}
    outlines = only_polygons(shapes.to_crs(later.crs).to_numpy())
    return gpd.GeoDataFrame(columns, geometry=outlines, crs=later.crs)


def _notes(before: pd.Series, after: pd.Series) -> list[str]:
    earlier = set(before[is_crop(before)])
    later = set(after[is_crop(after)])
    if earlier & later or min(len(earlier), len(later)) < 2:
        return []
    return [
        "The two maps have no crop name in common, so all their cropland counts as changed. "
        "Check that they name the crops in the same language or codes."
    ]
