"""What each class of a map is used for: a crop, farmland at rest, or other land."""

from collections.abc import Collection, Iterable
from functools import cache

import numpy as np

from uavcrop.vocabulary.classes import BARE, HARVESTED, OTHER, UNKNOWN, name_key


def _names(*lists: str) -> frozenset[str]:
    return frozenset(name.strip() for names in lists for name in names.split(","))


UNSOWN = _names(
    f"{UNKNOWN}, {BARE}, {HARVESTED}",
    "fallow, set aside, idle, unsown, unplanted, uncultivated, abandoned, no crop, not sown",
    "bare soil, bare ground, bare fallow, soil, stubble, ploughed, plowed, weed",
    "jachère, friche, sol nu, barbecho, pousio, brache, 休耕, 休耕地, 撂荒, 撂荒地, 裸地",
)
"""Farmland, or what may be farmland, with no crop on it."""
WOODS = _names(
    "forest, wood, woodland, tree, hedge, hedgerow, shrub, shrubland, scrub, bush, bushes",
    "forêt, bois, bosque, floresta, wald, 林地, 森林, 树林",
)
WATER = _names(
    "water, water body, waterbody, pond, lake, river, stream, reservoir, canal, ditch, wetland",
    "eau, agua, água, wasser, 水体, 水域",
)
BUILT_OR_BARREN = _names(
    f"{OTHER}, non crop, noncrop, not crop, barren, wasteland, rock, sand",
    "building, built up, builtup, urban, settlement, village, house, roof, yard, farmyard",
    "road, track, path",
    "bâtiment, bâti, route, edificio, camino, gebäude, straße, weg",
    "建筑, 建筑物, 房屋, 居民地, 道路",
)
OTHER_LAND = WOODS | WATER | BUILT_OR_BARREN
PERMANENT_CROPS = _names(
    "vine, vineyard, grape, grapevine, orchard, fruit tree, olive, olive grove, almond, apple",
    "pear, peach, cherry, citrus, orange, walnut, hazelnut, pistachio, tea, coffee, hop",
    "vigne, verger, viña, viñedo, olivar, vinha, weinberg, 葡萄, 果园, 苹果, 茶, 茶园",
)
"""They stand all year, with leaves or without."""


def is_crop(names: Iterable[str], no_crop: Collection[str] = ()) -> np.ndarray:
    """Whether each of the `names` is sown area. `no_crop` lists the user's own that are not."""
    return ~_among(names, UNSOWN | OTHER_LAND, no_crop)


def is_other_land(names: Iterable[str], no_crop: Collection[str] = ()) -> np.ndarray:
    """Whether each of the `names` is no field at all, as those in `no_crop` are taken to be."""
    return _among(names, OTHER_LAND, no_crop)


def is_permanent(names: Iterable[str], no_crop: Collection[str] = ()) -> np.ndarray:
    """Whether each of the `names` is there all year, as a vineyard, a wood or a `no_crop` is."""
    return _among(names, PERMANENT_CROPS | OTHER_LAND, no_crop)


def is_one_of(name: str, usual: frozenset[str]) -> bool:
    """Whether a `name` is a spelling of one of these `usual` ones."""
    return _plain(name) in _plain_names(usual)


@cache
def _plain_names(names: frozenset[str]) -> frozenset[str]:
    return frozenset(map(_plain, names))


def _among(names: Iterable[str], usual: frozenset[str], own: Collection[str]) -> np.ndarray:
    names = list(names)
    listed = _plain_names(usual) | set(map(_plain, own))
    found = {name: _plain(str(name)) in listed for name in set(names)}
    return np.array([found[name] for name in names], bool)


def _plain(name: str) -> str:
    """`Water_bodies`, `Fallow land` and `Woods` are what their shorter forms are."""
    words = name_key(name).replace("_", " ").replace("-", " ").split()
    if len(words) > 1 and words[-1] in ("land", "area", "areas", "field", "fields"):
        words.pop()
    text = " ".join(words)
    return f"{text[:-3]}y" if text.endswith("ies") else text.removesuffix("s")
