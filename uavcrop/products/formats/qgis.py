"""A style that QGIS applies to the layer of the same name beside it."""

from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement

from uavcrop.drawing.colours import NEUTRALS, channels
from uavcrop.drawing.scale import NO_VALUE
from uavcrop.io.xml_text import xml_bytes
from uavcrop.products.coloured_map import ColouredMap, is_blank
from uavcrop.vocabulary.classes import UNKNOWN

OUTLINE_RGBA = "50,50,50,255"
OUTLINE_MM = "0.2"
OPEN_END = 1e30


def qgis_style(coloured: ColouredMap, field: str) -> bytes:
    """A .qml file for a `coloured` map, whose column is the `field` of this name in its file."""
    kind, group, tag = ("categorizedSymbol", "categories", "category")
    if coloured.scale:
        kind, group, tag = ("graduatedSymbol", "ranges", "range")
    root = Element("qgis", version="3.28.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type=kind, attr=field)
    entries = SubElement(renderer, group)
    symbols = SubElement(renderer, "symbols")
    for number, (colour, entry) in enumerate(_ranges(coloured) or _categories(coloured)):
        SubElement(entries, tag, entry, symbol=str(number), render="true")
        symbols.append(_fill(str(number), colour))
    return xml_bytes(root)


def _categories(coloured: ColouredMap) -> list[tuple[str, dict[str, str]]]:
    typed = coloured.parcels[coloured.column]
    assert coloured.classes is not None
    is_filled = ~is_blank(typed)
    texts = typed.convert_dtypes().astype(str)
    values = texts[is_filled].groupby(coloured.classes[is_filled]).first()
    colours = {values.get(name, name): colour for name, colour in coloured.shown.items()}
    colours.pop(NO_VALUE, None)
    if not is_filled.all():
        colours[""] = NEUTRALS[UNKNOWN]  # QGIS's category for all other values
    return [(colour, {"value": value, "label": value}) for value, colour in colours.items()]


def _ranges(coloured: ColouredMap) -> list[tuple[str, dict[str, str]]]:
    """QGIS takes the first range that holds a value, ends included."""
    if not coloured.scale:
        return []
    bounds = pairwise([-OPEN_END, *coloured.scale.edges, OPEN_END])
    steps = zip(coloured.scale.colours.items(), bounds, strict=True)
    return [
        (colour, {"lower": str(lower), "upper": str(upper), "label": label})
        for (label, colour), (lower, upper) in steps
    ]


def _fill(name: str, colour: str) -> Element:
    red, green, blue = channels(colour)
    settings = {
        "color": f"{red},{green},{blue},255",
        "style": "solid",
        "outline_color": OUTLINE_RGBA,
        "outline_width": OUTLINE_MM,
    }
    symbol = Element("symbol", type="fill", name=name, alpha="1")
    layer = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
    options = SubElement(layer, "Option", type="Map")
    for key, value in settings.items():
        SubElement(options, "Option", type="QString", name=key, value=value)
    return symbol
