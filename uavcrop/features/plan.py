"""Which features to compute from an image, and with what settings."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from uavcrop.features.grain import BLURS
from uavcrop.features.like import Measured, as_measured_in
from uavcrop.features.options import HOMOGENEITY, LEVELS, SHIFT, WINDOW, FeatureOptions
from uavcrop.features.pixels import Recipe
from uavcrop.features.plants import Levels, bands_for, levels_for
from uavcrop.features.resolution import Averaged, own_texture_res
from uavcrop.io.imagery.image import Image
from uavcrop.io.tables.schema import FeatureSettings
from uavcrop.runtime.errors import require
from uavcrop.vocabulary.features import COVER, MEASURES
from uavcrop.vocabulary.indices import (
    BANDS_OF,
    PAPER_INDICES,
    VISIBLE_INDICES,
    bands_of,
    indices_typed,
)

SPREAD_OF = ("ndvi", "exg")
"""The indices whose standard deviation within a parcel is a feature too."""

# The reflectance of the last grey level: by judgement, above most crops and soils in each band.
# They are fixed, so that every date of every season is cut into the same levels.
REFLECTANCE_TOPS = {"rededge": 0.6, "rededge2": 0.8, "nir": 0.8, "swir1": 0.6, "swir2": 0.6}
VISIBLE_TOP = 0.4
BRIGHTNESS_TOP = 1.0


@dataclass(frozen=True)
class Plan:
    """The features of one image."""

    settings: FeatureSettings
    """How they are measured."""
    source: Averaged
    """The image, at the pixel size at which they are."""
    per_pixel: tuple[str, ...]
    """The stack's bands. The table holds their means."""
    table_only: tuple[str, ...]
    """The features that only a whole parcel has."""
    margin_m: float
    """How much is left out along each parcel's edge."""
    plant_levels: Levels | None
    """The index that tells plants from soil, if any feature needs that."""

    @property
    def names(self) -> tuple[str, ...]:
        """Every feature, in the table's order."""
        return self.per_pixel + self.table_only

    @property
    def indices(self) -> dict[str, str]:
        """By column, the name or the formula of each index."""
        known = {name: name for name in BANDS_OF} | self.settings.indices
        return {name: known[name] for name in self.per_pixel if name in known}

    @property
    def recipe(self) -> Recipe:
        """What is computed for each pixel. A band's eight measures come together or not at all."""
        settings = self.settings
        textured = [band for band in settings.ranges if self.wants(band, MEASURES)]
        # The shift is east and south, in whatever order the file stores its rows and columns.
        cols, rows = settings.shift
        transform = self.source.grid.transform
        return Recipe(
            indices=tuple(self.indices.values()),
            grey_ranges={band: settings.ranges[band] for band in textured},
            levels=settings.levels,
            window=settings.window,
            shift=(-cols if transform.a < 0 else cols, -rows if transform.e > 0 else rows),
            squared=settings.homogeneity == "squared",
        )

    @property
    def recipe_names(self) -> tuple[str, ...]:
        """The names of the recipe's features, in its order."""
        recipe = self.recipe
        texture = [f"{band}_{measure}" for band in recipe.grey_ranges for measure in MEASURES]
        return (*self.indices, *texture)

    @property
    def spread_indices(self) -> list[str]:
        """The indices whose spread within a parcel is wanted."""
        return [index for index in SPREAD_OF if f"{index}_sd" in self.names]

    @property
    def bands(self) -> list[str]:
        """The bands to read."""
        indices = [*self.recipe.indices, *self.spread_indices]
        needed = {band for index in indices for band in bands_of(index)}
        needed |= {name.partition("_")[0] for name in self.names}
        if self.plant_levels:
            needed.update(bands_for(self.plant_levels, self.settings.ranges))
        return [band for band in self.settings.ranges if band in needed]

    def wants(self, band: str, endings: Iterable[str]) -> bool:
        """Whether any feature is named for this `band` and one of these `endings`."""
        return any(f"{band}_{ending}" in self.names for ending in endings)


