"""Which parcel each sample speaks for, and what each parcel is then known to grow."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from uavcrop.geo.polygons import metric_crs_of, only_polygons
from uavcrop.io.tables.layers import listed

SNAP_M = 2.0
"""Surveyors stand at the edge of a field, a step or two outside it."""
TOUCHING_M = 0.1
LEAST_SHARED_EDGE_M = 1.0
"""Parcels that meet only at a corner are not pieces of one field."""


@dataclass(frozen=True)
class Labels:
    """One entry per labelled parcel."""

    rows: np.ndarray
    """Each parcel's place in its table."""
    crops: np.ndarray
    """The name of its crop."""
    groups: np.ndarray
    """Parcels of one group stay on one side of every split."""
    agreement: np.ndarray
    """The share of the parcel's samples that name that crop."""
    notes: tuple[str, ...] = ()
    """Sentences for the user about samples that were not used."""
    stated_groups: np.ndarray | None = None
    """The groups without the ties between touching parcels, if there may be any."""

    def where(self, kept: np.ndarray) -> Labels:
        """Some of the entries.

        Args:
            kept: A mask over the entries, or their places.
        """
        stated = None if self.stated_groups is None else self.stated_groups[kept]
        columns = (self.rows[kept], self.crops[kept], self.groups[kept], self.agreement[kept])
        return Labels(*columns, self.notes, stated)


@dataclass(frozen=True)
class Observations:
    """Every sample with the parcels that it speaks for, over the whole season."""

    links: pd.DataFrame
    """`sample`, `row` (the parcel's place in its table), and the columns of `describe_rows`."""
    notes: tuple[str, ...] = ()
    """Sentences for the user about samples that lie in no parcel."""
    touching: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    """Pairs of rows whose parcels share an edge."""

    def valid_on(self, date: datetime.date | None) -> pd.DataFrame:
        """The links whose period holds a date.

        Args:
            date: The day of a flight. Without one, every link is valid.
        """
        if date is None:
            return self.links
        has_begun = self.links["from"] <= date
        has_ended = self.links["to"] < date
        return self.links[has_begun & ~has_ended]

    @property
    def has_periods(self) -> bool:
        """Whether any sample holds for only a part of the season."""
        has_start = self.links["from"] > datetime.date.min
        has_end = self.links["to"] < datetime.date.max
        return bool((has_start | has_end).any())

    def labels(self, dates: Sequence[datetime.date] = ()) -> Labels:
        """Each parcel's crop on the last of the dates on which it has a sample, by majority.

        Args:
            dates: The days of the flights. Without any, every sample counts.
        """
        latest = self._latest(dates)
        votes = latest.groupby(["row", "crop"]).size().rename("votes").reset_index()
        votes["share"] = votes["votes"] / votes.groupby("row")["votes"].transform("sum")
        most_votes = votes.groupby("row")["votes"].transform("max")
        leading = votes[votes["votes"] == most_votes]
        decided = leading.drop_duplicates("row", keep=False)

        disputed = set(votes["row"][votes.duplicated("row")])
        tied = disputed - set(decided["row"])
        notes = [
            *self.notes,
            *_conflict_notes(latest, disputed - tied, "the majority was taken"),
            *_conflict_notes(latest, tied, "with no majority, they were left out"),
        ]
        flown = {sample for date in dates for sample in self.valid_on(date)["sample"]}
        unused = sorted(set(self.links["sample"]) - flown)
        if dates and unused:
            notes.append(
                "No flight falls in the time that some samples speak for, so they were not "
                f"used (row {listed(unused)})."
            )

        rows = decided["row"].to_numpy(int)
        crops = decided["crop"].to_numpy(object)
        agreement = decided["share"].to_numpy(float)
        sides = [pd.Series(crops, rows).reindex(side).to_numpy() for side in self.touching.T]
        # Parcels that touch and have one crop may be pieces of one field.
        pieces = self.touching[pd.notna(sides[0]) & (sides[0] == sides[1])]
        groups, stated = self._groups(pieces)[rows], self._groups(pieces[:0])[rows]
        return Labels(rows, crops, groups, agreement, tuple(notes), stated)

    def _latest(self, dates: Sequence[datetime.date]) -> pd.DataFrame:
        """Each parcel's links on the last date on which it has any."""
        if not dates:
            return self.links
        by_date = [self.valid_on(date).assign(day=date.toordinal()) for date in sorted(set(dates))]
        valid = pd.concat(by_date)
        last_day = valid.groupby("row")["day"].transform("max")
        return valid[valid["day"] == last_day]

    def _groups(self, pieces: np.ndarray) -> np.ndarray:
        """Parcels are one group if the user says so, a sample spans them, or they are `pieces`."""
        rows = self.links["row"].to_numpy(int)
        samples, _ = pd.factorize(self.links["sample"])
        groups, _ = pd.factorize(self.links["group"])
        has_group = groups >= 0

        # The graph's nodes are the parcels, then the samples, then the user's groups.
        first_sample = rows.max() + 1
        first_group = first_sample + len(rows)
        nodes = first_group + len(rows)
        starts = np.concatenate([rows, rows[has_group], pieces[:, 0]])
        ends = np.concatenate(
            [first_sample + samples, first_group + groups[has_group], pieces[:, 1]]
        )
        ties = coo_array((np.ones(len(ends)), (starts, ends)), shape=(nodes, nodes))
        _, components = connected_components(ties, directed=False)
        return np.asarray(components[:first_sample])


