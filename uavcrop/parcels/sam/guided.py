"""The default: SAM shows edges on any land, and the boundary network knows what a field is."""

from collections.abc import Sequence
from dataclasses import dataclass

from uavcrop.parcels.boundaries.fast import FastSegmenter
from uavcrop.parcels.boundaries.fields import Sight
from uavcrop.parcels.options import SAM_PRESETS
from uavcrop.parcels.protocol import Memory, TileImage
from uavcrop.parcels.sam.masks import sure_masks
from uavcrop.parcels.sam.predictors import load_predictor, locate_weights

# Low, since the network doubts fields that are unlike those it learnt from.
POSSIBLE_FARMLAND = 0.15
LEAST_FARMLAND_PX = 2000


@dataclass(frozen=True)
class GuidedSam(FastSegmenter):
    """The boundary network's sight, with SAM's masks beside it."""

    own_options = (*SAM_PRESETS["guided"], "min_boundary")

    def check(self) -> None:
        """See `Segmenter.check`."""
        super().check()
        locate_weights(self.options.sam_model)

    def tiles_at_once(self) -> int:
        """See `Segmenter.tiles_at_once`."""
        return load_predictor(self.options.sam_model, self.options.device).tiles_at_once

    def look(self, tiles: Sequence[TileImage], memory: Memory | None) -> list[Sight]:
        """See `Segmenter.look`."""
        predictor = load_predictor(self.options.sam_model, self.options.device)
        sights = super().look(tiles, memory)
        asked = [number for number, tile in enumerate(tiles) if _has_farmland(tile, sights[number])]
        embeddings = {} if memory is None else memory
        new = [tiles[number] for number in asked if tiles[number].key not in embeddings]
        embedded = predictor.embed_all([tile.pixels for tile in new])
        embeddings.update(zip([tile.key for tile in new], embedded, strict=True))

        parameters = self.options.sam_parameters(is_sam2=predictor.is_sam2)
        for number in asked:
            tile = tiles[number]
            masks = sure_masks(predictor, embeddings[tile.key], tile.valid, parameters)
            sights[number] = sights[number]._replace(masks=masks)
        return sights


def _has_farmland(tile: TileImage, sight: Sight) -> bool:
    """A tile of nothing but woods, water or houses is spared SAM."""
    may_be_field = (sight.evidence.farmland.max(axis=0) > POSSIBLE_FARMLAND) & tile.valid
    return bool(may_be_field.sum() >= min(LEAST_FARMLAND_PX, tile.valid.sum() / 2))
