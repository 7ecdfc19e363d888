"""The curves of a series as a picture: a chart for each feature, above one another."""

import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from uavcrop.products.drawing.layout import GAP, MARGIN
from uavcrop.products.drawing.lettering import Lettering
from uavcrop.products.drawing.page import FAINT_INK, Box, Page, line_height
from uavcrop.products.picture import TITLE_PT
from uavcrop.products.report.curves import spaced
from uavcrop.products.report.feature_names import meaning
from uavcrop.products.report.wording import day
from uavcrop.products.trials.lines import Line, Panel, explanation, panels
from uavcrop.series.curves import Groups
from uavcrop.series.merge import Series

# Chosen by eye. Lengths are in inches.
DPI = 150
TEXT_PT = 9
CHART_WIDTH = 6.4
CHART_HEIGHT = 2.1
AXIS_ROOM = 0.45  # for the numbers beside a chart, and the dates under it
HEADING_ROOM = 0.25
LEGEND_WIDTH = 2.2
SWATCH_WIDTH = 0.25
FAINT_LINE = "#c4c4c4"
GRID_LINE = "#ececec"
DATES_ACROSS = 9


def draw_curves(
    series: Series,
    curves: Sequence[str],
    groups: Groups | None,
    path: Path,
    made: Mapping[str, Any],
    colours: Mapping[str, str] | None = None,
) -> None:
    """Write the picture as a PNG.

    Args:
        series: The parcels through the season.
        curves: The features to draw.
        groups: What to draw them by, if anything.
        path: The file to write.
        made: The record of how it was made.
        colours: Those of any groups that have one elsewhere, such as crops.
    """
    charts = panels({name: series.features[name] for name in curves}, groups, colours or {})
    dates = series.dates
    title = f"Curves by {groups.attribute}" if groups else "Curves"
    title += f", {day(dates[0], True)} to {day(dates[-1], True)}"
    caption = explanation(groups, charts)
    named = charts[0].lines if groups else []
    lettering = Lettering([title, caption, *map(_heading, curves), *map(_label, named)])

    legend_left = MARGIN + AXIS_ROOM + CHART_WIDTH + GAP
    width = legend_left + (LEGEND_WIDTH + MARGIN if named else 0)
    title_lines = lettering.lines(title, TITLE_PT, width - 2 * MARGIN)
    caption_lines = lettering.lines(caption, TEXT_PT, width - 2 * MARGIN)
    caption_top = MARGIN + len(title_lines) * line_height(TITLE_PT)
    top = caption_top + len(caption_lines) * line_height(TEXT_PT) + GAP / 2
    labels = [lettering.lines(_label(line), TEXT_PT, LEGEND_WIDTH - SWATCH_WIDTH) for line in named]
    legend_height = HEADING_ROOM + sum(len(lines) + 0.5 for lines in labels) * line_height(TEXT_PT)
    step = HEADING_ROOM + CHART_HEIGHT + AXIS_ROOM

    page = Page(width, top + max(len(charts) * step, legend_height), DPI, lettering)
    page.text(MARGIN, MARGIN, title_lines, TITLE_PT)
    page.text(MARGIN, caption_top, caption_lines, TEXT_PT, colour=FAINT_INK)
    for number, chart in enumerate(charts):
        box = Box(MARGIN + AXIS_ROOM, top + number * step + HEADING_ROOM, CHART_WIDTH, CHART_HEIGHT)
        heading = lettering.lines(_heading(chart.feature), TEXT_PT + 1, CHART_WIDTH)[:1]
        page.text(box.left, box.top - HEADING_ROOM, heading, TEXT_PT + 1)
        _draw_chart(_axes(page, box), chart, dates)

    top += HEADING_ROOM
    for line, lines in zip(named, labels, strict=True):
        swatch = Box(legend_left, top + line_height(TEXT_PT) / 3, 0.8 * SWATCH_WIDTH, 0.06)
        page.rectangle(swatch, line.colour)
        page.text(legend_left + SWATCH_WIDTH, top, lines, TEXT_PT)
        top += (len(lines) + 0.5) * line_height(TEXT_PT)
    page.save(path, made)


def _heading(feature: str) -> str:
    words = meaning(feature)
    return feature if words == feature else f"{words}: {feature}"


def _label(line: Line) -> str:
    return f"{line.name} ({line.parcels:,})"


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


def _draw_chart(axes: Axes, chart: Panel, dates: list[datetime.date]) -> None:
    """A line passes over a gap without a dot."""
    days = np.array([(date - dates[0]).days for date in dates], float)

    def points(values: np.ndarray) -> np.ndarray:
        return np.column_stack([days, values])[np.isfinite(values)]

    faint = [points(values) for values in chart.faint]
    axes.add_collection(LineCollection(faint, colors=FAINT_LINE, linewidths=0.5))
    alone = np.array([curve[0] for curve in faint if len(curve) == 1]).reshape(-1, 2)
    axes.plot(*alone.T, ".", color=FAINT_LINE)
    for line in chart.lines:
        axes.plot(*points(line.values).T, "o-", color=line.colour, linewidth=1.6, markersize=3)

    span = max(days[-1], 1)
    ticks = spaced(list(days), dates, span / DATES_ACROSS)
    axes.set_xticks([x for x, _ in ticks], [day(date) for _, date in ticks])
    axes.set_xticks(days, minor=True)
    axes.set_xlim(-span / 40, days[-1] + span / 40)
