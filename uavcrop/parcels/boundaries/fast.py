"""`--method fast`: parcels from the boundary network alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uavcrop.parcels.boundaries.evidence import load_network, remembered_evidence
from uavcrop.parcels.boundaries.regions import parcels_between
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.protocol import Labelling, Memory, Segmenter, TileImage


@dataclass(frozen=True)
class FastSegmenter(Segmenter):
    """It needs no download. A parcel's quality is how sure its boundaries are."""

    options: SegmentOptions
    """The network, the device and the faintest boundary."""

    own_options = ("min_boundary",)
    reads_all_bands = False
    enlarges_small_scenes = True
    uses_all_cores = True

    def check(self) -> None:
        """See `Segmenter.check`."""
        load_network(self.options.network, self.options.device)

    def look(self, tiles: Sequence[TileImage], memory: Memory | None) -> list[np.ndarray]:
        """See `Segmenter.look`. It gives each date's boundaries."""
        network = load_network(self.options.network, self.options.device)
        evidence = [remembered_evidence(tile, network, memory) for tile in tiles]
        return [boundaries.cpu().numpy() for boundaries, _ in evidence]

    def label(self, tile: TileImage, seen: np.ndarray) -> Labelling:
        """See `Segmenter.label`."""
        return parcels_between(seen, tile.valid, self.options.faintest_boundary)
