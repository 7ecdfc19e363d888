"""What grows on the synthetic site, and how it looks on each of the six flights."""

import datetime
from dataclasses import dataclass

DATES = tuple(
    datetime.date(2022, month, day)
    for month, day in ((4, 30), (5, 17), (6, 14), (7, 20), (8, 15), (9, 20))
)
BANDS = ("blue", "green", "red", "rededge", "rededge2", "nir")
WHEAT_UNTIL = datetime.date(2022, 6, 30)
SOIL_CELSIUS = (10.0, 15.0, 20.0, 24.0, 23.0, 17.0)

SOIL = (0.115, 0.155, 0.195, 0.200, 0.203, 0.205)
MULCH = (0.270, 0.280, 0.285, 0.260, 0.245, 0.225)
TRACK = (0.200, 0.255, 0.300, 0.315, 0.320, 0.325)
ROOF = (0.330, 0.230, 0.130, 0.130, 0.135, 0.140)
LEAF = (0.028, 0.075, 0.026, 0.230, 0.420, 0.500)


@dataclass(frozen=True)
class Plant:
    ndvi: tuple[float, ...]
    """By flight: the paper's Table 8c, with wheat's May and June filled in."""
    height_m: tuple[float, ...]
    row_spacing_m: float
    tint: tuple[float, float]
    """The leaf's brightness in green and in the infrared, against LEAF."""
    mulched: bool = False


PLANTS = {
    "millet": Plant(
        (0.02, 0.15, 0.27, 0.55, 0.62, 0.35), (0, 0.05, 0.25, 0.8, 1.2, 1.2), 0.45, (1.25, 0.95)
    ),
    "legumes": Plant(
        (0.01, 0.10, 0.18, 0.22, 0.88, 0.60), (0, 0.04, 0.15, 0.3, 0.6, 0.6), 0.5, (1.0, 1.1)
    ),
    "vegetables": Plant(
        (-0.1, 0.10, 0.56, 0.82, 0.03, 0.0), (0, 0.06, 0.25, 0.4, 0, 0), 0.8, (1.3, 1.05), True
    ),
    "sorghum": Plant(
        (0.04, 0.10, 0.35, 0.78, 0.70, 0.20), (0, 0.06, 0.45, 1.5, 1.9, 1.9), 0.6, (1.1, 0.97)
    ),
    "maize": Plant(
        (0.05, 0.15, 0.65, 0.85, 0.75, 0.35), (0, 0.12, 0.8, 1.9, 2.3, 2.3), 0.65, (0.9, 1.0)
    ),
    "wheat": Plant((0.75, 0.78, 0.35, 0, 0, 0), (0.75, 0.85, 0.85, 0, 0, 0), 0.2, (0.85, 0.9)),
    "buckwheat": Plant((0, 0, 0, 0.76, 0.78, 0.82), (0, 0, 0, 0.35, 0.6, 0.7), 0.3, (1.4, 1.1)),
    "strip maize": Plant(
        (0.02, 0.14, 0.65, 0.85, 0.55, 0.12), (0, 0.12, 0.8, 1.9, 2.2, 2.2), 0.65, (0.9, 1.0)
    ),
    "strip legumes": Plant(
        (0.02, 0.10, 0.36, 0.70, 0.45, 0.08), (0, 0.04, 0.2, 0.4, 0.5, 0.4), 0.5, (1.15, 1.1)
    ),
    "grass": Plant(
        (0.22, 0.35, 0.45, 0.52, 0.5, 0.35), (0.05, 0.08, 0.1, 0.12, 0.12, 0.1), 0.0, (1.1, 0.8)
    ),
}
INTERCROP = "maize and legumes"
STRIP_WIDTH_M = 1.6
TREE_NDVI = (0.45, 0.75, 0.84, 0.86, 0.85, 0.75)

LAND_SHARES = {
    "millet": 0.16,
    "legumes": 0.15,
    "vegetables": 0.12,
    "sorghum": 0.09,
    "maize": 0.13,
    INTERCROP: 0.14,
    "wheat": 0.11,
    "wood": 0.06,
    "yard": 0.04,
}
"""Evener than the paper's site, so that a few hectares hold enough of each."""
