"""The curves of a series as a picture: a chart for each feature, above one another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from uavcrop.drawing.layout import GAP, MARGIN
from uavcrop.drawing.lettering import Lettering
from uavcrop.drawing.page import FAINT_INK, Box, Page, line_height
from uavcrop.drawing.wording import day, spaced
from uavcrop.trials.series.lines import Charts, Line, Panel
from uavcrop.vocabulary.features import meaning

# Chosen by eye. Lengths are in inches.
DPI = 150
TITLE_PT = 15
TEXT_PT = 9
HEADING_PT = 10
CHART_WIDTH = 6.4
CHART_HEIGHT = 2.1
AXIS_ROOM = 0.45  # for the numbers beside a chart, and the dates under it
HEADING_ROOM = 0.25
LEGEND_LEFT = MARGIN + AXIS_ROOM + CHART_WIDTH + GAP
LEGEND_WIDTH = 2.2
SWATCH_HEIGHT = 0.06
SWATCH_WIDTH = 0.25
FAINT_LINE = "#c4c4c4"
GRID_LINE = "#ececec"
DATES_ACROSS = 9


def draw_curves(charts: Charts, path: Path, made: Mapping[str, Any]) -> None:
    """Write the `charts` as a PNG at `path`, with the record of how it was `made`."""
    dates = charts.dates
    title = f"Curves by {charts.attribute}" if charts.attribute else "Curves"
    title += f", {day(dates[0], True)} to {day(dates[-1], True)}"
    headings = [_heading(panel.feature) for panel in charts.panels]
    labels = [f"{line.name} ({line.parcels:,})" for line in charts.legend]
    lettering = Lettering([title, charts.caption, *headings, *labels])

    width = LEGEND_LEFT + (LEGEND_WIDTH + MARGIN if labels else 0)
    title_lines = lettering.lines(title, TITLE_PT, width - 2 * MARGIN)
    caption_lines = lettering.lines(charts.caption, TEXT_PT, width - 2 * MARGIN)
    caption_top = MARGIN + len(title_lines) * line_height(TITLE_PT)
    top = caption_top + len(caption_lines) * line_height(TEXT_PT) + GAP / 2
    entries = [lettering.lines(label, TEXT_PT, LEGEND_WIDTH - SWATCH_WIDTH) for label in labels]
    legend_height = HEADING_ROOM + sum(map(_entry_height, entries))
    step = HEADING_ROOM + CHART_HEIGHT + AXIS_ROOM

    page = Page(width, top + max(len(headings) * step, legend_height), DPI, lettering)
    page.text(MARGIN, MARGIN, title_lines, TITLE_PT)
    page.text(MARGIN, caption_top, caption_lines, TEXT_PT, colour=FAINT_INK)
    _draw_legend(page, top + HEADING_ROOM, charts.legend, entries)
    for panel, heading in zip(charts.panels, headings, strict=True):
        box = Box(MARGIN + AXIS_ROOM, top + HEADING_ROOM, CHART_WIDTH, CHART_HEIGHT)
        page.text(box.left, top, lettering.lines(heading, HEADING_PT, CHART_WIDTH)[:1], HEADING_PT)
        _draw_chart(_axes(page, box), panel, charts)
        top += step
    page.save(path, made)


def _draw_legend(page: Page, top: float, lines: list[Line], entries: list[list[str]]) -> None:
    for line, entry in zip(lines, entries, strict=True):
        swatch = Box(LEGEND_LEFT, top + line_height(TEXT_PT) / 3, 0.8 * SWATCH_WIDTH, SWATCH_HEIGHT)
        page.rectangle(swatch, line.colour)
        page.text(LEGEND_LEFT + SWATCH_WIDTH, top, entry, TEXT_PT)
        top += _entry_height(entry)


def _entry_height(entry: list[str]) -> float:
    return (len(entry) + 0.5) * line_height(TEXT_PT)


def _heading(feature: str) -> str:
    words = meaning(feature)
    return feature if words == feature else f"{words}: {feature}"


def _axes(page: Page, box: Box) -> Axes:
    width, height = page.figure.get_size_inches()
    place = (box.left / width, 1 - box.bottom / height, box.width / width, box.height / height)
    axes = page.figure.add_axes(place)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT_INK)
    axes.tick_params(which="both", labelsize=TEXT_PT - 1, colors=FAINT_INK)
    axes.grid(axis="y", color=GRID_LINE)
    axes.set_axisbelow(True)
    return axes


def _draw_chart(axes: Axes, chart: Panel, charts: Charts) -> None:
    """A line passes over a gap without a dot."""
    dates = charts.dates
    days = np.array([(date - dates[0]).days for date in dates], float)

    def points(values: np.ndarray) -> np.ndarray:
        is_known = np.isfinite(values)
        return np.column_stack([days[is_known], values[is_known]])

    faint = [points(values) for values in chart.faint]
    axes.add_collection(LineCollection(faint, colors=FAINT_LINE, linewidths=0.5))
    alone = np.array([curve[0] for curve in faint if len(curve) == 1]).reshape(-1, 2)
    axes.plot(*alone.T, ".", color=FAINT_LINE)
    for line in chart.lines:
        axes.plot(*points(line.values).T, "o-", color=line.colour, linewidth=1.6, markersize=3)

    span = max(days[-1], 1)
    ticks = spaced(list(days), dates, span / DATES_ACROSS)
    axes.set_xticks([x for x, _ in ticks], [charts.tick(date) for _, date in ticks])
    axes.set_xticks(days, minor=True)
    axes.set_xlim(-span / 40, days[-1] + span / 40)
