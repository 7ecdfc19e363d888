"""Join the ground samples to a dataset's parcels."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.overlay import OUTSIDE, main_rows, overlay
from uavcrop.crops.columns import copies_of_the_label
from uavcrop.crops.dataset import Dataset, load_dataset
from uavcrop.crops.growth import Growth
from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.sheets import require_column
from uavcrop.runtime.errors import require
from uavcrop.samples.join import Labels, Observations, join_samples, touching_parcels
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.read import describe_rows, read_samples
from uavcrop.samples.visits import visit_periods
from uavcrop.vocabulary.classes import group_keys
from uavcrop.vocabulary.features import is_feature, lacks_imagery
from uavcrop.vocabulary.uses import is_permanent

PERIOD = ["from", "to"]


@dataclass(frozen=True)
class GroundTruth:
    """What was seen on the ground: to train on by parcel, and to score by sample."""

    observations: Observations
    samples: pd.DataFrame
    """Every sample, in a parcel or not: the columns of `describe_rows`, its main parcel's `row`,
    and a `place` that it shares with the samples before and after it."""
    pieces: pd.DataFrame
    """How much of each sample lies in which parcel."""
    no_crop: tuple[str, ...] = ()
    """The user's own classes that are not sown."""

    @property
    def legend(self) -> list[str]:
        """Every class that was sampled, on any date. Maps take their colours from this list."""
        return sorted(set(self.samples["crop"]))

    def labels(self, dates: Sequence[datetime.date], features: pd.DataFrame) -> Labels:
        """The parcels to train on: those with a crop on these dates, and with image data."""
        labels = self.observations.labels(dates)
        sampled = features.iloc[labels.rows]
        is_empty = lacks_imagery(sampled)
        notes = list(labels.notes)
        if is_empty.any():
            notes.append(f"{is_empty.sum()} sampled parcels have no image data to learn from.")
        labels = replace(labels, notes=tuple(notes)).where(~is_empty)
        return _in_fixed_order(labels, sampled[~is_empty])

    def samples_on(self, dates: Sequence[datetime.date]) -> pd.DataFrame:
        """The samples that a map of these dates must get right: each place's last crop."""
        samples = self.samples
        if not dates:
            return samples
        last_valid = pd.Series(-1, samples.index)
        for number, date in enumerate(sorted(dates)):
            last_valid[(samples["from"] <= date) & (date <= samples["to"])] = number
        last_at_place = last_valid.groupby(samples["place"]).transform("max")
        return samples[(last_valid >= 0) & (last_valid == last_at_place)]


def load_and_join(
    paths: Sequence[Path], samples: Path | None, options: SampleOptions, ignore: Collection[str]
) -> tuple[Dataset, GroundTruth]:
    """The tables and their ground samples, as every command that trains takes them.

    Args:
        paths: A feature table per date.
        samples: The ground samples. With None, the crops are a column of the first table.
        options: How to read the samples.
        ignore: Columns that are not features.
    """
    layer = None if samples else options.layer  # it names the layer that holds the crops
    dataset = load_dataset(paths, options, ignore, layer=layer)
    if samples is None:
        truth = _from_column(dataset, options)
    else:
        truth = _from_file(dataset, samples, options)
    links = truth.observations.links
    if options.group and links["group"].isna().all():
        subject = f"{samples} has none, and {paths[0]}" if samples else paths[0]
        column = require_column(dataset.parcels, options.group, subject, "--group")
        links["group"] = group_keys(dataset.parcels[column].iloc[links["row"]])
    for flight in dataset.flights:
        require(
            flight.date or not truth.observations.has_periods,
            f"The samples have `from` and `to` dates, but {flight.path} has no date. "
            "Give `features` its --date.",
        )
    return _without_label_copies(dataset, truth), truth


def require_two_crops(labels: Labels) -> None:
    crops = sorted(set(labels.crops))
    require(
        len(crops) > 1,
        f"The usable samples hold only {', '.join(crops) or 'conflicts'}. At least two classes "
        f"are needed. {' '.join(labels.notes)}",
    )


