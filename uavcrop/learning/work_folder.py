"""Where an unfinished training run keeps what it needs to resume."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uavcrop.runtime.errors import OutputError, require
from uavcrop.runtime.moving import move, remove_folder

FOLDER_NAME = "unfinished"
STATE_PATTERN = "state-*"


@dataclass(frozen=True)
class WorkFolder:
    """A folder inside the run's output. It is removed when the run ends."""

    path: Path
    """The folder itself."""

    def claim(self, job: Mapping[str, Any], *, overwrite: bool) -> None:
        """Take the folder for a job. What an earlier run of the same job left there is kept.

        Args:
            job: All the data and settings of the run, in JSON's types.
            overwrite: Whether to throw away another job's unfinished run.
        """
        note = self.path / "job.json"
        description = json.dumps(job)
        if note.exists() and note.read_text("utf-8") == description:
            return
        if self.path.exists() and any(self.path.iterdir()):
            # Without a note the folder is the user's own, and not ours to delete.
            require(
                overwrite and note.exists(),
                f"{self.path} holds a run with other data or settings. Repeat its command to "
                "resume it, or use --overwrite to start again.",
            )
            self.remove()
        self.path.mkdir(parents=True, exist_ok=True)
        note.write_text(description, "utf-8")

    def remove(self) -> None:
        """Delete the folder whole, or not at all: a later run would resume from what is left."""
        discarded = self.path.with_name(f".{self.path.name}-{secrets.token_hex(3)}")
        try:
            move(self.path, discarded)
        except PermissionError as error:
            raise OutputError(
                f"{self.path} cannot be deleted, because it or a file in it is open in another "
                "program. Close that, and delete the folder."
            ) from error
        remove_folder(discarded)

    @property
    def views(self) -> Path:
        """The folder of cached training views."""
        return self.path / "views"

    @property
    def new_state(self) -> Path:
        """The folder that a state is written to, until it is whole."""
        return self.path / "saving"

    @property
    def latest_state(self) -> Path | None:
        """The folder of the latest whole state, if there is one."""
        return max(self.path.glob(STATE_PATTERN), default=None)

    def keep_new_state(self, step: int) -> None:
        """Make the new state the latest, and only then delete the older ones.

        Args:
            step: How many steps it is the result of.
        """
        latest = self.path / f"state-{step:09}"
        move(self.new_state, latest)
        for state in list(self.path.glob(STATE_PATTERN)):
            if state != latest:
                remove_folder(state)

    def best_weights(self, step: int) -> Path:
        """The file of the weights that were the best so far at a step.

        Args:
            step: That step.
        """
        return self.path / f"best-{step}.safetensors"
