"""Text in any script: the fonts that can draw it, and lines that fit a width."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files

from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties

log = logging.getLogger(__name__)

USUAL_FONT = "DejaVu Sans"
"""It comes with matplotlib, and has the Latin, Greek, Cyrillic, Arabic and Hebrew letters."""
CHINESE_FONT = "Noto Sans CJK SC"
"""It is installed with uavcrop, and has the Japanese and Korean characters too."""
BOXES_FONT = "Last Resort"
"""matplotlib's font that has a box for every character."""

REGULAR_WEIGHT = 400

POINTS_PER_INCH = 72
MEASURING_DPI = 300
MOST_LINES = 6
MOST_CHARACTERS = 1000  # more than those lines can hold, so no more need be measured
ELLIPSIS = "…"
IDEOGRAPHS = "\u2e80-\u9fff\uf900-\ufaff"
CLOSING_MARKS = "，。、；：！？）》」』】"
OPENING_MARKS = "（《「『【"
WORD = re.compile(
    rf"[{OPENING_MARKS}]*(?:[{IDEOGRAPHS}]|[^ {IDEOGRAPHS}{OPENING_MARKS}]+)[{CLOSING_MARKS}]* ?|."
)
"""What stays together on a line. Chinese breaks anywhere, except just inside its punctuation."""


class Lettering:
    """Prepares the texts of one picture."""

    def __init__(self, texts: Iterable[str]) -> None:
        """Find fonts for all the `texts` that will be drawn."""
        characters = set("".join(map(_on_one_line, texts)))
        self.families, self._missing = _fonts_for(characters)
        self._renderer = RendererAgg(1, 1, MEASURING_DPI)
        if self._missing:
            log.warning(
                "No font on this computer has the characters %s, so the picture shows their "
                "Unicode numbers. Install a font for their script, such as a Noto font.",
                " ".join(sorted(self._missing)),
            )

    def font(self, size_pt: float) -> FontProperties:
        """The fonts at a size of `size_pt` points."""
        return FontProperties(family=self.families, size=size_pt)

    def width(self, line: str, size_pt: float) -> float:
        """The inches that a `line` takes at a size of `size_pt` points."""
        pixels, _, _ = self._renderer.get_text_width_height_descent(line, self.font(size_pt), False)
        return float(pixels / MEASURING_DPI)

    def lines(self, text: str, size_pt: float, width_in: float) -> list[str]:
        """The text in lines that can be drawn. A very long one ends in an ellipsis.

        Args:
            text: One of the texts that the fonts were found for.
            size_pt: The size of its letters, in points.
            width_in: The longest line, in inches.
        """
        text = "".join(map(self._drawable, _on_one_line(text)[:MOST_CHARACTERS]))
        if self.width(text, size_pt) <= width_in:
            return [text]

        lines = [""]
        for piece in self._pieces(text, size_pt, width_in):
            if self.width((lines[-1] + piece).rstrip(), size_pt) > width_in:
                if len(lines) == MOST_LINES:
                    lines[-1] = lines[-1][:-1] + ELLIPSIS
                    break
                lines.append("")
            lines[-1] += piece
        return [line.strip() for line in lines]

    def _pieces(self, text: str, size_pt: float, width_in: float) -> Iterator[str]:
        """Its words, and the single letters of a word that is longer than a line."""
        for word in WORD.findall(text):
            if self.width(word.rstrip(), size_pt) <= width_in:
                yield word
            else:
                yield from word

    def _drawable(self, character: str) -> str:
        if character not in self._missing:
            return character
        return f"[U+{ord(character):04X}]"


def _on_one_line(text: str) -> str:
    """Without line breaks, control characters and others that have no shape."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return "".join(filter(str.isprintable, text))


def _fonts_for(characters: set[str]) -> tuple[list[str], set[str]]:
    """The font families to try in order, and the characters that none of them has."""
    families: list[str] = []
    missing = set(characters)
    for family, path in _fonts():
        has = font_manager.get_font(path).get_charmap()
        found = {character for character in missing if ord(character) in has}
        if found or not families:
            families.append(family)
            missing -= found
        if not missing:
            break
    return families, missing


def _fonts() -> Iterator[tuple[str, str]]:
    """Each family and its file, best first. The later ones are looked for only when needed."""
    yield USUAL_FONT, font_manager.findfont(FontProperties(family=[USUAL_FONT]))
    yield CHINESE_FONT, _add_chinese_font()

    _add_new_system_fonts()
    fonts = font_manager.fontManager.ttflist
    families = {font.name for font in fonts if font.weight == REGULAR_WEIGHT}
    for family in sorted(families, key=lambda family: ("Sans" not in family, family)):
        # matplotlib's Computer Modern and STIX fonts have symbols in the place of some letters.
        if not family.startswith((BOXES_FONT, "cm", "STIX")):
            yield family, font_manager.findfont(FontProperties(family=[family]))


@cache
def _add_chinese_font() -> str:
    path = str(files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc")
    font_manager.fontManager.addfont(path)
    return path


@cache
def _add_new_system_fonts() -> None:
    """matplotlib lists the computer's fonts once, and misses any that are installed later."""
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    for path in set(font_manager.findSystemFonts()) - listed:
        with suppress(OSError, RuntimeError):  # a broken font, or one of bitmaps
            font_manager.fontManager.addfont(path)
