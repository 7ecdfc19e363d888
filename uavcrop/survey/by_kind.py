"""Points for training: spread over the kinds of parcel, at most one in each parcel."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.accuracy.land import own_land
from uavcrop.crops.dataset import SEEN_COLUMN, Dataset
from uavcrop.crops.kinds import clusters, kind_names, parcel_looks
from uavcrop.runtime.errors import require
from uavcrop.survey.placing import allocate, inner_points

LEAST_PER_KIND = 2  # one parcel cannot be validated
LEAST_PER_RARE_KIND = 3  # a common crop is met in several kinds, and a rare one only in its own
RARE_SHARE = 0.05  # of the parcels: a judgement
MOST_CLUSTERS = 50  # of one kind; beyond that, a cluster gets several points


def points_by_kind(
    dataset: Dataset, count: int, seed: int
) -> tuple[gpd.GeoDataFrame, pd.DataFrame]:
    """The points in metres, and a table of each `kind` with its `parcels` and `points`.

    Args:
        dataset: The parcels' outlines, and their features on one or more dates.
        count: How many points are wanted. There are fewer if there are fewer parcels.
        seed: That of every random choice.
    """
    parcels = dataset.parcels
    land = own_land(parcels)
    seen_m2 = land.area * parcels.get(SEEN_COLUMN, pd.Series(1.0, parcels.index)).fillna(1)
    looks = parcel_looks(dataset, seed)
    candidates = pd.DataFrame(
        {
            "row": looks.rows,
            "kind": looks.kinds,
            "seen_m2": seen_m2.to_numpy()[looks.rows],
            "outline": shapely.to_wkb(land.to_numpy()[looks.rows]),
        }
    )
    candidates = candidates[candidates["seen_m2"] > 0].sort_values("outline")
    require(
        len(candidates),
        f"No parcel of {dataset.paths[0]} has both an outline and imagery. "
        "Check that the parcels and the image show one site.",
    )

    sizes = candidates.groupby("kind").size()
    count = min(count, len(candidates))
    least = np.where(sizes < RARE_SHARE * len(candidates), LEAST_PER_RARE_KIND, LEAST_PER_KIND)
    shares = allocate(count, np.sqrt(sizes.to_numpy()), least, sizes.to_numpy())
    random = np.random.default_rng(seed)
    chosen = []
    for (_, members), share in zip(candidates.groupby("kind"), shares, strict=True):
        chosen += _spread(members, looks.positions, share, random)

    visited = candidates.loc[chosen]
    rows = visited["row"].to_numpy()
    ids = parcels["parcel_id"].to_numpy()[rows] if "parcel_id" in parcels else rows + 1
    points = gpd.GeoDataFrame(
        {"row": rows, "parcel_id": ids, "kind": kind_names(visited["kind"].to_numpy())},
        geometry=inner_points(land.to_numpy()[rows]),
        crs=land.crs,
    )
    kinds = {"kind": kind_names(sizes.index.to_numpy()), "parcels": sizes, "points": shares}
    return points, pd.DataFrame(kinds)


def _spread(
    members: pd.DataFrame, positions: np.ndarray, count: int, random: np.random.Generator
) -> list[int]:
    """Parcels from all the looks within one kind, which may yet hold several crops."""
    # An exponential race: each parcel's chance to come first is in proportion to its land, so
    # slivers and parcels that the flight barely saw are seldom chosen.
    members = members.assign(time=random.exponential(size=len(members)) / members["seen_m2"])
    members = members.iloc[random.permutation(len(members))]
    seed = int(random.integers(2**32))
    members["cluster"] = clusters(positions[members.index], min(count, MOST_CLUSTERS), seed)
    members["turn"] = members.groupby("cluster")["time"].rank(method="first")
    return list(members.sort_values(["turn", "time"]).index[:count])
