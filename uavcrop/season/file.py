"""Read a season file."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uavcrop.canopy.options import ChmOptions
from uavcrop.crops.options import ClassifyOptions, CompareOptions, ModelOptions
from uavcrop.drawing.options import StyleOptions
from uavcrop.farmland.options import FarmlandOptions
from uavcrop.farmland.vlm.options import VlmOptions
from uavcrop.features.options import FeatureOptions
from uavcrop.io.dates import parse_dates
from uavcrop.io.options import ImageOptions, TableOptions, UnitOptions
from uavcrop.io.tables.schema import check_format
from uavcrop.parcels.options import SegmentOptions
from uavcrop.runtime.errors import InputError, require
from uavcrop.runtime.options import Device, DeviceOptions
from uavcrop.samples.options import SampleOptions
from uavcrop.season.options import (
    SEASON_FORMAT,
    TABLES,
    TOP_LEVEL,
    FarmlandSource,
    Flight,
    ModelSource,
    ParcelSource,
    SampleSource,
    SeasonOptions,
)
from uavcrop.season.toml_table import TomlTable
from uavcrop.season.toml_text import parse_toml
from uavcrop.trials.series.options import SeriesOptions

DATED = ("date", "sown", "sowing", "sowing_date")


@dataclass(frozen=True)
class Season:
    """What a season file says, as the options of each stage."""

    name: str | None
    boundary: Path | None
    register_dates: bool
    flights: list[Flight]
    """In order of date. Each holds the reading options given at the top of the file."""
    samples: Path | None
    """None before anyone has sampled."""
    sample_options: SampleOptions
    chm_options: ChmOptions
    farmland: FarmlandSource | None
    """None if the file has no [farmland] table, so that there is no mask."""
    farmland_options: FarmlandOptions | VlmOptions
    parcels: ParcelSource
    parcel_reading: TableOptions
    segment_options: SegmentOptions
    feature_options: FeatureOptions
    model_options: ModelOptions
    compare_options: CompareOptions
    saved_model: Path | None
    allow_mismatch: bool
    series_options: SeriesOptions
    style: StyleOptions

    def flight_on(self, date: datetime.date) -> Flight:
        return next(flight for flight in self.flights if flight.date == date)


def read_season(path: Path, device: Device = DeviceOptions.device) -> Season:
    """Read and check the season file. None of the files that it names is opened.

    Args:
        path: The season file, in TOML.
        device: Where the season's networks will run.
    """
    top = TomlTable(_load(path), TOP_LEVEL, path, inner_tables=TABLES)
    general = top.read(SeasonOptions)

    def table(name: str) -> TomlTable:
        return TomlTable(top.values.get(name, {}), TABLES[name], path, f"[{name}]")

    samples = table("samples")
    farmland = table("farmland")
    parcels = table("parcels")
    classify = table("classify")
    sample_options = samples.read(SampleOptions)
    saved_model = classify.read(ModelSource).load_model
    season = Season(
        name=general.name,
        boundary=general.boundary,
        register_dates=general.register_dates,
        flights=_flights(top, path),
        samples=samples.read(SampleSource).file if "samples" in top.values else None,
        sample_options=sample_options,
        chm_options=table("chm").read(ChmOptions),
        farmland=farmland.read(FarmlandSource) if "farmland" in top.values else None,
        farmland_options=_farmland_options(farmland, device),
        parcels=parcels.read(ParcelSource),
        parcel_reading=parcels.read(TableOptions, encoding=sample_options.encoding),
        segment_options=_with_local_model(parcels.read(SegmentOptions, device=device), path),
        feature_options=_feature_options(table("features"), saved_model),
        model_options=classify.read(ModelOptions, seed=general.seed, device=device),
        compare_options=classify.read(CompareOptions, title=general.name),
        saved_model=saved_model,
        allow_mismatch=classify.read(ClassifyOptions).allow_mismatch,
        series_options=table("series").read(SeriesOptions),
        style=top.read(StyleOptions),
    )
    if season.samples and season.saved_model:
        raise top.mistake("Give `samples` to train on, or a saved model, but not both.")
    if season.boundary and season.parcels.file:
        raise top.mistake("A `boundary` limits the outlining, so it does not go with your parcels.")
    _check_dates(season, path)
    return season


def _feature_options(table: TomlTable, saved_model: Path | None) -> FeatureOptions:
    """Features for a saved model are measured as its own were."""
    like = None if "range" in table.values else saved_model
    return table.read(FeatureOptions, like=like)


def _load(path: Path) -> dict[str, Any]:
    require(
        path.is_file(),
        f"{path} does not exist. `uavcrop sample DIR` writes an example of a season file.",
    )
    try:
        typed = parse_toml(path.read_text("utf-8-sig"), path)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    # A later format may have keys that we do not know, so its number is looked at first.
    for key, value in typed.items():
        if key.lower() == "version" and str(value).isdecimal():
            check_format(int(value), SEASON_FORMAT, path)
    _settle_dates(typed, path)
    return typed


def _settle_dates(typed: dict[str, Any], path: Path) -> None:
    """Read all dates together, so that one can settle the order of day and month for the rest."""
    values = [value for key, value in typed.items() if not key.lower().startswith("colo")]
    tables = [item for value in values for item in _listed(value) if isinstance(item, dict)]
    places = [(table, key) for table in tables for key in table if key.strip().lower() in DATED]
    dates = parse_dates([table[key] for table, key in places], str(path))
    for (table, key), date in zip(places, dates, strict=True):
        table[key] = date


def _flights(top: TomlTable, path: Path) -> list[Flight]:
    shared = top.given(ImageOptions) | top.given(UnitOptions)
    flights = [
        TomlTable(typed, TABLES["flight"], path, f"flight {number}").read(Flight, **shared)
        for number, typed in enumerate(_listed(top.values.get("flight", [])), 1)
    ]
    if not flights:
        raise top.mistake("At least one [[flight]] is required, with a `date` and an `image`.")
    return sorted(flights, key=lambda flight: flight.date)


def _farmland_options(table: TomlTable, device: Device) -> FarmlandOptions | VlmOptions:
    if table.read(FarmlandSource).method == "vlm":
        return table.read(VlmOptions, device=device)
    return table.read(FarmlandOptions)


def _with_local_model(options: SegmentOptions, path: Path) -> SegmentOptions:
    """`model` is a model's name, unless such a file or folder lies beside the season file."""
    local = path.parent / options.sam_model.replace("\\", "/")
    return replace(options, model=str(local)) if local.exists() else options


def _check_dates(season: Season, path: Path) -> None:
    dates = [flight.date for flight in season.flights]
    require(
        len(set(dates)) == len(dates),
        f"{path}: two flights have the same date. List one flight's files together.",
    )
    for name, source in (("farmland", season.farmland), ("parcels", season.parcels)):
        if source and source.date:
            require(
                source.date in dates,
                f"{path}: [{name}] names {source.date}, but no flight has that date.",
            )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
