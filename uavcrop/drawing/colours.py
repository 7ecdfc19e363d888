"""One colour for each crop, the same in every output and on every date."""

import hashlib
import logging
import math
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
from skimage.color import deltaE_ciede94, deltaE_ciede2000, rgb2lab, rgb2xyz, xyz2lab

from uavcrop.vocabulary.classes import BARE, HARVESTED, OTHER, UNKNOWN
from uavcrop.vocabulary.uses import BUILT_OR_BARREN, UNSOWN, WATER, WOODS, is_one_of

log = logging.getLogger(__name__)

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
OF_LAND = {
    WATER: ("#0072b2", "#56b4e9", "#284064", "#5858d0"),
    UNSOWN: ("#947034", "#584010", "#94584c", "#aca010"),
    WOODS: ("#104c10", "#1c7c28", "#107070", "#009e73"),
    BUILT_OR_BARREN: ("#64344c", "#7c101c", "#7c6494", "#b8107c"),
}
"""Land with no crop takes a colour that looks like it."""

PLAINLY_APART = 11  # in CIEDE2000, to every reader
NEUTRAL_WEIGHT = 2  # many hues fade to grey without red and green, so the greys may lie nearer
COLOUR_BLINDNESS = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ]
)
"""On linear RGB: none, protanopia and deuteranopia (Machado, Oliveira and Fernandes 2009)."""
LINEAR_RGB_TO_XYZ = rgb2xyz(np.eye(3)).T

# Beyond the palette, a crop takes the most distinct of some colours drawn at random.
CANDIDATES = 200  # about six steps of each of red, green and blue
CHANNEL_RANGE = (24, 240)  # neither the black of the outlines nor the white of the page
MOST_COMPARED = 256  # nobody tells more colours apart, and the time would grow with the square


def crop_colours(
    names: Iterable[str], legend: Iterable[str] = (), chosen: Mapping[str, str] | None = None
) -> dict[str, str]:
    """A colour such as `#e69f00` for each class: crops in alphabetical order, then the others.

    A colour follows the crop's name, unless it would look like another class's to any reader.

    Args:
        names: The classes on the map.
        legend: Every class of the season. These choose first, so that all its maps agree. They
            are in the result too.
        chosen: The user's own colours, by class.
    """
    of_season = set(legend)
    classes = of_season | set(names)
    own = {_spelling(name): colour for name, colour in (chosen or {}).items()}
    colours = NEUTRALS | {name: own[_spelling(name)] for name in classes if _spelling(name) in own}
    _assign(of_season, colours)
    _assign(classes, colours)

    crops = sorted(classes - set(NEUTRALS), key=lambda name: (name.casefold(), name))
    neutrals = [name for name in NEUTRALS if name in classes]
    return {name: colours[name] for name in crops + neutrals}


def warn_of_unused(chosen: Mapping[str, str], names: Iterable[str]) -> None:
    """Name each of the user's `chosen` colours whose class is none of these `names`."""
    known = set(map(_spelling, names))
    for name in chosen:
        if _spelling(name) not in known:
            log.warning("No class is called %r, so its colour is not used.", name)


def channels(colour: str) -> tuple[int, int, int]:
    """The red, green and blue of a `colour` such as `#e69f00`, each from 0 to 255."""
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue


def differences(first: Iterable[str], second: Iterable[str]) -> np.ndarray:
    """(`first`, `second`): how far apart two colours look to the reader who sees that least."""
    ones, others = _as_seen(first), _as_seen(second)
    pairs = np.broadcast_arrays(ones[:, :, None], others[:, None])
    return np.asarray(deltaE_ciede2000(*pairs).min(axis=0))


def _as_seen(colours: Iterable[str]) -> np.ndarray:
    """(readers, colours, Lab)."""
    xyz = rgb2xyz(np.array(list(map(channels, colours)), np.uint8))
    linear = COLOUR_BLINDNESS @ np.linalg.solve(LINEAR_RGB_TO_XYZ, xyz.T)
    return np.asarray(xyz2lab((LINEAR_RGB_TO_XYZ @ linear.clip(0, 1)).transpose(0, 2, 1)))


def _assign(names: set[str], colours: dict[str, str]) -> None:
    """Add to `colours` the `names` that it lacks."""
    waiting = sorted(names - set(colours), key=_precedence)
    if not waiting:
        return
    palette = list(PALETTE)
    weights = [NEUTRAL_WEIGHT if name in NEUTRALS else 1 for name in colours]
    # For each colour of the palette, how far it lies from the nearest that is taken.
    room = (differences(palette, colours.values()) * weights).min(axis=1)
    between = differences(palette, palette)
    choices = {name: [*map(palette.index, _choices(name))] for name in waiting[: len(palette)]}
    # All first choices come before any second one, so that a clash moves only one crop.
    for most, least_room in ((1, PLAINLY_APART), (None, 0)):
        for name in [name for name in choices if name not in colours]:
            options = choices[name] if _of_land(name) else choices[name][:most]
            best = max(options, key=lambda choice: min(room[choice], PLAINLY_APART))
            if room[best] > least_room:
                colours[name] = palette[best]
                room = np.minimum(room, between[best])

    taken = set(colours.values())
    compared = [channels(colour) for colour in colours.values()]
    for name in waiting:
        if name not in colours:
            colours[name] = _furthest(name, compared[:MOST_COMPARED], taken)
            taken.add(colours[name])
            compared.append(channels(colours[name]))


def _precedence(name: str) -> tuple[int, int, str]:
    """Land first, since few colours suit it, and then the crops in the palette's order."""
    customary = _customary(name)
    place = list(PALETTE).index(customary) if customary else len(PALETTE)
    return not _of_land(name), place, _spelling(name) + name


def _of_land(name: str) -> tuple[str, ...]:
    return next((colours for names, colours in OF_LAND.items() if is_one_of(name, names)), ())


def _choices(name: str) -> list[str]:
    """The colours that it may take, in an order that depends on nothing but the name."""
    palette = list(PALETTE)
    customary = _customary(name)
    if customary:
        palette.sort(key=lambda colour: math.dist(channels(colour), channels(customary)))
    else:
        palette = [palette[index] for index in _generator(name).permutation(len(palette))]
    return list(_of_land(name)) or palette


def _furthest(name: str, compared: list[tuple[int, int, int]], taken: set[str]) -> str:
    """A colour that is not `taken`, and is as far as possible from those `compared`."""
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
