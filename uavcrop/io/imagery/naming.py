"""Settle which band is which from the files, `--bands` and `--sensor`, or say why that fails."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from uavcrop.io.imagery.sensors import SENSORS, fits, order_shown, sensor_orders
from uavcrop.io.imagery.stated import (
    OPAQUE_VALUES,
    Statement,
    names_of,
    stated_names,
    statements,
    with_alpha,
    without_alpha,
)
from uavcrop.io.rasters.nodata import with_gaps
from uavcrop.io.rasters.raster import Raster, sample_windows
from uavcrop.runtime.errors import InputError, require
from uavcrop.vocabulary.bands import GivenBands, Label, given_bands, parse_bands, same_band

__all__ = ["name_bands", "stated_names", "with_coverage", "with_given_alpha"]

log = logging.getLogger(__name__)

OVERRULE = "If the file is wrong, overrule it by number, as in --bands red=3,nir=4."
# The RedEdge-MX's bands, and Landsat's. Of bands with one name, the nearest to these keeps it.
USUAL_WAVELENGTHS_NM = {
    **{"coastal": 443, "blue": 475, "green": 560, "yellow": 605, "red": 668},
    **{"rededge": 717, "rededge2": 750, "nir": 842, "swir1": 1610, "swir2": 2200},
}
SECOND_BANDS = {Label("blue", 444): "coastal", Label("rededge", 740): "rededge2"}
"""The RedEdge-MX Dual's further bands that have a name of their own here."""


class _Slot(NamedTuple):
    """One band of one file."""

    raster: Raster
    number: int
    statement: Statement

    @property
    def subject(self) -> str:
        return f"{self.raster.path}: band {self.number}"

    @property
    def stated(self) -> str:
        return f"{self.statement.name} by its {self.statement.evidence}"


def with_coverage(raster: Raster) -> Raster:
    """The `raster` with its true alpha band or, if it has several bands, its collar.

    In a single band, 0 may be a value like any other.
    """
    raster = with_alpha(raster)
    return with_gaps(raster, "imagery") if len(raster.indexes) > 1 else raster


def with_given_alpha(raster: Raster, bands: Sequence[str]) -> Raster:
    """An image's only `raster`, with what seems alpha read as data if `bands` names it so."""
    names = parse_bands(bands)
    if not raster.alpha or len(names) <= len(raster.indexes):
        return raster
    name = names[raster.alpha - 1]
    if name in ("alpha", "skip"):
        return raster
    require(
        not _is_mostly_opaque(raster.bands(raster.alpha)),
        f"{raster.path}: band {raster.alpha} only marks the gaps, but --bands calls it {name}. "
        "Leave it out of --bands.",
    )
    return without_alpha(raster)


def name_bands(
    rasters: Sequence[Raster],
    bands: str | Sequence[str] | None,
    sensor: str | None,
    *,
    ordered: bool = True,
) -> list[str]:
    """One name for each band of each file.

    Args:
        rasters: The image's files, each with its bands but alpha.
        bands: The user's `--bands`.
        sensor: The user's `--sensor`.
        ordered: Whether the user put the files in this order. In a folder they have none.
    """
    subject = str(rasters[0].path) + (" and the files with it" if len(rasters) > 1 else "")
    slots = []
    stated: list[str | None] = []
    for raster in rasters:
        own = statements(raster)
        slots += [_Slot(raster, *band) for band in zip(raster.indexes, own, strict=True)]
        stated += names_of(own)
    given = given_bands(bands) if bands else None
    if not (given and given.numbered):
        _require_consistent(slots)
    if given:
        names = _by_user(slots, given, subject, ordered)
    elif all(stated):
        names = _by_files(slots, stated)
    elif sensor:
        names = _by_sensor(rasters, [slot.statement for slot in slots], sensor, subject)
    else:
        raise InputError(
            f"{subject}: {stated.count(None)} of {len(stated)} bands have no name. List them in "
            "the file's order, as in --bands blue,green,red,rededge,nir, or give --sensor "
            f"({', '.join(SENSORS)})."
            + " For `features` of an index or of heat, say so, as in --bands ndvi."
            * (len(slots) == 1)
        )
    for name, count in Counter(names).items():
        require(
            count == 1 or name in ("skip", "alpha"),
            f"{subject}: two bands are called {name}. Tell them apart with --bands.",
        )
    _warn_of_overruled(slots, names, sensor, subject)
    return names


def _require_consistent(slots: list[_Slot]) -> None:
    for slot in slots:
        require(
            not slot.statement.contradiction,
            f"{slot.subject} is {slot.stated}, but {slot.statement.contradiction}. "
            "Settle it by number, as in --bands red=3,nir=4.",
        )


def _by_files(slots: list[_Slot], stated: list[str | None]) -> list[str]:
    labels = []
    for slot, name in zip(slots, stated, strict=True):
        labels.append(slot.statement.label or Label(str(name)))
    names = [_among_namesakes(label, labels) for label in labels]
    if "rededge" not in names:  # a camera's only red edge serves NDRE, wherever it lies
        names = ["rededge" if name == "rededge2" else name for name in names]
    return names


