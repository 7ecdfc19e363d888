"""The ways of outlining parcels."""

import pkgutil

from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.protocol import Segmenter

SEGMENTERS = {
    ("sam", "guided"): "uavcrop.parcels.sam.guided:GuidedSam",
    ("sam", "paper"): "uavcrop.parcels.sam.stock:StockSam",
    ("fast", None): "uavcrop.parcels.boundaries.fast:FastSegmenter",
    ("mrs", None): "uavcrop.parcels.mrs:Mrs",
}
"""By `--method` and `--preset`, where None is any preset.

They are named and not imported, so that only those who use a network wait for torch.
"""


def segmenter_for(options: SegmentOptions) -> Segmenter:
    """The segmenter that the options ask for.

    Args:
        options: Its settings.
    """
    name = SEGMENTERS.get((options.method, options.preset)) or SEGMENTERS[options.method, None]
    segmenter: Segmenter = pkgutil.resolve_name(name)(options)
    return segmenter
