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

SENSORS: dict[str, tuple[Order, ...]] = {
    "ms600": (("blue", "green", "red", "rededge", "rededge2", "nir"),),
    "rededge-mx": (_MICASENSE, _FIVE_BY_WAVELENGTH),
    # The second camera adds 444, 531, 650, 705 and 740 nm. The middle three have no name here.
    "rededge-mx-dual": (
        (*_MICASENSE, "coastal", "skip", "skip", "skip", "rededge2"),
        ("coastal", "blue", "skip", "green", "skip", "red", "skip", "rededge", "rededge2", "nir"),
    ),
    "rededge-p": ((*_MICASENSE, "pan"), _WITH_PAN_BY_WAVELENGTH),
    "altum": ((*_MICASENSE, "thermal"), (*_FIVE_BY_WAVELENGTH, "thermal")),
    "altum-pt": ((*_MICASENSE, "pan", "thermal"), (*_WITH_PAN_BY_WAVELENGTH, "thermal")),
    "p4-multispectral": (_FIVE_BY_WAVELENGTH,),
    "mavic-3m": (("green", "red", "rededge", "nir"),),
    "sequoia": (("green", "red", "rededge", "nir"),),
}
"""Each camera's own order, and the order by wavelength that Metashape exports, if that differs."""

OFTEN_LEFT_OUT = ((), ("thermal",), ("pan",), ("pan", "thermal"))
VISIBLE_POSITION = 2  # in every order above, the third band is one that leaves absorb

# Set by judgement, and checked on the wheat-trial flights, the Flanders season and synthetic soil.
MIN_GREENNESS_RANGE = 1.5
MIN_TREND = 1.1
MIN_BRIGHTER_SHARE = 0.8
MIN_BRIGHTER_RATIO = 1.04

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
    by_nir = {order.index("nir"): order for order in orders}
    if len(by_nir) == 1:
        return orders[0]
    first, second = by_nir
    pixels = pixels[:, (pixels[[0, VISIBLE_POSITION, first, second]] > 0).all(axis=0)]
    first_is_nir = _first_is_nir(pixels, pixels[first], pixels[second]) if pixels.size else None
    if first_is_nir is None:
        choices = " or ".join(f"--bands {','.join(order)}" for order in orders)
        raise InputError(
            f"{subject}: its pixels do not show whether the bands are in the camera's order or, as "
            f"from Metashape, in order of wavelength. Give {choices}."
        )
    return by_nir[first if first_is_nir else second]


def _first_is_nir(pixels: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool | None:
    """Which of two bands is the near infrared, or None if the scene does not say."""
    visible = pixels[VISIBLE_POSITION]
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
    is_like_soil = np.median(pixels[0]) < np.median(visible) < brightest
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
