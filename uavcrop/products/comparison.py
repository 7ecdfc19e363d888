"""`compare`: write the comparison of a season's dates as tables and a report."""

import datetime
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from uavcrop.crops.comparison.dates import TABLE_NAMES, load_dated
from uavcrop.crops.findings import Findings, from_samples
from uavcrop.crops.options import ColumnOptions, CompareOptions, Kind, ModelOptions
from uavcrop.drawing.options import StyleOptions, Units
from uavcrop.io.imagery.image import ImageSource, open_image
from uavcrop.io.paths import PathLike, as_paths, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import Staging, staged
from uavcrop.io.tables.sheets import write_csv
from uavcrop.products.report import render_report
from uavcrop.runtime.errors import require
from uavcrop.runtime.progress import Progress, silent
from uavcrop.samples.options import SampleOptions

log = logging.getLogger(__name__)

REPORT = "report.html"
STRUCTURE_TABLES = ("areas", "areas_by_date", "changes", "crop_record")
DECIMALS = 5


@dataclass(frozen=True)
class Comparison:
    """The summary of a comparison."""

    path: Path
    """The output folder."""
    best: dict[str, datetime.date | None]
    """For each crop, the one date that tells it apart best."""
    earliest: dict[str, datetime.date | None]
    """For each crop, the first date by which the flights so far reach the target, if any."""
    target: float
    too_thin: list[str]
    """Crops with too few samples for their dates to be more than hints."""
    overall_accuracy: float | None
    """Of all dates together."""
    notes: list[str]


def table_files(folder: Path, *, validated: bool = True) -> dict[str, Path]:
    """Where a season's tables go, by name. Those of the comparison need samples."""
    names = (*STRUCTURE_TABLES, *TABLE_NAMES) if validated else STRUCTURE_TABLES
    return {name: folder / f"{name}.csv" for name in names}


def write_tables(findings: Findings, files: dict[str, Path], staging: Staging) -> None:
    """Write the tables that `table_files` named."""
    tables: dict[str, pd.DataFrame] = dict(
        findings.comparison.tables if findings.comparison else {}
    )
    tables |= {name: getattr(findings.structure, name) for name in STRUCTURE_TABLES}
    for name, path in files.items():
        write_csv(tables[name].map(_rounded), staging[path])


def compare(
    tables: PathLike | Sequence[PathLike],
    output: PathLike,
    options: ModelOptions = ModelOptions(),
    *,
    samples: PathLike | None = None,
    sample_options: SampleOptions = SampleOptions(),
    ignore: Sequence[str] = ColumnOptions.ignore,
    target: float = CompareOptions.target,
    classifiers: Sequence[Kind] = CompareOptions.classifiers,
    against: Sequence[PathLike] = (),
    image: ImageSource | None = None,
    title: str | None = CompareOptions.title,
    parcel_date: str | None = CompareOptions.parcel_date,
    units: Units | None = StyleOptions.units,
    colours: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = silent,
) -> Comparison:
    """Find which date, which features and which classifier tell the crops apart.

    Args:
        tables: A feature table for each date, all of the same parcels.
        output: The folder for the report and its tables.
        options: The classifier that is scored.
        samples: The ground samples. Without them, the crops are a column of the first table.
        sample_options: How to read the samples.
        ignore: Columns of numbers that are not features.
        target: The F1, from 0 to 1, from which a crop counts as told apart.
        classifiers: Those to test against that of `options`.
        against: Tables of some of the same dates on other parcels, such as MRS's.
        image: Imagery to lay under the report's map.
        title: The report's heading.
        parcel_date: The date of the flight that the parcels were outlined in. A crop counts as
            told apart before then only if its fields' edges showed.
        units: The unit of the report's areas.
        colours: Colours of your own, by class.
        notes: Further notes for the report.
        overwrite: Whether existing files may be replaced.
        progress: Told of each period.
    """
    settings = CompareOptions(target, tuple(classifiers), title, parcel_date)
    style = StyleOptions(units, colours or ())  # type: ignore[arg-type]
    folder = Path(output)
    sample_file = optional_path(samples)
    rival_tables = as_paths(against)
    require(samples or not against, "--against needs --samples, to score both sets of parcels on.")
    dataset, truth = load_dated(as_paths(tables), sample_file, sample_options, ignore)
    rival = load_dated(rival_tables, sample_file, sample_options, ignore) if against else None
    require(
        rival is None or set(rival[0].dates) <= set(dataset.dates),
        "Each --against table needs a table of the same date.",
    )
    images = {} if image is None else {dataset.dates[-1]: open_image(image)}

    report_file = folder / REPORT
    files = table_files(folder)
    inputs = [*dataset.paths, sample_file, *rival_tables]
    made = record(
        "compare", inputs, classifier=options, target_f1=target, features=dataset.settings
    )
    made |= style.to_record()
    with staged([report_file, *files.values()], inputs, overwrite=overwrite) as staging:
        findings = from_samples(dataset, truth, options, settings, progress, rival)
        page = render_report(findings, settings.title, images, notes, made)
        staging[report_file].write_text(page, "utf-8")
        write_tables(findings, files, staging)
    comparison = findings.comparison
    assert comparison
    for note in comparison.notes:
        log.warning(note)

    by_crop = comparison.timelines
    scores = comparison.validation.accuracy
    return Comparison(
        path=folder,
        best={crop: line.best for crop, line in by_crop.items()},
        earliest={crop: line.earliest(settings.target) for crop, line in by_crop.items()},
        target=settings.target,
        too_thin=comparison.too_thin,
        overall_accuracy=scores.overall_accuracy if scores else None,
        notes=findings.notes,
    )


def _rounded(cell: object) -> object:
    return round(cell, DECIMALS) if isinstance(cell, float) else cell
