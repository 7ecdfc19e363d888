"""Leave out woods, roads and yards. Losing a field is worse than keeping a yard."""

import logging
from collections.abc import Collection
from pathlib import Path

import geopandas as gpd
import numpy as np

from uavcrop.io.provenance import record
from uavcrop.io.staging import staged
from uavcrop.io.tables.files import read_table, write_table
from uavcrop.parcels.options import SegmentOptions
from uavcrop.samples.join import join_samples
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.read import read_samples
from uavcrop.vocabulary.classes import OTHER

log = logging.getLogger(__name__)

LEAST_FARMLAND = 0.15
"""Far below one half, so that land on which the network is in doubt stays."""


def is_other_land(farmland: np.ndarray) -> np.ndarray:
    """Whether parcels of this `farmland` are surely no fields. None is where that is NaN."""
    return np.asarray(np.round(farmland, 3) < LEAST_FARMLAND)


def sampled_other_land(land: gpd.GeoDataFrame, samples: gpd.GeoDataFrame) -> list[int]:
    """The ids of the parcels that look like no fields, but hold a ground sample of a crop.

    Args:
        land: All that was outlined.
        samples: From `read_samples`.
    """
    links = join_samples(samples[samples["crop"] != OTHER], land.geometry).links
    sampled = land.iloc[np.unique(links["row"])]
    return list(sampled["parcel_id"][is_other_land(sampled["farmland"])].tolist())


def fields_of(land: gpd.GeoDataFrame, kept_ids: Collection[int] = ()) -> gpd.GeoDataFrame:
    """The parcels that may be fields.

    Args:
        land: All that was outlined.
        kept_ids: The `parcel_id`s of those that stay in any case.
    """
    is_left_out = is_other_land(land["farmland"])
    if len(land) and is_left_out.all():
        log.warning(
            "None of this land looks like a field, so all of it was kept. If it is farmland, "
            "check the parcels, or teach the network with `uavcrop segment-train`."
        )
        return land
    return land[~is_left_out | land["parcel_id"].isin(kept_ids)]


def sampled_in(land: Path, samples: Path | None, options: SampleOptions) -> list[int]:
    """`sampled_other_land` of the files of `land` and of `samples`, read with these `options`."""
    if samples is None:
        return []
    parcels = read_table(land)
    return sampled_other_land(parcels, read_samples(samples, parcels.geometry, options))


def write_fields(
    land: Path, output: Path, options: SegmentOptions, kept_ids: Collection[int], overwrite: bool
) -> None:
    """Write the `fields_of` a file.

    Args:
        land: What `segment` wrote with `all_land`.
        output: The vector file to write.
        options: Those that it was outlined with, for the record.
        kept_ids: The `parcel_id`s of the parcels that stay in any case.
        overwrite: Whether to replace the output if it exists.
    """
    with staged([output], [land], overwrite=overwrite) as staging:
        made = record("segment", [land], method=options.method, kept_ids=list(kept_ids))
        write_table(fields_of(read_table(land), kept_ids), staging[output], made)
