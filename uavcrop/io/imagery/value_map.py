"""A file that holds one quantity in place of an orthomosaic: an index map, or a thermal mosaic."""

import datetime
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uavcrop.io.imagery.dating import named_dates, only_date
from uavcrop.io.imagery.naming import stated_names, with_coverage
from uavcrop.io.options import ImageOptions
from uavcrop.io.rasters.measures import Measure, open_measure, open_thermal
from uavcrop.io.rasters.nodata import with_nodata
from uavcrop.io.rasters.raster import Raster
from uavcrop.runtime.errors import require
from uavcrop.vocabulary.features import TEMPERATURE
from uavcrop.vocabulary.indices import FORMULAS

log = logging.getLogger(__name__)

THERMAL_WORDS = ("thermal", "temperature", "temp", "lwir", "tir")
# Larger numbers show that an index was scaled for storing.
RATIOS = ("rvi", "sr", "msr", "cig", "cire", "cvi", "mcari", "sipi", "ari", "tgi")
LARGEST_RATIO = 100
LARGEST_INDEX = 2


@dataclass(frozen=True)
class ValueMap:
    """One band that is no reflectance."""

    name: str
    """An index, or TEMPERATURE."""
    measure: Measure

    def flight_date(self) -> datetime.date | None:
        """The date that the names of its file and folders agree on, or None if they have none."""
        return only_date(named_dates(self.measure.paths, self.measure.paths), self.measure)


def open_value_map(
    paths: Sequence[Path], options: ImageOptions, thermal_unit: str | None = None
) -> ValueMap | None:
    """The map at the user's `paths`, if its band or its file is named for an index or for heat.

    Args:
        paths: What the user gave as the image.
        options: How to read it.
        thermal_unit: The unit of its temperatures, if the user named one.
    """
    if len(paths) != 1 or paths[0].is_dir() or options.sensor:
        return None
    [path] = paths
    raster = Raster.open(path, options.crs)
    name = _quantity_in(with_coverage(raster), options) if len(raster.indexes) <= 2 else None
    if name is None:
        return None
    if name == TEMPERATURE:
        measure = open_thermal(path, thermal_unit, options.crs)
    else:
        measure = open_measure(path, options.crs).with_gaps("zero is fill")
        measure = replace(measure, gain=1 / options.scale) if options.scale else measure
    if isinstance(options.nodata, float):
        measure = replace(measure, raster=with_nodata(measure.raster, options.nodata))
    largest = np.percentile(np.abs(measure.sample()), 98)
    require(
        largest <= (LARGEST_RATIO if name in (*RATIOS, TEMPERATURE) else LARGEST_INDEX),
        f"{path} holds values such as {largest:.4g}, which no {name} has. Give the stored value "
        "that stands for 1 with --scale, or export the values themselves.",
    )
    log.info("%s is measured as %s.", path, name)
    return ValueMap(name, measure)


def _quantity_in(raster: Raster, options: ImageOptions) -> str | None:
    if len(raster.indexes) > 1:
        return None
    if options.bands:
        return _quantity_called(options.bands[0]) if len(options.bands) == 1 else None
    with raster.dataset() as source:
        described = _quantity_called(source.descriptions[raster.indexes[0] - 1] or "")
    if described or stated_names(raster)[0] not in (None, "thermal"):
        return described
    return _quantity_called(raster.path.stem)


def _quantity_called(text: str) -> str | None:
    """The longest of the indices in a `text`, since `sr` and `temp` mean other things too."""
    words = re.findall(r"[a-z]+(?:2(?!\d))?", text.lower())
    indices = [word for word in words if word in FORMULAS]
    heat = TEMPERATURE if set(words) & set(THERMAL_WORDS) else None
    return max(indices, key=len, default=heat)
