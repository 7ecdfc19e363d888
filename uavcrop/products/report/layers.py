"""The interactive map: its layers, and the data that its script reads."""

import datetime
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from uavcrop.crops.findings import Findings
from uavcrop.drawing.backdrop import round_length
from uavcrop.io.imagery.image import Image
from uavcrop.products.report.curves import Greenness
from uavcrop.products.report.frame import Frame
from uavcrop.products.report.pictures import Backdrop, backdrops
from uavcrop.products.report.site import Site
from uavcrop.products.report.trial import Trial
from uavcrop.products.report.values import Value
from uavcrop.vocabulary.classes import CORRECTED, OBSERVED, PREDICTED, UNKNOWN
from uavcrop.vocabulary.uses import is_crop

SCALE_BAR_SHARE = 0.25  # of the map's width, at most
SOURCES = (PREDICTED, OBSERVED, CORRECTED)  # as `parcel.js` numbers them


@dataclass(frozen=True)
class Layer:
    """The season, or one date."""

    date: datetime.date | None
    """None for the season."""
    parcels: pd.DataFrame
    """Its map."""
    classes: np.ndarray
    """What each parcel is painted as."""
    legend: list[tuple[str, float]]
    """Each class with its amount: crops first, and largest first."""
    backdrop: int | None
    """Which of the map's backdrops lies under it, if any."""


class Number(NamedTuple):
    """A parcel's number, and where it stands in the frame."""

    number: int
    x: int
    y: int


@dataclass(frozen=True)
class InteractiveMap:
    """All that the map's template draws."""

    outlines: list[tuple[int, str]]
    """Each parcel's row and SVG path, largest first so that none is hidden."""
    layers: list[Layer]
    """The season, then each date."""
    backdrops: list[Backdrop]
    """The flights' imagery."""
    scale_bar_m: float
    """The length of the scale bar before any zooming."""
    numbers: dict[int, Number]
    """By row, those of the listed parcels, by which a reader finds them on paper."""
    data: dict[str, Any]
    """For the script, in JSON's types."""


def interactive_map(
    site: Site,
    findings: Findings,
    images: Mapping[datetime.date, Image],
    greenness: Greenness | None,
    held_out: Mapping[int, str],
    values: list[Value],
    trial: Trial | None,
    listed: list[int],
) -> InteractiveMap | None:
    """The map, or None if the parcels do not say where they lie.

    Args:
        site: The parcels.
        findings: Their crops on each date.
        images: The imagery of those dates that have any.
        greenness: The parcels' curves, if any flight measured them.
        held_out: By row, what validation took a sampled parcel for, where that was another crop.
        values: What else it can be coloured by.
        trial: The trial that it shows, if it shows one.
        listed: The rows of the parcels in the report's lists.
    """
    frame = site.frame
    if frame is None:
        return None
    pictures = backdrops(images, frame)
    layers = _layers(site, findings, pictures, greenness)
    layers = layers[1:] if trial else layers  # a value has a date
    paths = frame.paths()
    largest_first = np.argsort(-np.nan_to_num(shapely.area(frame.shapes)), kind="stable")
    areas_m2 = site.parcels.get("area_m2", np.full(len(paths), np.nan))
    data = {
        "unitMetres": frame.unit_m,
        "scaleBarShare": SCALE_BAR_SHARE,
        "names": [paint.name for paint in site.paints.values()],
        "ids": site.ids,
        "labels": trial.labels if trial else site.ids,
        "positions": site.positions,
        "areaUnit": site.unit._asdict(),
        "values": [value.to_json() for value in values],
        "trial": trial and trial.to_json(),
        "squareMetres": _whole_numbers(areas_m2),
        "heldOut": {row: site.paints[crop].number for row, crop in held_out.items()},
        "lastCrops": _paint_numbers(site, site.parcels["crop"]) if site.has_crops else None,
        "layers": [_layer_data(site, layer) for layer in layers],
        "curves": _curve_data(site, greenness) if greenness else None,
    }
    return InteractiveMap(
        outlines=[(row, paths[row]) for row in largest_first.tolist()],
        layers=layers,
        backdrops=pictures,
        scale_bar_m=round_length(SCALE_BAR_SHARE * frame.grid.width * frame.unit_m),
        numbers=_numbers(frame, listed),
        data=data,
    )


def _numbers(frame: Frame, listed: list[int]) -> dict[int, Number]:
    numbers = {}
    for number, row in enumerate(dict.fromkeys(listed), 1):
        if frame.shapes[row] is not None:
            inside = shapely.point_on_surface(frame.shapes[row])
            numbers[row] = Number(number, round(inside.x), round(inside.y))
    return numbers


def legend(site: Site, classes: np.ndarray) -> list[tuple[str, float]]:
    """Each of the `classes` of a `site`'s parcels with its amount: crops first, largest first."""
    totals = site.totals(classes)
    is_sown = is_crop(totals.index, site.no_crop)
    return [*totals[is_sown].items(), *totals[~is_sown].items()]


def _layers(
    site: Site, findings: Findings, pictures: list[Backdrop], greenness: Greenness | None
) -> list[Layer]:
    numbers = {picture.date: number for number, picture in enumerate(pictures)}
    fallback = len(pictures) - 1 if pictures else None
    clearest = numbers.get(greenness.greenest_date, fallback) if greenness else fallback
    season = Layer(None, site.parcels, site.classes, legend(site, site.classes), clearest)
    layers = [season]
    for date in site.dates:
        # `compare` has one picture for all its dates.
        picture = 0 if len(pictures) == 1 else numbers.get(date)
        if findings.structure:
            parcels = findings.structure.by_date[date]
            crops = parcels["crop"].to_numpy(object)
            layers.append(Layer(date, parcels, crops, legend(site, crops), picture))
        else:
            layers.append(Layer(date, site.parcels, site.classes, season.legend, picture))
    return layers


def _layer_data(site: Site, layer: Layer) -> dict[str, Any]:
    data: dict[str, Any] = {
        "day": site.day(layer.date) if layer.date else None,
        "flight": site.dates.index(layer.date) if layer.date else None,
        "backdrop": layer.backdrop,
        "paints": _paint_numbers(site, layer.classes),
    }
    if site.has_crops:
        parcels = layer.parcels
        confidence = parcels["confidence"].mask(parcels["crop"] == UNKNOWN)
        data["confidence"] = _whole_numbers(100 * confidence)
        data["sources"] = list(map(SOURCES.index, parcels["crop_source"]))
    return data


def _curve_data(site: Site, greenness: Greenness) -> dict[str, Any]:
    return {
        "xs": greenness.xs,
        "days": [site.day(date) for date in site.dates],
        "low": greenness.low,
        "high": greenness.high,
        "hundredths": [_whole_numbers(100 * values) for _, values in greenness.values.items()],
    }


def _paint_numbers(site: Site, names: Iterable[str]) -> list[int]:
    return [site.paints[name].number for name in names]


def _whole_numbers(values: pd.Series | np.ndarray) -> list[int | None]:
    """With None for NaN, which JSON lacks."""
    rounded = np.asarray(values, float).round()
    return [int(value) if math.isfinite(value) else None for value in rounded.tolist()]
