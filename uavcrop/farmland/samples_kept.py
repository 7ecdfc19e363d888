"""The check that a farmland mask keeps the crops that were sampled on the ground."""

from pathlib import Path

import numpy as np

from uavcrop.io.rasters.measures import open_mask
from uavcrop.io.tables.layers import listed
from uavcrop.runtime.errors import require
from uavcrop.samples.options import SampleOptions
from uavcrop.samples.pixels import values_at
from uavcrop.samples.read import read_samples_on

MAX_EXCLUDED_SHARE = 0.1  # a judgement: a phone's GPS puts a few samples on the track


def require_crops_kept(mask: Path, samples: Path, sample_options: SampleOptions) -> None:
    """Refuse a mask that excludes over a tenth of the crop samples that lie on its data.

    Args:
        mask: The farmland mask.
        samples: The file of ground samples.
        sample_options: How to read it.
    """
    raster = open_mask(mask)
    labelled = read_samples_on(raster.grid, samples, sample_options)
    crops = labelled[labelled["is_crop"]]
    pixels = values_at(crops.geometry, raster.grid, raster.read)

    judged = 0
    is_excluded = np.zeros(len(crops), bool)
    for position, values in enumerate(pixels):
        known = values[np.isfinite(values)]
        if known.size:
            judged += 1
            is_excluded[position] = np.mean(known > 0) < 0.5
    excluded = crops.index[is_excluded]
    require(
        len(excluded) <= MAX_EXCLUDED_SHARE * judged,
        f"The farmland mask {mask} excludes {len(excluded)} of {judged} crop samples "
        f"(row {listed(excluded)}). Change [farmland]'s thresholds or set `fit = true`, "
        "or remove that table; then run with --overwrite.",
    )
