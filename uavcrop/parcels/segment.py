"""`segment`: an image to a file of parcels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uavcrop.geo.polygons import M2_PER_HECTARE
from uavcrop.io.imagery.image import ImageSource, open_image
from uavcrop.io.paths import PathLike, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import VECTOR_SUFFIXES, write_table
from uavcrop.parcels.delineate import delineate
from uavcrop.parcels.job import Job, open_farmland, open_other_dates
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.segmenters import segmenter_for
from uavcrop.parcels.trials import advise_on_trials
from uavcrop.parcels.working_copy import with_working_copies
from uavcrop.runtime.errors import require
from uavcrop.runtime.runner import LOCAL, Runner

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


def segment(
    image: ImageSource,
    output: PathLike,
    options: SegmentOptions = SegmentOptions(),
    *,
    mask: PathLike | None = None,
    also: Sequence[ImageSource] = (),
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> SegmentResult:
    """Write valid polygons that do not overlap, with `parcel_id`, `area_m2` and `quality`.

    Args:
        image: The orthomosaic.
        output: The vector file to write.
        options: The segmenter and its settings.
        mask: A farmland mask. Parcels are outlined only on its farmland.
        also: Orthomosaics of other dates, whose boundaries count too. They must line up with it.
        overwrite: Whether to replace the output if it exists.
        runner: Who works on the tiles, and who hears of the progress.
    """
    image = open_image(image)
    output = Path(output)
    mask_path = optional_path(mask)
    require_suffix(output, VECTOR_SUFFIXES)
    farmland = open_farmland(mask_path, image)
    other_dates = open_other_dates(also, image, options)

    inputs = [*image.paths, mask_path, options.network]
    inputs += [path for other in other_dates for path in other.paths]
    with staged([output], inputs, overwrite=overwrite) as staging:
        check_weights(options)
        job = Job.plan(image, farmland, options, other_dates)
        job = with_working_copies(job, staging.scratch, runner)
        parcels, farmland_m2 = delineate(job, runner)
        advise_on_trials(image, parcels)
        require(farmland_m2, f"{mask_path} marks no farmland on {image}. Check its thresholds.")
        require(
            len(parcels),
            f"No parcel of {job.min_area_m2:.3g} m² and {options.min_width_m:g} m wide was found "
            f"in {image}. Lower --min-area and --min-width, or check the mask.",
        )
        res_m = job.grid.transform.a
        model_name = Path(options.model).name  # the user's folders are private
        used = replace(options, res_m=res_m, min_area_m2=job.min_area_m2, model=model_name)
        write_table(parcels, staging[output], record("segment", inputs, options=used))

    area_m2 = float(parcels["area_m2"].sum())
    uncovered_m2 = max(farmland_m2 - area_m2, 0)
    result = SegmentResult(
        path=output,
        parcels=len(parcels),
        res_m=res_m,
        area_ha=area_m2 / M2_PER_HECTARE,
        uncovered_ha=uncovered_m2 / M2_PER_HECTARE,
        uncovered_share=uncovered_m2 / farmland_m2,
    )
    log.info(
        "%d parcels were outlined at %.3g m, and %.1f%% of the land is in none.",
        result.parcels,
        res_m,
        100 * result.uncovered_share,
    )
    return result


def check_weights(options: SegmentOptions) -> None:
    """Refuse a missing model or device before any work. A named model is downloaded.

    Args:
        options: The segmenter and its settings.
    """
    segmenter_for(options).check()
