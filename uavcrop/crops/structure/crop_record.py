"""One record of what stood where. A season's maps, sequences and areas are all views of it."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from uavcrop.accuracy.areas import CropAreas, area_table, crop_areas
from uavcrop.accuracy.sequences import sequences_of, sown_areas
from uavcrop.crops.crop_map import crop_map
from uavcrop.crops.dataset import SEEN_COLUMN, Dataset
from uavcrop.crops.growth import Growth
from uavcrop.crops.model import CropModel
from uavcrop.crops.structure.calendar import Calendar
from uavcrop.crops.structure.corrections import correct
from uavcrop.crops.structure.standing import standing_on
from uavcrop.crops.truth import GroundTruth
from uavcrop.geo.polygons import M2_PER_HECTARE
from uavcrop.io.tables.parcels import set_aside
from uavcrop.io.tables.schema import CLASSIFIER_COLUMNS
from uavcrop.vocabulary.classes import CORRECTED, FOLLOWED_BY, OBSERVED, PREDICTED, UNKNOWN
from uavcrop.vocabulary.uses import is_crop

CHANGE_COLUMNS = ["date_before", "date_after", "crop_before", "crop_after", "area_ha"]
TABLE_COLUMNS = ["parcel_id", "crop", "crop_source", "confidence", SEEN_COLUMN]


@dataclass(frozen=True)
class CropRecord:
    """All its maps hold the same parcels in the same order."""

    attributes: pd.DataFrame
    """The parcels as they were given."""
    dates: list[datetime.date]
    layers: dict[str, np.ndarray]
    """Each is (flights, parcels). `crop` stood on the date, by the flights up to it, and is bare or
    harvested unless it `is_standing`. `grown` is the crop that the date belongs to in hindsight.
    The others are the maps' columns of the same names."""
    no_crop: Collection[str] = ()
    """The user's own classes that are not sown."""

    @cached_property
    def by_date(self) -> dict[datetime.date, pd.DataFrame]:
        """The map of each date."""
        return {
            date: self._map(flight, self.layers["crop"][flight], self.layers["is_standing"][flight])
            for flight, date in enumerate(self.dates)
        }

    @cached_property
    def parcels(self) -> pd.DataFrame:
        """The season's map: each parcel's last `crop`, and its `sequence`."""
        mapped = self._map(-1, self.layers["grown"][-1], np.ones(len(self.attributes), bool))
        return mapped.assign(sequence=list(map(FOLLOWED_BY.join, self._sequences)))

    @cached_property
    def counted(self) -> CropAreas:
        """The areas of the last crops, and what each parcel adds to them."""
        return crop_areas(self.parcels, self.no_crop)

    @cached_property
    def areas(self) -> pd.DataFrame:
        """Sown areas, in which a parcel counts once for each crop that it bore."""
        return sown_areas(self._sequences, self.counted.m2, self.no_crop)

    @cached_property
    def areas_by_date(self) -> pd.DataFrame:
        """The area of each class on each date's map."""
        rows = zip(self.dates, self.layers["crop"], self._counted_m2, strict=True)
        tables = {date: area_table(crops, m2, self.no_crop) for date, crops, m2 in rows}
        return pd.concat(tables, names=["date"]).reset_index("date").reset_index(drop=True)

    @property
    def changes(self) -> pd.DataFrame:
        """Hectares from class to class between each date and the next, of land seen by then."""
        rows = []
        for flight, (before, after) in enumerate(pairwise(self.dates)):
            hectares = pd.Series(self._counted_m2[flight] / M2_PER_HECTARE)
            by_pair = hectares.groupby(list(self.layers["crop"][flight : flight + 2])).sum()
            rows += [(before, after, *pair, area_ha) for pair, area_ha in by_pair.items()]
        return pd.DataFrame(rows, columns=CHANGE_COLUMNS)

    @property
    def crop_record(self) -> pd.DataFrame:
        """A row for each parcel and date."""
        maps = {date: mapped.filter(TABLE_COLUMNS) for date, mapped in self.by_date.items()}
        return pd.concat(maps, names=["date"]).reset_index("date").reset_index(drop=True)

    @property
    def cropping_intensity(self) -> float | None:
        """Sown area over cropland: 1 for one crop a field, and 2 if every field bore two."""
        bore_a_crop = is_crop([crops[0] for crops in self._sequences], self.no_crop)
        cropland_ha = float(self.counted.m2[bore_a_crop].sum() / M2_PER_HECTARE)
        sown_ha = float(self.areas["area_ha"][self.areas["is_crop"]].sum())
        return sown_ha / cropland_ha if cropland_ha else None

    @cached_property
    def _sequences(self) -> list[list[str]]:
        return sequences_of(self.layers["grown"].T.tolist(), self.no_crop)

    @cached_property
    def _counted_m2(self) -> np.ndarray:
        shares = self.layers[SEEN_COLUMN]
        so_far = np.divide(shares, shares[-1], out=np.zeros_like(shares), where=shares[-1] > 0)
        return np.asarray(self.counted.m2 * so_far)

    def _map(self, flight: int, crops: np.ndarray, is_standing: np.ndarray) -> pd.DataFrame:
        layers = {name: layer[flight] for name, layer in self.layers.items()}
        is_corrected = layers[CORRECTED] == crops
        sources = [~is_standing, is_corrected, pd.notna(layers[OBSERVED])]
        columns = {
            "crop": crops,
            # A bare or harvested field was not validated, so it has no confidence.
            "confidence": np.select(sources[:2], [np.nan, 1], layers["confidence"]),
            "crop_source": np.select(sources, [PREDICTED, CORRECTED, OBSERVED], PREDICTED),
            OBSERVED: layers[OBSERVED],
            PREDICTED: layers[PREDICTED],
        }
        if pd.notna(self.layers[CORRECTED]).any():
            columns[CORRECTED] = layers[CORRECTED]
        mapped = set_aside(self.attributes, [*CLASSIFIER_COLUMNS, *columns]).assign(**columns)
        if SEEN_COLUMN in mapped:
            mapped[SEEN_COLUMN] = layers[SEEN_COLUMN]
        return mapped


