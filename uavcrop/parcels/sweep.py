"""`sweep`: score every combination of some settings of `segment` against reference parcels."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import shapely

from uavcrop.accuracy.objects import score_parcels
from uavcrop.geo.grid import require_one_site
from uavcrop.io.imagery.image import ImageSource, open_image
from uavcrop.io.paths import PathLike, as_path, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.files import write_table
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.parcels.areas import open_area
from uavcrop.parcels.delineate import delineate
from uavcrop.parcels.job import Job
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.other_land import fields_of
from uavcrop.parcels.segment import check_weights
from uavcrop.parcels.segmenters import segmenter_for
from uavcrop.parcels.working_copy import with_working_copies
from uavcrop.runtime.errors import require
from uavcrop.runtime.options import options_of
from uavcrop.runtime.progress import Progress, silent, tracked
from uavcrop.runtime.runner import LOCAL

SIEVING_OPTIONS = ("min_area_m2", "min_width_m")
"""Those that may be varied whatever the segmenter."""


@dataclass(frozen=True)
class SweepResult:
    """What `sweep` wrote."""

    path: Path
    """The table of scores."""
    best: dict[str, Any]
    """The row with the highest F1. It was chosen on this reference, so its score flatters."""


def sweep(
    image: ImageSource,
    truth: PathLike,
    output: PathLike,
    values: Mapping[str, Sequence[Any]],
    options: SegmentOptions = SegmentOptions(),
    *,
    mask: PathLike | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> SweepResult:
    """Write one row of scores for each combination of settings. Each tile is encoded once.

    Args:
        image: The orthomosaic.
        truth: A vector file of reference parcels.
        output: The CSV file to write.
        values: The values to try, by the name of their field in `SegmentOptions`.
        options: The segmenter, and the settings that do not vary.
        mask: A farmland mask, or polygons of farmland. Parcels are outlined only there.
        encoding: The encoding of the text in `truth`.
        layer: Its layer, if it has several.
        overwrite: Whether to replace the output if it exists.
        progress: Who hears of the progress.
    """
    image = open_image(image)
    truth = as_path(truth)
    output = Path(output)
    mask_path = optional_path(mask)
    require_suffix(output, [".csv"])
    combinations = _combinations(values, options)
    trials = [replace(options, **combination) for combination in combinations]
    reference = read_parcels(truth, encoding, layer).geometry
    in_image = reference.to_crs(image.grid.crs).intersects(shapely.box(*image.grid.bounds))
    require_one_site(in_image.any(), truth, image)

    inputs = [*image.paths, mask_path, truth]
    with staged([output], inputs, overwrite=overwrite) as staging:
        check_weights(options)
        job = Job.plan(image, [open_area(mask_path, image)] if mask_path else [], options)
        job = replace(with_working_copies(job, staging.scratch, LOCAL), memory={})
        scores = []
        for trial in tracked(trials, "Sweep", progress):
            parcels = delineate(replace(job, options=trial), LOCAL).parcels
            if not (options.all_land or mask_path):
                parcels = fields_of(parcels)
            scores.append(asdict(score_parcels(parcels.geometry, reference)))
        table = pd.concat([pd.DataFrame(combinations), pd.DataFrame(scores)], axis=1)
        write_table(table, staging[output], record("sweep", inputs, options=options))

    rows = table.to_dict("records")
    return SweepResult(output, best=rows[int(table["f1"].argmax())])


def _combinations(
    values: Mapping[str, Sequence[Any]], options: SegmentOptions
) -> list[dict[str, Any]]:
    allowed = {*segmenter_for(options).own_options, *SIEVING_OPTIONS}
    described = [option for option in options_of(SegmentOptions) if option.name in allowed]
    names = ", ".join(option.flag.removeprefix("--") for option in described)
    require(
        values and all(map(len, values.values())) and set(values) <= allowed,
        f"--vary takes NAME=A,B,... With this --method and --preset, NAME is one of {names}.",
    )
    products = itertools.product(*values.values())
    return [dict(zip(values, chosen, strict=True)) for chosen in products]
