"""The default: SAM shows edges on any land, and the boundary network knows what a field is."""

from collections.abc import Sequence
from dataclasses import dataclass

from uavcrop.parcels.boundaries.fast import FastSegmenter
from uavcrop.parcels.boundaries.fields import Sight
from uavcrop.parcels.options import SAM_PRESETS
from uavcrop.parcels.protocol import Memory, TileImage
from uavcrop.parcels.sam.masks import sure_masks
from uavcrop.parcels.sam.predictors import load_predictor, locate_weights


@dataclass(frozen=True)
class GuidedSam(FastSegmenter):
    """The boundary network's sight, with SAM's masks beside it."""

    own_options = (*SAM_PRESETS["guided"], "min_boundary")

    def check(self) -> None:
        """See `Segmenter.check`."""
        super().check()
        locate_weights(self.options.model)

    def tiles_at_once(self) -> int:
        """See `Segmenter.tiles_at_once`."""
        return load_predictor(self.options.model, self.options.device).tiles_at_once

    def look(self, tiles: Sequence[TileImage], memory: Memory | None) -> list[Sight]:
        """See `Segmenter.look`."""
        predictor = load_predictor(self.options.model, self.options.device)
        embeddings = {} if memory is None else memory
        new = [tile for tile in tiles if tile.key not in embeddings]
        embedded = predictor.embed_all([tile.pixels for tile in new])
        embeddings.update(zip([tile.key for tile in new], embedded, strict=True))

        parameters = self.options.sam_parameters
        return [
            sight._replace(
                masks=sure_masks(predictor, embeddings[tile.key], tile.valid, parameters)
            )
            for tile, sight in zip(tiles, super().look(tiles, memory), strict=True)
        ]
