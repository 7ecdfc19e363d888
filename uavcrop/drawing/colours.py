"""One colour for each crop, the same in every output and on every date."""

import hashlib
import unicodedata
from collections.abc import Iterable

import numpy as np

from uavcrop.vocabulary.classes import BARE, HARVESTED, OTHER, UNKNOWN

NEUTRALS = {OTHER: "#707070", UNKNOWN: "#d0d0d6", BARE: "#ad9a82", HARVESTED: "#f3e9cb"}
"""Greys, soil and straw, for the classes that are no crops."""

PALETTE: dict[str, tuple[str, ...]] = {
    "#e69f00": ("wheat", "winter wheat", "小麦", "冬小麦", "blé", "trigo", "weizen"),
    "#56b4e9": ("rice", "水稻", "riz", "arroz", "reis"),
    "#009e73": ("soy", "soybean", "soya", "大豆", "soja", "legume", "豆类"),
    "#f0e442": ("maize", "corn", "玉米", "maïs", "maíz", "mais", "milho"),
    "#0072b2": ("millet", "谷子", "mijo", "hirse"),
    "#d55e00": ("sorghum", "高粱", "sorgho", "sorgo"),
    "#cc79a7": ("buckwheat", "荞麦", "sarrasin", "buchweizen"),
    "#581088": ("sugar beet", "beet", "甜菜", "betterave", "remolacha", "zuckerrübe"),
    "#7c101c": ("barley", "大麦", "orge", "cebada", "gerste"),
    "#104c10": ("tea", "茶"),
    "#70f4e8": ("cotton", "棉花", "coton", "algodón", "algodão"),
    "#584010": ("rye", "黑麦", "seigle", "centeno", "roggen"),
    "#70e870": ("grass", "grassland", "pasture", "牧草", "prairie", "pasto", "gras"),
    "#707c10": ("sugarcane", "sugar cane", "甘蔗"),
    "#9488f4": ("alfalfa", "lucerne", "苜蓿", "luzerne"),
    "#e8344c": ("vegetable", "蔬菜", "hortaliza", "gemüse"),
    "#b8107c": ("grape", "vineyard", "葡萄", "vigne"),
    "#107070": ("pea", "豌豆", "pois", "erbse"),
    "#f4a094": ("peanut", "groundnut", "花生", "arachide"),
    "#284064": ("flax", "linseed", "亚麻", "lin"),
    "#7c6494": ("sweet potato", "甘薯", "红薯"),
    "#f4c4f4": ("sesame", "芝麻", "sésame"),
    "#94ac70": ("oat", "燕麦", "avoine", "avena", "hafer"),
    "#64344c": ("bean", "菜豆", "haricot", "frijol"),
    "#947034": ("potato", "potatoes", "马铃薯", "土豆", "pomme de terre", "kartoffel"),
    "#94584c": ("sunflower", "向日葵", "tournesol", "girasol", "sonnenblume"),
    "#58acac": (),
    "#aca010": ("rapeseed", "canola", "oilseed rape", "油菜", "colza", "raps"),
    "#5858d0": (),
    "#1c7c28": (),
}
"""Each colour, and the common crops that have first claim to it.

The first seven are Okabe and Ito's, which colour-blind readers can tell apart. Each later one is
the colour of moderate chroma that lies furthest from all before it and from the neutrals. Any two
differ by at least 15 in CIEDE2000, which a test checks.
"""
CUSTOMARY = {name: colour for colour, names in PALETTE.items() for name in names}

# Beyond the palette, a crop takes the most distinct of some colours drawn at random.
CANDIDATES = 200  # about six steps of each of red, green and blue
CHANNEL_RANGE = (24, 240)  # neither the black of the outlines nor the white of the page
MOST_COMPARED = 256  # nobody tells more colours apart, and the time would grow with the square


def crop_colours(names: Iterable[str], legend: Iterable[str] = ()) -> dict[str, str]:
    """A colour such as `#e69f00` for each class: crops in alphabetical order, then the others.

    A colour follows the crop's name, unless another crop has taken it. No two classes share one.

    Args:
        names: The classes on the map.
        legend: Every class of the season. These choose first, so that all its maps agree. They
            are in the result too.
    """
    of_season = set(legend)
    classes = of_season | set(names)
    colours = dict(NEUTRALS)
    _assign(of_season, colours)
    _assign(classes, colours)

    crops = sorted(classes - set(NEUTRALS), key=lambda name: (name.casefold(), name))
    neutrals = [name for name in NEUTRALS if name in classes]
    return {name: colours[name] for name in crops + neutrals}


def channels(colour: str) -> tuple[int, int, int]:
    """The red, green and blue of a `colour` such as `#e69f00`, each from 0 to 255."""
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue


def _assign(names: set[str], colours: dict[str, str]) -> None:
    """Add to `colours` the `names` that it lacks."""
    waiting = sorted(names - set(colours), key=lambda name: (not _customary(name), name))
    choices = {name: _choices(name) for name in waiting}
    taken = set(colours.values())
    # All first choices come before any second one, so that a clash moves only one crop.
    for rank in range(len(PALETTE)):
        for name in waiting:
            if name not in colours and choices[name][rank] not in taken:
                colours[name] = choices[name][rank]
                taken.add(colours[name])

    compared = [channels(colour) for colour in colours.values()]
    for name in waiting:
        if name not in colours:
            colours[name] = _furthest(name, compared[:MOST_COMPARED], taken)
            taken.add(colours[name])
            compared.append(channels(colours[name]))


def _choices(name: str) -> list[str]:
    """The whole palette, in an order that depends on nothing but the name."""
    palette = list(PALETTE)
    shuffled = [palette[index] for index in _generator(name).permutation(len(palette))]
    customary = _customary(name)
    return sorted(shuffled, key=lambda colour: colour != customary)


def _furthest(name: str, compared: list[tuple[int, int, int]], taken: set[str]) -> str:
    """A colour that is not `taken`, and is as far as possible from those `compared`."""
    from skimage.color import deltaE_ciede94, rgb2lab  # slow to import, and seldom needed

    generator = _generator(name)
    others = rgb2lab(np.array(compared, np.uint8))
    while True:
        candidates = generator.randint(*CHANNEL_RANGE, size=(CANDIDATES, 3), dtype=np.uint8)
        gaps = deltaE_ciede94(rgb2lab(candidates)[:, None], others[None]).min(axis=1)
        colour = "#" + bytes(candidates[gaps.argmax()]).hex()
        if colour not in taken:
            return colour


def _customary(name: str) -> str | None:
    """The colour of a common crop, in the singular or the plural."""
    spelling = _spelling(name)
    return CUSTOMARY.get(spelling) or CUSTOMARY.get(spelling.removesuffix("s"))


def _generator(name: str) -> np.random.RandomState:
    """Random numbers that are the same for this name on every computer."""
    digest = hashlib.sha256(_spelling(name).encode()).digest()
    return np.random.RandomState(list(digest))  # its stream is frozen across NumPy's releases


def _spelling(name: str) -> str:
    """The name without what differs between two people's typing of it."""
    text = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(text.replace("_", " ").split())
