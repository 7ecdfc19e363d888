"""The accuracy of the map: every ground sample, against a model that never saw its parcel."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavcrop.accuracy.confusion import Accuracy, crop_accuracy
from uavcrop.accuracy.overlay import OUTSIDE, mapped_at
from uavcrop.crops.calibration import Calibration
from uavcrop.crops.examples import Examples
from uavcrop.crops.folds import ALWAYS_TRAINS, assign_folds, can_be_validated
from uavcrop.crops.learner import Answers
from uavcrop.crops.model import CropModel
from uavcrop.crops.options import ModelOptions
from uavcrop.crops.truth import GroundTruth
from uavcrop.runtime.progress import Progress, silent, tracked
from uavcrop.samples.join import Labels
from uavcrop.vocabulary.classes import UNKNOWN

FOLDS = 5  # one of them is then the paper's 20%


@dataclass(frozen=True)
class Problem:
    """What one map is made from."""

    features: pd.DataFrame
    """A row for every parcel."""
    truth: GroundTruth
    dates: Sequence[datetime.date]
    labels: Labels
    examples: Examples

    @classmethod
    def of(
        cls, features: pd.DataFrame, truth: GroundTruth, dates: Sequence[datetime.date]
    ) -> Problem:
        labels = truth.labels(dates, features)
        return cls(features, truth, dates, labels, Examples.of(features, labels))

    @property
    def names(self) -> list[str]:
        return list(self.features.columns)


@dataclass(frozen=True)
class Validation:
    """How the samples fared."""

    samples: pd.DataFrame
    """Those that were scored: their `crop`, what was `mapped` there, their independent `unit`, and
    whether the parcels are `to_blame`, so that no classifier could have been right."""
    accuracy: Accuracy | None
    """None when nothing could be scored."""
    not_validated: list[str]
    """Crops that were trained on, but of which no parcel could be held out."""
    calibration: Calibration | None = None

    @property
    def errors(self) -> dict[str, int | None]:
        """How many samples of crops the map gets wrong, by cause.

        Samples that were placed inside the parcels cannot show the faults of those: it is None.
        """
        is_crop = self.samples["is_crop"]
        scored = self.samples[is_crop | ~is_crop.any()]
        wrong = scored[scored["crop"] != scored["mapped"]]
        by_parcels = int(wrong["to_blame"].sum())
        is_untested = not by_parcels and scored["is_placed"].mean() > 0.5
        return {
            "parcels": None if is_untested else by_parcels,
            "classifier": len(wrong) - by_parcels,
        }


def validate(
    problem: Problem,
    options: ModelOptions,
    selection: list[str] | None = None,
    *,
    folds_used: int = FOLDS,
    progress: Progress = silent,
) -> Validation:
    """Hold out each fold in turn, and train the whole model on the rest.

    Args:
        problem: The features and the samples.
        options: The model to validate.
        selection: Its features, if they are fixed.
        folds_used: How many of the five folds are held out. One is the paper's 80/20 split.
        progress: Told of each fold.
    """
    examples = problem.examples
    rows = problem.labels.rows
    folds = assign_folds(examples, FOLDS, options.seed)
    answers = Answers.unknown(len(problem.features))
    is_tested = np.zeros(len(rows), bool)
    # Parcels that hold a sample but teach nothing, such as merged ones, suit any fold's model.
    untaught = np.setdiff1d(problem.truth.pieces["row"], np.r_[rows, OUTSIDE])
    for fold in tracked(sorted(set(folds) - {ALWAYS_TRAINS})[:folds_used], "Validating", progress):
        training = examples.where(folds != fold)
        if len(training.classes) < 2:
            continue
        model = CropModel.fit(training, problem.names, options, selection)
        asked = rows[folds == fold] if is_tested.any() else np.r_[rows[folds == fold], untaught]
        answers.put(asked, model.predict(problem.features.iloc[asked]))
        is_tested |= folds == fold
    return score(problem, answers, is_tested, share=folds_used / FOLDS)


def score(
    problem: Problem, answers: Answers, is_tested: np.ndarray, share: float = 1
) -> Validation:
    """Score the ground samples.

    Args:
        problem: The features and the samples.
        answers: For every parcel, what a model that had not seen it said.
        is_tested: Which of the labelled parcels have such an answer.
        share: The part of the samples that the answers are meant to cover.
    """
    labels = problem.labels
    is_tested = is_tested & can_be_validated(problem.examples)
    taught = np.full(len(problem.features), UNKNOWN, object)
    taught[labels.rows] = labels.crops
    held_out = answers.crops.copy()
    held_out[labels.rows[~is_tested]] = labels.crops[~is_tested]

    samples = problem.truth.samples_on(problem.dates)
    pieces = problem.truth.pieces
    samples = samples.assign(
        mapped=mapped_at(pieces, held_out, samples),
        to_blame=mapped_at(pieces, taught, samples) != samples["crop"],
        unit=_units(samples, labels),
    )
    samples = samples[_to_score(samples, labels, is_tested, share)]
    not_validated = sorted(set(labels.crops) - set(labels.crops[is_tested]))
    if samples.empty:
        return Validation(samples, None, not_validated)
    scores = crop_accuracy(samples, problem.truth.no_crop)
    return Validation(samples, scores, not_validated, _calibration(answers, labels, is_tested))


def _units(samples: pd.DataFrame, labels: Labels) -> np.ndarray:
    """Samples of one crop count as one observation if they share a group, or a place."""
    groups = samples["row"].map(pd.Series(labels.groups, labels.rows))
    keys = samples.assign(group=groups.fillna(-1 - samples["place"]))
    return np.asarray(keys.groupby(["group", "crop"]).ngroup())


def _to_score(
    samples: pd.DataFrame, labels: Labels, is_tested: np.ndarray, share: float
) -> np.ndarray:
    if not is_tested.any():
        return np.zeros(len(samples), bool)
    is_scored = samples["row"].isin(labels.rows[is_tested]).to_numpy(copy=True)
    is_untaught = ~samples["row"].isin(labels.rows)
    if share == 1:
        return np.asarray(is_scored | is_untaught | samples["to_blame"])
    # Samples that belong to no fold are taken in the same proportion as those that do.
    untaught = np.flatnonzero(is_untaught)
    by_crop = untaught[np.argsort(samples["crop"].to_numpy()[untaught], kind="stable")]
    step = round(1 / share)
    is_scored[by_crop[step // 2 :: step]] = True
    return np.asarray(is_scored)


def _calibration(answers: Answers, labels: Labels, is_tested: np.ndarray) -> Calibration | None:
    tested = labels.where(is_tested)
    named = tested.where(answers.crops[tested.rows] != UNKNOWN)
    if not len(named.rows) or not answers.scores.any():
        return None
    return Calibration.fit(answers.scores[named.rows], answers.crops[named.rows] == named.crops)
