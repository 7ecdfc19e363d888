"""Classifiers, and two sets of parcels, on the same ground samples: the paper's Table 9."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import pandas as pd

from uavcrop.accuracy.confusion import accuracy
from uavcrop.accuracy.significance import paired_difference
from uavcrop.crops.comparison.periods import PeriodKind, Study
from uavcrop.crops.comparison.tables import overall_columns
from uavcrop.crops.dataset import Dataset
from uavcrop.crops.options import Kind, ModelOptions
from uavcrop.crops.truth import GroundTruth
from uavcrop.crops.validation import Problem, Validation, validate
from uavcrop.runtime.progress import Progress, tracked

DATES_COMPARED = 2  # the most accurate ones, as in the paper
MAIN, AGAINST = "main", "against"
COLUMNS = [
    *("date", "parcels", "classifier", "samples"),
    *("overall_accuracy", "low", "high", "kappa"),
    *("delta_oa", "delta_low", "delta_high", "p_value"),
]


def classifier_table(
    studies: list[Study],
    truth: GroundTruth,
    rival: tuple[Dataset, GroundTruth] | None,
    kinds: Sequence[Kind],
    options: ModelOptions,
    progress: Progress,
) -> pd.DataFrame:
    """A row for each date, set of parcels and classifier.

    Args:
        studies: The season's periods, which hold the results of `options` itself.
        truth: The samples on the main parcels.
        rival: Tables on other parcels, and the same samples on those. Its dates are then used.
        kinds: The classifiers to test against that of `options`.
        options: The first row of each date, which the others are compared with.
        progress: Told of each classifier.
    """
    if not (kinds or rival):
        return pd.DataFrame(columns=COLUMNS)
    singles = [item for item in studies if item.period.kind == PeriodKind.SINGLE]
    scored = [item for item in singles if item.accuracy]
    if rival:
        chosen = [item for item in scored if item.period.date in rival[0].dates]
    else:
        chosen = sorted(scored, key=_overall, reverse=True)[:DATES_COMPARED]

    rows = []
    for item in sorted(chosen, key=lambda item: item.period.date):
        date = item.period.date
        problems = {MAIN: Problem.of(item.period.features(), truth, [date])}
        if rival:
            rival_tables, rival_truth = rival
            flight = rival_tables.flights[rival_tables.dates.index(date)]
            problems[AGAINST] = Problem.of(flight.features, rival_truth, [date])
        assert item.validation
        results = {(MAIN, options.kind): item.validation}
        entries = list(product(problems, dict.fromkeys([options.kind, *kinds])))
        for parcels, kind in tracked(entries[1:], "Classifiers", progress):
            if len(problems[parcels].examples.classes) > 1:
                results[parcels, kind] = validate(problems[parcels], replace(options, kind=kind))
        rows += _compared(date, results, options.seed)
    return pd.DataFrame(rows, columns=COLUMNS)


def _overall(item: Study) -> float:
    return item.accuracy.overall_accuracy if item.accuracy else 0.0


def _compared(
    date: datetime.date, results: dict[tuple[str, Kind], Validation], seed: int
) -> list[dict[str, object]]:
    """On the samples that all could score. A row's `delta_oa` is the first one's lead over it."""
    answers = pd.DataFrame({entry: result.samples["mapped"] for entry, result in results.items()})
    answers = answers.dropna()
    if answers.empty:
        return []
    first = next(iter(results.values())).samples.loc[answers.index]
    first = first[first["is_crop"] | ~first["is_crop"].any()]
    answers = answers.loc[first.index]
    crops = first["crop"].to_numpy(object)
    units = first["unit"].to_numpy()
    rows: list[dict[str, object]] = []
    for (parcels, kind), column in answers.items():
        mapped = column.to_numpy(object)
        row = {"date": date, "parcels": parcels, "classifier": kind, "samples": len(crops)}
        row |= overall_columns(accuracy(crops, mapped, units))
        if rows:
            gap = paired_difference(crops, first["mapped"].to_numpy(object), mapped, units, seed)
            low, high = gap.interval
            row |= {"delta_oa": gap.delta, "delta_low": low, "delta_high": high}
            row["p_value"] = gap.p_value
        rows.append(row)
    return rows
