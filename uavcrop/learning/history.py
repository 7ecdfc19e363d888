"""How far a training run has come, and how it has scored."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class History:
    """The steps taken and the validations made."""

    metric: str
    """The name of the validation score, such as `miou`. Higher is better."""
    step: int = 0
    """How many steps are done."""
    validations: list[dict[str, float]] = field(default_factory=list)
    """For each, its `step`, the mean `loss` since the one before, and the score."""

    @classmethod
    def read(cls, path: Path, metric: str) -> History:
        """The history that `write` stored.

        Args:
            path: Its JSON file.
            metric: The name of the validation score.
        """
        stored = json.loads(path.read_bytes())
        return cls(metric, stored["step"], stored["validations"])

    def write(self, path: Path) -> None:
        """Store the history.

        Args:
            path: The JSON file to write.
        """
        path.write_text(json.dumps(self.as_record()), "utf-8")

    def add_validation(self, loss: float, score: float) -> None:
        """Note how the network does after the latest step.

        Args:
            loss: The mean training loss since the last validation.
            score: The validation score.
        """
        self.validations.append({"step": self.step, "loss": loss, self.metric: score})

    @property
    def best_step(self) -> int:
        """The first step that reached the best score. 0 before any validation."""
        return int(self._best()["step"])

    @property
    def best_score(self) -> float:
        """The best validation score. NaN before any validation."""
        return self._best()[self.metric]

    def as_record(self) -> dict[str, Any]:
        """The history as a checkpoint stores it."""
        return {
            "step": self.step,
            "best_step": self.best_step,
            f"best_{self.metric}": self.best_score,
            "validations": self.validations,
        }

    def _best(self) -> dict[str, float]:
        none_yet = {"step": 0, self.metric: float("nan")}
        return max(self.validations, key=lambda scores: scores[self.metric], default=none_yet)
