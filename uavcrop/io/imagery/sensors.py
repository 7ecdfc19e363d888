"""The cameras that `--sensor` knows, and which of a camera's band orders a file is in."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from uavcrop.runtime.errors import InputError, require
from uavcrop.vocabulary.bands import same_band

Order = tuple[str, ...]

_MICASENSE = ("blue", "green", "red", "nir", "rededge")
_FIVE_BY_WAVELENGTH = ("blue", "green", "red", "rededge", "nir")
_WITH_PAN_BY_WAVELENGTH = ("blue", "green", "pan", "red", "rededge", "nir")
_FOUR = ("green", "red", "rededge", "nir")
_ODM = ("red", "green", "blue", "nir", "rededge")
_ODM_FOUR = ("red", "green", "nir", "rededge")

SENSORS: dict[str, tuple[Order, ...]] = {
    "ms600": (("blue", "green", "red", "rededge", "rededge2", "nir"),),
    "rededge-mx": (_MICASENSE, _FIVE_BY_WAVELENGTH, _ODM),
    # The second camera adds 444, 531, 650, 705 and 740 nm. The middle three have no name here.
    "rededge-mx-dual": (
        (*_MICASENSE, "coastal", "skip", "skip", "skip", "rededge2"),
        ("coastal", "blue", "skip", "green", "skip", "red", "skip", "rededge", "rededge2", "nir"),
    ),
    "rededge-p": ((*_MICASENSE, "pan"), _WITH_PAN_BY_WAVELENGTH, (*_ODM, "pan")),
    "altum": ((*_MICASENSE, "thermal"), (*_FIVE_BY_WAVELENGTH, "thermal"), (*_ODM, "thermal")),
    "altum-pt": (
        (*_MICASENSE, "pan", "thermal"),
        (*_WITH_PAN_BY_WAVELENGTH, "thermal"),
        (*_ODM, "pan", "thermal"),
    ),
    "p4-multispectral": (_FIVE_BY_WAVELENGTH, _ODM),
    "mavic-3m": (_FOUR, _ODM_FOUR),
    "sequoia": (_FOUR, _ODM_FOUR),
}
"""Each camera's own order, Metashape's by wavelength if that differs, and OpenDroneMap's."""

OFTEN_LEFT_OUT = ((), ("thermal",), ("pan",), ("pan", "thermal"))

# Set by judgement, and checked on the wheat-trial flights, the Flanders season and synthetic soil.
MIN_GREENNESS_RANGE = 1.5
MIN_TREND = 1.1
MIN_BRIGHTER_SHARE = 0.8
MIN_BRIGHTER_RATIO = 1.04
MIN_RED_TO_BLUE = 1.2

MAX_REFLECTANCE = 2  # Metashape's 16 bits hold up to this
MAX_KELVIN_SPREAD = 0.2  # 60 degrees of 300: far less than reflectance varies
LAND_KELVIN = (240, 345)


def sensor_orders(sensor: str) -> list[Order]:
    """Every order in which the bands of the camera called `sensor` are exported."""
    key = re.sub(r"[\s_]+", "-", sensor.strip().lower()).removeprefix("micasense-")
    require(
        key in SENSORS,
        f"There is no sensor {sensor!r}. Use one of {', '.join(SENSORS)}, or give --bands.",
    )
    orders = [
        tuple(band for band in order if band not in left_out)
        for left_out in OFTEN_LEFT_OUT
        for order in SENSORS[key]
    ]
    return list(dict.fromkeys(orders))


def fits(order: Order, names: Sequence[str | None]) -> bool:
    """Whether an `order` has as many bands as `names`, and contradicts none of those."""
    if len(order) != len(names):
        return False
    pairs = zip(order, names, strict=True)
    return all(not name or "skip" in (band, name) or same_band(band, name) for band, name in pairs)


