"""`classify`: a crop and a confidence for every parcel, with the accuracy of that map."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from uavcrop.accuracy.areas import CropAreas, crop_areas
from uavcrop.accuracy.confusion import Accuracy
from uavcrop.crops import model_file, transfer
from uavcrop.crops.crop_map import crop_map, map_notes, sample_notes, vanished_crop_notes
from uavcrop.crops.dataset import Dataset
from uavcrop.crops.model import CropModel
from uavcrop.crops.options import ClassifyOptions, ColumnOptions, ModelOptions, ValidationMethod
from uavcrop.crops.selection import StoredSelection, read_selection
from uavcrop.crops.truth import load_and_join, require_two_crops
from uavcrop.crops.validation import FOLDS, Problem, Validation, validate
from uavcrop.io.paths import PathLike, as_paths, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import VECTOR_SUFFIXES, write_table
from uavcrop.runtime.errors import require
from uavcrop.runtime.progress import Progress, silent
from uavcrop.samples.options import SampleOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Classification:
    """The summary of a crop map. Its scores are None when nothing was validated."""

    path: Path
    overall_accuracy: float | None
    """The share of ground samples that get their crop from a model which never saw them."""
    kappa: float | None
    accuracy: Accuracy | None
    """The same with intervals, by crop, and with the confusion matrix."""
    errors: dict[str, int | None] | None
    """How many of those samples are wrong because of the `parcels`, and of the `classifier`."""
    not_validated: list[str]
    """Crops that were sampled in too few places to be scored."""
    features: list[str]
    """Those that the classifier got."""
    areas: list[dict[str, object]]
    """A row per crop, in hectares and mu."""
    notes: list[str]
    parcels: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    """The map itself."""


def classify(
    tables: PathLike | Sequence[PathLike],
    output: PathLike,
    options: ModelOptions = ModelOptions(),
    *,
    samples: PathLike | None = None,
    sample_options: SampleOptions = SampleOptions(),
    ignore: Sequence[str] = ColumnOptions.ignore,
    selection: PathLike | None = None,
    validation: ValidationMethod = ClassifyOptions.validation,
    save_model: PathLike | None = None,
    load_model: PathLike | None = None,
    allow_mismatch: bool = ClassifyOptions.allow_mismatch,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Classification:
    """Train on ground samples, or apply a saved model, and write the crop map.

    Args:
        tables: A feature table for each date, all of the same parcels.
        output: The map to write. Its ending picks the format.
        options: The classifier, and how many features it gets.
        samples: The ground samples. Without them, the crops are a column of the table.
        sample_options: How to read the samples.
        ignore: Columns of numbers that are not features.
        selection: A file from `select`, which fixes the features.
        validation: Five folds (`cv`), a fifth of the samples (`holdout`), or `none`.
        save_model: Where to write the trained model.
        load_model: A saved model to apply, in place of training.
        allow_mismatch: Whether to apply it to tables unlike those that it learnt from.
        overwrite: Whether existing files may be replaced.
        progress: Told of each fold.
    """
    settings = ClassifyOptions(validation, allow_mismatch)
    output = Path(output)
    require_suffix(output, (*VECTOR_SUFFIXES, ".csv"))
    if load_model:
        require(
            not (samples or selection or save_model),
            "--load-model applies a finished model: leave out --samples, --selection and "
            "--save-model. To score its map, use `uavcrop assess`.",
        )
        saved = transfer.load_for(
            as_paths(tables), Path(load_model), sample_options, ignore, settings.allow_mismatch
        )
        return _apply(saved, output, overwrite=overwrite)

    sample_file = optional_path(samples)
    selection_file = optional_path(selection)
    model_output = optional_path(save_model)
    dataset, truth = load_and_join(as_paths(tables), sample_file, sample_options, ignore)
    problem = Problem.of(dataset.features, truth, dataset.dates)
    require_two_crops(problem.labels)
    chosen = _checked_selection(selection_file, dataset, options) if selection_file else None

    inputs = [*dataset.paths, sample_file, selection_file]
    classes = {"legend": truth.legend, "no_crop": truth.no_crop}
    made = record("classify", inputs, options=options, **classes, **transfer.conditions_of(dataset))
    with staged([output, model_output], inputs, overwrite=overwrite) as staging:
        validated = _validate(problem, options, chosen, settings.validation, progress)
        selected = chosen.names if chosen else None
        model = CropModel.fit(problem.examples, problem.names, options, selected)
        model = replace(model, calibration=validated.calibration)
        mapped = crop_map(
            dataset.parcels, dataset.features, model, truth.observations.labels(dataset.dates)
        )
        write_table(mapped, staging[output], made)
        if model_output:
            model_file.save_model([model], staging[model_output], made)
    reported = None if settings.validation == "none" else validated
    areas = crop_areas(mapped, truth.no_crop)
    notes = [
        *dataset.notes,
        *sample_notes(problem, reported),
        *vanished_crop_notes(truth, dataset.dates, areas.table),
    ]
    return _summary(output, mapped, areas, model, reported, notes)


def _apply(saved: transfer.SavedModel, output: Path, *, overwrite: bool) -> Classification:
    dataset = saved.dataset
    model = saved.model
    inputs = [*dataset.paths, saved.path]
    made = record(
        "classify",
        inputs,
        options=model.options,
        legend=saved.legend,
        no_crop=saved.no_crop,
        **transfer.conditions_of(dataset),
    )
    with staged([output], inputs, overwrite=overwrite) as staging:
        mapped = crop_map(dataset.parcels, dataset.features, model)
        write_table(mapped, staging[output], made)
    return _summary(output, mapped, crop_areas(mapped, saved.no_crop), model, None, saved.notes)


def _validate(
    problem: Problem,
    options: ModelOptions,
    chosen: StoredSelection | None,
    method: ValidationMethod,
    progress: Progress,
) -> Validation:
    """Even when no accuracy is wanted, one fold is needed to calibrate the confidence."""
    folds_used = FOLDS if method == "cv" else 1
    names = chosen.names if chosen else None
    as_given = validate(problem, options, names, folds_used=folds_used, progress=progress)
    if chosen is None or as_given.accuracy is None or not chosen.may_come_from(problem):
        return as_given
    # Features that were chosen on these samples fit them by luck too. Folds that each choose as
    # many by themselves show how much that is worth, and the lower score stands.
    own_choice = replace(options, top=len(chosen.names))
    chosen_again = validate(problem, own_choice, folds_used=folds_used, progress=progress)
    return max(as_given, chosen_again, key=lambda result: sum(filter(None, result.errors.values())))


def _checked_selection(path: Path, dataset: Dataset, options: ModelOptions) -> StoredSelection:
    require(options.top == "auto", "--selection fixes the features, so leave out --top.")
    chosen = read_selection(path)
    dataset.require_features(chosen.names, path)
    return chosen


def _summary(
    path: Path,
    mapped: pd.DataFrame,
    areas: CropAreas,
    model: CropModel,
    validated: Validation | None,
    notes: list[str],
) -> Classification:
    notes = [*notes, *map_notes(mapped, model), *areas.notes]
    for note in notes:
        log.warning(note)
    scores = validated.accuracy if validated else None
    return Classification(
        path=path,
        overall_accuracy=scores.overall_accuracy if scores else None,
        kappa=scores.kappa if scores else None,
        accuracy=scores,
        errors=validated.errors if validated and scores else None,
        not_validated=validated.not_validated if validated else [],
        features=model.selected_names,
        areas=areas.table.to_dict("records"),
        notes=notes,
        parcels=mapped,
    )
