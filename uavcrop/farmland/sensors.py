"""What each sensor adds to the rule, scored on ground samples: the paper's Table 4."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavcrop.accuracy.confusion import accuracy
from uavcrop.farmland.fit import fit_rule
from uavcrop.farmland.layers import Layers
from uavcrop.farmland.readings import Readings, read_at_samples
from uavcrop.farmland.rule import Rule, decide, is_farmland
from uavcrop.io.imagery.image import Image
from uavcrop.io.rasters.measures import Measure
from uavcrop.io.staging import staged
from uavcrop.io.tables.sheets import write_csv
from uavcrop.runtime.errors import require
from uavcrop.samples.options import SampleOptions
from uavcrop.vocabulary.classes import OTHER

FOLDS = 5  # the usual number for cross-validation
NEVER_GREEN = -1.0  # the lowest NDVI there is


class SensorSet(NamedTuple):
    """Which layers the rule may look at."""

    ndvi: bool = False
    """The multispectral camera's."""
    thermal: bool = False
    """The thermal camera's."""
    chm: bool = False
    """The canopy heights."""


SENSOR_SETS = {
    "NDVI": SensorSet(ndvi=True),
    "TIR": SensorSet(thermal=True),
    "NDVI + TIR": SensorSet(ndvi=True, thermal=True),
    "NDVI + TIR + CHM": SensorSet(ndvi=True, thermal=True, chm=True),
}


def compare_sensors(
    flights: Mapping[datetime.date, tuple[Image, Measure | None, Measure | None]],
    samples: Path,
    output: Path,
    sample_options: SampleOptions,
    *,
    overwrite: bool = False,
) -> None:
    """Write a row of scores for each date and set of sensors, with thresholds fitted out of fold.

    Args:
        flights: For each date, its image, its temperatures in °C and its canopy heights in metres.
        samples: Ground samples, some of them labelled `other`.
        output: The CSV file to write.
        sample_options: How to read the samples.
        overwrite: Whether to replace the output if it exists.
    """
    with staged([output], [samples], overwrite=overwrite) as staging:
        tables = []
        for date, (image, thermal, chm) in flights.items():
            readings = read_at_samples(Layers.open(image, thermal, chm), samples, sample_options)
            table = score_sensor_sets(readings, rule=None)
            table.insert(0, "date", date)
            tables.append(table)
        write_csv(pd.concat(tables, ignore_index=True), staging[output])


def score_sensor_sets(readings: Readings, rule: Rule | None) -> pd.DataFrame:
    """A row of scores for each set of sensors that the flight has.

    Args:
        readings: Of one flight, at samples of crops and of other land.
        rule: The thresholds. With None, each sample is judged by ones fitted to the other folds.
    """
    require(
        not readings.is_farmland.all(),
        f"Comparing sensors needs samples of land that is no crop, labelled `{OTHER}`.",
    )
    folds = _stratified_folds(readings.is_farmland)
    rules = [rule or fit_rule(readings.where(folds != fold)) for fold in range(FOLDS)]
    rows = []
    for name, sensors in SENSOR_SETS.items():
        if not _were_flown(sensors, readings):
            continue
        verdicts = [_kept(fold_rule, sensors, readings) for fold_rule in rules]
        kept = np.choose(folds, verdicts)
        scores = accuracy(_labels(readings.is_farmland), _labels(kept))
        low, high = scores.overall_interval
        row = {
            "sources": name,
            "overall_accuracy": scores.overall_accuracy,
            "low": low,
            "high": high,
            "kappa": scores.kappa,
            "samples": scores.samples,
        }
        rows.append(row)
    return pd.DataFrame(rows)


def _stratified_folds(classes: np.ndarray) -> np.ndarray:
    """Each sample's fold. They are dealt out in turn, so that even a class of one is allowed."""
    by_class = np.argsort(classes, kind="stable")
    folds = np.empty(len(classes), int)
    folds[by_class] = np.arange(len(classes)) % FOLDS
    return folds


def _were_flown(sensors: SensorSet, readings: Readings) -> bool:
    lacks_thermal = sensors.thermal and np.isnan(readings.temperature).all()
    lacks_heights = sensors.chm and np.isnan(readings.height).all()
    return not (lacks_thermal or lacks_heights)


def _kept(rule: Rule, sensors: SensorSet, readings: Readings) -> np.ndarray:
    ndvi = readings.ndvi if sensors.ndvi else np.full(len(readings), NEVER_GREEN)
    temperature = readings.temperature if sensors.thermal else None
    height = readings.height if sensors.chm else None
    return is_farmland(decide(rule, ndvi, temperature, height))


def _labels(farmland: np.ndarray) -> np.ndarray:
    return np.where(farmland, "farmland", OTHER).astype(object)
