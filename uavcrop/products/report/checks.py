"""What a reader should check before relying on the map."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from uavcrop.accuracy.overlay import OUTSIDE
from uavcrop.crops.findings import Findings
from uavcrop.crops.model import FEW_SAMPLES
from uavcrop.products.report.site import Site
from uavcrop.vocabulary.classes import PREDICTED, UNKNOWN
from uavcrop.vocabulary.uses import is_crop

DOUBTFUL = 0.7  # below this confidence, about one answer in three is wrong, or more
MOST_LISTED = 10


@dataclass(frozen=True)
class Selection:
    """Some of the parcels."""

    count: int
    """How many there are."""
    amount: float
    """In the site's unit."""
    first: list[int]
    """The rows of those that matter most."""


@dataclass(frozen=True)
class Checks:
    """The weak points of a map."""

    doubtful: Selection
    """Predicted with a low confidence, the most land at stake first."""
    unknown: Selection
    """Given no crop at all, largest first."""
    contradicted: Selection
    """Sampled as one crop, and taken for another by a model that had not seen them."""
    recorded: dict[int, str]
    """For the rows of those, the sample's crop."""
    held_out: dict[int, str]
    """For the same rows, what that model said."""
    misfits: int
    """How many samples lie outside the parcels, or in a parcel with another crop's."""
    thin: list[str]
    """Crops with too few sampled parcels."""
    without_area: list[str]
    """Crops that were sampled, or that a saved model knows, and that the map lacks."""

    @property
    def listed(self) -> list[int]:
        """The rows of the parcels in all its lists."""
        return [*self.doubtful.first, *self.unknown.first, *self.contradicted.first]


def checks(site: Site, findings: Findings) -> Checks:
    """Find the weak points in the `findings` of a `site` that has crops."""
    assert findings.structure
    parcels = site.parcels
    confidence = parcels["confidence"].to_numpy(float)
    is_predicted = (parcels["crop_source"] == PREDICTED).to_numpy()
    is_unknown = (parcels["crop"] == UNKNOWN).to_numpy()
    is_doubtful = is_predicted & ~is_unknown & (confidence < DOUBTFUL)

    areas = findings.structure.areas
    mapped = set(areas["crop"][areas["area_ha"] != 0])
    crops = compress(findings.legend, is_crop(findings.legend, site.no_crop))
    without_area = [crop for crop in crops if crop not in mapped]

    wrong = pd.DataFrame(columns=["crop", "mapped"])
    misfits = 0
    thin = []
    if findings.comparison:
        validation = findings.comparison.validation
        wrong = _contradictions(validation.samples)
        misfits = validation.errors["parcels"] or 0
        for crop, timeline in findings.comparison.timelines.items():
            if timeline.sampled_parcels < FEW_SAMPLES and crop not in without_area:
                thin.append(crop)
    is_contradicted = np.isin(np.arange(len(parcels)), wrong.index)
    return Checks(
        doubtful=_selection(site, is_doubtful, (1 - confidence) * site.amounts),
        unknown=_selection(site, is_unknown, site.amounts),
        contradicted=_selection(site, is_contradicted, site.amounts),
        recorded=wrong["crop"].to_dict(),
        held_out=wrong["mapped"].to_dict(),
        misfits=misfits,
        thin=thin,
        without_area=without_area,
    )


def _contradictions(samples: pd.DataFrame) -> pd.DataFrame:
    """The samples that the classifier got wrong, one a parcel, by the parcel's row."""
    is_wrong = samples["crop"] != samples["mapped"]
    wrong = samples[is_wrong & ~samples["to_blame"] & (samples["row"] != OUTSIDE)]
    return wrong.astype({"row": int}).drop_duplicates("row").set_index("row")


def _selection(site: Site, is_chosen: np.ndarray, stakes: np.ndarray) -> Selection:
    rows = np.flatnonzero(is_chosen)
    first = rows[np.argsort(-stakes[rows], kind="stable")][:MOST_LISTED]
    return Selection(len(rows), float(site.amounts[rows].sum()), first.tolist())