def _from_column(dataset: Dataset, options: SampleOptions) -> GroundTruth:
    path = dataset.paths[0]
    rows = describe_rows(dataset.parcels, path, options).assign(row=range(len(dataset.parcels)))
    samples = rows[rows["crop"].notna()].rename_axis("sample")
    require(len(samples), f"{path} has no row with a crop name. Check --label.")
    samples = samples.assign(seen=None, is_placed=True, place=samples["row"])
    links = samples.reset_index()
    pieces = links[["sample", "row"]].assign(share=1.0)
    observations = Observations(links, touching=_touching(dataset, links))
    return GroundTruth(observations, samples, pieces, options.no_crop)


def _from_file(dataset: Dataset, path: Path, options: SampleOptions) -> GroundTruth:
    parcels = dataset.parcels
    require(
        isinstance(parcels, gpd.GeoDataFrame) and parcels.crs,
        f"{dataset.paths[0]} has no geometry to place {path} in. Leave out --samples, and name "
        "its crop column with --label.",
    )
    located = read_samples(path, parcels.geometry, options)
    observations = join_samples(located, parcels.geometry)
    require(
        len(observations.links),
        f"No sample of {path} lies inside any parcel of {dataset.paths[0]}. "
        "Check their positions and CRS.",
    )
    pieces = overlay(located.geometry, parcels.geometry, observations.links)
    rows = main_rows(pieces).reindex(located.index)
    # Outside the parcels, only an equal position says that one crop follows another.
    positions = pd.factorize(located.geometry.to_wkb(), sort=True)[0]
    places = np.where(rows == OUTSIDE, len(parcels) + positions, rows)
    samples = pd.DataFrame(located.drop(columns="geometry")).assign(row=rows, place=places)
    links = observations.links
    if len(dataset.dates) == len(dataset.flights):
        samples[PERIOD] = _periods(samples, dataset)
        links[PERIOD] = samples.loc[links["sample"], PERIOD].to_numpy()
    observations = replace(observations, touching=_touching(dataset, links))
    return GroundTruth(observations, samples, pieces, options.no_crop)


def _periods(samples: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """A visit speaks for the spell of growth that it found, and for no other crop's time."""
    growth = Growth.of(dataset.flights)
    is_sown = samples["is_crop"] & ~is_permanent(samples["crop"])
    visits = samples[samples["seen"].notna() & is_sown & (samples["row"] != OUTSIDE)]
    samples = samples.copy()
    for sample, row, seen in visits[["row", "seen"]].itertuples():
        samples.loc[sample, PERIOD] = growth.spell_around(row, seen, dataset.dates)
    return visit_periods(samples, samples["place"])


def _touching(dataset: Dataset, links: pd.DataFrame) -> np.ndarray:
    parcels = dataset.parcels
    if not (isinstance(parcels, gpd.GeoDataFrame) and parcels.crs):
        return np.empty((0, 2), int)
    return touching_parcels(parcels.geometry, np.unique(links["row"]))


def _without_label_copies(dataset: Dataset, truth: GroundTruth) -> Dataset:
    """Another program's table may hold the crop a second time, as a code."""
    flights = []
    notes = list(dataset.notes)
    for flight in dataset.flights:
        foreign = [name for name in flight.features if not is_feature(name)]
        copies = []
        if foreign:
            labels = truth.observations.labels([flight.date] if flight.date else [])
            copies = copies_of_the_label(flight.features[foreign].iloc[labels.rows], labels.crops)
        if copies:
            require(
                len(copies) < flight.features.shape[1],
                f"{flight.path} holds no features: {listed(copies)} only repeats the crop.",
            )
            notes.append(
                f"In {flight.path.name}, these columns repeat the crop as a code and were not "
                f"used as features: {listed(copies)}."
            )
        flights.append(replace(flight, features=flight.features.drop(columns=copies)))
    return replace(dataset, flights=flights, notes=tuple(notes))


def _in_fixed_order(labels: Labels, features: pd.DataFrame) -> Labels:
    """Ordered by a hash of their values, so that the order of rows in a file never matters."""
    hashes = pd.util.hash_pandas_object(features, index=False).to_numpy()
    crop_numbers = pd.factorize(labels.crops, sort=True)[0]
    ordered = labels.where(np.lexsort((crop_numbers, hashes)))
    return replace(ordered, groups=pd.factorize(ordered.groups)[0])
