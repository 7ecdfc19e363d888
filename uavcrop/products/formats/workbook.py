"""An Excel workbook of parcels and areas."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from uavcrop.geo.crs import WGS84
from uavcrop.io.tables.parcels import set_aside
from uavcrop.products.coloured_map import ColouredMap

DEGREE_DECIMALS = 7  # about a centimetre

MEANINGS = {
    "parcels": "How many parcels have this class in the column `crop`.",
    "area_ha": "Their hectares. Land counts once, and only where the imagery covered it.",
    "area_mu": "The same in mu, of which 15 make a hectare.",
    "area_acres": "The same in acres.",
    "is_crop": "FALSE for land with no crop, such as other, unknown, bare, fallow or forest.",
    "sown_parcels": "How many parcels bore it at any time, by the column `sequence`.",
    "sown_ha": "The sown area. A parcel counts once for each crop that it bore in the season.",
    "sown_mu": "The same in mu.",
    "sown_acres": "The same in acres.",
}


def write_workbook(coloured: ColouredMap, path: Path, record: Mapping[str, Any]) -> None:
    """Write the sheets `Parcels` and, for a map with crops, `Areas` and `Notes`.

    Args:
        coloured: The map.
        path: The file to write.
        record: How it was made. It becomes the workbook's description.
    """
    from uavcrop.io.tables.workbook import write_sheets  # slow to import, and `run` needs none

    sheets = {"Parcels": pd.DataFrame(_with_positions(coloured.parcels).drop(columns="geometry"))}
    if coloured.areas is not None:
        meanings = [(name, text) for name, text in MEANINGS.items() if name in coloured.areas]
        sheets["Areas"] = coloured.areas
        sheets["Notes"] = pd.DataFrame(meanings, columns=["column of Areas", "meaning"])
    write_sheets(sheets, path, record, coloured.colours)


def _with_positions(parcels: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A sheet has no outlines, so each row gets a point inside its parcel."""
    points = parcels.representative_point()
    names = ["x", "y"]
    if not parcels.crs.is_engineering:
        points = points.to_crs(WGS84)
        names = ["longitude", "latitude"]
    positions = [points.x.round(DEGREE_DECIMALS), points.y.round(DEGREE_DECIMALS)]
    return set_aside(parcels, names).assign(**dict(zip(names, positions, strict=True)))
