"""Group parcels by how they look, before anyone knows what grows in them."""

import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances

from uavcrop.crops.dataset import Dataset
from uavcrop.vocabulary.classes import UNKNOWN
from uavcrop.vocabulary.features import TEXTURE_NAME, lacks_imagery

MOST_KINDS = 12  # about as many colours as a reader tells apart on a map
MOST_KINDS_OF_SMALL_SITE = 8  # the number of crops on the paper's site
COMPONENTS = 8  # a judgement, as are the next two
FIRST_CLUSTERS = 30
UNEXPLAINED_SHARE = 0.15
"""Clusters are joined while no more than this share of the variance lies within them."""

# These two were chosen by trial on the sample season, `uav-crops` and `flanders-season`, by how
# well the kinds followed the true crops.
FARTHEST_DEVIATIONS = 6.0
TEXTURE_WEIGHT = 0.3
"""Measures of texture outnumber those of colour and height, and vary more within one crop."""

LEAST_SEPARATION = 3.5
"""In standard deviations. The two halves of one evenly spread group lie 3.46 apart."""
QUARTILES_IN_DEVIATIONS = 1.349  # the interquartile range of a normal distribution
MOST_DONORS = 500  # enough to hold each common kind, and quick to search
MOST_FITTED = 20_000  # a kind of one parcel in a thousand still has twenty among these


@dataclass(frozen=True)
class Looks:
    """The parcels that have imagery, in an order that does not depend on that of the table."""

    rows: np.ndarray
    """Each one's place in the table."""
    positions: np.ndarray
    """A few numbers for each. Parcels that look alike lie close together."""
    kinds: np.ndarray
    """From 0, for the kind that covers most land."""


class _Group(NamedTuple):
    size: int
    mean: np.ndarray
    scatter: np.ndarray
    """The sums of squares and products about the mean."""

    @classmethod
    def of(cls, positions: np.ndarray) -> "_Group":
        mean = positions.mean(axis=0)
        residuals = positions - mean
        return cls(len(positions), mean, residuals.T @ residuals)


class _Merger(NamedTuple):
    """What speaks against joining two groups. The fields are compared in this order."""

    is_apart: bool
    cost: float
    """The growth of the sum of squares within groups."""


def parcel_kinds(dataset: Dataset, seed: int) -> np.ndarray:
    """A name for each parcel: `kind 1` covers most land, and one without imagery is `unknown`.

    Args:
        dataset: The parcels' features on one or more dates.
        seed: That of the clustering.
    """
    looks = parcel_looks(dataset, seed)
    names = np.full(len(dataset.parcels), UNKNOWN, object)
    names[looks.rows] = kind_names(looks.kinds)
    return names


def kind_names(kinds: np.ndarray) -> list[str]:
    """What users see in place of the numbers `kinds`."""
    return [f"kind {number + 1}" for number in kinds]


