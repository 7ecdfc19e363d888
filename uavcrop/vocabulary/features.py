"""The names of features, and what each means."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from uavcrop.vocabulary.bands import REFLECTIVE
from uavcrop.vocabulary.indices import FORMULAS, OWN_PREFIX

MEASURES = ("mean", "var", "hom", "con", "dis", "ent", "asm", "cor")
"""The GLCM's measures, in the order in which they are computed and stored."""
COVER = "cover"
"""The share of a parcel that shows plants."""
TEMPERATURE = "temperature"
"""The name of the extra raster that holds degrees Celsius."""
_INDEX = "|".join(FORMULAS)
_BAND = "|".join(REFLECTIVE)
_MEASURE = "|".join(MEASURES)
FEATURE_NAME = re.compile(
    rf"({_INDEX})(_sd)?|({_BAND})_({_MEASURE}|skew|grain\d)|{COVER}|extra_\w+_(mean|sd|p50|p90)"
    rf"|{OWN_PREFIX}\w+"
)
TEXTURE_NAME = re.compile(r".*_(var|hom|con|dis|ent|asm|cor|skew|grain\d|sd)(@.*)?")
"""Features that say how uneven a parcel is, with or without their date."""

INDEX_MEANINGS = {
    "ndvi": "Greenness",
    "evi": "Greenness, in dense canopies too",
    "ndre": "Leaf chlorophyll, from the red edge",
    "savi": "Greenness, adjusted for soil",
    "msavi": "Greenness, adjusted for bare soil",
    "gndvi": "Leaf chlorophyll, from green light",
    "rvi": "Near infrared divided by red",
    "sr": "Near infrared divided by red",
    "bndvi": "Greenness, from blue light",
    "dvi": "Near infrared minus red",
    "mnli": "Leaf cover",
    "exg": "Excess of green",
    "exr": "Excess of red",
    "exgr": "Excess of green over that of red",
    "ngrdi": "Green against red",
    "gli": "Green against red and blue",
    "vari": "Green against red, adjusted for haze",
    "rgbvi": "Green against red and blue, squared",
    "mgrvi": "Green against red, squared",
    "osavi": "Greenness, adjusted for soil",
    "gosavi": "Leaf chlorophyll, adjusted for soil",
    "evi2": "Greenness, in dense canopies too",
    "arvi": "Greenness, adjusted for haze",
    "rdvi": "Greenness, in thin and dense canopies",
    "wdrvi": "Greenness, in dense canopies too",
    "msr": "Near infrared divided by red, evened out",
    "nirv": "Near infrared from the plants",
    "mtvi2": "Leaf area",
    "cig": "Leaf chlorophyll, from green light",
    "cire": "Leaf chlorophyll, from the red edge",
    "cvi": "Leaf chlorophyll",
    "mcari": "Light absorbed by chlorophyll",
    "tcari": "Light absorbed by chlorophyll",
    "sipi": "Carotenoids against chlorophyll",
    "ari": "Anthocyanins",
    "ndwi": "Open water",
    "ndmi": "Water in the leaves",
    "tgi": "Leaf chlorophyll, from colour",
    "gcc": "Share of green light",
    "ndyi": "Yellowness",
    "cover": "Share of the ground under plants",
}
BAND_MEANINGS = {
    "coastal": "deep blue",
    "rededge": "the red edge",
    "rededge2": "the second red edge",
    "nir": "near infrared",
    "swir1": "short-wave infrared",
    "swir2": "longer short-wave infrared",
}
BAND_MEASURES = {
    "mean": "Brightness",
    "var": "Variance of the texture",
    "hom": "Smoothness of the texture",
    "con": "Contrast of the texture",
    "dis": "Difference between neighbouring pixels",
    "ent": "Disorder of the texture",
    "asm": "Uniformity of the texture",
    "cor": "Likeness of neighbouring pixels",
    "skew": "Excess of bright or dark spots",
    "grain1": "Fine grain",
    "grain2": "Medium grain",
    "grain4": "Coarse grain",
}
LAYER_MEASURES = {
    "mean": "Mean {}",
    "sd": "Unevenness of {}",
    "p50": "Median {}",
    "p90": "Upper {} (90th percentile)",
}
UNITS = {r"extra_(height|chm)_\w+|nudge_m": "m", r"extra_temperature_\w+": "°C", "area_m2": "m²"}


def is_feature(name: object) -> bool:
    """Whether a column's `name` is one that `features` gives."""
    return bool(FEATURE_NAME.fullmatch(str(name)))


def is_colour_feature(name: str) -> bool:
    """Whether a feature's `name` is that of a band's or an index's mean."""
    return not (name.startswith("extra_") or TEXTURE_NAME.fullmatch(name))


def features_in(table: pd.DataFrame) -> list[str]:
    """The columns of `table` that `features` gave.

    `cover` is an everyday word. In a table from the first release or from another program, neither
    of which has `seen_share`, it is one of the user's own attributes.
    """
    names = [name for name in table if is_feature(name)]
    return names if "seen_share" in table else [name for name in names if name != COVER]


def lacks_imagery(table: pd.DataFrame) -> np.ndarray:
    """Rows of `table` with no feature but those of extra rasters, which may reach further."""
    from_imagery = [name for name in table if not str(name).startswith("extra_")]
    columns = from_imagery or list(table)
    return np.asarray(table[columns].isna().all(axis=1))


def meaning(feature: str) -> str:
    """A `feature` with no date, such as `nir_ent`, in words. Another program's stays as it is."""
    if feature in INDEX_MEANINGS:
        return INDEX_MEANINGS[feature]
    subject, _, measure = feature.rpartition("_")
    if subject in INDEX_MEANINGS and measure == "sd":
        return "Unevenness of greenness"
    if subject.startswith("extra_") and measure in LAYER_MEASURES:
        layer = re.sub("_plants$", " of the plants", subject.removeprefix("extra_"))
        return LAYER_MEASURES[measure].format(layer)
    if feature.startswith(OWN_PREFIX):
        return f"The index {feature.removeprefix(OWN_PREFIX)}"
    if is_feature(feature) and measure in BAND_MEASURES:
        return f"{BAND_MEASURES[measure]} in {BAND_MEANINGS.get(subject, subject)}"
    return feature


def short_name(feature: str) -> str:
    """A `feature` as it is called on a map, such as `NDRE` or `Mean temperature`."""
    if feature in FORMULAS:
        return feature.upper()
    return {COVER: "Cover", "extra_height_p90": "Height"}.get(feature) or meaning(feature)


def unit_of(column: str) -> str:
    """That of a `column` of ours, or nothing."""
    return next((unit for name, unit in UNITS.items() if re.fullmatch(name, column)), "")
