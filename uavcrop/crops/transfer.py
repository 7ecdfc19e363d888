"""Whether a saved model suits other tables, such as next year's."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uavcrop.crops.dataset import Dataset, FlightTable, load_dataset, split_name
from uavcrop.crops.model import CropModel
from uavcrop.crops.model_file import load_model
from uavcrop.io.dates import date_in_name
from uavcrop.io.tables.schema import FeatureSettings
from uavcrop.runtime.errors import require
from uavcrop.samples.options import SampleOptions

MAX_DAYS_APART = 21  # seasons differ by a week or two; in three, a field can close or be cut
MARGIN_TOLERANCE_M = 0.01


@dataclass(frozen=True)
class SavedModel:
    """A model from a file, with the tables that it is to map."""

    path: Path
    dataset: Dataset
    by_date: list[CropModel | None]
    """The model of all dates comes last. One that `run` saved has those of earlier dates too."""
    record: dict[str, Any]
    notes: list[str]
    no_crop: tuple[str, ...]
    """The user's own classes that are not sown, of then and of now."""

    @property
    def model(self) -> CropModel:
        """The model of all dates together."""
        assert self.by_date[-1]
        return self.by_date[-1]

    @property
    def legend(self) -> list[str]:
        """Every class that was sampled for it."""
        return list(self.record.get("legend", self.model.learner.classes))


def conditions_of(dataset: Dataset) -> dict[str, Any]:
    """What a model's file records of the tables that it was trained on."""
    return {
        "settings": dataset.settings,
        "endings": dataset.endings,
        "dates": [flight.date for flight in dataset.flights],
        "margins_m": [flight.margin_m for flight in dataset.flights],
        "margin_m": dataset.flights[0].margin_m,  # the one that `features --like` copies
    }


def load_for(
    tables: Sequence[Path],
    path: Path,
    options: SampleOptions,
    ignore: Collection[str],
    allow_mismatch: bool,
) -> SavedModel:
    """Load a model and the tables that it is to map, and check that they suit each other.

    Args:
        tables: One for each of the model's dates.
        path: The model's file.
        options: The tables' encoding.
        ignore: Columns that are not features.
        allow_mismatch: Whether another pixel size, margin or time of year is only noted.
    """
    models, record = load_model(path)
    needed = {split_name(name)[0] for model in models if model for name in model.names}
    dataset = load_dataset(tables, options, ignore, needed, options.layer)
    require(
        len(record["endings"]) == len(dataset.flights),
        f"{path} was trained on {len(record['endings'])} tables and was given "
        f"{len(dataset.flights)}. Give it one for each of its dates.",
    )
    notes = _mismatches(dataset, record, path)
    require(
        allow_mismatch or not notes,
        f"{' '.join(notes[:2])} To apply the model all the same, use --allow-mismatch.",
    )
    endings = dict(zip(record["endings"], dataset.endings, strict=True))
    by_date = [model and _renamed(model, endings) for model in models]
    no_crop = (*record.get("no_crop", ()), *options.no_crop)
    saved = SavedModel(path, dataset, by_date, record, notes, no_crop)
    dataset.require_features(saved.model.names, path)
    return saved


def _renamed(model: CropModel, endings: dict[str, str]) -> CropModel:
    """With its features named after the new tables' dates. A single date's have no ending."""

    def renamed(names: list[str]) -> list[str]:
        parts = map(split_name, names)
        return [feature + endings.get(ending, ending) for feature, ending in parts]

    selection = model.selection and renamed(model.selection)
    return replace(model, names=renamed(model.names), selection=selection)


def _mismatches(dataset: Dataset, record: dict[str, Any], path: Path) -> list[str]:
    """A sentence for each way in which the tables are unlike those that the model learnt from."""
    settings = FeatureSettings.from_record(record)
    # Format 1 has no margins, and has dates only in the names of a season's features.
    dates = record.get("dates", record["endings"])
    margins = record.get("margins_m", [None] * len(dates))
    found = []
    for flight, date, margin_m in zip(dataset.flights, dates, margins, strict=True):
        differences = _measured_otherwise(flight, settings, margin_m)
        if differences:
            found.append(
                f"{path} and {flight.path} were measured differently "
                f"({'; '.join(differences[:3])}). Compute the features again with --like {path}."
            )
        trained_on = date_in_name(date or "")
        if trained_on and flight.date and _days_apart(trained_on, flight.date) > MAX_DAYS_APART:
            found.append(
                f"{path} learnt from a flight of {trained_on}, and the date of {flight.path} is "
                f"{flight.date}. Crops look different at another time of year, so use a flight "
                f"within {MAX_DAYS_APART} days of that day of the year."
            )
    return found


def _measured_otherwise(
    flight: FlightTable, settings: FeatureSettings | None, margin_m: float | None
) -> list[str]:
    differences = settings.differences(flight.settings) if settings and flight.settings else []
    if margin_m is None or flight.margin_m is None:
        return differences
    if abs(margin_m - flight.margin_m) > MARGIN_TOLERANCE_M:
        differences.append(f"margin {margin_m:g} m against {flight.margin_m:g} m")
    return differences


def _days_apart(first: datetime.date, second: datetime.date) -> int:
    """Within the year, whichever years they are in."""
    days = abs(first.timetuple().tm_yday - second.timetuple().tm_yday)
    return min(days, 365 - days)