def parcel_looks(dataset: Dataset, seed: int) -> Looks:
    """Cluster the parcels finely, and then join the clusters that are not really apart.

    Plain k-means would rather halve a common crop than set three odd parcels apart.

    Args:
        dataset: The parcels' features on one or more dates.
        seed: That of the clustering.
    """
    features = dataset.features.sort_index(axis="columns")
    rows = np.flatnonzero(~lacks_imagery(features))
    hashes = pd.util.hash_pandas_object(features.iloc[rows], index=False).to_numpy()
    rows = rows[np.argsort(hashes, kind="stable")]

    positions = _positions(features.iloc[rows])
    first_count = min(FIRST_CLUSTERS, len(rows) // 3)
    kinds = _joined(positions, clusters(positions, first_count, seed))

    areas = dataset.parcels.get("area_m2", pd.Series(1.0, dataset.parcels.index))
    land = areas.iloc[rows].groupby(kinds).sum().round(2)
    ranks = land.rank(method="first", ascending=False).astype(int) - 1
    return Looks(rows, positions, ranks[kinds].to_numpy())


def clusters(positions: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A number for each position, by k-means. Equal positions may leave some numbers unused.

    Args:
        positions: A row for each parcel.
        count: How many clusters to look for.
        seed: That of the first centres.
    """
    if count < 2:
        return np.zeros(len(positions), int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = KMeans(count, random_state=seed % 2**32).fit(positions[:MOST_FITTED])
    return np.asarray(model.predict(positions))


def _positions(features: pd.DataFrame) -> np.ndarray:
    """The leading principal components. The others hold mostly noise."""
    features = features.loc[:, features.max() > features.min()]
    if features.empty:
        return np.zeros((len(features), 1))
    values = _deviations(features)
    values *= [TEXTURE_WEIGHT if TEXTURE_NAME.fullmatch(str(name)) else 1 for name in features]
    values = _without_gaps(values)
    count = min(COMPONENTS, *values.shape)
    components = PCA(count, random_state=0).fit(values[:MOST_FITTED])
    return np.asarray(components.transform(values), float)


def _deviations(features: pd.DataFrame) -> np.ndarray:
    """Standard deviations from the median, measured so that a wild value cannot swamp the rest."""
    fitted = features.iloc[:MOST_FITTED]
    spread = (fitted.quantile(0.75) - fitted.quantile(0.25)) / QUARTILES_IN_DEVIATIONS
    # Where most parcels have one value, the quartiles say nothing of the scale.
    spread = spread.where(spread > 0, features.std())
    values = features.to_numpy(np.float32) - fitted.median().to_numpy(np.float32)
    values /= spread.to_numpy(np.float32)
    return np.asarray(np.clip(values, -FARTHEST_DEVIATIONS, FARTHEST_DEVIATIONS, out=values))


def _without_gaps(values: np.ndarray) -> np.ndarray:
    """Fill gaps from the most similar parcel. With medians, a missed flight would be a kind."""
    is_gap = np.isnan(values)
    gaps = is_gap.sum(axis=1)
    values = np.nan_to_num(values, copy=False)
    donors = values[gaps <= np.quantile(gaps, 0.1)][:MOST_DONORS]
    incomplete = np.flatnonzero(gaps)
    for start in range(0, len(incomplete), MOST_FITTED):
        rows = incomplete[start : start + MOST_FITTED]
        # The squared distance over a row's known features, less a term that is the row's own.
        distances = ~is_gap[rows] @ (donors**2).T - 2 * values[rows] @ donors.T
        values[rows] = np.where(is_gap[rows], donors[distances.argmin(axis=1)], values[rows])
    return np.asarray(values)


def _joined(positions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Ward's merging, which leaves a cluster that stands apart to the last, however small it is."""
    if len(set(labels)) < 2:
        return labels
    labels = _without_loners(positions, labels)
    most = np.clip(np.sqrt(len(labels) / 2), MOST_KINDS_OF_SMALL_SITE, MOST_KINDS)
    groups = {label: _Group.of(positions[labels == label]) for label in np.unique(labels)}
    tolerated = UNEXPLAINED_SHARE * np.trace(_Group.of(positions).scatter)
    mergers: dict[tuple[int, int], _Merger] = {}
    while len(groups) > 1:
        for first, second in combinations(groups, 2):
            if (first, second) not in mergers:
                mergers[first, second] = _merger(groups[first], groups[second])
        kept, gone = min(mergers, key=mergers.__getitem__)
        merger = mergers[kept, gone]
        unexplained = sum(np.trace(group.scatter) for group in groups.values()) + merger.cost
        if len(groups) <= most and (merger.is_apart or unexplained > tolerated):
            break
        labels[labels == gone] = kept
        groups[kept] = _Group.of(positions[labels == kept])
        del groups[gone]
        mergers = {pair: mergers[pair] for pair in mergers if {kept, gone}.isdisjoint(pair)}
    return labels


def _without_loners(positions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One odd parcel is no kind, so it joins the nearest cluster."""
    is_alone = np.bincount(labels)[labels] == 1
    if not is_alone.any():
        return labels
    centres = pd.DataFrame(positions[~is_alone]).groupby(labels[~is_alone]).mean()
    nearest = euclidean_distances(positions[is_alone], centres.to_numpy()).argmin(axis=1)
    labels[is_alone] = centres.index[nearest]
    return labels


def _merger(first: _Group, second: _Group) -> _Merger:
    squared_distance = ((first.mean - second.mean) ** 2).sum()
    size = first.size + second.size
    # Clusters are cut so as to be narrow between them, and small ones look narrower still. So the
    # spread in their widest direction stands for that between them.
    variance = np.linalg.eigvalsh(first.scatter + second.scatter)[-1] / (size - 2)
    return _Merger(
        is_apart=bool(squared_distance > LEAST_SEPARATION**2 * variance),
        cost=float(squared_distance * first.size * second.size / size),
    )
