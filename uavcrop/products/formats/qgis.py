"""A style that QGIS applies to the layer of the same name beside it."""

from xml.etree.ElementTree import Element, SubElement

from uavcrop.drawing.colours import NEUTRALS, channels
from uavcrop.io.xml_text import xml_bytes
from uavcrop.products.coloured_map import ColouredMap, is_blank
from uavcrop.vocabulary.classes import UNKNOWN

OUTLINE_RGBA = "50,50,50,255"
OUTLINE_MM = "0.2"


def qgis_style(coloured: ColouredMap) -> bytes:
    """A .qml file that fills each parcel of a `coloured` map by its `crop`."""
    typed = coloured.parcels["crop"]
    assert coloured.classes is not None
    values = typed.astype(str)[~is_blank(typed)].groupby(coloured.classes[~is_blank(typed)]).first()
    colours = {values.get(crop, crop): colour for crop, colour in coloured.shown.items()}
    if is_blank(typed).any():
        colours[""] = NEUTRALS[UNKNOWN]  # QGIS's category for all other values

    root = Element("qgis", version="3.28.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr="crop")
    categories = SubElement(renderer, "categories")
    symbols = SubElement(renderer, "symbols")
    for number, (crop, colour) in enumerate(colours.items()):
        symbol = str(number)
        SubElement(categories, "category", value=crop, label=crop, symbol=symbol, render="true")
        symbols.append(_fill(symbol, colour))
    return xml_bytes(root)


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
