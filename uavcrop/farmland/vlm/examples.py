"""What UGFF-VLM's masks are learnt from: a tile, a prompt, and the mask that answers it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from uavcrop.farmland.vlm.kinds import ALL_FARMLAND, UNLABELLED, Kinds, target_for
from uavcrop.farmland.vlm.meaning import embedding_of
from uavcrop.farmland.vlm.prompts import after_description
from uavcrop.farmland.vlm.tiles import TrainingTiles
from uavcrop.farmland.vlm.wordings import NOTHING, Wording
from uavcrop.learning.cache import ViewCache
from uavcrop.learning.draws import generator_for, pick_in_turn

CAPTION_SHARE = 0.5  # the other half teaches the plain prompt, which is what most users give
# The next four are judgements.
FARMLAND_SHARE = 0.3
PRESENT_KIND_SHARE = 0.4  # the other requests are of any form, and often for kinds that are absent
NONSENSE_SHARE = 0.15  # of the requests for all farmland
TEXT_NOISE = 0.05  # the language model is never quite sure

Example = tuple[dict[str, Tensor], str]
"""The network's input with its `target`, and a prompt."""


@dataclass(frozen=True)
class Examples(Dataset[Example]):
    """An endless series, in which item n depends on n and the seed alone."""

    tiles: TrainingTiles
    """The tiles."""
    cache: ViewCache
    """If it holds any tiles, only those are used, over and over."""

    def __getitem__(self, index: int) -> Example:
        seed = self.tiles.seed
        random = generator_for(seed, "caption", index)
        if self.cache.count:
            number = pick_in_turn(seed, "order", index, self.cache.count)
            tensors = _cropped(self.cache.load(number), self.tiles.config.crop_px, random)
        else:
            number = index
            tensors = self.tiles.tensors(number)

        is_captioned = random.random() < CAPTION_SHARE
        caption = self.tiles.views.scene_of(number).caption if is_captioned else None
        wording = Wording(after_description(caption))
        kinds = Kinds(self.tiles.config.kinds)
        if kinds.names:
            wording = _request_for(tensors["land"], kinds, random)
            text = embedding_of(wording, kinds)
            tensors["text"] = text + torch.tensor(random.normal(0, TEXT_NOISE, len(text))).float()
        return {**tensors, "target": target_for(tensors["land"], wording.wanted)}, wording.text


def _request_for(land: Tensor, kinds: Kinds, random: np.random.Generator) -> Wording:
    """A meaning, with no words, from which a tile can teach something."""
    labels = set(land.unique().tolist())
    present = [bit for bit in kinds.bits if bit in labels]
    draw = random.random()
    if draw < FARMLAND_SHARE or (ALL_FARMLAND in labels and not present):
        return Wording("", is_understood=random.random() > NONSENSE_SHARE)
    if draw < FARMLAND_SHARE + PRESENT_KIND_SHARE and present:
        return Wording("", int(random.choice(present)))
    count = random.choice([0, 1, 2, 3], p=[0.04, 0.6, 0.26, 0.1])
    # Half of the kinds that are named are on the tile, however many the model knows.
    pools = [present if present and random.random() < 0.5 else kinds.bits for _ in range(count)]
    named = sum({int(random.choice(pool)) for pool in pools}, NOTHING)
    return Wording("", ALL_FARMLAND - named if named and random.random() < 0.5 else named)


def _cropped(
    tile: dict[str, Tensor], crop_px: int | None, random: np.random.Generator
) -> dict[str, Tensor]:
    """A part around a labelled patch. Its features have seen the whole tile, as they do in use."""
    tile_px = tile["land"].shape[-1]
    if not crop_px or crop_px >= tile_px:
        return tile
    patches = tile["taps"].shape[-1]
    patch_px = tile_px // patches
    side = crop_px // patch_px
    labelled = torch.nonzero(tile["land"][::patch_px, ::patch_px] != UNLABELLED).numpy()
    centre = random.choice(labelled) if len(labelled) else np.zeros(2, int)
    top, left = (centre - side // 2).clip(0, patches - side).tolist()

    def part(name: str, step: int) -> Tensor:
        return tile[name][..., top * step :, left * step :][..., : side * step, : side * step]

    pixels = {name: part(name, patch_px) for name in ("pixels", "land")}
    return {**tile, **pixels, "taps": part("taps", 1)}
