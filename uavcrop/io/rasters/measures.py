"""Single-band rasters of a physical quantity, read in a known unit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uavcrop.geo.crs import LENGTH_UNITS, unit_in_metres
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.naming import stated_names, with_coverage
from uavcrop.io.rasters.geotiff import MASK_NODATA
from uavcrop.io.rasters.nodata import (
    Content,
    are_whole,
    with_gaps,
)
from uavcrop.io.rasters.raster import Raster
from uavcrop.runtime.errors import InputError, require

THERMAL_UNITS = {
    "celsius": (1.0, 0.0),
    "kelvin": (1.0, -273.15),
    "centikelvin": (0.01, -273.15),
    "decicelsius": (0.1, 0.0),
    "centicelsius": (0.01, 0.0),
    "fahrenheit": (5 / 9, -160 / 9),
}
"""Gain and offset to degrees Celsius."""
UNIT_TAGS = {
    "celsius": ("c", "°c", "degc", "celsius"),
    "kelvin": ("k", "kelvin"),
    "fahrenheit": ("f", "°f", "degf", "fahrenheit"),
    "m": ("m", "metre", "meter", "metres", "meters"),
    "ft": ("ft", "foot", "feet"),
    "us-ft": ("us survey foot", "ftus", "us-ft"),
}
"""How files spell each unit."""
LAND_CELSIUS = (-30, 70)
"""From frozen ground to dark soil in a summer's sun."""
WHOLE_KELVIN_SPREAD = 20
"""Tenths of a degree spread wider than this in any scene whose temperature varies by 2 °C."""
PICTURE_SPREAD = 100
"""Grey levels are stretched over most of 0 to 255. No scene spans so many degrees."""
HIGHEST_LAND_M = 9000
"""Just above Mount Everest."""

NAME_THERMAL_UNIT = f"Name it with --thermal-unit ({', '.join(THERMAL_UNITS)})."


@dataclass(frozen=True)
class Measure:
    """One band, and how to turn its stored values into metres, degrees Celsius or its own unit."""

    raster: Raster
    """The band."""
    gain: float = 1.0
    """What each stored value is multiplied by."""
    offset: float = 0.0
    """What is then added to it."""
    unit: str | None = None
    """What the file was taken to be in."""
    unit_is_assumed: bool = False
    """Whether neither the file nor the user named that unit."""

    @property
    def grid(self) -> Grid:
        """Where its pixels lie."""
        return self.raster.grid

    @property
    def paths(self) -> list[Path]:
        """The files that it is read from."""
        return self.raster.paths

    def __str__(self) -> str:
        return str(self.raster.path)

    def read(self, grid: Grid) -> np.ndarray:
        """The values as float32 (rows, cols), with NaN where there is no data.

        Args:
            grid: The grid on to which they are averaged or interpolated.
        """
        values: np.ndarray = self.raster.read(grid)[0]
        values *= np.float32(self.gain)
        values += np.float32(self.offset)
        return values

    def sample(self) -> np.ndarray:
        """Values from all over the file: enough to judge their unit."""
        return np.asarray(self.raster.sample()[0] * self.gain + self.offset)

    def converted(self, gain: float, offset: float, unit: str) -> Measure:
        """The same band, with a further conversion.

        Args:
            gain: What its values are multiplied by.
            offset: What is then added, in the new unit.
            unit: What the file is thereby taken to be in.
        """
        return Measure(self.raster, self.gain * gain, self.offset * gain + offset, unit)

    def with_gaps(self, content: Content) -> Measure:
        """The same band, reading as a gap any fill that a raster of this `content` may have."""
        return replace(self, raster=with_gaps(self.raster, content, self.gain))

    def moved(self, dx: float, dy: float) -> Measure:
        """The same pixels, placed elsewhere.

        Args:
            dx: How far east, in the units of its CRS.
            dy: How far north.
        """
        return replace(self, raster=replace(self.raster, grid=self.grid.moved(dx, dy)))


def open_measure(path: Path, crs: str | None = None, band: str | int | None = None) -> Measure:
    """A file's only band, with its scale tag applied.

    Args:
        path: The raster.
        crs: A coordinate system that overrules the file's.
        band: The name of the band to take from a file that has several, or its number from 1.
    """
    raster = with_coverage(Raster.open(path, crs))
    if isinstance(band, int):
        raster = raster.bands(band)
    elif len(raster.indexes) > 1:
        names = stated_names(raster)
        require(
            band and band in names,
            f"{path} has {len(names)} bands. A colour rendering holds no temperatures or heights: "
            "export the values as one band.",
        )
        raster = raster.bands(raster.indexes[names.index(band)])
    index = raster.indexes[0] - 1
    with raster.dataset() as source:
        require(
            source.colorinterp[index].name != "palette",
            f"{path} is a colour rendering. Export the values themselves.",
        )
        tag = (source.units[index] or "").lower()
        unit = next((unit for unit, tags in UNIT_TAGS.items() if tag in tags), None)
        return Measure(raster, source.scales[index], source.offsets[index], unit)


def open_heights(path: Path, unit: str | None = None, crs: str | None = None) -> Measure:
    """Heights in metres, among which 0 may be a height, as it is in a canopy height model.

    Args:
        path: The raster.
        unit: The unit of its heights. By default that which it states, or else metres.
        crs: A coordinate system that overrules the file's.
    """
    return _open_lengths(path, unit, crs).with_gaps("zero is data")


