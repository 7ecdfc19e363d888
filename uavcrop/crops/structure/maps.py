"""A map for each date, each parcel's sequence of crops, and the areas that follow from them."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import CropAreas, area_table, crop_areas
from uavcrop.crops.crop_map import OBSERVED, crop_map
from uavcrop.crops.dataset import Dataset
from uavcrop.crops.model import CropModel
from uavcrop.crops.structure.calendar import CropDates
from uavcrop.crops.structure.standing import with_bare_fields
from uavcrop.crops.truth import GroundTruth
from uavcrop.geo.polygons import M2_PER_HECTARE
from uavcrop.vocabulary.classes import FOLLOWED_BY, NOT_CROPS

CHANGE_COLUMNS = ["date_before", "date_after", "crop_before", "crop_after", "area_ha"]


@dataclass(frozen=True)
class Structure:
    """A season's planting structure. All its maps hold the same parcels in the same order."""

    parcels: pd.DataFrame
    """Each with its last `crop` of the season, and its `sequence`."""
    by_date: dict[datetime.date, pd.DataFrame]
    """What stood on each date, from the flights up to it."""
    areas: pd.DataFrame
    """Sown areas, in which a parcel counts once for each crop that it bore."""
    areas_by_date: pd.DataFrame
    changes: pd.DataFrame
    """Hectares from class to class, between each date and the next."""
    cropland_ha: float
    """The land that bore any crop."""
    counted: CropAreas
    """The areas of the last crops, and what each parcel adds to them."""

    @property
    def sown_ha(self) -> float:
        return float(self.areas["area_ha"][self.areas["is_crop"]].sum())

    @property
    def cropping_intensity(self) -> float | None:
        """Sown area over cropland: 1 for one crop a field, and 2 if every field bore two."""
        return self.sown_ha / self.cropland_ha if self.cropland_ha else None


def planting_structure(
    dataset: Dataset,
    models: Sequence[CropModel | None],
    calendar: Sequence[CropDates],
    truth: GroundTruth | None,
) -> Structure:
    """Map every date, and sum up the season.

    Args:
        dataset: A table for each date.
        models: For each date, the model of the flights up to it, if there is one.
        calendar: For each date, what the samples' periods say of it.
        truth: The samples, whose parcels show what was seen. None for a saved model.
    """
    latest = []
    by_date = {}
    for count, (model, crop_dates) in enumerate(zip(models, calendar, strict=True), 1):
        so_far = dataset.of(dataset.flights[:count])
        date = so_far.dates[-1]
        visited = truth.observations.labels(so_far.dates) if truth else None
        latest.append(crop_map(dataset.parcels, so_far.features, model, visited))
        sampled_rows = truth.observations.valid_on(date)["row"] if truth else []
        has_sample = np.isin(np.arange(len(dataset.parcels)), sampled_rows)
        by_date[date] = with_bare_fields(latest[-1], so_far.flights, crop_dates, has_sample)

    sequences = _sequences(latest, list(by_date.values()), calendar)
    parcels = latest[-1].assign(sequence=[FOLLOWED_BY.join(crops) for crops in sequences])
    counted = crop_areas(parcels)
    counted_m2 = counted.m2
    bore_a_crop = [crops[0] not in NOT_CROPS for crops in sequences]
    return Structure(
        parcels=parcels,
        by_date=by_date,
        areas=_sown_areas(sequences, counted_m2),
        areas_by_date=_areas_by_date(by_date, counted_m2),
        changes=_changes(by_date, counted_m2),
        cropland_ha=float(counted_m2[bore_a_crop].sum() / M2_PER_HECTARE),
        counted=counted,
    )


def _sequences(
    latest: list[pd.DataFrame], standing: list[pd.DataFrame], calendar: Sequence[CropDates]
) -> list[list[str]]:
    """Each parcel's crops in order.

    A later map knows more than an earlier one, and overrules it. So an earlier crop counts only if
    it was seen there, or if the samples say that such a crop was harvested before the next flight.
    """
    earlier: list[list[str]] = [[] for _ in range(len(latest[-1]))]
    for mapped, stood, next_date in zip(latest, standing, calendar[1:], strict=False):
        crops = mapped["crop"].to_numpy(object)
        was_seen = mapped["crop_source"] == OBSERVED
        was_cut = mapped["crop"].isin(next_date.ended) & (stood["crop"] == mapped["crop"])
        for row in np.flatnonzero((was_seen | was_cut) & ~mapped["crop"].isin(NOT_CROPS)):
            earlier[row].append(crops[row])
    sequences = []
    for before, last in zip(earlier, latest[-1]["crop"], strict=True):
        crops = before if before and last in NOT_CROPS else [*before, last]
        sequences.append([crop for crop, _ in groupby(crops)])
    return sequences


def _sown_areas(sequences: list[list[str]], counted_m2: np.ndarray) -> pd.DataFrame:
    crops = np.array([crop for sequence in sequences for crop in sequence], object)
    return area_table(crops, np.repeat(counted_m2, list(map(len, sequences))))


def _areas_by_date(
    by_date: dict[datetime.date, pd.DataFrame], counted_m2: np.ndarray
) -> pd.DataFrame:
    tables = {
        date: area_table(mapped["crop"].to_numpy(), counted_m2) for date, mapped in by_date.items()
    }
    return pd.concat(tables, names=["date"]).reset_index("date").reset_index(drop=True)


def _changes(by_date: dict[datetime.date, pd.DataFrame], counted_m2: np.ndarray) -> pd.DataFrame:
    hectares = pd.Series(counted_m2 / M2_PER_HECTARE)
    rows = []
    for before, after in pairwise(by_date):
        pairs = [by_date[date]["crop"].to_numpy() for date in (before, after)]
        for (first, second), area_ha in hectares.groupby(pairs).sum().items():
            rows.append((before, after, first, second, area_ha))
    return pd.DataFrame(rows, columns=CHANGE_COLUMNS)
