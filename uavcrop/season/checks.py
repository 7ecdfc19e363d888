"""Open a season's inputs, and check all that can be checked before the long work starts."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavcrop.crops.structure.calendar import require_one_year
from uavcrop.farmland.finders import check_finder
from uavcrop.farmland.options import FarmlandOptions
from uavcrop.features.options import FeatureOptions
from uavcrop.features.plan import make_plan
from uavcrop.io.dates import date_in_name
from uavcrop.io.imagery.footprint import Patchwork
from uavcrop.io.imagery.image import Image, open_image
from uavcrop.io.points.cloud import open_cloud
from uavcrop.io.provenance import record
from uavcrop.io.rasters.measures import Measure, open_heights, open_mask, open_thermal
from uavcrop.io.tables.layers import RECORD_KEY, listed
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.io.tables.schema import require_same_settings
from uavcrop.io.tables.sheets import require_column
from uavcrop.parcels.areas import open_area
from uavcrop.products.season_series import MAPPED_COLUMNS, UNSAMPLED_COLUMNS
from uavcrop.runtime.errors import require
from uavcrop.samples.join import join_samples
from uavcrop.samples.read import read_samples
from uavcrop.season.coverage import Coverage
from uavcrop.season.file import Season
from uavcrop.season.measuring import feature_options_for
from uavcrop.season.options import FarmlandSource, Flight

MIN_SAMPLES_A_SIDE = 3  # thresholds are fitted to no fewer, and each side needs as many to score


@dataclass(frozen=True)
class Inputs:
    """A season whose files have been opened and found usable. No flight is aligned yet."""

    season: Season
    images: dict[datetime.date, Image]
    feature_options: FeatureOptions
    """The season file's, made to suit all its flights."""
    thermals: dict[datetime.date, Measure]
    """In °C, for the flights that have a thermal image."""
    clouds: dict[datetime.date, list[Path]]
    """The files of each cloud, with folders looked into."""
    coverage: Coverage
    edited_parcels: Path | None
    """Those of an earlier run, if the user has corrected them and names no others."""
    drawn_on: datetime.date | None
    """The flight that the user's own parcels were drawn on, if that is known."""
    parcel_date: datetime.date
    """The flight that parcels are outlined in, and that the others are aligned to."""
    mask_date: datetime.date
    can_compare_sensors: bool
    """Whether there are enough samples both of crops and of other land."""

    @property
    def own_parcels(self) -> Path | None:
        """The parcels that the user gave or edited, if any."""
        return self.season.parcels.file or self.edited_parcels

    @property
    def parcel_reading(self) -> dict[str, str | None]:
        """The keywords with which the parcels are read."""
        return vars(self.season.parcel_reading) if self.season.parcels.file else {}


def open_inputs(season: Season, edited: Sequence[Path] = ()) -> Inputs:
    """Open every file of a `season`, and raise InputError for whatever a step would refuse.

    `edited` are the files of parcels in its output folder that the user has changed.
    """
    edited = [] if season.parcels.file else edited
    require(
        len(edited) < 2,
        f"Several files of parcels were edited: {listed(list(edited))}. Name the right one as the "
        "`file` of [parcels], or move the others out of that folder.",
    )
    edited_parcels = next(iter(edited), None)
    images = _open_images(season)
    coverage = Coverage.of(images)
    options = feature_options_for(season, images.values())
    require_same_settings((image, make_plan(image, options).settings) for image in images.values())
    thermals = {}
    clouds = {}
    for flight in season.flights:
        image = images[flight.date]
        _check_height_rasters(flight, image)
        if flight.thermal:
            crs = image.crs_for(flight.thermal)
            band = image.thermal_band_in(flight.thermal)
            thermal = open_thermal(flight.thermal, flight.thermal_unit, crs, band)
            thermal.raster.require_overlap(image.grid, image)
            thermals[flight.date] = thermal
        if flight.cloud:
            clouds[flight.date] = open_cloud(flight.cloud, flight.crs, flight.z_unit).paths
    own_parcels = season.parcels.file or edited_parcels
    reading = vars(season.parcel_reading) if season.parcels.file else {}
    parcels = read_parcels(own_parcels, **reading) if own_parcels else None
    is_other = _checked_samples(season, images, parcels, own_parcels)
    can_compare_sensors = bool(min(is_other.sum(), (~is_other).sum()) >= MIN_SAMPLES_A_SIDE)
    drawn_on = _drawn_on(parcels, edited_parcels, images)
    parcel_date = (edited_parcels and drawn_on) or season.parcels.date or coverage.reference()
    if season.boundary:
        open_area(season.boundary, Patchwork.of(images[parcel_date], list(images.values())))
    mask_date = parcel_date
    if season.farmland:
        mask_date = season.farmland.date or parcel_date
        _check_farmland(season, season.farmland, season.flight_on(mask_date), images[mask_date])
    return Inputs(
        season,
        images,
        options,
        thermals,
        clouds,
        coverage,
        edited_parcels,
        drawn_on,
        parcel_date,
        mask_date,
        can_compare_sensors,
    )


