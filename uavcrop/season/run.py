"""`run`: every stage for the flights of a season file, resuming where an earlier run stopped."""

import datetime
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uavcrop.io.paths import PathLike
from uavcrop.io.scratch import claimed
from uavcrop.parcels.segment import check_weights
from uavcrop.runtime.options import Device, DeviceOptions
from uavcrop.runtime.runner import LOCAL, Runner
from uavcrop.season.advice import advising_keys
from uavcrop.season.checks import open_inputs
from uavcrop.season.file import read_season
from uavcrop.season.journal import Journal, edited_files
from uavcrop.season.step import notes_in
from uavcrop.season.steps import CROPS, LAND, PARCELS, season_steps
from uavcrop.season.typed_crops import gather_corrections

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    """The summary of a season."""

    path: Path
    """The output folder."""
    overall_accuracy: float | None
    """The share of ground samples that validation got right; None if nothing was validated."""
    kappa: float | None
    errors: dict[str, int | None] | None
    """How many samples are wrong because of the `parcels`, and of the `classifier`."""
    not_validated: list[str]
    """Crops that were sampled in too few places to be scored. The accuracy leaves them out."""
    areas: list[dict[str, Any]]
    """A row per crop, with its sown area in hectares and mu. Without crops there is none."""
    cropping_intensity: float | None
    """Sown area over the land that bore any crop."""
    best: dict[str, str | None]
    """For each crop, the one date that tells it apart best."""
    earliest: dict[str, str | None]
    """For each crop, the first date by which the flights so far tell it apart."""
    parcel_date: datetime.date | None
    """The flight that the parcels were outlined in; None if they are the user's own."""
    notes: list[str]
    seconds: dict[str, float]
    """How long each step took, for those that this run did."""


@advising_keys()
def run(
    season_file: PathLike,
    output: PathLike,
    *,
    device: Device = DeviceOptions.device,
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> RunResult:
    """Map a season. Steps that an earlier run finished are kept.

    Args:
        season_file: The TOML file that lists the flights and the samples.
        output: The folder for the results.
        device: Where networks run.
        overwrite: Whether steps whose inputs or settings changed may be done again.
        runner: Works on the tiles, and reports progress.
    """
    folder = Path(output)
    season = read_season(Path(season_file), DeviceOptions(device).device)
    inputs = open_inputs(season, edited_files(folder, f"????-??-??/{PARCELS}"))
    edited = inputs.edited_parcels
    with claimed(folder / "run"):
        journal = Journal(folder, runner, overwrite=overwrite)
        steps = season_steps(inputs, folder, gather_corrections(folder, journal.earlier_results))
        journal.check_free(steps)
        if any(step.editable and not step.editable.exists() for step in steps):
            check_weights(season.segment_options)
        with _warnings_only("uavcrop.canopy"):  # how each flight was measured goes in the report
            journal.do(*steps)
        notes = journal.clear_leftovers(steps, kept=[edited.with_name(LAND)] if edited else [])
    if edited:
        name = edited.relative_to(folder).as_posix()
        notes.append(f"{name} was edited, so it is used as it is. To outline afresh, delete it.")
    crops = journal.results.pop(CROPS)
    measuring = list(journal.results.values())
    for note in [*notes_in(measuring, "warnings"), *crops["notes"], *notes]:
        log.info(note)
    return RunResult(
        path=folder,
        overall_accuracy=crops["overall_accuracy"],
        kappa=crops["kappa"],
        errors=crops["errors"],
        not_validated=crops["not_validated"],
        areas=crops["areas"],
        cropping_intensity=crops["cropping_intensity"],
        best=crops["best"],
        earliest=crops["earliest"],
        parcel_date=None if season.parcels.file else inputs.parcel_date,
        notes=notes_in([*measuring, crops]) + notes,
        seconds=journal.seconds,
    )


@contextmanager
def _warnings_only(package: str) -> Iterator[None]:
    logger = logging.getLogger(package)
    level = logger.level
    logger.setLevel(max(logger.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)
