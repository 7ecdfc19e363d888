"""Scaling, selection, a classifier and a test for strange land, fitted to one set of features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from uavcrop.crops.classifiers import CLASSIFIERS
from uavcrop.crops.classifiers.protocol import State
from uavcrop.crops.discriminant import fit_discriminant, with_scores
from uavcrop.crops.examples import Examples
from uavcrop.crops.novelty import Novelty
from uavcrop.crops.options import ModelOptions
from uavcrop.crops.scaling import Scaling
from uavcrop.crops.tuning import choose_features
from uavcrop.vocabulary.classes import UNKNOWN

LEAST_ROWS = 5
"""A rare crop's samples are repeated up to this. A tree splits no smaller node, so a crop with one
or two would be outvoted in every leaf."""


class Answers(NamedTuple):
    """One entry per parcel."""

    crops: np.ndarray
    scores: np.ndarray
    """The classifier's score for that crop, from 0 to 1; 0 for `unknown`."""

    @classmethod
    def unknown(cls, count: int) -> Answers:
        return cls(np.full(count, UNKNOWN, object), np.zeros(count))

    def put(self, rows: np.ndarray, answers: Answers) -> None:
        self.crops[rows] = answers.crops
        self.scores[rows] = answers.scores


class NoveltyTest(Protocol):
    def is_novel(self, values: np.ndarray) -> np.ndarray:
        """For each row of features as they were measured, whether it is like no sample."""


@dataclass(frozen=True)
class Learner:
    """Everything in it was learnt from the same samples."""

    kind: str
    classes: list[str]
    scaling: Scaling
    selected: np.ndarray
    """The numbers of the features that the classifier gets."""
    discriminant: np.ndarray | None
    state: State
    novelty: NoveltyTest | None

    @classmethod
    def fit(
        cls,
        examples: Examples,
        names: Sequence[str],
        options: ModelOptions,
        selection: Sequence[str] | None = None,
    ) -> Learner:
        """
        Args:
            examples: The samples, as they were measured.
            names: The names of their features.
            options: The classifier, and how many features it gets.
            selection: The features that it gets, if they are fixed.
        """
        classifier = CLASSIFIERS[options.kind]
        scaling = Scaling.fit(examples.values)
        standardised = examples.with_values(scaling.apply(examples.values))
        if selection:
            selected = np.array([names.index(name) for name in selection])
        else:
            selected = choose_features(standardised, options)

        inputs = standardised.values[:, selected]
        discriminant = None
        rows = np.arange(len(inputs))
        if classifier.TAKES_DISCRIMINANT and options.top == "auto" and not selection:
            discriminant = fit_discriminant(inputs, examples.codes)
            inputs = with_scores(inputs, discriminant)
            counts = np.bincount(examples.codes)[examples.codes]
            rows = rows.repeat(np.ceil(LEAST_ROWS / counts).astype(int))
        return cls(
            kind=options.kind,
            classes=list(examples.classes),
            scaling=scaling,
            selected=selected,
            discriminant=discriminant,
            state=classifier.fit(inputs[rows], examples.codes[rows], options, trial=False),
            novelty=Novelty.fit(examples, names) if options.allow_unknown else None,
        )

    def predict(self, values: np.ndarray) -> Answers:
        """The crop of each row of features, given as they were measured."""
        inputs = self.scaling.apply(values)[:, self.selected]
        if self.discriminant is not None:
            inputs = with_scores(inputs, self.discriminant)
        chances = CLASSIFIERS[self.kind].probabilities(self.state, inputs, len(self.classes))
        crops = np.array(self.classes, object)[chances.argmax(axis=1)]
        is_unknown = np.isnan(values[:, self.selected]).all(axis=1)
        if self.novelty:
            is_unknown |= self.novelty.is_novel(values)
        scores = np.where(is_unknown, 0, chances.max(axis=1))
        return Answers(np.where(is_unknown, UNKNOWN, crops), scores)
