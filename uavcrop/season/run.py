"""`run`: every stage for the flights of a season file, resuming where an earlier run stopped."""

import datetime
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from uavcrop.crops.classify import classify
from uavcrop.defaults import given
from uavcrop.export.export import export
from uavcrop.features.extract import features
from uavcrop.geo.align import Shift, UntrustedMatch, measure_shift, shifted
from uavcrop.geo.image import Image, PathLike
from uavcrop.geo.measures import Measure, open_heights, open_thermal
from uavcrop.geo.runner import LOCAL, Runner
from uavcrop.geo.staging import claimed
from uavcrop.parcels.segment import prepare, segment
from uavcrop.schema import OTHER
from uavcrop.season.checks import Checked, check_season
from uavcrop.season.compare import compare, compare_outputs
from uavcrop.season.file import Flight, Season, read_season
from uavcrop.season.heights import season_heights
from uavcrop.season.journal import Journal
from uavcrop.season.masking import require_crops_kept, season_mask, write_sensor_comparison
from uavcrop.season.picture import draw_map

log = logging.getLogger(__name__)

MIN_SHIFT_PX = 0.3  # less than this is within the measurement's own error
MIN_SAMPLES_OF_OTHER = 3
RESULTS = (
    "crops.gpkg",
    "crops.shp",
    "crops.shp.areas.csv",
    "crops.qml",
    "crops.png",
    "model.safetensors",
)


@dataclass(frozen=True)
class RunResult:
    path: Path
    overall_accuracy: float | None
    kappa: float | None
    areas: list[dict[str, Any]]
    best: dict[str, str | None]
    earliest: dict[str, str | None]
    parcel_date: datetime.date | None
    notes: list[str]
    seconds: dict[str, float]
    """Of each step that this run did."""


