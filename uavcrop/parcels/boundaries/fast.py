"""`--method fast`: parcels from the boundary network alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from uavcrop.parcels.boundaries.evidence import load_network, remembered_evidence
from uavcrop.parcels.boundaries.fields import Sight, fields_in
from uavcrop.parcels.boundaries.scorers import shipped_scorers
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.protocol import Labelling, Memory, Segmenter, TileImage


@dataclass(frozen=True)
class FastSegmenter(Segmenter):
    """It needs no download."""

    options: SegmentOptions
    """The network, the device and the faintest boundary."""

    own_options: ClassVar[tuple[str, ...]] = ("min_boundary",)
    reads_all_bands = False
    enlarges_small_scenes = True
    uses_all_cores = True

    def check(self) -> None:
        """See `Segmenter.check`."""
        load_network(self.options.network, self.options.device)

    def look(self, tiles: Sequence[TileImage], memory: Memory | None) -> list[Sight]:
        """See `Segmenter.look`."""
        network = load_network(self.options.network, self.options.device)
        return [Sight.without_sam(remembered_evidence(tile, network, memory)) for tile in tiles]

    def label(self, tile: TileImage, seen: Sight) -> Labelling:
        """See `Segmenter.label`."""
        scorers = shipped_scorers(self.options.method)
        return fields_in(tile, seen, scorers, self.options.faintest_boundary)
