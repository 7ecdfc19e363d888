"""The small fitted models that weigh the cues. `scripts/fit_scorers.py` fits them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from uavcrop.parcels.boundaries.network import SHIPPED

SCORERS_FILE = SHIPPED / "scorers.json"


@dataclass(frozen=True)
class Scorer:
    """A logistic regression."""

    intercept: float
    """The log odds when every cue is 0."""
    weights: dict[str, float]
    """By the name of the cue. Any other cue is passed over."""

    def chances(self, cues: Mapping[str, np.ndarray], prior: np.ndarray | float = 0) -> np.ndarray:
        """From 0 to 1, for each thing that the `cues` describe, with `prior` log odds added."""
        terms = (weight * cues[name] for name, weight in self.weights.items())
        return np.asarray(expit(self.intercept + prior + sum(terms)))


class Scorers(NamedTuple):
    """The three questions that are asked of a tile."""

    border: Scorer
    """Does a field end at this border?"""
    farmland: Scorer
    """Is this region farmland?"""
    quality: Scorer
    """Is it one whole field?"""


@cache
def shipped_scorers(method: str) -> Scorers:
    """Those for a `method`: `sam`, or `fast`, whose scorers weigh none of SAM's cues."""
    stored = json.loads(SCORERS_FILE.read_bytes())[method]
    return Scorers(**{question: Scorer(**fitted) for question, fitted in stored.items()})