class _Pairs(NamedTuple):
    """Places in the samples, and the places in the parcels that they speak for."""

    samples: np.ndarray
    parcels: np.ndarray


def join_samples(samples: gpd.GeoDataFrame, parcels: gpd.GeoSeries) -> Observations:
    """Link each sample to its parcels.

    A point labels the parcel that it lies in, or one within SNAP_M. A polygon labels each parcel
    that it mostly covers, or that holds most of it.

    Args:
        samples: What `read_samples` gave.
        parcels: The parcels' outlines, in any CRS.
    """
    crs = metric_crs_of(parcels)
    tree = shapely.STRtree(parcels.to_crs(crs).to_numpy())
    shapes = samples.geometry.to_crs(crs).to_numpy()
    # A sample far outside the area of that CRS has infinite coordinates in it.
    is_finite = np.isfinite(shapely.bounds(shapes)).all(axis=1)
    shapes = _only(shapes, is_finite)
    has_area = shapely.area(shapes) > 0
    is_other = samples["is_other_land"].to_numpy()

    points = _join_points(_only(shapes, ~has_area), is_other, tree)
    polygons = _join_polygons(_only(shapes, has_area), tree)
    linked = np.concatenate([points.samples, polygons.samples])
    links = pd.DataFrame(samples.drop(columns="geometry")).iloc[linked]
    links = links.assign(row=np.concatenate([points.parcels, polygons.parcels]))

    # Land that is no crop is meant to have no parcel.
    outside = samples[~samples.index.isin(links.index) & ~is_other]
    return Observations(links.rename_axis("sample").reset_index(), _outside_notes(outside))


def touching_parcels(parcels: gpd.GeoSeries, rows: np.ndarray) -> np.ndarray:
    """(pairs, 2): which of these `rows` of the `parcels` share an edge."""
    shapes = only_polygons(parcels.to_crs(metric_crs_of(parcels)).to_numpy()[rows])
    pairs = shapely.STRtree(shapes).query(shapes, "dwithin", TOUCHING_M)
    first, second = pairs[:, pairs[0] < pairs[1]]
    widened = shapely.buffer(shapes, TOUCHING_M, quad_segs=1)
    shared = shapely.intersection(shapely.boundary(shapes[first]), widened[second])
    is_edge = shapely.length(shared) >= LEAST_SHARED_EDGE_M
    return np.column_stack([rows[first[is_edge]], rows[second[is_edge]]])


def _only(shapes: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """None stands for the others, so that every sample keeps its place."""
    kept = shapes.copy()
    kept[~is_kept] = None
    return kept


def _join_points(shapes: np.ndarray, is_other: np.ndarray, tree: shapely.STRtree) -> _Pairs:
    samples, parcels = tree.query_nearest(shapely.centroid(shapes), SNAP_M, all_matches=False)
    # A track or a hedge beside a field must not be snapped on to it.
    is_inside = shapely.intersects(shapes[samples], tree.geometries[parcels])
    is_kept = is_inside | ~is_other[samples]
    return _Pairs(samples[is_kept], parcels[is_kept])


def _join_polygons(shapes: np.ndarray, tree: shapely.STRtree) -> _Pairs:
    """Each part of a shape is judged on its own, since its parts may lie in different parcels."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    touching, parcels = tree.query(parts, predicate="intersects")
    pieces = parts[touching]
    outlines = tree.geometries[parcels]
    shared = shapely.area(shapely.intersection(pieces, outlines))
    smaller = np.minimum(shapely.area(pieces), shapely.area(outlines))

    pairs = np.column_stack([owners[touching], parcels])
    samples, parcels = np.unique(pairs[shared > smaller / 2], axis=0).T
    return _Pairs(samples, parcels)


def _outside_notes(outside: pd.DataFrame) -> tuple[str, ...]:
    if not len(outside):
        return ()
    subject = f"{len(outside)} samples lie" if len(outside) > 1 else "One sample lies"
    return (f"{subject} outside any parcel (row {listed(outside.index)}).",)


def _conflict_notes(links: pd.DataFrame, parcels: set[int], outcome: str) -> list[str]:
    if not parcels:
        return []
    samples = sorted(set(links["sample"][links["row"].isin(parcels)]))
    return [f"Conflicting samples share a parcel (row {listed(samples)}); {outcome}."]
