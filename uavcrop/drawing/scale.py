"""The colours of a measured value: a few steps between round numbers."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

RAMP = ("#440154", "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#fde725")
"""Viridis, which grows lighter all the way, and so reads in grey and with colour blindness."""
NO_VALUE = "no value"
TRIMMED_PERCENT = 2  # at each end, so that a few odd parcels do not leave the rest one colour
ROUND_STEPS = np.array([1, 2, 2.5, 5, 10])


@dataclass(frozen=True)
class Scale:
    """A step holds the values above one edge, and up to the next. Those at the ends are open."""

    edges: list[float]
    labels: list[str]
    """One for each step, from the lowest."""

    @classmethod
    def of(cls, values: np.ndarray, unit: str = "") -> Scale:
        """The steps for some `values` in a `unit`. At least one value must be known."""
        known = values[np.isfinite(values)]
        low, high = np.percentile(known, [TRIMMED_PERCENT, 100 - TRIMMED_PERCENT])
        if low == high:
            low, high = known.min(), known.max()
        suffix = f" {unit}" if unit else ""
        if low == high:
            return cls([], [f"{low:.6g}{suffix}"])
        least_step = (high - low) / (len(RAMP) - 1)
        steps = ROUND_STEPS * 10 ** np.floor(np.log10(least_step))
        step = steps[steps >= least_step][0]
        multiples = np.arange(np.floor(low / step) + 1, np.ceil(high / step))
        edges = [float(f"{edge:.12g}") + 0 for edge in multiples * step]
        texts = [f"{edge:,.12g}" for edge in edges]
        labels = [f"up to {texts[0]}", *map(" to ".join, pairwise(texts)), f"over {texts[-1]}"]
        return cls(edges, [label + suffix for label in labels])

    @property
    def levels(self) -> list[int]:
        """Each step's place in RAMP."""
        return list(map(int, np.linspace(0, len(RAMP) - 1, len(self.labels)).round()))

    @property
    def colours(self) -> dict[str, str]:
        """By label."""
        return {label: RAMP[level] for label, level in zip(self.labels, self.levels, strict=True)}

    def classes(self, values: np.ndarray) -> np.ndarray:
        """The label of each of the `values`, or NO_VALUE."""
        labels = np.array(self.labels, object)[np.searchsorted(self.edges, values)]
        return np.where(np.isfinite(values), labels, NO_VALUE)
