"""`segment`: an image to a file of parcels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uavcrop.geo.polygons import M2_PER_HECTARE
from uavcrop.io.imagery.image import ImageSource, open_image
from uavcrop.io.paths import PathLike, as_path, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import VECTOR_SUFFIXES, write_table
from uavcrop.parcels.areas import open_area
from uavcrop.parcels.delineate import delineate
from uavcrop.parcels.field_trials import advise_on_trials
from uavcrop.parcels.job import Job, open_other_dates
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.other_land import fields_of, sampled_other_land
from uavcrop.parcels.segmenters import segmenter_for
from uavcrop.parcels.working_copy import with_working_copies
from uavcrop.runtime.errors import require
from uavcrop.runtime.runner import LOCAL, Runner
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.read import read_samples_on

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SegmentResult:
    """What `segment` wrote."""

    path: Path
    """The file of parcels."""
    parcels: int
    """How many it holds."""
    res_m: float
    """The pixel size that was worked at, in metres."""
    area_ha: float
    """The parcels' area, in hectares."""
    uncovered_ha: float
    """Farmland, or with no mask any imaged land, that lies in no parcel, in hectares."""
    uncovered_share: float
    """That as a share of all such land, from 0 to 1."""
    other_land_ha: float
    """The part of it that was left out as woods, roads or yards, in hectares."""


def segment(
    image: ImageSource,
    output: PathLike,
    options: SegmentOptions = SegmentOptions(),
    *,
    mask: PathLike | None = None,
    boundary: PathLike | None = None,
    also: Sequence[ImageSource] = (),
    samples: PathLike | None = None,
    sample_options: SampleOptions = SampleOptions(),
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> SegmentResult:
    """Write the fields as valid polygons, with `parcel_id`, `area_m2`, `quality` and `farmland`.

    Args:
        image: The orthomosaic.
        output: The vector file to write.
        options: The segmenter and its settings.
        mask: A farmland mask, or polygons of farmland. All of it is outlined, and nothing else.
        boundary: Polygons, or a mask, of the farm. Only the fields within it are outlined.
        also: Orthomosaics of other dates, whose boundaries count too. They must line up with it.
        samples: Ground samples. A parcel that holds one of a crop is never left out.
        sample_options: How to read them.
        overwrite: Whether to replace the output if it exists.
        runner: Who works on the tiles, and who hears of the progress.
    """
    image = open_image(image)
    output = Path(output)
    require_suffix(output, VECTOR_SUFFIXES)
    area_paths = [as_path(path) for path in (mask, boundary) if path]
    areas = [open_area(path, image) for path in area_paths]
    other_dates = open_other_dates(also, image, options)
    samples_path = optional_path(samples)
    sampled = read_samples_on(image.grid, samples_path, sample_options) if samples_path else None

    inputs = [*image.paths, *area_paths, samples_path, options.network]
    inputs += [path for other in other_dates for path in other.paths]
    with staged([output], inputs, overwrite=overwrite) as staging:
        check_weights(options)
        job = Job.plan(image, areas, options, other_dates)
        job = with_working_copies(job, staging.scratch, runner)
        land, land_m2 = delineate(job, runner)
        advise_on_trials(image, land)
        limits = " with ".join(map(str, area_paths))
        require(land_m2, f"{limits} marks no farmland on {image}. Check how it was made.")
        require(
            len(land),
            f"No parcel of {job.min_area_m2:.3g} m² and {options.min_width_m:g} m wide was found "
            f"in {image}. Lower --min-area and --min-width, or check the mask.",
        )
        parcels = land
        if not (options.all_land or mask):
            parcels = fields_of(land, () if sampled is None else sampled_other_land(land, sampled))
        res_m = job.grid.transform.a
        model_name = Path(options.sam_model).name  # the user's folders are private
        used = replace(options, res_m=res_m, min_area_m2=job.min_area_m2, model=model_name)
        write_table(parcels, staging[output], record("segment", inputs, options=used))

    area_m2 = float(parcels["area_m2"].sum())
    uncovered_m2 = max(land_m2 - area_m2, 0)
    result = SegmentResult(
        path=output,
        parcels=len(parcels),
        res_m=res_m,
        area_ha=area_m2 / M2_PER_HECTARE,
        uncovered_ha=uncovered_m2 / M2_PER_HECTARE,
        uncovered_share=uncovered_m2 / land_m2,
        other_land_ha=float(land["area_m2"].drop(parcels.index).sum()) / M2_PER_HECTARE,
    )
    log.info(
        "%d parcels were outlined at %.3g m, and %.1f%% of the land is in none.",
        result.parcels,
        res_m,
        100 * result.uncovered_share,
    )
    if result.other_land_ha:
        log.info("%.2f ha look like no field. --all-land keeps them.", result.other_land_ha)
    return result


def check_weights(options: SegmentOptions) -> None:
    """Refuse a missing model or device before any work. A named model is downloaded.

    Args:
        options: The segmenter and its settings.
    """
    segmenter_for(options).check()
