"""When each crop can be told apart."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavcrop.accuracy.confusion import accuracy
from uavcrop.crops.comparison.periods import PeriodKind, Study, season_so_far
from uavcrop.crops.model import FEW_SAMPLES
from uavcrop.crops.structure.crop_record import CropRecord
from uavcrop.crops.truth import GroundTruth
from uavcrop.vocabulary.classes import BARE, UNKNOWN

COLUMNS = [
    "crop",
    "best_date",
    "best_f1",
    "earliest_date",
    "earliest_f1",
    "sampled_parcels",
    "too_thin",
]


@dataclass(frozen=True)
class CropTimeline:
    """One crop's validated F1, on the dates on which it stands."""

    alone: dict[datetime.date, float]
    """From that date's flight alone."""
    so_far: dict[datetime.date, float]
    """From the flights up to that date."""
    sampled_parcels: int

    @property
    def best(self) -> datetime.date | None:
        return max(self.alone, key=self.alone.__getitem__) if any(self.alone.values()) else None

    def earliest(self, target: float) -> datetime.date | None:
        """The first date by which the flights so far reach this F1."""
        return next((date for date, f1 in self.so_far.items() if f1 >= target), None)

    @property
    def too_thin(self) -> bool:
        """Whether its dates are only hints."""
        return self.sampled_parcels < FEW_SAMPLES or not self.alone


def timelines(
    studies: list[Study],
    truth: GroundTruth,
    crop_record: CropRecord,
    hidden: Mapping[datetime.date, np.ndarray],
) -> dict[str, CropTimeline]:
    """By crop, in alphabetical order.

    Args:
        studies: All periods of the season.
        truth: The samples.
        crop_record: The maps. A crop has a score only on a date whose map shows it.
        hidden: For dates before the parcels' own, the rows that could not be outlined yet. Their
            samples count as missed, since nobody could have mapped them by then.
    """
    singles = [item for item in studies if item.period.kind == PeriodKind.SINGLE]
    standing = dict(zip(crop_record.dates, crop_record.layers["crop"], strict=True))

    def f1_by_crop(item: Study, missed: Mapping[datetime.date, np.ndarray]) -> dict[str, float]:
        date = item.period.date
        return _f1_by_crop(item, truth, standing[date], missed.get(date, np.empty(0, int)))

    alone = {item.period.date: f1_by_crop(item, {}) for item in singles}
    so_far = {item.period.date: f1_by_crop(item, hidden) for item in season_so_far(studies)}
    crops = sorted(set(truth.samples["crop"][truth.samples["is_crop"]]), key=str.casefold)
    return {
        crop: CropTimeline(
            alone={date: f1[crop] for date, f1 in alone.items() if crop in f1},
            so_far={date: f1[crop] for date, f1 in so_far.items() if crop in f1},
            sampled_parcels=max(int((item.sampled_crops == crop).sum()) for item in singles),
        )
        for crop in crops
    }


def timeline_table(by_crop: dict[str, CropTimeline], target: float) -> pd.DataFrame:
    """A row per crop. `target` is the F1 from which a crop counts as told apart."""
    rows = []
    for crop, line in by_crop.items():
        best = line.best
        earliest = line.earliest(target)
        best_f1 = line.alone[best] if best else None
        earliest_f1 = line.so_far[earliest] if earliest else None
        rows.append(
            (crop, best, best_f1, earliest, earliest_f1, line.sampled_parcels, line.too_thin)
        )
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object)


def _f1_by_crop(
    item: Study, truth: GroundTruth, standing: np.ndarray, hidden: np.ndarray
) -> dict[str, float]:
    """For the crops that stand on the period's last date. A field that is still bare is missed."""
    if not (item.validation and item.accuracy):
        return {}
    samples = item.validation.samples
    is_missed = samples["row"].isin([*hidden, *np.flatnonzero(standing == BARE)])
    mapped = samples["mapped"].mask(is_missed, UNKNOWN)
    scores = accuracy(samples["crop"].to_numpy(), mapped.to_numpy())
    shown = set(truth.samples_on([item.period.date])["crop"]) & set(standing)
    return {crop: scored.f1 for crop, scored in scores.classes.items() if crop in shown}
