"""Write a season's maps, tables, series, model and report."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from uavcrop.crops import transfer
from uavcrop.crops.comparison.dates import load_dated
from uavcrop.crops.dataset import load_dataset
from uavcrop.crops.findings import Findings, from_looks, from_model, from_samples
from uavcrop.crops.model_file import save_model
from uavcrop.crops.options import CompareOptions, ModelOptions
from uavcrop.crops.structure.corrections import read_corrections
from uavcrop.drawing.colours import NEUTRALS, warn_of_unused
from uavcrop.drawing.options import StyleOptions
from uavcrop.io.imagery.footprint import footprint
from uavcrop.io.imagery.image import Image
from uavcrop.io.provenance import record
from uavcrop.io.staging import Staging, staged
from uavcrop.io.tables.files import write_table
from uavcrop.products.comparison import REPORT, table_files, write_tables
from uavcrop.products.report import render_report
from uavcrop.products.season_series import follow_season
from uavcrop.runtime.progress import Progress
from uavcrop.samples.options import SampleOptions
from uavcrop.trials.series.options import SeriesOptions

CROP_MAP = "crops.gpkg"
KIND_MAP = "kinds.gpkg"


@dataclass(frozen=True)
class SeasonFiles:
    """Where `map_season` writes. What it writes depends on what the season has."""

    folder: Path
    dates: list[datetime.date]
    has_samples: bool
    has_model: bool

    @property
    def has_crops(self) -> bool:
        return self.has_samples or self.has_model

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def season_map(self) -> Path:
        return self.folder / (CROP_MAP if self.has_crops else KIND_MAP)

    @property
    def maps_by_date(self) -> dict[datetime.date, Path]:
        dates = self.dates if self.has_crops else []
        return {date: self.folder / str(date) / CROP_MAP for date in dates}

    @property
    def tables(self) -> dict[str, Path]:
        return table_files(self.folder, validated=self.has_samples) if self.has_crops else {}

    @property
    def model(self) -> Path | None:
        return self.folder / "model.safetensors" if self.has_samples else None

    @property
    def series(self) -> list[Path]:
        """One flight makes no curve to draw."""
        suffixes = [".csv", ".xlsx", ".png"] if len(self.dates) > 1 else [".csv", ".xlsx"]
        return [self.folder / f"series{suffix}" for suffix in suffixes]

    @property
    def all(self) -> tuple[Path, ...]:
        maps = [self.season_map, *self.maps_by_date.values()]
        tables = [*self.tables.values(), *self.series]
        return tuple(filter(None, [self.report, *maps, *tables, self.model]))


@dataclass
class SeasonSummary:
    """The figures of `run`'s summary, which describes them."""

    notes: list[str]
    areas: list[dict[str, Any]] = field(default_factory=list)
    cropping_intensity: float | None = None
    overall_accuracy: float | None = None
    kappa: float | None = None
    errors: dict[str, int | None] | None = None
    not_validated: list[str] = field(default_factory=list)
    best: dict[str, datetime.date | None] = field(default_factory=dict)
    earliest: dict[str, datetime.date | None] = field(default_factory=dict)


def map_season(
    tables: list[Path],
    output: Path,
    options: ModelOptions,
    settings: CompareOptions,
    *,
    samples: Path | None,
    sample_options: SampleOptions,
    saved_model: Path | None,
    corrections: Path | None,
    allow_mismatch: bool,
    series_options: SeriesOptions,
    images: Mapping[datetime.date, Image],
    style: StyleOptions,
    notes: Sequence[str],
    warnings: Sequence[str],
    overwrite: bool,
    progress: Progress,
) -> SeasonSummary:
    """Map a season from its samples or from a saved model, or else group its parcels by looks.

    Args:
        tables: A feature table for each date.
        output: The folder to write in.
        options: The classifier.
        settings: The report's title, the F1 to reach, and any other classifiers to test.
        samples: The ground samples, if there are any.
        sample_options: How to read them.
        saved_model: A model to apply, if there are none.
        corrections: The crops that the user has typed into earlier maps, if any.
        allow_mismatch: Whether to apply it to tables unlike those that it learnt from.
        series_options: Which curves are drawn, and by what.
        images: Each date's imagery, for the report's map.
        style: The unit of areas, and the user's colours.
        notes: What earlier steps found, for the report.
        warnings: Those of the notes that need action.
        overwrite: Whether existing files may be replaced.
        progress: Told of each period.
    """
    files = SeasonFiles(output, sorted(images), bool(samples), bool(saved_model))
    inputs = [*tables, samples, saved_model, corrections]
    with staged(files.all, inputs, overwrite=overwrite) as staging:
        typed = read_corrections(corrections) if corrections else None
        footprints = (footprint(images[date]) for date in files.dates)
        if samples:
            dataset, truth = load_dated(tables, samples, sample_options, ignore=())
            dataset = dataset.seen_together(footprints)
            findings = from_samples(dataset, truth, options, settings, progress, corrections=typed)
        elif saved_model:
            saved = transfer.load_for(tables, saved_model, sample_options, (), allow_mismatch)
            saved = replace(saved, dataset=saved.dataset.seen_together(footprints))
            findings = from_model(saved, typed)
        else:
            findings = from_looks(load_dataset(tables).seen_together(footprints), options.seed)
        no_crop = findings.structure.no_crop if findings.structure else ()
        classes = {"legend": findings.legend, "no_crop": no_crop, **style.to_record()}
        conditions = transfer.conditions_of(findings.dataset)
        made = record("run", inputs, options=options, **classes, **conditions)
        _write_maps(findings, files, staging, made)
        if findings.structure:
            warn_of_unused(style.chosen, [*findings.legend, *NEUTRALS])
        followed = follow_season(tables, findings, series_options, style)
        if followed.is_trial:  # it needs no samples
            findings = replace(findings, notes=[])
        for path in files.series:
            followed.write(staging[path], record("run", inputs, options=series_options))
        page = render_report(findings, settings.title, images, notes, made, followed, warnings)
        staging[files.report].write_text(page, "utf-8")
    return _summary(findings)


def _write_maps(
    findings: Findings, files: SeasonFiles, staging: Staging, made: dict[str, Any]
) -> None:
    structure = findings.structure
    if structure is None:
        write_table(findings.kinds, staging[files.season_map], made)
        return
    write_table(structure.parcels, staging[files.season_map], made)
    for date, path in files.maps_by_date.items():
        write_table(structure.by_date[date], staging[path], made | {"date": str(date)})
    write_tables(findings, files.tables, staging)
    if files.model:
        save_model(findings.models, staging[files.model], made | findings.calendar.to_record())


def _summary(findings: Findings) -> SeasonSummary:
    summary = SeasonSummary(findings.notes)
    if findings.structure:
        summary.areas = findings.structure.areas.to_dict("records")
        summary.cropping_intensity = findings.structure.cropping_intensity
    comparison = findings.comparison
    if comparison:
        for crop, line in comparison.timelines.items():
            summary.best[crop] = line.best
            summary.earliest[crop] = line.earliest(comparison.target)
        summary.not_validated = comparison.validation.not_validated
        scores = comparison.validation.accuracy
        if scores:
            summary.overall_accuracy = scores.overall_accuracy
            summary.kappa = scores.kappa
            summary.errors = comparison.validation.errors
    return summary
