"""What `run` does: the list of a season's steps."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uavcrop.farmland.finders import find_farmland
from uavcrop.farmland.samples_kept import require_crops_kept
from uavcrop.farmland.sensors import compare_sensors
from uavcrop.features.extract import features
from uavcrop.io.imagery.footprint import Patchwork
from uavcrop.parcels.other_land import sampled_in, write_fields
from uavcrop.products.export import export, export_files
from uavcrop.products.picture import draw_map
from uavcrop.products.season_maps import SeasonFiles, map_season
from uavcrop.season.alignment import align_flights
from uavcrop.season.checks import Inputs, uses_thermal_and_height
from uavcrop.season.file import Season
from uavcrop.season.heights import measure_heights
from uavcrop.season.numbering import outline
from uavcrop.season.step import Later, Output, Step, notes_in

CROPS = "Crops"
PARCELS = "parcels.gpkg"
LAND = "land.gpkg"


def season_steps(inputs: Inputs, folder: Path, corrections: Path | None = None) -> list[Step]:
    """Every step of the season, in order. Nothing is computed or written here.

    Args:
        inputs: The season's opened files.
        folder: The run's output folder.
        corrections: The file of crops that the user has typed, if any.
    """
    aligned = align_flights(inputs)
    heights = measure_heights(inputs, aligned, folder)
    site = Site(inputs, folder, aligned.images, aligned.thermals, heights.layers)
    measuring = [
        *aligned.steps,  # how far each flight is off
        *heights.steps,  # <date>/chm.tif
        *find_the_farmland(site),  # <date>/mask.tif
        *outline_parcels(site),  # <date>/land.gpkg, <date>/parcels.gpkg
        *measure_features(site),  # <date>/features.parquet
        *score_sensors(site),  # farmland_sensors.csv
    ]
    return [
        *measuring,
        map_crops(site, corrections, measuring),  # the maps and the report
        *write_shapefile(site),  # crops.shp
        *draw_pictures(site),  # crops.png, <date>/crops.png
    ]


@dataclass(frozen=True)
class Site:
    """What the steps hand on to one another."""

    inputs: Inputs
    folder: Path
    images: dict[datetime.date, Any]
    """These three hold each flight's layers, aligned: opened files, or `Later`s that give them."""
    thermals: dict[datetime.date, Any]
    heights: dict[datetime.date, Any]

    @property
    def season(self) -> Season:
        return self.inputs.season

    @property
    def mask(self) -> Path | None:
        """The user's own parcels are not masked."""
        source = self.season.farmland
        if source is None or self.season.parcels.file:
            return None
        return source.file or self.folder / str(self.inputs.mask_date) / "mask.tif"

    @property
    def parcels(self) -> Path:
        return self.inputs.own_parcels or self.folder / str(self.inputs.parcel_date) / PARCELS

    def whole_view(self, date: datetime.date) -> Any:
        """The image of a `date`, with other flights' where it missed a part of the site."""
        is_one_flight = self.season.parcels.date and not self.season.parcels.also
        patches = [] if is_one_flight else self.inputs.coverage.patches(date)
        others = [self.images[other] for other in patches]
        return Later(Patchwork.of, self.images[date], others) if others else self.images[date]

    @property
    def outlining_dates(self) -> list[datetime.date]:
        """The flights whose boundaries the parcels follow."""
        if self.season.parcels.also and self.season.segment_options.uses_network:
            return list(self.images)
        return [self.inputs.parcel_date]

    @property
    def tables(self) -> dict[datetime.date, Path]:
        return {date: self.folder / str(date) / "features.parquet" for date in self.images}

    @property
    def results(self) -> SeasonFiles:
        season = self.season
        return SeasonFiles(
            self.folder, list(self.images), bool(season.samples), bool(season.saved_model)
        )

    @property
    def samples(self) -> dict[str, Any]:
        """The two keywords with which every stage takes ground samples."""
        return {"samples": self.season.samples, "sample_options": self.season.sample_options}


