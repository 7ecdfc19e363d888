"""The curves of a season's series. Positions in a chart are in per cent of its width and height."""

import datetime
from dataclasses import dataclass

import numpy as np

from uavcrop.drawing.backdrop import round_length
from uavcrop.drawing.wording import spaced
from uavcrop.products.report.curves import LABEL_GAP
from uavcrop.trials.series.lines import Charts, Panel
from uavcrop.vocabulary.features import meaning

Points = list[tuple[float, float]]

FEWEST_LEVELS = 3  # on an axis; round steps give up to two and a half times as many


@dataclass(frozen=True)
class SeriesChart:
    """One feature's chart."""

    feature: str
    """Its name in the table."""
    words: str
    """What it means."""
    ticks: list[tuple[float, datetime.date]]
    """The dates that are named on the axis, with their positions."""
    levels: list[tuple[float, float]]
    """The values that are named on the axis, with their positions."""
    lines: list[tuple[str, Points]]
    """Each coloured line's colour and points."""
    faint: list[Points]
    """The grey lines."""


def series_charts(charts: Charts) -> list[SeriesChart]:
    """Those of the `charts` that have any value. They must span more than one date."""
    days = np.array([date.toordinal() for date in charts.dates])
    xs = (100 * (days - days[0]) / np.ptp(days)).round(1)
    ticks = spaced(xs.tolist(), charts.dates, LABEL_GAP / 2)
    panels = [panel for panel in charts.panels if np.isfinite(_all_values(panel)).any()]
    return [_chart(panel, xs, ticks) for panel in panels]


def _all_values(panel: Panel) -> np.ndarray:
    return np.vstack([panel.faint, *(line.values for line in panel.lines)])


def _chart(panel: Panel, xs: np.ndarray, ticks: list[tuple[float, datetime.date]]) -> SeriesChart:
    values = _all_values(panel)
    levels = _round_levels(float(np.nanmin(values)), float(np.nanmax(values)))

    def ys(curve: np.ndarray) -> np.ndarray:
        return np.asarray(100 * (levels[-1] - curve) / np.ptp(levels)).round(1)

    def points(curve: np.ndarray) -> Points:
        is_known = np.isfinite(curve)
        return list(zip(xs[is_known].tolist(), ys(curve[is_known]).tolist(), strict=True))

    return SeriesChart(
        feature=panel.feature,
        words=meaning(panel.feature),
        ticks=ticks,
        levels=list(zip(ys(levels).tolist(), levels.tolist(), strict=True)),
        lines=[(line.colour, points(line.values)) for line in panel.lines],
        faint=[points(curve) for curve in panel.faint],
    )


def _round_levels(low: float, high: float) -> np.ndarray:
    """Round values from below the lowest to above the highest."""
    step = round_length((high - low or 1) / FEWEST_LEVELS)
    first = np.floor(low / step)
    last = max(np.ceil(high / step), first + 1)
    return np.asarray(np.arange(first, last + 1) * step)