def run(
    season_file: PathLike,
    output: PathLike,
    *,
    device: str = "auto",
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> RunResult:
    """Steps that are done are kept. `overwrite` lets those whose inputs changed be done again."""
    path, folder = Path(season_file), Path(output)
    season = read_season(path)
    checked = check_season(season, path.parent, device)
    with claimed(folder / "run"):
        journal = Journal(folder, overwrite=overwrite)
        journal.check_free(_outputs(season, checked, folder), checked.inputs)
        if (
            not season.parcels.file
            and not (folder / str(checked.parcel_flight.date) / "parcels.gpkg").exists()
        ):
            prepare(checked.segment)
        images, notes = _registered(season, checked, journal)
        heights, height_notes = season_heights(season, journal, runner)
        parcels = season.parcels.file or _parcels(season, checked, images, heights, journal, runner)
        tables = [
            _features(
                flight,
                checked,
                images[flight.date],
                parcels,
                heights.get(flight.date),
                journal,
                runner,
            )
            for flight in season.flights
        ]
        if _can_compare_sensors(season, checked, heights):
            table = folder / "farmland_sensors.csv"
            work = partial(write_sensor_comparison, season, images, heights, table)
            journal.step(
                "Sensors for farmland",
                [table],
                [*checked.inputs, *heights.values()],
                season.samples.model_dump(),
                work,
            )
        notes += height_notes
        crops, timeline = _crops(
            season, checked, tables, images[checked.parcel_flight.date], notes, journal, runner
        )
    for note in notes:
        log.info(note)
    return RunResult(
        folder,
        crops["overall_accuracy"],
        crops["kappa"],
        crops["areas"],
        timeline["best"],
        timeline["earliest"],
        None if season.parcels.file else checked.parcel_flight.date,
        notes + crops["notes"],
        journal.seconds,
    )


def _outputs(season: Season, checked: Checked, folder: Path) -> list[Path]:
    paths = [folder / name for name in RESULTS] + compare_outputs(folder)
    for flight in season.flights:
        names = ["features.parquet"] + ["chm.tif"] * bool(flight.cloud or flight.dsm)
        if not season.parcels.file:
            names += ["parcels.gpkg"] * (flight == checked.parcel_flight)
            names += ["mask.tif"] * bool(
                season.farmland and not season.farmland.file and flight == checked.mask_flight
            )
        paths += [folder / str(flight.date) / name for name in names]
    return paths


def _registered(
    season: Season, checked: Checked, journal: Journal
) -> tuple[dict[datetime.date, Image], list[str]]:
    """The images, each moved on to the one that the parcels come from."""
    images, notes, base = dict(checked.images), [], checked.parcel_flight.date
    for date in sorted(images.keys() - {base}) if season.register_dates else ():
        image, reference = images[date], images[base]
        found = journal.step(
            f"Offset {date}",
            [],
            image.paths + reference.paths,
            image.mapping,
            partial(_shift_or_none, image, reference),
        )
        if found is None:
            notes.append(
                f"The offset of {date} from {base} could not be measured, so its "
                "georeference was trusted."
            )
            continue
        shift = Shift(**found)
        matters = abs(complex(shift.east_m, shift.north_m)) >= MIN_SHIFT_PX * image.grid.pixel_m
        images[date] = shifted(image, shift, reference) if matters else image
        action = "corrected" if matters else "too small to correct"
        notes.append(
            f"Offset of {date} to {base}: {shift.east_m:+.2f} m east, "
            f"{shift.north_m:+.2f} m north; {action}."
        )
    return images, notes


def _shift_or_none(image: Image, reference: Image) -> Shift | None:
    try:
        return measure_shift(image, reference)
    except UntrustedMatch:
        return None


def _parcels(
    season: Season,
    checked: Checked,
    images: dict[datetime.date, Image],
    heights: dict[datetime.date, Path],
    journal: Journal,
    runner: Runner,
) -> Path:
    flight, options = checked.mask_flight, checked.segment
    mask = season_mask(
        season,
        flight,
        images[flight.date],
        heights.get(flight.date),
        journal,
        runner,
        options.device,
    )
    if mask:
        require_crops_kept(mask, checked.samples)
    date = checked.parcel_flight.date
    output = journal.folder / str(date) / "parcels.gpkg"
    work = partial(segment, images[date], output, options, mask=mask, overwrite=True, runner=runner)
    journal.step(
        f"Parcels {date}",
        [output],
        [*images[date].paths, mask],
        [season.parcels.model_dump(), images[date].mapping],
        work,
    )
    return output


def _features(
    flight: Flight,
    checked: Checked,
    image: Image,
    parcels: Path,
    chm: Path | None,
    journal: Journal,
    runner: Runner,
) -> Path:
    extras: dict[str, Measure] = {}
    if chm:
        extras["height"] = open_heights(
            chm, flight.z_unit if flight.chm else None, image.crs_for(chm)
        )
    if flight.thermal:
        extras["temperature"] = open_thermal(
            flight.thermal, flight.thermal_unit, image.crs_for(flight.thermal)
        )
    output = journal.folder / str(flight.date) / "features.parquet"
    work = partial(
        features,
        image,
        output,
        checked.features,
        parcels=parcels,
        date=flight.date,
        extras=extras,
        overwrite=True,
        runner=runner,
    )
    settings = [checked.features, flight.model_dump(), image.grid.transform[:6]]
    journal.step(
        f"Features {flight.date}",
        [output],
        [*image.paths, parcels, chm, flight.thermal],
        settings,
        work,
    )
    return output


def _can_compare_sensors(
    season: Season, checked: Checked, heights: dict[datetime.date, Path]
) -> bool:
    others = (checked.samples["crop"] == OTHER).sum()
    equipped = any(
        "nir" in checked.images[flight.date].names and (flight.thermal or flight.date in heights)
        for flight in season.flights
    )
    return bool(
        season.farmland
        and equipped
        and min(others, len(checked.samples) - others) >= MIN_SAMPLES_OF_OTHER
    )


def _crops(
    season: Season,
    checked: Checked,
    tables: list[Path],
    backdrop: Image,
    notes: list[str],
    journal: Journal,
    runner: Runner,
) -> tuple[Any, Any]:
    folder, inputs = journal.folder, [*tables, season.samples.file]
    crops, shapefile, areas, style, picture, model = (folder / name for name in RESULTS)
    shared: dict[str, Any] = {
        "samples": season.samples.file,
        "sample_options": season.samples.options,
        "overwrite": True,
        "progress": runner.progress,
    }
    settings = [season.classify.model_dump(), season.samples.options, season.seed, season.name]
    result = journal.step(
        "Crops",
        [crops, model],
        inputs,
        settings,
        partial(classify, tables, crops, checked.model, save_model=model, **shared),
    )
    journal.step(
        "Shapefile",
        [shapefile, areas, style],
        [crops],
        None,
        partial(export, crops, shapefile, overwrite=True),
    )
    title = season.name or f"Crops on {season.flights[-1].date}"
    journal.step(
        "Picture", [picture], [crops], title, partial(draw_map, crops, backdrop, title, picture)
    )
    comparison = partial(
        compare,
        tables,
        folder,
        checked.model,
        image=backdrop,
        title=season.name,
        notes=notes,
        **given(target=season.classify.target),
        **shared,
    )
    return result, journal.step("Comparison", compare_outputs(folder), inputs, settings, comparison)