def _among_namesakes(label: Label, labels: list[Label]) -> str:
    """A ten-band camera has two blues and three red edges, and a hyperspectral one has dozens."""
    usual = USUAL_WAVELENGTHS_NM.get(label.name)
    if usual is None:
        return label.name

    def distance(other: Label) -> tuple[float, float]:
        wavelength_nm = other.wavelength_nm or usual
        return abs(wavelength_nm - usual), wavelength_nm

    if distance(label) == min(distance(other) for other in labels if other.name == label.name):
        return label.name
    second = SECOND_BANDS.get(label, "skip")
    return "skip" if any(other.name == second for other in labels) else second


def _by_user(slots: list[_Slot], given: GivenBands, subject: str, ordered: bool) -> list[str]:
    names = list(given.names)
    last_file = slots[-1].raster
    if len(names) == len(slots) + 1 and last_file.alpha:  # the user listed alpha too
        position = len(slots) - len(last_file.indexes) + last_file.alpha - 1
        if names[position] in ("alpha", "skip"):
            del names[position]
    if given.numbered:
        names += ["skip"] * (len(slots) - len(names))
    require(
        len(names) == len(slots),
        f"{subject}: there are {len(slots)} bands besides alpha, but {len(names)} names "
        f"({', '.join(names)}). Give --bands one name for each; `skip` leaves a band out.",
    )
    if given.numbered:
        return names
    stated = [slot.statement.name for slot in slots]
    if not ordered and all(stated):
        by_files = _by_files(slots, stated)
        if set(names) - {"skip"} <= set(by_files):
            return [name if name in names else "skip" for name in by_files]
    for slot, name, own in zip(slots, names, stated, strict=True):
        # Namesakes are what --bands is asked for, so it may rename them.
        is_settled = own is not None and stated.count(own) == 1
        require(
            not is_settled or name == "skip" or same_band(name, str(own)),
            f"{slot.subject} is {slot.stated}, but --bands calls it {name}. "
            f"Leave out --bands. {OVERRULE}",
        )
    return names


def _by_sensor(
    rasters: Sequence[Raster], stated: list[Statement], sensor: str, subject: str
) -> list[str]:
    orders = [order for order in sensor_orders(sensor) if len(order) == len(stated)]
    require(
        orders,
        f"{subject}: there are {len(stated)} bands besides alpha, but --sensor {sensor} has "
        f"{len(sensor_orders(sensor)[0])}. Name them with --bands.",
    )
    hints = [statement.name or statement.habitual_tag for statement in stated]
    misfit = (
        f"{subject}: its names and tags ({', '.join(name or 'none' for name in hints)}) do not fit "
        f"the order of --sensor {sensor}. Name the bands with --bands."
    )
    require(any(fits(order, hints) for order in orders), misfit)
    # Tags that are only a habit would choose OpenDroneMap's order, so the pixels must agree.
    orders = [order for order in orders if fits(order, [each.name for each in stated])]
    order = order_shown(orders, partial(_pixels, rasters), subject)
    require(fits(order, hints), misfit)
    return list(order)


def _warn_of_overruled(
    slots: list[_Slot], names: list[str], sensor: str | None, subject: str
) -> None:
    """Evidence too weak to stop a command is still not passed over in silence."""
    taken = ", ".join(names)
    tags = [slot.statement.habitual_tag for slot in slots]
    if not fits(tuple(names), tags):
        log.warning(
            "%s: the colour tags say red, green, blue, as many programs write by default. "
            "The bands were taken as %s.",
            subject,
            taken,
        )
    if not sensor:
        return
    orders = sensor_orders(sensor)
    if len({slot.raster.path for slot in slots}) > 1:  # files may come in any order
        is_sensors = set(names) - {"skip"} <= set(orders[0])
    else:
        is_sensors = any(fits(order, names) for order in orders)
    if not is_sensors:
        log.warning(
            "%s: the bands are named %s, which is no order of --sensor %s. The names were used.",
            subject,
            taken,
            sensor,
        )


def _pixels(rasters: Sequence[Raster]) -> np.ndarray:
    """The same places (bands, n) in every file, where all have data."""
    if len(rasters) == 1:
        values = rasters[0].sample()
    else:
        grid = rasters[0].grid
        parts = [grid.part(window) for window in sample_windows(grid, 3)]
        patches = [np.concatenate([raster.read(part) for raster in rasters]) for part in parts]
        values = np.hstack([patch.reshape(len(patch), -1) for patch in patches])
    values = values[:, np.isfinite(values).all(axis=0)]
    require(values.size, f"{rasters[0].path} has no place with data in all bands. Give --bands.")
    return values


def _is_mostly_opaque(band: Raster) -> bool:
    """A true alpha band is, even where its edge is feathered."""
    values = band.sample()
    return bool(values.max() in OPAQUE_VALUES and (values == values.max()).mean() > 0.5)
