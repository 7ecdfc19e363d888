"""The time that a sample speaks for, if all it has is the day on which it was seen."""

import datetime
from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from uavcrop.vocabulary.uses import is_permanent

REACH = datetime.timedelta(days=183)
"""Half a year from a visit, the field may well bear another year's crop."""
ONE_VISIT = datetime.timedelta(days=14)
"""No crop follows another so soon. Samples this near in time that differ are in conflict."""
DAY = datetime.timedelta(days=1)


class Sample(NamedTuple):
    """What one row says of a field."""

    crop: str
    start: datetime.date
    end: datetime.date
    seen: datetime.date
    """It is missing unless the sample is a visit."""


def visit_periods(samples: pd.DataFrame, places: pd.Series) -> pd.DataFrame:
    """The `from` and `to` of each sample. A visit ends halfway to one that found another crop.

    Args:
        samples: Their `crop`, `is_other_land`, `from`, `to` and `seen`.
        places: The same number for the samples of one field.
    """
    table = pd.DataFrame(samples[["crop", "from", "to", "seen"]]).assign(place=places)
    lasts = is_permanent(samples["crop"]) | samples["is_other_land"]
    known = defaultdict(list)
    for *sample, place in table.drop_duplicates().to_numpy():
        known[place].append(Sample(*sample))
    periods = []
    for (crop, start, end, seen, place), is_lasting in zip(table.to_numpy(), lasts, strict=True):
        if pd.notna(seen):
            others = [other for other in known[place] if other.crop != crop]
            start, end = _between(Sample(crop, start, end, seen), others)
            if not is_lasting:
                start, end = max(start, seen - REACH), min(end, seen + REACH)
        periods.append((start, end))
    return pd.DataFrame(periods, samples.index, ["from", "to"])


def _between(visit: Sample, others: list[Sample]) -> tuple[datetime.date, datetime.date]:
    """The visit's period, less what other samples of its field speak for."""
    starts, ends = [visit.start], [visit.end]
    for other in others:
        if other.end < visit.start or visit.end < other.start:
            continue
        if pd.isna(other.seen):
            starts += [other.end + DAY] if other.end < visit.seen else []
            ends += [other.start - DAY] if other.start > visit.seen else []
        elif abs(other.seen - visit.seen) > ONE_VISIT:
            halfway = min(visit.seen, other.seen) + abs(other.seen - visit.seen) // 2
            starts += [halfway + DAY] if other.seen < visit.seen else []
            ends += [halfway] if other.seen > visit.seen else []
    return max(starts), min(ends)
