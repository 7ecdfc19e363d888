"""Whether a field's crop stands on a date, or the field is bare or harvested."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavcrop.crops.crop_map import OBSERVED, PREDICTED
from uavcrop.crops.dataset import FlightTable
from uavcrop.crops.novelty import HEIGHT
from uavcrop.crops.structure.calendar import CropDates
from uavcrop.vocabulary.classes import BARE, HARVESTED, OTHER, UNKNOWN
from uavcrop.vocabulary.features import COVER


class GreennessLimits(NamedTuple):
    bare: float
    """Below this, a parcel's mean is that of soil."""
    closed: float
    """Above this, it is that of a green canopy."""


GREENNESS = {
    "ndvi": GreennessLimits(0.2, 0.5),  # the usual limits of soil and of full cover
    "exg": GreennessLimits(0.05, 0.2),  # for colour images: grey and brown soil give about 0
}
COVER_LIMITS = GreennessLimits(0.02, 0.5)  # a judgement: a few weeds, and more plants than soil
STANDING_M = 0.2  # higher than stubble: a ripe crop has lost its green, but not its height
FLAT_M = 0.03  # within the noise of a height model: such land is bare, whatever its soil's colour


def with_bare_fields(
    mapped: pd.DataFrame, flights: Sequence[FlightTable], dates: CropDates, has_sample: np.ndarray
) -> pd.DataFrame:
    """The map of what stands on the last of the flights.

    Args:
        mapped: Each parcel's latest crop, from these flights.
        flights: Those up to the date.
        dates: What the samples' periods say of that date.
        has_sample: Whether a parcel has a sample that is valid on that date.
    """
    crops = mapped["crop"]
    is_bare, is_closed = _cover(flights[-1])
    was_green = np.zeros(len(mapped), bool)
    for flight in flights[:-1]:
        was_green |= _has_crop(flight)
    is_observed = (mapped["crop_source"] == OBSERVED).to_numpy()

    # A date that the user gave outweighs a field's looks.
    looks_unsown = is_bare & ~was_green & ~crops.isin(dates.sown)
    looks_cut = is_bare & was_green & ~crops.isin(dates.not_yet_cut)
    is_over = np.where(is_observed, ~has_sample, crops.isin(dates.cut))
    standing = np.select(
        [crops == OTHER, is_over & is_closed, is_over | looks_cut, looks_unsown],
        [OTHER, UNKNOWN, HARVESTED, BARE],  # a green field after its harvest bears a second crop
        crops.to_numpy(object),
    )
    is_changed = standing != crops
    return mapped.assign(
        crop=standing,
        # The confidence was the crop's. The new class was not validated, so it has none.
        confidence=mapped["confidence"].mask(is_changed),
        crop_source=mapped["crop_source"].mask(is_changed, PREDICTED),
    )


def _cover(flight: FlightTable) -> tuple[np.ndarray, np.ndarray]:
    """Whether each parcel is bare, and whether it is closed and green. A gap is neither."""
    greenness, limits = _greenness(flight)
    features = flight.features
    height = features.get(HEIGHT, pd.Series(np.nan, features.index)).to_numpy()
    is_brown = (greenness < limits.bare) & ~(height > STANDING_M)
    is_flat = (height < FLAT_M) & (greenness < limits.closed)
    return is_brown | is_flat, greenness >= limits.closed


def _has_crop(flight: FlightTable) -> np.ndarray:
    """Well above the limit of bare soil, so that a field which hovers about it is not harvested."""
    greenness, limits = _greenness(flight)
    return np.asarray((greenness > (limits.bare + limits.closed) / 2) & ~_cover(flight)[0])


def _greenness(flight: FlightTable) -> tuple[np.ndarray, GreennessLimits]:
    features = flight.features
    choices = GREENNESS
    if flight.settings and flight.settings.plants_only:  # its indices say nothing of the soil
        choices = {COVER: COVER_LIMITS}
    for name, limits in choices.items():
        if name in features:
            return features[name].to_numpy(), limits
    return np.full(len(features), np.nan), GREENNESS["ndvi"]