def open_elevations(path: Path, unit: str | None = None, crs: str | None = None) -> Measure:
    """A surface or terrain model in metres. Any plain fill around it is a gap, 0 included.

    Args:
        path: The raster.
        unit: The unit of its heights. By default that which it states, or else metres.
        crs: A coordinate system that overrules the file's.
    """
    elevations = _open_lengths(path, unit, crs).with_gaps("zero is fill")
    high = np.percentile(elevations.sample(), 90)
    require(
        high <= HIGHEST_LAND_M,
        f"{path} holds heights such as {high:.0f} m, which no land has. It may be a grey picture, "
        "or in another unit. Export the heights in metres, or name the unit with --z-unit.",
    )
    return elevations


def open_thermal(
    path: Path, unit: str | None = None, crs: str | None = None, band: int | None = None
) -> Measure:
    """Temperatures in degrees Celsius.

    Args:
        path: The raster.
        unit: The unit of its values. By default that which it states, or else the one that fits.
        crs: A coordinate system that overrules the file's.
        band: Which band holds them, from 1, if the file has several and does not say.
    """
    stored = open_measure(path, crs, band or "thermal").with_gaps("zero is fill")
    sample = stored.sample()
    unit = unit or stored.unit
    if unit is None:
        require(
            not (_is_8_bit(stored) and np.ptp(sample) > PICTURE_SPREAD),
            f"{path} is an 8-bit grey picture, which holds no temperatures. "
            "Export the temperatures themselves.",
        )
        unit = _thermal_unit_of(sample, path)
    typical = float(np.median(sample))
    require(
        unit in THERMAL_UNITS and _is_land_temperature(typical, unit),
        f"{path} is typically {typical:.5g}, which is no land temperature in {unit}. "
        + NAME_THERMAL_UNIT,
    )
    gain, offset = THERMAL_UNITS[unit]
    return stored.converted(gain, offset, unit)


def open_mask(path: Path, crs: str | None = None) -> Raster:
    """A farmland mask, checked to hold only 1 and 0.

    Args:
        path: The raster.
        crs: A coordinate system that overrules the file's.
    """
    mask = Raster.open(path, crs)
    require(len(mask.indexes) == 1, f"{path} has several bands. A mask has one, of 1 and 0.")
    values = np.unique(mask.sample())
    require(
        np.isin(values, (0, 1, MASK_NODATA)).all(),
        f"{path} holds values such as {values[-1]:.4g}. "
        "A mask holds 1 for farmland and 0 for the rest.",
    )
    return mask


def read_mask(mask: Raster, grid: Grid) -> np.ndarray:
    """True on farmland. 255 counts as farmland unless the file declares it as no data.

    Args:
        mask: What `open_mask` gave.
        grid: The grid to read it on to.
    """
    return np.asarray(mask.read(grid, nearest=True)[0] > 0)


def _open_lengths(path: Path, unit: str | None, crs: str | None) -> Measure:
    stored = open_measure(path, crs)
    require(
        not _is_picture_of_heights(stored),
        f"{path} is an 8-bit grey picture, which holds no heights. "
        "Export the heights themselves, as a GeoTIFF of floating-point numbers.",
    )
    stated = unit or stored.unit
    horizontal = stored.grid.crs
    if stated is None and horizontal and not horizontal.is_geographic:
        require(
            unit_in_metres(horizontal) == 1,
            f"{path} is on a grid in feet and does not give the unit of its heights. "
            f"Name it with --z-unit ({', '.join(LENGTH_UNITS)}).",
        )
    unit = stated or "m"
    require(unit in LENGTH_UNITS, f"{path} is in {unit}, which is no unit of height.")
    in_metres = stored.converted(LENGTH_UNITS[unit], 0, unit)
    return replace(in_metres, unit_is_assumed=stated is None)


def _is_picture_of_heights(stored: Measure) -> bool:
    """Whole metres could show no crop, so 8 bits without a scale are always grey levels."""
    if _is_8_bit(stored):
        return True
    # A picture that was saved again in another type is still stretched over whole grey levels.
    sample = stored.raster.sample_if_any()
    if stored.gain != 1 or not sample.size or not are_whole(sample):
        return False
    return bool(sample.min() <= 1 and 254 <= sample.max() <= 255 and len(np.unique(sample)) > 2)


def _is_8_bit(stored: Measure) -> bool:
    """Whether the band holds bytes, with no scale to turn them into a quantity."""
    with stored.raster.dataset() as source:
        kind = source.dtypes[stored.raster.indexes[0] - 1]
    return bool(kind == "uint8" and stored.gain == 1)


def _thermal_unit_of(sample: np.ndarray, path: Path) -> str:
    """The one usual unit in which these are temperatures of land."""
    low, typical, high = np.percentile(sample, [2, 50, 98])
    usual = ("celsius", "kelvin", "centikelvin")
    fitting = [unit for unit in usual if _is_land_temperature(typical, unit)]
    # 300 is kelvin, or 30 °C in tenths. Tenths are whole numbers that spread far wider.
    could_be_tenths = are_whole(sample) and high - low > WHOLE_KELVIN_SPREAD
    if fitting and not (fitting == ["kelvin"] and could_be_tenths):
        return fitting[0]
    hint = "kelvin or tenths of a degree" if fitting else "no usual unit"
    raise InputError(
        f"{path} runs from {low:.5g} to {high:.5g}, which is {hint}. {NAME_THERMAL_UNIT}"
    )


def _is_land_temperature(value: float, unit: str) -> bool:
    gain, offset = THERMAL_UNITS[unit]
    coldest, hottest = LAND_CELSIUS
    return bool(coldest <= value * gain + offset <= hottest)
