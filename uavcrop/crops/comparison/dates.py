"""Compare a season's dates: the timeline, and the paper's Tables 6 to 9."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from uavcrop.crops.comparison.classifiers import classifier_table
from uavcrop.crops.comparison.hindsight import hidden_parcels
from uavcrop.crops.comparison.periods import Study, season_so_far
from uavcrop.crops.comparison.tables import crop_table, period_table, top_feature_table
from uavcrop.crops.comparison.timeline import CropTimeline, timeline_table, timelines
from uavcrop.crops.crop_map import MOST_CROPS_LISTED
from uavcrop.crops.dataset import Dataset
from uavcrop.crops.model import FEW_SAMPLES
from uavcrop.crops.options import CompareOptions, ModelOptions
from uavcrop.crops.structure.calendar import require_one_year
from uavcrop.crops.structure.crop_record import CropRecord
from uavcrop.crops.truth import GroundTruth, load_and_join
from uavcrop.crops.validation import Validation
from uavcrop.io.dates import parse_date
from uavcrop.io.tables.layers import listed
from uavcrop.runtime.errors import require
from uavcrop.runtime.progress import Progress
from uavcrop.samples.options import SampleOptions

TABLE_NAMES = ("timeline", "periods", "top_features", "crops_by_date", "classifiers", "confusion")


@dataclass(frozen=True)
class DateComparison:
    """What validation says of a season."""

    validation: Validation
    """Of the map from all dates together."""
    importance: dict[str, pd.Series]
    """Of that map's features, most important first: for ALL_CROPS, and for each crop."""
    timelines: dict[str, CropTimeline]
    target: float
    """The F1 from which a crop counts as told apart."""
    tables: dict[str, pd.DataFrame]
    """By the names in TABLE_NAMES."""

    @property
    def too_thin(self) -> list[str]:
        """The crops whose dates are only hints."""
        return [crop for crop, line in self.timelines.items() if line.too_thin]

    @property
    def notes(self) -> list[str]:
        if not self.too_thin:
            return []
        return [
            f"The dates of these crops are only hints, since they have under {FEW_SAMPLES} sampled "
            f"parcels or could not be validated: {listed(self.too_thin, MOST_CROPS_LISTED)}."
        ]


def load_dated(
    paths: list[Path], samples: Path | None, options: SampleOptions, ignore: Sequence[str]
) -> tuple[Dataset, GroundTruth]:
    """Like `load_and_join`, for tables that must each have a date of their own."""
    dataset, truth = load_and_join(paths, samples, options, ignore)
    for flight in dataset.flights:
        require(
            flight.date,
            f"{flight.path} has no date. Give `features` its --date, or put YYYY-MM-DD in the "
            "file's name.",
        )
    require(
        len(set(dataset.dates)) == len(paths),
        "Two tables have the same date. For tables on other parcels, use --against.",
    )
    require_one_year(dataset.dates, truth.samples)
    return dataset, truth


def compare_dates(
    studies: list[Study],
    truth: GroundTruth,
    structure: CropRecord,
    rival: tuple[Dataset, GroundTruth] | None,
    options: ModelOptions,
    settings: CompareOptions,
    progress: Progress,
) -> DateComparison:
    """Sum up the studies of a season's periods.

    Args:
        studies: One for each of `periods_of` the season.
        truth: The samples.
        structure: The season's maps.
        rival: Tables of some of those dates on other parcels, and the samples on those.
        options: The classifier that was scored.
        settings: The F1 to reach, the other classifiers to test, and the parcels' date.
        progress: Told of each of those classifiers.
    """
    whole = season_so_far(studies)[-1]
    assert whole.validation
    hidden = {}
    if settings.parcel_date:
        parcel_date = parse_date(settings.parcel_date, "--parcel-date")
        sequences = structure.parcels["sequence"].to_numpy(object)
        hidden = hidden_parcels(whole.period.dataset, sequences, parcel_date)
    by_crop = timelines(studies, truth, structure, hidden)
    no_matrix = pd.DataFrame(columns=["truth \\ map"])
    kinds = settings.classifiers
    tables = {
        "timeline": timeline_table(by_crop, settings.target),
        "periods": period_table(studies),
        "top_features": top_feature_table(studies),
        "crops_by_date": crop_table(studies, truth, structure.counted.m2),
        "classifiers": classifier_table(studies, truth, rival, kinds, options, progress),
        "confusion": whole.accuracy.matrix_table() if whole.accuracy else no_matrix,
    }
    return DateComparison(whole.validation, whole.importance, by_crop, settings.target, tables)
