"""Score a crop map against ground samples that were not drawn at random."""

import datetime
import logging
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from uavcrop.accuracy.confusion import crop_accuracy
from uavcrop.accuracy.map_claims import CropMap, valid_samples
from uavcrop.accuracy.overlay import NO_PARCEL, OUTSIDE, main_rows, mapped_at, overlay
from uavcrop.runtime.errors import require
from uavcrop.samples.join import join_samples
from uavcrop.samples.visits import visit_periods
from uavcrop.vocabulary.classes import BARE, HARVESTED

log = logging.getLogger(__name__)


def score_crop_map(
    crop_map: CropMap, samples: gpd.GeoDataFrame, truth: Path, date: datetime.date | None
) -> dict[str, Any]:
    """Each sample against the class that is mapped over most of it.

    Args:
        crop_map: The map.
        samples: What `read_samples` gave.
        truth: Their file, for messages.
        date: Use the samples that are valid then. With None, the map's own dates decide.
    """
    samples = samples.assign(crop=crop_map.spelling_of(samples["crop"]))
    links = join_samples(samples, crop_map.land).links
    pieces = overlay(samples.geometry, crop_map.land, links)
    samples["row"] = main_rows(pieces)
    samples["mapped"] = mapped_at(pieces, crop_map.crops, samples)
    samples["uncorrected"] = mapped_at(pieces, crop_map.uncorrected, samples)
    samples["is_corrected"] = samples["row"].isin(np.flatnonzero(crop_map.is_corrected))
    on_observed = pieces[pieces["row"].isin(np.flatnonzero(crop_map.is_observed))]
    observed_shares = on_observed.groupby("sample")["share"].sum()
    samples["is_independent"] = observed_shares.reindex(samples.index, fill_value=0) <= 0.5
    # Outside the parcels, only an equal position makes two samples one place.
    positions, _ = pd.factorize(samples.geometry.to_wkb())
    samples["place"] = samples["row"].where(samples["row"] != OUTSIDE, OUTSIDE - positions)

    dates = [date] if date else crop_map.dates
    samples[["from", "to"]] = visit_periods(samples, samples["place"])
    places = samples["place"].to_numpy() if crop_map.earlier is None else None
    is_valid = valid_samples(samples, dates, places)
    require(
        is_valid.any(),
        f"No sample of {truth} is valid on {' or '.join(map(str, dates))}. "
        "Check their dates, or name another day with --date.",
    )
    samples = samples[is_valid]
    require(
        (samples["mapped"] != NO_PARCEL).any(),
        f"No sample of {truth} that is valid then is on the map.",
    )
    samples["mapped"] = crop_map.answers(samples, samples["mapped"].to_numpy(object))

    is_moot = _on_empty_fields(samples)
    require(
        not is_moot.all(),
        f"{crop_map.path} shows no crop standing at any sample of {truth}. Assess another date's "
        "map, or say when each crop stood, in the columns `from` and `to`.",
    )
    samples = samples[~is_moot]
    crops = samples["crop"].to_numpy(object)
    mapped = samples["mapped"].to_numpy(object)
    is_independent = samples["is_independent"]
    # A correction may have been made from these very samples, so the classifier's answer counts.
    unaided = crop_map.answers(samples, samples["uncorrected"].to_numpy(object))
    is_right = pd.Series(crops == np.where(samples["is_corrected"], unaided, mapped), samples.index)
    return {
        **vars(crop_accuracy(samples.assign(unit=samples["place"]), crop_map.no_crop)),
        "samples_in_no_parcel": int((mapped == NO_PARCEL).sum()),
        "samples_on_empty_fields": int(is_moot.sum()),
        "samples_on_training_parcels": int((~is_independent).sum()),
        "accuracy_off_training_parcels": is_right[is_independent & samples["is_crop"]].mean(),
        "areas": crop_map.sown_areas().to_dict("records"),
        "notes": [
            *_notes(int(is_moot.sum()), is_independent),
            *_notes_on_corrections(int(samples["is_corrected"].sum())),
            *crop_map.notes_on_earlier_crops(samples, mapped),
        ],
    }


def _on_empty_fields(samples: pd.DataFrame) -> pd.Series:
    """A sample without dates names a field's crop, but does not say that it stood on this day."""
    is_visit = samples["seen"].notna()
    may_come = (samples["mapped"] == BARE) & (is_visit | (samples["from"] == datetime.date.min))
    may_be_gone = samples["mapped"] == HARVESTED
    may_be_gone &= is_visit | (samples["to"] == datetime.date.max)
    return (may_come | may_be_gone) & (samples["crop"] != samples["mapped"])


def _notes_on_corrections(count: int) -> list[str]:
    note = (
        f"{count} samples lie in parcels that were corrected by hand, perhaps from these samples. "
        "`accuracy_off_training_parcels` scores the map as it was before that."
    )
    return [note] if count else []


def _notes(on_empty_fields: int, is_independent: pd.Series) -> list[str]:
    notes = []
    if on_empty_fields:
        notes.append(
            f"{on_empty_fields} samples lie where the map shows a bare or harvested field, and "
            "have no dates to say that their crop stood then. They were left out."
        )
    if not is_independent.any():
        notes.append(
            "Every sample lies in a parcel whose crop was observed, and which the map learnt "
            "from. These scores say nothing of the other parcels. Check the map with "
            "`uavcrop survey --map`."
        )
    elif not is_independent.all():  # nothing is amiss, since there is a figure to go by
        log.info(
            "%d of %d samples lie in parcels that the map learnt from. The figure to go by is "
            "`accuracy_off_training_parcels`.",
            (~is_independent).sum(),
            len(is_independent),
        )
    return notes