def find_the_farmland(site: Site) -> list[Step]:
    source = site.season.farmland
    if source is None or site.mask is None:
        return []
    check = Step("Samples on the farmland", require_crops_kept, mask=site.mask, **site.samples)
    checks = [check] if site.season.samples else []
    if source.file:
        return checks
    date = site.inputs.mask_date
    layers = {"thermal": site.thermals.get(date), "chm": site.heights.get(date)}
    find = Step(
        f"Farmland {date}",
        find_farmland,
        image=site.whole_view(date),
        output=Output(site.mask),
        options=site.season.farmland_options,
        **(layers if uses_thermal_and_height(site.season) else {}),
        **(site.samples if source.fit else {}),
    )
    return [find, *checks]


def outline_parcels(site: Site) -> list[Step]:
    if site.inputs.own_parcels:
        return []
    date = site.inputs.parcel_date
    season = site.season
    options = season.segment_options
    outlining = {
        "image": site.whole_view(date),
        "mask": site.mask,
        "boundary": season.boundary,
        "also": [site.images[other] for other in site.outlining_dates if other != date],
    }
    name = f"Parcels {date}"
    output = Output(site.parcels, editable=True)
    if options.all_land or site.mask or not options.uses_network:
        return [Step(name, outline, output=output, options=options, **outlining)]

    # Apart, so that new samples neither run the networks again nor change any outline.
    land = site.parcels.with_name(LAND)
    all_land = replace(options, all_land=True)
    kept_ids = Later(sampled_in, land, season.samples, season.sample_options)
    return [
        Step(f"Land {date}", outline, output=Output(land), options=all_land, **outlining),
        Step(name, write_fields, land=land, output=output, options=options, kept_ids=kept_ids),
    ]


def measure_features(site: Site) -> list[Step]:
    extras = {"height": site.heights, "temperature": site.thermals}
    return [
        Step(
            f"Features {date}",
            features,
            image=site.images[date],
            output=Output(table),
            options=site.inputs.feature_options,
            parcels=site.parcels,
            date=date,
            extras={name: layers[date] for name, layers in extras.items() if date in layers},
            **site.inputs.parcel_reading,
        )
        for date, table in site.tables.items()
    ]


def score_sensors(site: Site) -> list[Step]:
    """Only where the samples and the flights allow it."""
    flights = {}
    for date, image in site.inputs.images.items():
        has_ndvi = {"nir", "red"} <= set(image.names)
        if has_ndvi and (date in site.thermals or date in site.heights):
            flights[date] = (site.images[date], site.thermals.get(date), site.heights.get(date))
    if not (site.season.farmland and site.inputs.can_compare_sensors and flights):
        return []
    output = Output(site.folder / "farmland_sensors.csv")
    return [
        Step(
            "Sensors for farmland", compare_sensors, flights=flights, output=output, **site.samples
        )
    ]


def map_crops(site: Site, corrections: Path | None, measuring: list[Step]) -> Step:
    season = site.season
    dates = [site.inputs.parcel_date] if site.inputs.edited_parcels else site.outlining_dates
    parcel_date = None if season.parcels.file else str(max(dates))
    return Step(
        CROPS,
        map_season,
        tables=list(site.tables.values()),
        output=Output(site.folder, site.results.all),
        options=season.model_options,
        settings=replace(season.compare_options, parcel_date=parcel_date),
        saved_model=season.saved_model,
        corrections=corrections,
        allow_mismatch=season.allow_mismatch,
        series_options=season.series_options,
        images=site.images,
        style=season.style,
        notes=Later(notes_in, measuring),
        warnings=Later(notes_in, measuring, "warnings"),
        **site.samples,
    )


def write_shapefile(site: Site) -> list[Step]:
    if not site.results.has_crops:
        return []
    shapefile = site.folder / "crops.shp"
    output = Output(shapefile, export_files(shapefile))
    return [Step("Shapefile", export, parcels=site.results.season_map, output=output)]


def draw_pictures(site: Site) -> list[Step]:
    if not site.results.has_crops:
        return []
    name = site.season.name or "Crops"

    def picture(step: str, crops: Path, image: Any, title: str) -> Step:
        output = Output(crops.with_suffix(".png"))
        return Step(step, draw_map, crops=crops, image=image, title=title, output=output)

    season_title = f"{name}: each parcel's last crop"
    return [
        picture(
            "Picture",
            site.results.season_map,
            site.whole_view(site.inputs.parcel_date),
            season_title,
        ),
        *(
            picture(f"Picture {date}", crops, site.images[date], f"{name} on {date}")
            for date, crops in site.results.maps_by_date.items()
        ),
    ]
