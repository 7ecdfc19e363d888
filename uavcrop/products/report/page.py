"""Put the report together as one page."""

import datetime
import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from uavcrop.crops.findings import Findings
from uavcrop.crops.model import FEW_SAMPLES
from uavcrop.crops.structure.calendar import CropDates
from uavcrop.crops.validation import FOLDS
from uavcrop.drawing import web, wording
from uavcrop.io.imagery.image import Image
from uavcrop.products.report.answer import FAIR_F1, answer
from uavcrop.products.report.checks import DOUBTFUL, checks
from uavcrop.products.report.curves import Greenness
from uavcrop.products.report.flows import flows
from uavcrop.products.report.layers import interactive_map, legend
from uavcrop.products.report.looks import groups
from uavcrop.products.report.pictures import small_maps
from uavcrop.products.report.scores import scores
from uavcrop.products.report.series_charts import series_charts
from uavcrop.products.report.site import Site
from uavcrop.trials.series.lines import Charts

FOLDER = Path(__file__).parent
STYLESHEETS = ("page.css", "map.css", "figures.css", "print.css")
SCRIPTS = ("view.js", "parcel.js", "map.js")
MOST_GROUPS = 24


def render_report(
    findings: Findings,
    title: str | None,
    images: Mapping[datetime.date, Image],
    notes: Sequence[str],
    record: dict[str, Any],
    curves: Charts | None = None,
) -> str:
    """The report as HTML.

    Args:
        findings: What is known of the season: from samples, from a saved model, or before either.
        title: The heading. With None, it says what the report is.
        images: The imagery to lay under the map, for those dates that have any.
        notes: What earlier steps found, such as the flights' offsets. They go with the method.
        record: How the findings were made.
        curves: The charts of the series that is written beside the report, if one is.
    """
    site = Site.of(findings)
    sections = _sections(site, findings, images)
    templates = _templates()
    paints = templates.get_template("paints.css.j2").render(site=site)
    style = web.joined(FOLDER / "static", STYLESHEETS) + paints
    script = web.joined(FOLDER / "static", SCRIPTS)
    return templates.get_template("page.html.j2").render(
        title=title or ("Crop map" if site.has_crops else "Parcels before sampling"),
        site=site,
        notes=findings.notes,
        flight_notes=notes,
        curves=curves,
        curve_charts=series_charts(curves) if curves and len(curves.dates) > 1 else [],
        record=record,
        settings=json.dumps(record, indent=1, ensure_ascii=False),
        style=style,
        script=script,
        policy=web.security_policy(style, script),
        **sections,
    )


def _sections(
    site: Site, findings: Findings, images: Mapping[datetime.date, Image]
) -> dict[str, Any]:
    """The figures of each section, or None for one that these findings cannot fill."""
    structure = findings.structure
    comparison = findings.comparison
    greenness = Greenness.of(findings.dataset)
    weak_points = checks(site, findings) if structure else None
    held_out = weak_points.held_out if weak_points else {}
    maps_by_date = structure.by_date if structure else {}
    crops = {date: mapped["crop"].to_numpy(object) for date, mapped in maps_by_date.items()}
    return {
        "answer": answer(site, structure, comparison) if structure else None,
        "checks": weak_points,
        "samples_are_undated": bool(comparison)
        and all(dates == CropDates() for dates in findings.calendar.dates),
        "map": interactive_map(site, findings, images, greenness, held_out),
        "greenness": greenness,
        "groups": groups(site, findings.dataset, greenness, MOST_GROUPS),
        "small_maps": small_maps(site, crops) if len(crops) > 1 else {},
        "legends": {date: legend(site, names) for date, names in crops.items()},
        "flows": flows(site, structure) if structure else None,
        "comparison": comparison,
        "accuracy": comparison.validation.accuracy if comparison else None,
        "scores": scores(comparison, crops) if comparison else None,
    }


@cache
def _templates() -> jinja2.Environment:
    environment = web.templates_in(FOLDER / "templates")
    environment.filters |= {
        "counted": wording.counted,
        "day": wording.day,
        "number": wording.number,
        "percent": wording.percent,
    }
    environment.globals |= {
        "DOUBTFUL": DOUBTFUL,
        "FAIR_F1": FAIR_F1,
        "FEW_SAMPLES": FEW_SAMPLES,
        "FOLDS": FOLDS,
    }
    return environment
