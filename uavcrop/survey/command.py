"""`survey`: choose the points, put them in the order of a walk, and write them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely

from uavcrop.crops.dataset import Dataset, load_dataset
from uavcrop.io.imagery.image import ImageSource, open_image
from uavcrop.io.paths import PathLike, as_path, as_paths
from uavcrop.io.provenance import plain, record
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.runtime.errors import require
from uavcrop.samples.options import SampleOptions
from uavcrop.survey.by_area import points_by_area
from uavcrop.survey.by_eye import labelling_page, require_small_page
from uavcrop.survey.by_kind import points_by_kind
from uavcrop.survey.files import SURVEY_SUFFIXES, require_writable, write_survey
from uavcrop.survey.options import SurveyOptions
from uavcrop.survey.walk import walk_length, walking_order

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    """What `survey` wrote."""

    path: Path
    points: int
    parcels: int
    """How many parcels the points lie in."""
    walk_m: float
    """The length of straight lines from each point to the next."""
    strata: list[dict[str, Any]]
    """Each kind of parcel, or each class of the map, with its number of `points`."""
    notes: list[str]


def survey(
    tables: PathLike | Sequence[PathLike] | None,
    output: PathLike,
    *,
    crop_map: PathLike | None = None,
    points: int = SurveyOptions.points,
    images: Sequence[ImageSource] = (),
    crops: Sequence[str] = SurveyOptions.crops,
    seed: int = SurveyOptions.seed,
    ignore: Sequence[str] = (),
    encoding: str | None = None,
    layer: str | None = None,
    overwrite: bool = False,
) -> Survey:
    """Write the points to visit. Filled in, the file holds ground samples.

    Args:
        tables: A feature table for each date, to spread points for training over the kinds of
            parcel. It is None with `crop_map`.
        output: A .csv, .gpx, .kml or .gpkg file, or an .html page on which to label by eye.
        crop_map: A map to check, by a random sample of its land that `assess` can weight.
        points: How many points to visit.
        images: For the page, an orthomosaic of each date.
        crops: The names that have a key on the page from the start.
        seed: That of every random choice.
        ignore: Columns of the tables that are not features.
        encoding: That of the inputs' text, if they declare none. Without one, it is UTF-8.
        layer: The map's layer, where its file does not settle that.
        overwrite: Replace the output if it exists.
    """
    settings = SurveyOptions(points, crops, seed)  # type: ignore[arg-type]
    paths = as_paths(tables) if tables else []
    map_path = as_path(crop_map) if crop_map else None
    output = as_path(output)
    require(
        bool(paths) != bool(map_path),
        "Give either feature tables, to plan samples for training, or --map, to check a map.",
    )
    require(map_path or not layer, "--layer names a layer of --map. Leave it out with tables.")
    require_suffix(output, SURVEY_SUFFIXES)
    is_page = output.suffix.lower() == ".html"
    require(
        is_page == bool(images) and (is_page or not crops),
        "A page to label by eye needs both --image and an output that ends in .html. "
        "--crops is for such a page too.",
    )
    require_small_page(settings.points, len(images))
    opened = [open_image(image) for image in images]

    inputs = [*paths, map_path, *(path for image in opened for path in image.paths)]
    dataset = None
    with staged([output], inputs, overwrite=overwrite) as staging:
        if map_path:
            parcels = _read_map(map_path, encoding, layer)
            require_writable(parcels, output)
            stops, strata = points_by_area(parcels, map_path, settings.points, settings.seed)
        else:
            dataset = _read_tables(paths, encoding, ignore)
            parcels = dataset.parcels
            require_writable(parcels, output)
            stops, strata = points_by_kind(dataset, settings.points, settings.seed)
        positions = shapely.get_coordinates(stops.geometry)
        order = walking_order(positions)
        stops = stops.iloc[order]
        if is_page:
            outlines = parcels.geometry.to_crs(stops.crs).to_numpy()
            name = f"{output.stem}.csv"
            page = labelling_page(stops, outlines, opened, dataset, settings.crops, name)
            staging[output].write_text(page, "utf-8")
        else:
            made = record("survey", inputs, options=settings)
            write_survey(stops.drop(columns="row"), staging[output], made)

    notes = []
    if len(stops) < settings.points:
        notes.append(
            f"Only {len(stops)} parcels have imagery, so there are {len(stops)} points and not "
            f"{settings.points}."
        )
    missed = (strata["points"] == 0).sum()
    if missed:
        notes.append(f"{missed} of {len(strata)} kinds of parcel got no point. Raise -n.")
    for note in notes:
        log.warning(note)
    return Survey(
        path=output,
        points=len(stops),
        parcels=stops["parcel_id"].nunique(),
        walk_m=round(walk_length(positions[order]), 1),
        strata=plain(strata.to_dict("records")),
        notes=notes,
    )


def _read_map(path: Path, encoding: str | None, layer: str | None) -> gpd.GeoDataFrame:
    parcels = read_parcels(path, encoding, layer)
    require(
        "crop" in parcels,
        f"{path} has no `crop` column, so it is no crop map. Give --map what `run` or `classify` "
        "wrote, or give feature tables without --map.",
    )
    return parcels


def _read_tables(paths: Sequence[Path], encoding: str | None, ignore: Sequence[str]) -> Dataset:
    dataset = load_dataset(paths, SampleOptions(encoding=encoding), ignore)
    require(
        isinstance(dataset.parcels, gpd.GeoDataFrame) and dataset.parcels.crs,
        f"{paths[0]} has no outlines of parcels to place points in. "
        "Make a table with `uavcrop features`.",
    )
    return dataset
