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
from uavcrop.drawing.options import StyleOptions
from uavcrop.drawing.scale import NO_VALUE, RAMP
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
from uavcrop.products.report.trial import Trial
from uavcrop.products.report.values import values_of
from uavcrop.trials.replicates import LEAST_REPLICATED, STANDS_OUT
from uavcrop.trials.series.followed import Followed
from uavcrop.vocabulary.features import meaning

FOLDER = Path(__file__).parent
STYLESHEETS = ("page.css", "map.css", "figures.css", "print.css")
SCRIPTS = ("view.js", "parcel.js", "values.js", "map.js")
MOST_GROUPS = 24


def render_report(
    findings: Findings,
    title: str | None,
    images: Mapping[datetime.date, Image],
    notes: Sequence[str],
    record: dict[str, Any],
    followed: Followed | None = None,
    warnings: Sequence[str] = (),
) -> str:
    """The report as HTML.

    Args:
        findings: What is known of the season: from samples, from a saved model, or before either.
        title: The heading. With None, it says what the report is.
        images: The imagery to lay under the map, for those dates that have any.
        notes: What earlier steps found, such as the flights' offsets. They go with the method.
        record: How the findings were made, and in what style they are shown.
        followed: The series that is written beside the report, if one is.
        warnings: Those of the notes that need action.
    """
    site = Site.of(findings, StyleOptions.from_record(record))
    sections = _sections(site, findings, images, followed)
    curves = followed.charts if followed else None
    usual_title = "Field trial" if sections["trial"] else "Parcels before sampling"
    templates = _templates()
    paints = templates.get_template("paints.css.j2").render(site=site)
    style = web.joined(FOLDER / "static", STYLESHEETS) + paints
    script = web.joined(FOLDER / "static", SCRIPTS)
    return templates.get_template("page.html.j2").render(
        title=title or ("Crop map" if site.has_crops else usual_title),
        site=site,
        notes=findings.notes,
        warnings=warnings,
        flight_notes=[note for note in notes if note not in warnings],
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
    site: Site, findings: Findings, images: Mapping[datetime.date, Image], followed: Followed | None
) -> dict[str, Any]:
    """The figures of each section, or None for one that these findings cannot fill."""
    structure = findings.structure
    comparison = findings.comparison
    greenness = Greenness.of(findings.dataset)
    weak_points = checks(site, findings) if structure else None
    held_out = weak_points.held_out if weak_points else {}
    maps_by_date = structure.by_date if structure else {}
    crops = {date: mapped["crop"].to_numpy(object) for date, mapped in maps_by_date.items()}
    values = values_of(site, findings.dataset, followed)
    trial = Trial.of(site, followed, values) if followed and followed.is_trial and values else None
    listed = (
        weak_points.listed if weak_points else [plot.row for plot in trial.odd] if trial else []
    )
    return {
        "values": values,
        "trial": trial,
        "answer": answer(site, structure, comparison) if structure else None,
        "checks": weak_points,
        "samples_are_undated": bool(comparison)
        and all(dates == CropDates() for dates in findings.calendar.dates),
        "map": interactive_map(site, findings, images, greenness, held_out, values, trial, listed),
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
        "meaning": meaning,
        "number": wording.number,
        "percent": wording.percent,
    }
    environment.globals |= {
        "DOUBTFUL": DOUBTFUL,
        "FAIR_F1": FAIR_F1,
        "FEW_SAMPLES": FEW_SAMPLES,
        "FOLDS": FOLDS,
        "LEAST_REPLICATED": LEAST_REPLICATED,
        "NO_VALUE": NO_VALUE,
        "RAMP": RAMP,
        "STANDS_OUT": STANDS_OUT,
    }
    return environment
