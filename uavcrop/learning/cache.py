"""Training views that are prepared once and kept on disk."""

from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load, save
from torch import Tensor

from uavcrop.runtime.moving import move


@dataclass(frozen=True)
class ViewCache:
    """Numbered sets of tensors. Each appears whole or not at all, so filling can be resumed."""

    folder: Path
    """Where they are kept."""
    count: int
    """How many there are when it is full. With 0, nothing is cached."""

    def has(self, view: int) -> bool:
        """Whether a view has been stored.

        Args:
            view: Its number, from 0.
        """
        return self._file(view).exists()

    def store(self, view: int, tensors: dict[str, Tensor]) -> None:
        """Keep a view.

        Args:
            view: Its number, from 0.
            tensors: Contiguous, and on the CPU.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self._file(view).with_suffix(".part")
        partial.write_bytes(save(tensors))
        move(partial, self._file(view))

    def load(self, view: int) -> dict[str, Tensor]:
        """The tensors of a view.

        Args:
            view: Its number, from 0.
        """
        return load(self._file(view).read_bytes())  # Windows cannot delete a mapped file

    def _file(self, view: int) -> Path:
        return self.folder / f"{view}.safetensors"