def record_crops(
    dataset: Dataset,
    models: Sequence[CropModel | None],
    calendar: Calendar,
    truth: GroundTruth | None,
    corrections: pd.DataFrame | None = None,
    no_crop: Collection[str] = (),
) -> CropRecord:
    """Map every date.

    Args:
        dataset: A table for each date.
        models: For each date, the model of the flights up to it, if there is one.
        calendar: What the samples say of each crop.
        truth: The samples, whose parcels show what was seen. None for a saved model.
        corrections: What the user typed into earlier maps, from `on_parcels`.
        no_crop: The user's own classes that are not sown.
    """
    growth = Growth.of(dataset.flights)
    rows = pd.DataFrame(index=range(len(dataset.parcels)))
    seen = dataset.seen_so_far
    maps = []
    for flight, model in enumerate(models):
        so_far = dataset.of(dataset.flights[: flight + 1])
        visited = truth.observations.labels(so_far.dates) if truth else None
        # A flight's gaps may be filled from the next day's, which this date's map cannot know.
        features = so_far.features.where(pd.Series(seen[flight] > 0, so_far.features.index), axis=0)
        mapped = crop_map(rows, features, model, visited)
        sampled = truth.observations.valid_on(so_far.dates[-1])["row"] if truth else []
        crops = standing_on(flight, mapped, growth, calendar, rows.index.isin(sampled), no_crop)
        maps.append(mapped.assign(latest=mapped["crop"], crop=crops))

    def layer(name: str) -> np.ndarray:
        return np.array([mapped[name].to_numpy(object, na_value=None) for mapped in maps], object)

    layers = {name: layer(name) for name in ("crop", OBSERVED, PREDICTED)}
    latest = layer("latest")
    layers["is_standing"] = layers["crop"] == latest
    layers[SEEN_COLUMN] = seen
    layers["grown"] = _grown(latest, layers, calendar, no_crop)
    layers["confidence"] = layer("confidence").astype(float)
    layers[CORRECTED] = np.full(latest.shape, None, object)
    if corrections is not None:
        correct(layers, corrections, dataset.dates)
    return CropRecord(dataset.parcels, dataset.dates, layers, no_crop)


def _grown(
    latest: np.ndarray, layers: dict[str, np.ndarray], calendar: Calendar, no_crop: Collection[str]
) -> np.ndarray:
    """A later map knows more than an earlier one, and overrules it.

    So an earlier crop counts only if it was seen there, or if the samples say that such a crop was
    harvested before the next flight.
    """
    grown = latest.copy()
    for flight in reversed(range(len(latest) - 1)):
        was_seen = pd.notna(layers[OBSERVED][flight])
        was_cut = np.isin(latest[flight], calendar.dates[flight + 1].ended)
        is_passing = _is_passing_likeness(latest[: flight + 1], layers[SEEN_COLUMN][: flight + 1])
        counts = was_seen | (was_cut & layers["is_standing"][flight] & ~is_passing)
        counts &= is_crop(latest[flight], no_crop)
        grown[flight] = np.where(counts, latest[flight], grown[flight + 1])
    return grown


def _is_passing_likeness(latest: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Whether a parcel was more often unknown than its last crop, on the maps that show that crop.

    A verge may look like a crop for one flight. Both arguments are (flights, parcels).
    """
    crops = pd.Series(latest[-1])
    is_shown = np.array([crops.isin(mapped) for mapped in latest])
    is_unknown = (latest == UNKNOWN) & is_shown & (seen > 0)
    return np.asarray(is_unknown.sum(axis=0) > (latest == latest[-1]).sum(axis=0))
