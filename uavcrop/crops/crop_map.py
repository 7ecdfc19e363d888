"""The parcels with their crops, and what a reader of that map should know."""

import datetime
from collections.abc import Sequence

import numpy as np
import pandas as pd

from uavcrop.accuracy.overlay import OUTSIDE
from uavcrop.crops.learner import Answers
from uavcrop.crops.model import FEW_SAMPLES, CropModel
from uavcrop.crops.truth import GroundTruth
from uavcrop.crops.validation import Problem, Validation
from uavcrop.io.tables.layers import listed
from uavcrop.io.tables.parcels import set_aside
from uavcrop.io.tables.schema import CLASSIFIER_COLUMNS
from uavcrop.samples.join import Labels
from uavcrop.vocabulary.classes import OBSERVED, PREDICTED, UNKNOWN

MOST_CROPS_LISTED = 30


def crop_map(
    parcels: pd.DataFrame,
    features: pd.DataFrame,
    model: CropModel | None,
    visited: Labels | None = None,
) -> pd.DataFrame:
    """The parcels with their crops. Where one was `visited`, the map shows what was seen.

    Without a `model`, as on a date with too few samples, the other parcels are `unknown`.
    """
    answers = model.predict(features) if model else Answers.unknown(len(parcels))
    confidence = model.confidence(answers) if model else answers.scores
    observed = np.full(len(parcels), None, object)
    if visited:
        observed[visited.rows] = visited.crops
        confidence = confidence.copy()
        confidence[visited.rows] = visited.agreement
    is_observed = pd.notna(observed)
    return set_aside(parcels, list(CLASSIFIER_COLUMNS)).assign(
        crop=np.where(is_observed, observed, answers.crops),
        confidence=confidence.round(4),
        crop_source=np.where(is_observed, OBSERVED, PREDICTED),
        observed=observed,
        predicted=answers.crops,
    )


def sample_notes(problem: Problem, validation: Validation | None) -> list[str]:
    """What became of the samples. `validation` is None if the user asked for none."""
    notes = list(problem.labels.notes)
    by_eye = problem.truth.samples["is_by_eye"].sum()
    if by_eye:
        notes.append(
            f"{by_eye} samples were labelled by eye from the imagery, and not seen on the ground. "
            "The accuracy says how well the map agrees with those labels."
        )
    has_gaps = np.isnan(problem.examples.values).any(axis=1)
    if has_gaps.any():
        notes.append(
            f"{has_gaps.sum()} sampled parcels lack some features. A flight that missed a parcel "
            "is left out for it, and other gaps are filled with medians."
        )
    not_validated = validation.not_validated if validation else []
    if not_validated:
        notes.append(
            "These crops are mapped but not validated, for want of a second sampled parcel or "
            "group that does not touch the first: "
            f"{listed(not_validated, MOST_CROPS_LISTED)}."
        )
    counts = pd.Series(problem.labels.crops).value_counts()
    few = sorted(set(counts.index[counts < FEW_SAMPLES]) - set(not_validated))
    if few:
        notes.append(
            f"These crops have under {FEW_SAMPLES} sampled parcels, too few for a firm accuracy: "
            f"{listed(few, MOST_CROPS_LISTED)}."
        )
    return notes


def map_notes(mapped: pd.DataFrame, model: CropModel) -> list[str]:
    """What the map's columns do not say themselves."""
    notes = []
    unknown = int((mapped["crop"] == UNKNOWN).sum())
    if unknown:
        notes.append(
            f"{unknown} of {len(mapped)} parcels have no data, or look like none of the samples. "
            f"They are `{UNKNOWN}`, and do not count as crop area."
        )
    if model.calibration is None:
        notes.append(
            "This model has no calibration, so `confidence` ranks the parcels but is no "
            "probability. Train it with more samples, or again if it is an older one."
        )
    return notes


def vanished_crop_notes(
    truth: GroundTruth, dates: Sequence[datetime.date], areas: pd.DataFrame
) -> list[str]:
    """Name each crop of the `truth` that has none of the `areas`, with the reason."""
    samples = truth.samples
    last_crops = set(truth.samples_on(dates)["crop"])
    with_area = areas["crop"][areas["area_ha"] != 0] if "area_ha" in areas else samples["crop"]
    notes = []
    for crop in sorted(set(samples["crop"][samples["is_crop"]]) - set(with_area)):
        own = samples[samples["crop"] == crop]
        was_flown = any(((own["from"] <= date) & (date <= own["to"])).any() for date in dates)
        if dates and not was_flown:
            reason = "no flight falls in the time that its samples speak for"
        elif (own["row"] == OUTSIDE).all():
            reason = "its samples lie in no parcel"
        elif crop not in last_crops:
            reason = "another crop follows it, and the map shows each parcel's last crop"
        else:
            reason = "its samples share their parcels with other crops, or lie outside the imagery"
        notes.append(f"{crop} was sampled but has no area on the map: {reason}.")
    return notes
