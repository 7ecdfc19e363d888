"""What a file says of its own bands: descriptions, wavelengths, colour tags and its name."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from rasterio.io import DatasetReader

from uavcrop.io.imagery.sensors import SENSORS
from uavcrop.io.rasters.datasets import dataset
from uavcrop.io.rasters.raster import Raster
from uavcrop.vocabulary.bands import RGB, Label, label_at, label_in, may_lie_at, same_band

OPAQUE_VALUES = (1, 255, 65535)
COLOUR_TAGS = {
    **{name: name for name in ("coastal", *RGB, "rededge", "nir", "pan")},
    "lwir": "thermal",
    "tir": "thermal",
}
"""GDAL's colour interpretations that name one band."""


@dataclass(frozen=True)
class Statement:
    """All that a file says of one band."""

    label: Label | None
    """What it is, by the best evidence."""
    evidence: str = ""
    """Which evidence that is, for messages."""
    contradiction: str | None = None
    """What other evidence in the file says against it."""
    habitual_tag: str | None = None
    """Its colour tag, where that is no evidence: writers tag any first three bands as RGB."""

    @property
    def name(self) -> str | None:
        """The band's name, if the file gives one."""
        return self.label.name if self.label else None


def statements(raster: Raster) -> list[Statement]:
    """What the file behind `raster` says of each of the raster's bands."""
    with dataset(raster.path) as source:
        tags = [COLOUR_TAGS.get(source.colorinterp[index - 1].name) for index in raster.indexes]
        is_habit = tuple(filter(None, tags)) == tuple(tags[:3]) == RGB
        is_habit |= len(tags) == 1  # a band cut from a stack keeps the tag that it had there
        stated = [
            _statement(source, index, tag, is_habit)
            for index, tag in zip(raster.indexes, tags, strict=True)
        ]
    if len(stated) == 1:
        return [_with_file_name(stated[0], raster.path.stem)]
    is_unnamed = not any(statement.label for statement in stated)
    is_from_pix4dfields = raster.alpha and raster.path.stem.lower().endswith(".data")
    if is_unnamed and is_from_pix4dfields and len(stated) == 4:  # its order for four bands
        return [Statement(Label(name), "kind of export") for name in SENSORS["sequoia"][0]]
    return stated


def stated_names(raster: Raster) -> list[str | None]:
    """The name that the file gives each band of `raster`, or None where it gives none."""
    return names_of(statements(raster))


def names_of(stated: list[Statement]) -> list[str | None]:
    """The names in what is `stated` of one file. Habitual tags count for three unnamed bands."""
    names = [statement.name for statement in stated]
    tags = [statement.habitual_tag for statement in stated]
    return tags if tuple(tags) == RGB and not any(names) else names


def with_alpha(raster: Raster) -> Raster:
    """The `raster`, with the alpha band that it really has, whatever is flagged as one.

    GDAL flags the last of any four 8-bit bands, and some exports do not flag a true one.
    """
    if raster.alpha:
        with dataset(raster.path) as source:
            described = _statement(source, raster.alpha, None, False).name
        return raster if described in (None, "alpha") else without_alpha(raster)
    if len(raster.indexes) < 2:
        return raster
    last = raster.indexes[-1]
    name = stated_names(raster)[-1]
    if name == "alpha" or (name is None and looks_like_alpha(raster.bands(last))):
        return replace(raster, indexes=raster.indexes[:-1], alpha=last)
    return raster


def without_alpha(raster: Raster) -> Raster:
    """The `raster`, with its alpha band read as data like the others."""
    if not raster.alpha:
        return raster
    return replace(raster, indexes=tuple(sorted((*raster.indexes, raster.alpha))), alpha=None)


def looks_like_alpha(band: Raster) -> bool:
    """Whether a raster of one `band` holds nothing but 0 and one value that means opaque."""
    values = np.setdiff1d(band.sample_if_any(), [0])
    return len(values) <= 1 and bool(np.isin(values, OPAQUE_VALUES).all())


def _statement(source: DatasetReader, index: int, tag: str | None, is_habit: bool) -> Statement:
    described = label_in(source.descriptions[index - 1] or "")
    measured = _by_wavelength(source.tags(index) | source.tags(index, ns="IMAGERY"))
    statement = Statement(described, "description")
    if measured and measured.name == "skip":
        statement = statement if described else Statement(measured, "wavelength")
    elif measured and described:
        statement = replace(statement, label=Label(described.name, measured.wavelength_nm))
        if not may_lie_at(described.name, measured.wavelength_nm or 0):
            statement = replace(statement, contradiction=f"{measured.name} by its wavelength")
    elif measured:
        statement = Statement(measured, "wavelength")
    if is_habit or not tag:
        return replace(statement, habitual_tag=tag)
    if not statement.name:
        return Statement(Label(tag), "colour tag")
    if not same_band(statement.name, tag):
        return replace(statement, contradiction=f"{tag} by its colour tag")
    return statement


def _with_file_name(statement: Statement, stem: str) -> Statement:
    named = label_in(stem)
    statement = replace(statement, habitual_tag=None)
    if not named:
        return statement
    if not statement.name:
        return Statement(named, "file name")
    # Only the last word of a name is surely a band: red_farm.tif may hold any.
    ends_on_band = label_in(stem.replace("-", "_").rpartition("_")[2]) == named
    if ends_on_band and not same_band(statement.name, named.name):
        return replace(statement, contradiction=f"{named.name} by its file name")
    return statement


def _by_wavelength(tags: dict[str, str]) -> Label | None:
    for key, value in tags.items():
        if "wavelength" in key.lower() and "fwhm" not in key.lower():
            with suppress(ValueError, OverflowError):
                # A hyperspectral cube also has bands between and beyond those that have names.
                return label_at(float(value)) or (Label("skip") if float(value) > 0 else None)
    return None
