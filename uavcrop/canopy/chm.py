"""`chm`: a point cloud to canopy height, with the terrain and the surface on request."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uavcrop.canopy.dtm.interpolation import fill_voids
from uavcrop.canopy.dtm.reuse import reuse_terrain
from uavcrop.canopy.dtm.terrain import Terrain
from uavcrop.canopy.dtm.uncertainty import with_uncertainty
from uavcrop.canopy.ground.cover import Cover
from uavcrop.canopy.ground.find import find_ground
from uavcrop.canopy.ground.labels import Label
from uavcrop.canopy.ground.pdal import check_pdal
from uavcrop.canopy.options import ChmOptions
from uavcrop.canopy.points.classes import write_classes
from uavcrop.canopy.points.density import default_resolution
from uavcrop.canopy.result import GIVE_A_TERRAIN, ChmResult, NoGroundError
from uavcrop.canopy.surface.rasters import write_rasters
from uavcrop.geo.grid import Grid
from uavcrop.io.imagery.image import ImageSource, open_image
from uavcrop.io.paths import PathLike, as_paths, optional_path
from uavcrop.io.points.cloud import CLOUD_SUFFIXES, Cloud, open_cloud
from uavcrop.io.provenance import record
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES
from uavcrop.io.rasters.measures import open_elevations
from uavcrop.io.rasters.raster import crs_if_missing
from uavcrop.io.staging import require_suffix, staged
from uavcrop.runtime.limits import COARSEN, check_limit
from uavcrop.runtime.memory import reusing_memory
from uavcrop.runtime.runner import LOCAL, Runner

log = logging.getLogger(__name__)

MAX_UNKNOWN_SHARE = 0.05
"""Up to this share of a flight may go without heights, so that one corner does not stop a whole
clean. It is a judgement."""
MAX_UNKNOWN_SHARE_OF_TERRAIN = 0.5
"""Where a terrain is being made or reused, half of one is still of use: a spring flight that hides
only its winter wheat serves every other field for the whole season."""


def chm(
    clouds: PathLike | Sequence[PathLike],
    output: PathLike,
    options: ChmOptions = ChmOptions(),
    *,
    dtm: PathLike | None = None,
    image: ImageSource | None = None,
    dtm_out: PathLike | None = None,
    dsm_out: PathLike | None = None,
    distance_out: PathLike | None = None,
    ground_out: PathLike | None = None,
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> ChmResult:
    """Measure canopy height from a point cloud.

    Raises NoGroundError if too little of the soil shows, and no terrain or offset makes up for it.

    Args:
        clouds: The LAS or LAZ files of one flight, or a folder of them.
        output: The GeoTIFF of canopy height to write, in metres.
        options: How it is measured.
        dtm: A terrain model from another flight, to use in place of this one's own ground.
        image: An orthomosaic of the same date. What is green in it is not taken for soil.
        dtm_out: Also write the terrain here, in metres.
        dsm_out: Also write the surface here, in metres.
        distance_out: Also write the distance in metres to the nearest ground that was seen.
        ground_out: Also write every point here, with class 2 for ground, 7 for outliers, else 1.
        overwrite: Replace outputs that exist.
        runner: Works on the tiles.
    """
    rasters = _raster_paths(chm=output, dtm=dtm_out, dsm=dsm_out, distance_to_ground=distance_out)
    classes_path = optional_path(ground_out)
    require_suffix(classes_path, CLOUD_SUFFIXES)
    cloud = _open(clouds, options)
    dtm_path = optional_path(dtm)
    reference = None
    if dtm_path:
        reference = open_elevations(
            dtm_path, options.dtm_unit, crs_if_missing(dtm_path, options.crs)
        )
    inputs = [*cloud.paths, dtm_path, options.pipeline]
    mosaic = None
    if image is not None:
        mosaic = open_image(image)
        inputs += mosaic.paths

    outputs = [*rasters.values(), classes_path]
    with staged(outputs, inputs, overwrite=overwrite) as staging, reusing_memory():
        found = find_ground(cloud, options, staging.scratch, runner, mosaic)
        clean = found.clean
        terrain = found.terrain
        fit: dict[str, Any] = {"offset_m": None}
        if reference:
            terrain, fit = reuse_terrain(terrain, reference, cloud, options.offset_m)
        terrain = replace(_judged(terrain, found.cover, cloud), seen=found.terrain.seen)
        _check_unknown(terrain, cloud, is_for_terrain=bool(reference) or "dtm" in rasters)

        res_m = options.res_m or default_resolution(clean.density)
        grid = Grid.covering(None, clean.bounds, res_m)
        grid.check_size(str(cloud), remedy=COARSEN)
        made = record("chm", inputs, options=replace(options, res_m=res_m), **fit)
        paths = {name: staging[path] for name, path in rasters.items()}
        tin = options.surface == "tin"
        write_rasters(paths, cloud, clean, terrain, grid, tin=tin, made=made, runner=runner)
        if classes_path:
            own_test = None if reference else found.point_test
            make_test = own_test or terrain.ground_test
            write_classes(cloud, clean, make_test(), staging[classes_path])

    seen_share = float(found.terrain.seen.sum() / terrain.covered.sum())
    log.info("Ground was seen under %.0f%% of the cloud.", 100 * seen_share)
    return ChmResult(
        path=rasters["chm"],
        res_m=res_m,
        ground=found.method,
        ground_seen=seen_share,
        ground_unknown=float(terrain.unknown.sum() / terrain.covered.sum()),
        points=cloud.count,
        strays=cloud.count - clean.kept,
        density=clean.density,
        noise_m=terrain.noise_m,
        **fit,
    )


def _raster_paths(**layers: PathLike | None) -> dict[str, Path]:
    paths = {name: Path(path) for name, path in layers.items() if path is not None}
    for path in paths.values():
        require_suffix(path, RASTER_SUFFIXES)
    return paths


def _open(clouds: PathLike | Sequence[PathLike], options: ChmOptions) -> Cloud:
    """Open the cloud, and refuse what can be known to fail before it is decoded."""
    if options.ground == "pdal":
        check_pdal(options.pipeline)
    cloud = open_cloud(as_paths(clouds), options.crs, options.z_unit)
    if options.res_m:
        least_pixels = cloud.first_area_m2 / options.res_m**2
        subject = f"At --res {options.res_m}, {cloud}"
        check_limit("pixels", least_pixels, subject, "Use a larger --res.")
    return cloud


def _judged(terrain: Terrain, cover: Cover | None, cloud: Cloud) -> Terrain:
    """The terrain with the parts marked that cannot be trusted."""
    if not terrain.seen.any():
        raise NoGroundError(f"{cloud} shows no soil: it is all closed canopy. {GIVE_A_TERRAIN}")
    if cover is None:
        return terrain
    canopy = np.where(terrain.covered, fill_voids(cover.canopy), np.nan)
    is_object = cover.labelled(Label.OBJECT)
    judged = with_uncertainty(terrain.height, terrain.seen, [canopy], terrain.cell_m, is_object)
    return replace(terrain, height=judged.height, unknown=terrain.unknown | judged.unknown)


def _check_unknown(terrain: Terrain, cloud: Cloud, *, is_for_terrain: bool) -> None:
    """Refuse a flight with too much unknown ground, and warn of a little."""
    unknown_share = terrain.unknown.sum() / terrain.covered.sum()
    cause = "where a closed canopy hides it, or where raised land may be a crop or a plateau"
    if unknown_share > (MAX_UNKNOWN_SHARE_OF_TERRAIN if is_for_terrain else MAX_UNKNOWN_SHARE):
        raise NoGroundError(
            f"The ground cannot be told under {unknown_share:.0%} of {cloud}, {cause}. "
            + GIVE_A_TERRAIN
        )
    if unknown_share:
        log.warning(
            "The ground cannot be told under %.0f m² of %s, %s. That land gets no height. %s",
            terrain.unknown.sum() * terrain.cell_m**2,
            cloud,
            cause,
            GIVE_A_TERRAIN,
        )