def order_shown(orders: list[Order], sample: Callable[[], np.ndarray], subject: object) -> Order:
    """The one of several orders that the pixels bear out.

    Args:
        orders: One camera's orders, all of the file's length.
        sample: Gives pixels (bands, n) with data in every band. Called only if there is a choice.
        subject: What a message calls the file.
    """
    if len(orders) == 1:
        return orders[0]
    pixels = sample()
    if len({order[-1] == "thermal" for order in orders}) > 1:
        ends_thermal = _is_temperature(pixels[-1], pixels[:-1])
        orders = [order for order in orders if (order[-1] == "thermal") == ends_thermal]
    places = sorted({order.index("nir") for order in orders})
    pixels = pixels[:, (pixels[[0, 1, 2, *places]] > 0).all(axis=0)]
    if pixels.size and len(places) > 1:
        first, second = places
        # Before the near infrared, the first three bands are ones that leaves absorb.
        first_is_nir = _first_is_nir(pixels[: min(first, 3)], pixels[first], pixels[second])
        orders = _those_with(orders, first, "nir", first_is_nir)
    if pixels.size and len({order.index("nir") for order in orders}) == 1 < len(orders):
        orders = _those_with(orders, 0, "red", _first_is_red(*pixels[:3]))
    if len(orders) > 1:
        choices = " or ".join(f"--bands {','.join(order)}" for order in orders)
        raise InputError(
            f"{subject}: its pixels do not show whether the bands are in the camera's order, or in "
            f"that of Metashape or OpenDroneMap. Give {choices}."
        )
    return orders[0]


def _those_with(orders: list[Order], place: int, band: str, is_there: bool | None) -> list[Order]:
    return [order for order in orders if is_there in (None, order[place] == band)]


def _first_is_red(first: np.ndarray, green: np.ndarray, second: np.ndarray) -> bool | None:
    """Which of two bands is red and which blue, or None if the scene does not say.

    Soil and straw are redder than they are blue, and the more so beside leaves and shade.
    """
    darkest, brightest = np.percentile(green, [25, 75])
    ratios = np.log(first / second)
    on_soil = np.median(ratios[green >= brightest])
    trend = on_soil - np.median(ratios[green <= darkest])
    is_denied = trend * on_soil < -(on_soil**2)  # as by the gains of an uncalibrated camera
    if abs(on_soil) < np.log(MIN_RED_TO_BLUE) or is_denied:
        return None
    return bool(on_soil > 0)


def _first_is_nir(visibles: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool | None:
    """Which of two bands is the near infrared, or None if the scene does not say."""
    visible = visibles[-1]
    ratio = first / second
    # From soil to leaves NIR gains on every other band, whether or not the bands are calibrated.
    greenness = (first + second) / visible
    barest, greenest = np.percentile(greenness, [10, 90])
    if greenest >= MIN_GREENNESS_RANGE * barest:
        trend = np.median(ratio[greenness >= greenest]) / np.median(ratio[greenness <= barest])
        if max(trend, 1 / trend) >= MIN_TREND:
            return bool(trend > 1)
    # In a uniform scene NIR is the brightest band, but only calibrated bands can show that.
    brightest = np.median(np.maximum(first, second))
    is_like_leaves = brightest > 2 * np.median(visible)
    colours = np.median(visibles, axis=1)
    is_like_soil = len(set(np.sign(np.diff(colours)))) == 1 and colours.max() < brightest
    if not (is_like_leaves or is_like_soil):
        return None
    if (ratio > MIN_BRIGHTER_RATIO).mean() >= MIN_BRIGHTER_SHARE:
        return True
    if (1 / ratio > MIN_BRIGHTER_RATIO).mean() >= MIN_BRIGHTER_SHARE:
        return False
    return None


def _is_temperature(band: np.ndarray, others: np.ndarray) -> bool:
    low, typical, high = np.percentile(band, [2, 50, 98])
    brightest = np.median(others, axis=1).max()
    if brightest <= MAX_REFLECTANCE:  # beside reflectance, a temperature in any unit stands out
        return bool(max(-low, high) > MAX_REFLECTANCE)
    is_centikelvin = LAND_KELVIN[0] <= typical / 100 <= LAND_KELVIN[1]
    return bool(is_centikelvin and high - low < MAX_KELVIN_SPREAD * typical)
