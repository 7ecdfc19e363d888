"""A crop model, which names each parcel from the flights and sensors that saw it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavcrop.crops.calibration import Calibration
from uavcrop.crops.dataset import split_name
from uavcrop.crops.examples import Examples
from uavcrop.crops.learner import Answers, Learner
from uavcrop.crops.options import ModelOptions
from uavcrop.vocabulary.features import lacks_imagery

FEW_SAMPLES = 5  # parcels of a crop; one fewer, and some fold has none to test
EXTRA_RASTER = re.compile(r"extra_.*(?=_)")


@dataclass(frozen=True)
class CropModel:
    """A learner for parcels that every flight saw, and the samples to fit others from."""

    names: list[str]
    """Every feature that the model reads."""
    learner: Learner
    options: ModelOptions
    examples: Examples | None
    """None in a file of format 1, whose gaps are filled with medians."""
    selection: list[str] | None = None
    calibration: Calibration | None = None

    @classmethod
    def fit(
        cls,
        examples: Examples,
        names: Sequence[str],
        options: ModelOptions,
        selection: list[str] | None = None,
    ) -> CropModel:
        """Train on the samples. The arguments are those of `Learner.fit`."""
        learner = Learner.fit(_best_seen(examples, names), names, options, selection)
        return cls(list(names), learner, options, examples, selection)

    @property
    def selected_names(self) -> list[str]:
        """The features that the classifier gets."""
        return [self.names[number] for number in self.learner.selected]

    def predict(self, features: pd.DataFrame) -> Answers:
        """Each row's crop. A row with no image data is `unknown`."""
        features = features[self.names]
        values = features.to_numpy(np.float32)
        answers = Answers.unknown(len(values))
        rows = np.flatnonzero(~lacks_imagery(features))
        sources = _sources(self.names)
        patterns, pattern_of = np.unique(_seen(values[rows], sources), axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            alike = rows[pattern_of == number]
            answers.put(alike, self._predict_from(values[alike], pattern[sources]))
        return answers

    def confidence(self, answers: Answers) -> np.ndarray:
        """The probability that each answer is right. Without a calibration, the bare scores."""
        if self.calibration is None:
            return answers.scores
        return np.where(answers.scores > 0, self.calibration.probability(answers.scores), 0)

    def _predict_from(self, values: np.ndarray, is_seen: np.ndarray) -> Answers:
        """For rows that all have the columns `is_seen`. A missed flight is not made up."""
        if is_seen.all() or self.examples is None:
            return self.learner.predict(values)
        names = [name for name, seen in zip(self.names, is_seen, strict=True) if seen]
        examples = self.examples.with_values(self.examples.values[:, is_seen])
        examples = examples.where(np.isfinite(examples.values).any(axis=1))
        selection = [name for name in self.selection or () if name in names]
        if len(examples.classes) < 2 or (self.selection and not selection):
            return Answers.unknown(len(values))
        learner = Learner.fit(_best_seen(examples, names), names, self.options, selection)
        return learner.predict(values[:, is_seen])


def _sources(names: Sequence[str]) -> np.ndarray:
    """For each feature, a number for its raster: one flight's image, or its height, and so on."""
    rasters = []
    for feature, ending in map(split_name, names):
        extra = EXTRA_RASTER.match(feature)
        rasters.append(f"{extra[0] if extra else 'image'}{ending}")
    return np.asarray(pd.factorize(pd.Series(rasters))[0])


def _seen(values: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """(rows, sources): whether that raster gave the row any value."""
    is_known = np.isfinite(values)
    numbers = range(sources.max() + 1)
    return np.column_stack([is_known[:, sources == number].any(axis=1) for number in numbers])


def _best_seen(examples: Examples, names: Sequence[str]) -> Examples:
    """The samples that every raster saw. A crop with few such keeps its others too."""
    is_whole = pd.Series(_seen(examples.values, _sources(names)).all(axis=1))
    by_crop = is_whole.groupby(examples.codes)
    has_enough = (by_crop.transform("sum") >= FEW_SAMPLES) | (by_crop.transform("mean") > 0.5)
    return examples.where((is_whole | ~has_enough).to_numpy())
