"""The kinds of farmland that a model tells apart, and sets of them as the bits of one integer.

A label is the set of kinds that a field may be, and a request is the set that is wanted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from uavcrop.runtime.errors import require
from uavcrop.vocabulary.classes import name_key

if TYPE_CHECKING:  # the network must import without GDAL
    from uavcrop.geo.grid import Grid
    from uavcrop.learning.scenes import Scene

MOST_KINDS = 62  # with `THE_REST`, the bits of a positive int64
THE_REST = 1 << MOST_KINDS
"""Farmland of any kind that the model has no name for."""
ALL_FARMLAND = 2 * THE_REST - 1
OTHER_LAND = 0
UNLABELLED = -1

EITHER = " or "
"""Between the kinds of a label that leaves a choice, as in `green or grass`."""
IGNORE = 255
"""In a target: a pixel that may or may not be what was asked for."""


@dataclass(frozen=True)
class Kinds:
    """Kind n is bit n."""

    names: tuple[str, ...] = ()
    """As the labels spell them."""

    @classmethod
    def shown_in(cls, scenes: Sequence[Scene]) -> Kinds:
        """Those that some field of the `scenes` is known to be."""
        labels = [label for scene in scenes for label in scene.kinds_in_view() if label]
        names = {name_key(label): label for label in labels if EITHER not in label}
        require(
            len(names) <= MOST_KINDS,
            f"The labels name {len(names)} kinds, and a model can learn {MOST_KINDS}. "
            "Check that --label names the column of crops.",
        )
        return cls(tuple(names[key] for key in sorted(names)))

    @property
    def bits(self) -> list[int]:
        """That of each name."""
        return [1 << number for number in range(len(self.names))]

    @property
    def bits_with_rest(self) -> list[int]:
        """Those, and then `THE_REST`."""
        return [*self.bits, THE_REST]

    def in_words(self, wanted: int) -> str:
        """The set `wanted`, such as `paddy and vineyard`, or `farmland without grass`."""
        is_exception = bool(wanted & THE_REST)
        listed = ~wanted if is_exception else wanted
        names = [name for name, bit in zip(self.names, self.bits, strict=True) if listed & bit]
        if is_exception:
            return f"farmland without {EITHER.join(names)}" if names else "farmland"
        return " and ".join(names) or "nothing"

    def of_label(self, label: str | None) -> int:
        """What a field with this `label` may be. With none, it may be anything."""
        if not label:
            return ALL_FARMLAND
        known = dict(zip(map(name_key, self.names), self.bits, strict=True))
        return sum({known.get(name_key(name), THE_REST) for name in label.split(EITHER)})

    def drawn(self, scene: Scene, grid: Grid) -> np.ndarray:
        """int64 (rows, cols): what each pixel may be.

        Args:
            scene: Whose labels to draw.
            grid: The grid to draw them on.
        """
        if scene.kinds is None:
            land = np.where(scene.farmland(grid), ALL_FARMLAND, OTHER_LAND)
        else:
            of_fields = np.array([OTHER_LAND, *map(self.of_label, scene.kinds)], np.int64)
            land = of_fields[scene.field_numbers(grid)]
        return np.where(scene.has_labels(grid), land, UNLABELLED)


def target_for(land: Tensor, wanted: int) -> Tensor:
    """uint8: 1 where the land is surely wanted, 0 where it surely is not, or `IGNORE`.

    Args:
        land: int64: what each pixel may be.
        wanted: The set of kinds that was asked for.
    """
    may_be_wanted = (land & wanted) != 0
    may_be_unwanted = (land & ~wanted) != 0
    is_unknown = (may_be_wanted & may_be_unwanted) | (land == UNLABELLED)
    return may_be_wanted.byte().masked_fill(is_unknown, IGNORE)
