"""All that is known of a season: from its samples, from a saved model, or before either."""

import datetime
from dataclasses import dataclass, field
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.crops.comparison.dates import DateComparison, compare_dates
from uavcrop.crops.comparison.periods import periods_of, season_so_far, study
from uavcrop.crops.crop_map import map_notes, sample_notes, vanished_crop_notes
from uavcrop.crops.dataset import Dataset
from uavcrop.crops.growth import HEIGHT, Growth
from uavcrop.crops.model import CropModel
from uavcrop.crops.options import CompareOptions, ModelOptions
from uavcrop.crops.structure.calendar import Calendar
from uavcrop.crops.structure.corrections import on_parcels
from uavcrop.crops.structure.crop_record import CropRecord, record_crops
from uavcrop.crops.transfer import SavedModel
from uavcrop.crops.truth import GroundTruth, require_two_crops
from uavcrop.crops.validation import Problem
from uavcrop.io.tables.layers import listed
from uavcrop.runtime.progress import Progress
from uavcrop.runtime.runner import Runner
from uavcrop.vocabulary.classes import BARE, HARVESTED, UNKNOWN, spelt_like


@dataclass(frozen=True)
class Findings:
    """What the report tells, and what `run` and `compare` write."""

    dataset: Dataset
    notes: list[str]
    legend: list[str] = field(default_factory=list)
    """Every class that was sampled or typed. Maps take their colours from this list."""
    structure: CropRecord | None = None
    """None before anyone has sampled."""
    kinds: pd.DataFrame | None = None
    """In its place: the parcels, each with the `kind` that it looks like."""
    comparison: DateComparison | None = None
    """None without samples, when nothing can be validated."""
    models: list[CropModel | None] = field(default_factory=list)
    """For each date, the model that was trained on the flights up to it."""
    calendar: Calendar = field(default_factory=lambda: Calendar([]))

    @property
    def dates(self) -> list[datetime.date]:
        return self.dataset.dates


def from_samples(
    dataset: Dataset,
    truth: GroundTruth,
    options: ModelOptions,
    settings: CompareOptions,
    progress: Progress,
    rival: tuple[Dataset, GroundTruth] | None = None,
    corrections: gpd.GeoDataFrame | None = None,
) -> Findings:
    """Train, validate and map each date.

    Args:
        dataset: A table for each date.
        truth: The samples.
        options: The classifier.
        settings: The F1 to reach, the other classifiers to test, and the parcels' date.
        progress: Told of each period.
        rival: Tables of some of those dates on other parcels, and the samples on those.
        corrections: What the user typed into earlier maps.
    """
    problem = Problem.of(dataset.features, truth, dataset.dates)
    require_two_crops(problem.labels)
    work = partial(study, truth, options)
    studies = list(Runner(progress=progress).map(work, periods_of(dataset), "Dates and pairs"))
    models = [item.model for item in season_so_far(studies)]
    calendar = Calendar.of(truth.samples, dataset.dates, Growth.of(dataset.flights))
    typed, legend, typed_notes = _placed(corrections, dataset, truth.legend)
    structure = record_crops(dataset, models, calendar, truth, typed, truth.no_crop)
    comparison = compare_dates(studies, truth, structure, rival, options, settings, progress)
    notes = [
        *dataset.notes,
        *sample_notes(problem, comparison.validation),
        *vanished_crop_notes(truth, dataset.dates, structure.areas),
        *_structure_notes(dataset, structure, models[-1]),
        *typed_notes,
        *comparison.notes,
    ]
    return Findings(dataset, notes, legend, structure, None, comparison, models, calendar)


def from_model(saved: SavedModel, corrections: gpd.GeoDataFrame | None = None) -> Findings:
    """Map each date with a `saved` model and any `corrections`. Nothing is validated."""
    dataset = saved.dataset
    notes = [
        f"The crops come from the saved model {saved.path.name}. Nothing was validated on this "
        "season: to learn the map's accuracy, check it with `uavcrop survey --map`.",
        *saved.notes,
    ]
    missing = len(dataset.flights) - len(saved.by_date)
    if missing:
        notes.append(
            f"{saved.path.name} knows only the whole season, so earlier dates have no crops. "
            "A model that `run` saves knows each date."
        )
    models = [None] * missing + saved.by_date
    calendar = Calendar.from_record(saved.record, len(models))
    typed, legend, typed_notes = _placed(corrections, dataset, saved.legend)
    structure = record_crops(dataset, models, calendar, None, typed, saved.no_crop)
    notes += [*_structure_notes(dataset, structure, saved.model), *typed_notes]
    return Findings(dataset, notes, legend, structure)


def from_looks(dataset: Dataset, seed: int) -> Findings:
    """Group the parcels by how they look, for someone who is about to sample them."""
    from uavcrop.crops.kinds import parcel_kinds  # its scikit-learn takes long to import

    notes = [
        "There are no samples yet, so the parcels have no crops. Plan where to go with "
        "`uavcrop survey`, fill in what you see, name that file as `samples`, and run again."
    ]
    return Findings(dataset, notes, kinds=dataset.parcels.assign(kind=parcel_kinds(dataset, seed)))


def _placed(
    corrections: gpd.GeoDataFrame | None, dataset: Dataset, legend: list[str]
) -> tuple[pd.DataFrame | None, list[str], list[str]]:
    """The corrections on today's parcels, the legend with their crops, and notes."""
    if corrections is None:
        return None, legend, []
    typed = on_parcels(corrections, dataset.parcels)
    typed["crop"] = spelt_like(typed["crop"].to_numpy(), np.array(legend, object))
    lost = corrections["parcel_id"].drop(typed.index.unique())
    note = (
        f"Your corrections of parcel {listed(lost.tolist())} lie on no parcel now. "
        "They are kept, and count again if such a parcel comes back."
    )
    classes = {*legend, *typed["crop"]} - ({BARE, HARVESTED, UNKNOWN} - set(legend))
    return typed, sorted(classes), [note] if len(lost) else []


def _structure_notes(dataset: Dataset, structure: CropRecord, model: CropModel | None) -> list[str]:
    assert model
    notes = [*map_notes(structure.parcels, model), *structure.counted.notes]
    by_colour_alone = [
        str(date)
        for flight, (date, mapped) in zip(dataset.flights, structure.by_date.items(), strict=True)
        if HEIGHT not in flight.features and (mapped["crop"] == HARVESTED).any()
    ]
    if by_colour_alone:
        notes.append(
            f"Without heights, `{HARVESTED}` also holds any crop that still stood but had lost "
            f"all its green. That concerns the maps of {listed(by_colour_alone)}."
        )
    return notes
