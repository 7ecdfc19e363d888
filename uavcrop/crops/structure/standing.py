"""Whether a field's crop stands on a date, or the field is bare or harvested."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from uavcrop.crops.growth import Growth
from uavcrop.crops.structure.calendar import Calendar
from uavcrop.vocabulary.classes import BARE, HARVESTED, OBSERVED, UNKNOWN
from uavcrop.vocabulary.uses import is_crop, is_permanent


def standing_on(
    flight: int,
    mapped: pd.DataFrame,
    growth: Growth,
    calendar: Calendar,
    has_sample: np.ndarray,
    no_crop: Collection[str],
) -> np.ndarray:
    """Each parcel's class on the map of one flight.

    Args:
        flight: Its place among the season's.
        mapped: Each parcel's latest `crop` and its `crop_source`, from the flights up to it.
        growth: The parcels' looks on all flights.
        calendar: What the samples say of the crops.
        has_sample: Whether a parcel has a sample that is valid on that date.
        no_crop: The user's own classes that are not sown.
    """
    crops = mapped["crop"]
    dates = calendar.dates[flight]
    greenness = growth.greenness[flight]
    looks_as_sampled = greenness >= crops.map(calendar.thin_crops).to_numpy(float)
    is_bare = growth.is_bare[flight] & ~looks_as_sampled & ~is_permanent(crops, no_crop)
    is_bare &= is_crop(crops, no_crop) | (crops == UNKNOWN)
    was_green = growth.is_green[:flight].any(axis=0)

    # A date that the user gave outweighs a field's looks.
    looks_unsown = is_bare & ~was_green & ~crops.isin(dates.sown)
    looks_cut = is_bare & was_green & ~crops.isin(dates.not_yet_cut)
    is_over = np.where(mapped["crop_source"] == OBSERVED, ~has_sample, crops.isin(dates.cut))
    is_over &= is_crop(crops, no_crop)
    return np.select(
        [is_over & (greenness >= 1), is_over | looks_cut, looks_unsown],
        [UNKNOWN, HARVESTED, BARE],  # a green field after its harvest bears a second crop
        crops.to_numpy(object),
    )
