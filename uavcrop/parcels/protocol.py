"""What a way of outlining parcels must offer. Tiling, sieving and joining are done for it."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

Memory = dict[Hashable, Any]
"""What a segmenter keeps between the trials of a sweep, such as each tile's embedding."""


class DateImage(NamedTuple):
    """A tile as one flight saw it."""

    pixels: np.ndarray
    """uint8 (rows, cols, bands), under one stretch for that flight's whole scene."""
    has_data: np.ndarray
    """bool (rows, cols)."""


class TileImage(NamedTuple):
    """One tile at the working resolution."""

    key: Hashable
    """Equal for the same tile in every trial of a sweep."""
    dates: tuple[DateImage, ...]
    """The flight that is outlined, and then any others whose boundaries count too."""
    valid: np.ndarray
    """bool (rows, cols): True where there is both data and farmland."""
    pixel_m: float
    """The side of a pixel, in metres."""
    enlargement: float = 1.0
    """How many of these pixels lie along one of the image's own."""

    @classmethod
    def of_farmland(cls, key: Hashable, pixels: np.ndarray, pixel_m: float) -> Self:
        """A tile of one date whose `pixels`, of `pixel_m` metres, are all farmland."""
        everywhere = np.ones(pixels.shape[:2], bool)
        return cls(key, (DateImage(pixels, everywhere),), everywhere, pixel_m)

    @property
    def pixels(self) -> np.ndarray:
        """Those of the flight that is outlined."""
        return self.dates[0].pixels


class Labelling(NamedTuple):
    """Pixels divided into parcels."""

    labels: np.ndarray
    """int32 (rows, cols): a number for each parcel, and 0 for none."""
    quality: np.ndarray
    """From 0 to 1, indexed by label: how sure the outline is."""
    farmland: np.ndarray
    """Likewise, how surely it is a field. NaN if the method cannot tell.

    That of label 0 says whether land in no parcel is a bank, or may be given to a field."""

    @classmethod
    def of_any_land(cls, labels: np.ndarray, quality: np.ndarray) -> Self:
        """The `labels` and their `quality`, from a method that does not know what a field is."""
        return cls(labels, quality, np.full(len(quality), np.nan))


class Segmenter(Protocol):
    """A way of outlining parcels. It is built from `SegmentOptions` anew for each tile.

    A segmenter that has weights therefore loads them through a cache.
    """

    own_options: ClassVar[tuple[str, ...]]
    """The fields of `SegmentOptions` that are its own, and that `sweep` may vary."""
    reads_all_bands: ClassVar[bool]
    """Whether it is given every band, and not three colours."""
    enlarges_small_scenes: ClassVar[bool]
    """Whether a scene is better worked at a finer size, so that it fills a tile."""
    uses_all_cores: ClassVar[bool]
    """Whether `look` keeps a computer busy, so that tiles should take turns at it."""

    def check(self) -> None:
        """Raise now if weights or a device are missing."""

    def tiles_at_once(self) -> int:
        """How many tiles `look` is best given together."""
        return 1

    def look(self, tiles: Sequence[TileImage], memory: Memory | None) -> Sequence[Any]:
        """Run the networks, if there are any: whatever `label` needs of them, for each tile.

        Args:
            tiles: Their pixels.
            memory: Where to keep work for later trials, or None if there will be none.
        """
        return [None] * len(tiles)

    def label(self, tile: TileImage, seen: Any) -> Labelling:
        """Divide a tile into parcels. This may run while the networks look at the next tiles.

        Args:
            tile: Its pixels.
            seen: What `look` gave for it.
        """
