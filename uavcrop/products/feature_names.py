"""What a feature's name means, in a few words."""

from uavcrop.io.tables.schema import is_feature

INDICES = {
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
    "cover": "Share of the ground under plants",
}
BANDS = {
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


def meaning(feature: str) -> str:
    """A `feature` with no date, such as `nir_ent`, in words. Another program's stays as it is."""
    if feature in INDICES:
        return INDICES[feature]
    subject, _, measure = feature.rpartition("_")
    if subject in INDICES and measure == "sd":
        return "Unevenness of greenness"
    if subject.startswith("extra_") and measure in LAYER_MEASURES:
        return LAYER_MEASURES[measure].format(subject.removeprefix("extra_"))
    if is_feature(feature) and measure in BAND_MEASURES:
        return f"{BAND_MEASURES[measure]} in {BANDS.get(subject, subject)}"
    return feature
