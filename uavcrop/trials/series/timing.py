"""Each parcel's curve in a few numbers: its peak, its area, and when it rose and fell."""

import datetime
from collections.abc import Sequence

import numpy as np
import pandas as pd

HALF_WAY = 0.5
"""From a curve's lowest value to its peak. It is steepest there, so the date is surest."""


def describe_curves(
    values: np.ndarray, dates: Sequence[datetime.date], min_rise: float
) -> pd.DataFrame:
    """A row per parcel, with `flights`, `peak`, `peak_date`, `auc`, `green_up` and `senescence`.

    A curve runs straight from each flight that saw the parcel to the next. What it does not show
    is left empty.

    Args:
        values: (parcels, dates), with NaN in gaps.
        dates: In order.
        min_rise: A curve whose values span less than this has no green-up or senescence.
    """
    days = np.array([date.toordinal() for date in dates], float)
    is_seen = np.isfinite(values)
    peaks = np.fmax.reduce(values, axis=1)
    peak_flights = np.argmax(values == peaks[:, None], axis=1)
    peak_days = np.where(is_seen.any(axis=1), days[peak_flights], np.nan)

    curves = _bridged(values.astype(float), days)
    lows = np.fmin.reduce(values, axis=1)
    has_season = peaks - lows >= min_rise
    levels = np.where(has_season, lows + HALF_WAY * (peaks - lows), np.nan)
    green_up = _fall_after(curves[:, ::-1], days[::-1], len(days) - 1 - peak_flights, levels)
    senescence = _fall_after(curves, days, peak_flights, levels)
    return pd.DataFrame(
        {
            "flights": is_seen.sum(axis=1),
            "peak": peaks,
            "peak_date": _as_dates(peak_days),
            "auc": areas_under(values, dates).astype(values.dtype),
            "green_up": _as_dates(green_up),
            "senescence": _as_dates(senescence),
        }
    )


def areas_under(values: np.ndarray, dates: Sequence[datetime.date]) -> np.ndarray:
    """Each curve's area in its unit times days, from the first date with any value to the last.

    It is NaN for a parcel that either of those missed, whose area would only look smaller.

    Args:
        values: (parcels, dates), with NaN in gaps.
        dates: In order.
    """
    is_flown = np.isfinite(values).any(axis=0)
    days = np.array([date.toordinal() for date in dates], float)[is_flown]
    if len(days) < 2:
        return np.full(len(values), np.nan)
    return np.asarray(np.trapezoid(_bridged(values[:, is_flown].astype(float), days), days))


def _bridged(values: np.ndarray, days: np.ndarray) -> np.ndarray:
    """With each gap between two flights on the line between them."""
    curves = values.copy()
    is_seen = np.isfinite(values)
    for row in np.flatnonzero(is_seen.any(axis=1) & ~is_seen.all(axis=1)):
        seen = is_seen[row]
        curves[row] = np.interp(days, days[seen], values[row, seen], left=np.nan, right=np.nan)
    return curves


def _fall_after(
    curves: np.ndarray, days: np.ndarray, peak_flights: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """The day on which each curve first falls below its level after its peak, or NaN."""
    is_below = (curves < levels[:, None]) & (np.arange(len(days)) > peak_flights[:, None])
    rows = np.flatnonzero(is_below.any(axis=1))
    below = is_below[rows].argmax(axis=1)
    above = below - 1
    drop = curves[rows, above] - curves[rows, below]
    share = (curves[rows, above] - levels[rows]) / drop
    crossings = np.full(len(curves), np.nan)
    crossings[rows] = days[above] + share * (days[below] - days[above])
    return crossings


def _as_dates(days: np.ndarray) -> pd.Series:
    dates = [None if np.isnan(day) else datetime.date.fromordinal(round(day)) for day in days]
    return pd.Series(dates, dtype="datetime64[s]")