def make_plan(image: Image, options: FeatureOptions) -> Plan:
    """What the `options` ask of this `image`. Raises InputError if it cannot give that."""
    plant_levels = levels_for(image.names, image.is_picture)
    earlier = as_measured_in(options.like) if options.like else None
    further = _further_indices(image, options, earlier)
    per_pixel, table_only = _feature_names(image, options, further, has_cover=bool(plant_levels))
    names = {*per_pixel, *table_only}
    has_texture = not names <= {*BANDS_OF, *further, COVER}
    settings = _settings(image, options, earlier, has_texture)
    settings = replace(settings, indices={name: further[name] for name in further if name in names})
    require(
        plant_levels or not settings.plants_only,
        f"{image} has only {', '.join(image.names)}, which cannot tell plants from soil. "
        "--plants-only needs red, and either nir or green. Check --bands.",
    )
    margin_m = options.margin_m
    if margin_m is None and earlier:
        margin_m = earlier.margin_m
    return Plan(
        settings=settings,
        source=Averaged.to(image, settings.texture_res_m),
        per_pixel=tuple(per_pixel),
        table_only=tuple(table_only),
        margin_m=margin_m or 0.0,
        plant_levels=plant_levels if COVER in names or settings.plants_only else None,
    )


def indices_for(bands: Collection[str]) -> list[str]:
    """The paper's indices that these `bands` allow, or the visible ones when there is no NIR."""
    names = PAPER_INDICES if "nir" in bands else VISIBLE_INDICES
    return [name for name in names if set(BANDS_OF[name]) <= set(bands)]


def _further_indices(
    image: Image, options: FeatureOptions, earlier: Measured | None
) -> dict[str, str]:
    """By column, those that `--like`, `--only` and `--index` add to the default ones."""
    in_only = _expanded(options.only, {}) - set(indices_for(image.names))
    further = dict(earlier.settings.indices) if earlier else {}
    further |= {name: name for name in BANDS_OF if name in in_only}
    further |= indices_typed(options.index)
    for name, index in further.items():
        image.require_bands(bands_of(index), f"The index {name}")
    return further


def _feature_names(
    image: Image, options: FeatureOptions, further: Collection[str], *, has_cover: bool
) -> tuple[list[str], list[str]]:
    """Those that the stack has too, and those that only the table has."""
    default = indices_for(image.names)
    indices = list(dict.fromkeys([*default, *further]))
    texture = [f"{band}_{measure}" for band in image.names for measure in MEASURES]
    paper = indices + texture
    cover = [COVER] if has_cover else []
    table_only = [f"{index}_sd" for index in default if index in SPREAD_OF]
    table_only += [f"{band}_skew" for band in image.names]
    table_only += [f"{band}_grain{scale}" for band in image.names for scale in BLURS]
    if not options.only:
        return paper, table_only + cover

    wanted = _expanded(options.only, {"paper": paper, "indices": indices, "texture": texture})
    wanted |= set(indices_typed(options.index))
    per_pixel = paper + cover  # the stack shows the plants only if they are asked for by name
    unknown = sorted(wanted - {*per_pixel, *table_only})
    require(
        not unknown,
        f"{image} gives no feature {', '.join(unknown)}. Its bands "
        f"({', '.join(image.names)}) allow {', '.join(indices + cover)} "
        f"and names such as {texture[0]}.",
    )
    per_pixel = [name for name in per_pixel if name in wanted]
    table_only = [name for name in table_only if name in wanted]
    return per_pixel, table_only


def _expanded(items: Iterable[str], groups: dict[str, list[str]]) -> set[str]:
    names = set()
    for item in items:
        name = item.strip().lower()
        names.update(groups.get(name, [name]))
    return names


def _settings(
    image: Image, options: FeatureOptions, earlier: Measured | None, has_texture: bool
) -> FeatureSettings:
    values = "brightness" if image.is_picture else "reflectance"
    base = FeatureSettings(values, {}, LEVELS, WINDOW, SHIFT, HOMOGENEITY)
    if earlier:
        base = earlier.settings
        require(
            base.values == values,
            f"{options.like} was made from {base.values}, but {image} holds {values}. "
            "The two cannot be compared, so leave out --like.",
        )
    ranges = {}
    for band in image.names:
        top = BRIGHTNESS_TOP if image.is_picture else REFLECTANCE_TOPS.get(band, VISIBLE_TOP)
        ranges[band] = options.grey_range or base.ranges.get(band, (0.0, top))
    texture_res_m = options.texture_res_m or base.texture_res_m or own_texture_res(image)
    plant_threshold = options.plant_threshold
    if plant_threshold is None:
        plant_threshold = base.plant_threshold
    return FeatureSettings(
        values=values,
        ranges=ranges,
        levels=options.levels or base.levels,
        window=options.window or base.window,
        shift=options.shift or base.shift,
        homogeneity=options.homogeneity or base.homogeneity,
        texture_res_m=texture_res_m if has_texture else None,
        plants_only=options.plants_only or base.plants_only,
        plant_threshold=plant_threshold,
    )
