"""Band names: the vocabulary, and how names are read from text and wavelengths."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from uavcrop.runtime.errors import InputError, require
from uavcrop.runtime.options import comma_list

REFLECTIVE = (
    "coastal",
    "blue",
    "green",
    "yellow",
    "red",
    "rededge",
    "rededge2",
    "nir",
    "swir1",
    "swir2",
)
"""The bands that are measured, in order of wavelength."""
BANDS = (*REFLECTIVE, "pan", "thermal", "alpha", "skip")
RGB = ("red", "green", "blue")

# The limits lie between the bands of the cameras in `sensors.py`, or around those of Landsat.
WAVELENGTHS_NM = {
    "coastal": (400, 444),
    "blue": (445, 514),
    "green": (515, 589),
    "yellow": (590, 619),
    "red": (620, 694),
    "rededge": (695, 744),
    "rededge2": (745, 769),
    "nir": (770, 950),
    "swir1": (1500, 1800),
    "swir2": (2000, 2400),
    "thermal": (7000, 14000),
}
LIMIT_SLACK_NM = 15  # makers differ on where one band ends: MicaSense calls 444 nm blue
MAX_MICROMETRES = 20  # no band lies beyond 20 µm or below 20 nm, so a number shows its own unit

# Longer names first, so that "red" does not capture "red edge".
SPELLINGS = {
    "rededge2": r"red ?edge ?(?:2|750)|re ?2",
    "rededge": r"red ?edge(?: 1)?|re(?: 1)?|reg|红边",
    "nir": r"nir|near ?(?:ir|infra ?red)|近红外",
    "thermal": r"thermal(?: ir| infra ?red)?|lwir|tir",
    "swir1": r"swir ?1",
    "swir2": r"swir ?2",
    "pan": r"pan|panchro(?:matic)?",
    "alpha": r"alpha|mask",
    "coastal": r"coastal(?: blue)?",
    "blue": r"blue|blu|蓝",
    "green": r"green|gre|绿",
    "yellow": r"yellow",
    "red": r"red|红",
}
LETTERS = {"r": "red", "g": "green", "b": "blue", "_": "skip", "skip": "skip"}

_ANY_SPELLING = "|".join(f"(?P<{band}>{spelling})" for band, spelling in SPELLINGS.items())
BAND_WORD = re.compile(rf"\b(?:{_ANY_SPELLING})\b")
WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
WAVELENGTH = re.compile(r"(\d{3,5}(?:\.\d+)?(?= ?(?:nm|nanomet))|\d+\.\d+(?= ?(?:[uµμ]m|micro)))")


class Label(NamedTuple):
    """What a text or a tag calls a band."""

    name: str
    """One of BANDS."""
    wavelength_nm: float | None = None
    """Its centre, if that is given."""


class GivenBands(NamedTuple):
    """The user's `--bands`."""

    names: tuple[str, ...]
    """One of BANDS for each band, in the files' order."""
    numbered: bool
    """Whether they came as `nir=4`, which overrules the files and may leave bands out."""


def label_in(text: str) -> Label | None:
    """The band that a description or file name ends on: `site_red edge`, `Red-650`, `840 nm`."""
    text = text.strip().lower()
    if text in LETTERS:
        return Label(LETTERS[text])
    words = " ".join(WORD_OR_NUMBER.findall(text))
    matches = list(BAND_WORD.finditer(words))
    if not matches:
        wavelength = WAVELENGTH.search(text)
        return (label_at(float(wavelength[1])) or Label("skip")) if wavelength else None
    name = str(matches[-1].lastgroup)
    number = re.match(r" (\d{3})\b", words[matches[-1].end() :])
    if number and name in WAVELENGTHS_NM and may_lie_at(name, int(number[1])):
        return Label(name, int(number[1]))
    return Label(name)


def band_in(text: str) -> str | None:
    """The name alone of the band that `text` ends on."""
    label = label_in(text)
    return label.name if label else None


def label_at(wavelength: float) -> Label | None:
    """The band around a `wavelength` in nanometres or micrometres."""
    nanometres = round(wavelength * 1000 if wavelength < MAX_MICROMETRES else wavelength)
    for band, (low, high) in WAVELENGTHS_NM.items():
        if low <= nanometres <= high:
            return Label(band, nanometres)
    return None


def may_lie_at(name: str, wavelength_nm: float) -> bool:
    """Whether a maker might give this `name` to a band centred on `wavelength_nm`."""
    if name not in WAVELENGTHS_NM:
        return True
    low, high = WAVELENGTHS_NM[name]
    return low - LIMIT_SLACK_NM <= wavelength_nm <= high + LIMIT_SLACK_NM


def same_band(first: str, second: str) -> bool:
    """Whether the names `first` and `second` can mean one band. Either red edge is a red edge."""
    return first == second or {first, second} in ({"rededge", "rededge2"}, {"coastal", "blue"})


def parse_bands(typed: str | Sequence[str]) -> tuple[str, ...]:
    """Names as a user has `typed` them, in a list or separated by commas."""
    return given_bands(typed).names


def given_bands(typed: str | Sequence[str]) -> GivenBands:
    """The same names, and whether they were `typed` with numbers."""
    items = [item.partition("=") for item in comma_list(typed)]
    names = tuple(_known_band(name) for name, _, _ in items)
    if not any(sign for _, sign, _ in items):
        return GivenBands(names, numbered=False)
    numbers = [number.strip() for _, _, number in items]
    require(
        all(re.fullmatch("[1-9][0-9]{0,2}", number) for number in numbers)
        and len(set(numbers)) == len(numbers),
        "In --bands, give every band a number of its own from 1, as in red=3,nir=4, or none.",
    )
    by_number = dict(zip(map(int, numbers), names, strict=True))
    in_order = tuple(by_number.get(number, "skip") for number in range(1, max(by_number) + 1))
    return GivenBands(in_order, numbered=True)


def _known_band(text: str) -> str:
    band = band_in(text)
    if band is None:
        raise InputError(f"There is no band {text!r}. In --bands, use {', '.join(BANDS)}.")
    return band