def _open_images(season: Season) -> dict[datetime.date, Image]:
    options = season.feature_options
    images = {flight.date: open_image(flight.image, **flight.reading) for flight in season.flights}
    for image in images.values():
        image.require_scale(plausible=not (options.grey_range or options.like))
    return images


def _drawn_on(
    parcels: gpd.GeoDataFrame | None, edited: Path | None, images: dict[datetime.date, Image]
) -> datetime.date | None:
    """Edited parcels lie in their flight's folder. `grid` and `segment` record their image."""
    if edited:
        date = date_in_name(edited.parent.name)
        return date if date in images else None
    made_from = [] if parcels is None else parcels.attrs[RECORD_KEY].get("inputs", [])
    for file in made_from:
        dates = [
            date for date, image in images.items() if file in record("", image.paths)["inputs"]
        ]
        if len(dates) == 1:
            return dates[0]
    return None


def _check_height_rasters(flight: Flight, image: Image) -> None:
    for path in filter(None, (flight.dsm, flight.dtm, flight.chm)):
        heights = open_heights(path, flight.z_unit, image.crs_for(path))
        heights.raster.require_overlap(image.grid, image)


def _checked_samples(
    season: Season,
    images: dict[datetime.date, Image],
    parcels: gpd.GeoDataFrame | None,
    path: Path | None,
) -> np.ndarray:
    """Whether each sample is of other land, after checking them and any `parcels` at a `path`."""
    crs = images[season.flights[0].date].grid.crs
    footprints = [shapely.box(*image.grid.bounds_in(crs)) for image in images.values()]
    site = gpd.GeoSeries(footprints, crs=crs)
    if parcels is not None:
        site = site.to_crs(parcels.crs)  # `classify` will read eastings in the parcels' CRS
    _check_grouping(season, parcels)
    if season.saved_model:
        require_one_year(list(images), None)
    if not season.samples:
        return np.zeros(0, bool)
    samples = read_samples(season.samples, site, season.sample_options)
    require_one_year(list(images), samples)
    require(
        samples["crop"].nunique() > 1,
        f"{season.samples} names only one crop. At least two are needed.",
    )
    if parcels is not None:
        require(
            len(join_samples(samples, parcels.geometry).links),
            f"No sample of {season.samples} lies inside any parcel of {path}.",
        )
    return np.asarray(samples["is_other_land"])


def _check_grouping(season: Season, parcels: gpd.GeoDataFrame | None) -> None:
    """The curves go by one of the parcels' own attributes, or by one that the run adds."""
    if not season.series_options.by:
        return
    added = MAPPED_COLUMNS if season.samples or season.saved_model else UNSAMPLED_COLUMNS
    own = ["parcel_id", "area_m2"] if parcels is None else parcels.columns.drop("geometry")
    attributes = pd.DataFrame(columns=[*own, *added])
    require_column(attributes, season.series_options.by, "The series", "--by")


def _check_farmland(season: Season, source: FarmlandSource, flight: Flight, image: Image) -> None:
    options = season.farmland_options
    if source.file:
        open_mask(source.file, image.crs_for(source.file)).require_overlap(image.grid, image)
        return
    if isinstance(options, FarmlandOptions):
        _check_rule(season, source, options, flight)
    uses_layers = uses_thermal_and_height(season)
    check_finder(
        image,
        options,
        has_thermal=uses_layers and bool(flight.thermal),
        has_height=uses_layers and flight.has_height,
        has_samples=source.fit,
    )


def uses_thermal_and_height(season: Season) -> bool:
    """Whether the season's mask looks at more than the image."""
    options = season.farmland_options
    return isinstance(options, FarmlandOptions) and not options.ndvi_only


def _check_rule(
    season: Season, source: FarmlandSource, options: FarmlandOptions, flight: Flight
) -> None:
    require(season.samples or not source.fit, "[farmland]: `fit = true` needs `samples`.")
    date_is_known = source.date or season.parcels.date or len(season.flights) == 1
    require(
        date_is_known or not options.preset,
        "[farmland]: a preset belongs to one month, so give the `date` of the flight to use.",
    )
    require(
        options.ndvi_only or flight.thermal or flight.has_height,
        f"[farmland]: the flight of {flight.date} has no thermal image or heights, and NDVI alone "
        'drops bare fields. Name another `date`, or set `method = "vlm"` or `ndvi_only = true`.',
    )
    require(
        not (source.fit and options.preset), "[farmland]: give `preset` or `fit = true`, not both."
    )
    has_thresholds = options.preset or options.temperature_c or options.heights_m
    require(
        has_thresholds or source.fit or options.ndvi_only,
        "[farmland]: thresholds differ by site and month. Give a `preset`, or `temperature` and "
        "`height`, or `fit = true`.",
    )
